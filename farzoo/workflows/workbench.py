"""From a table to all that a trainer needs: build the model, read the images, split them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from farzoo.data.groups import HeldOut, Matches, hold_out
from farzoo.data.images import Decoding
from farzoo.data.input_spec import choose_decoding
from farzoo.data.prepare import prepare
from farzoo.data.survey import Survey, survey
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.parts.build import build_part
from farzoo.parts.contract import Backbone, Context, Part
from farzoo.progress import log
from farzoo.registry.recipe import Recipe, Stage
from farzoo.training.cache import FeatureCache
from farzoo.training.job import Job
from farzoo.training.pixels import Pixels
from farzoo.training.plan import StagePlan, plan_stages
from farzoo.training.team import current_team
from farzoo.workflows.requests import fit_to_data


@dataclass(frozen=True)
class Workbench:
    table: ImageTable
    """With a split and a group for every row."""
    problems: list[str]
    survey: Survey
    matches: Matches
    decoding: Decoding
    recipe: Recipe
    """With every choice from the data made."""
    pipeline: Pipeline
    plans: list[StagePlan]
    job: Job

    def held_out(self, split: str) -> tuple[list[int], HeldOut]:
        """The rows of val or test that can measure what was learnt from the splits before it."""
        stated = replace(self.table, groups=self.survey.table.groups)
        rows, learnt = (
            np.flatnonzero(stated.splits == split),
            np.isin(stated.splits, SPLITS[: SPLITS.index(split)]),
        )
        held_out = hold_out(stated.take(rows), rows, self.matches, learnt, stated.groups[learnt])
        return rows[held_out.kept].tolist(), held_out


@contextmanager
def workbench(
    recipe: Recipe,
    table: ImageTable,
    seed: int,
    device: str,
    earlier_split: Path | None,
    *,
    resuming: bool = False,
    decoding: Decoding | None = None,
    backbone: Backbone | None = None,
) -> Iterator[Workbench]:
    """A `decoding` or a `backbone` that is given, as from a trained model, is used as it is."""
    runtime = current_team().runtime(device, recipe.precision)
    decoding = decoding or choose_decoding(table, recipe.image_size, max_enlargement=recipe.max_enlargement)
    size = (decoding.height, decoding.width)

    # A trial assembly refuses what cannot work, and gets the weights, before the images are read.
    context = Context(table.task, table.labels, (0,) * len(table.labels), table.taxonomy)
    trial, _ = _build(recipe, size, context, seed, backbone)

    with Pixels(len(table), size, runtime) as pixels:
        surveyed = survey(table, decoding, pixels.keep)
        prepared = prepare(surveyed, earlier_split, resuming=resuming)
        prepared.require_trainable()
        table, problems = prepared.table, [problem.message for problem in prepared.problems]
        _describe(table, problems, f"{size[1]} x {size[0]} pixels, on {runtime}")

        train, val = (np.flatnonzero(table.splits == split).tolist() for split in ("train", "val"))
        recipe = fit_to_data(recipe, size, len(train))
        context = replace(context, counts=tuple((table.targets[train] == 1).sum(axis=0).tolist()))
        groups = torch.from_numpy(np.unique(table.groups, return_inverse=True)[1])
        job = Job(pixels, torch.tensor(table.targets), groups, train, val, runtime, FeatureCache(), seed)
        built = _build(recipe, size, context, seed, trial.backbone)
        yield Workbench(table, problems, surveyed, prepared.matches, decoding, recipe, *built, job)


@contextmanager
def at_size(bench: Workbench, size: tuple[int, int]) -> Iterator[Workbench]:
    """The same split, with the images decoded again."""
    decoding = bench.decoding.model_copy(update={"height": size[0], "width": size[1]})
    recipe = bench.recipe.model_copy(update={"image_size": size})
    pipeline, plans = _build(recipe, size, bench.pipeline.context, bench.job.seed, None)
    with Pixels(len(bench.table), size, bench.job.runtime) as pixels:
        if unreadable := survey(bench.table, decoding, pixels.keep, keypoints=False).unreadable:
            raise FarzooError(f"{bench.table.paths[min(unreadable)]} changed while the images were read.")
        job = replace(bench.job, pixels=pixels)
        yield replace(bench, decoding=decoding, recipe=recipe, pipeline=pipeline, plans=plans, job=job)


def with_stages(bench: Workbench, stages: dict[str, Stage]) -> Workbench:
    recipe, job, before = bench.recipe.model_copy(update={"stages": stages}), bench.job, bench.pipeline
    pipeline, plans = _build(recipe, job.pixels.size, before.context, job.seed, before.backbone)
    return replace(bench, recipe=recipe, pipeline=pipeline, plans=plans)


def _build(
    recipe: Recipe, size: tuple[int, int], context: Context, seed: int, backbone: Part | None
) -> tuple[Pipeline, list[StagePlan]]:
    """The other parts start alike whether or not the backbone is built here, as resuming needs."""
    if backbone is None:
        torch.manual_seed(seed)
        backbone = build_part("backbone", recipe.backbone, ((3, *size),), context)
    torch.manual_seed(seed)
    pipeline = assemble(recipe.slots(), size, context, {"backbone": backbone})
    return pipeline, plan_stages(recipe, pipeline)


def _describe(table: ImageTable, problems: list[str], setup: str) -> None:
    for note in table.notes:
        log.info(note)
    for problem in problems:
        log.warning(problem)
    counts = Counter(table.splits.tolist())
    splits = ", ".join(f"{counts[split]} {split}" for split in SPLITS)
    log.info(f"{table.task.capitalize()}, {len(table.labels)} labels; {splits} images at {setup}.")
