"""From a table to all that a trainer needs: build the model, read the images, split them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from farzoo.data.choose_input import choose_input_spec
from farzoo.data.groups import HeldOut, Matches, hold_out
from farzoo.data.images import InputSpec
from farzoo.data.prepare import prepare
from farzoo.data.scan import Scan, scan
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.parts.build import build_part
from farzoo.parts.contract import Backbone, Context, Part
from farzoo.progress import log
from farzoo.registry.recipe import Recipe, Stage
from farzoo.runs.request import fit_to_data
from farzoo.training.cache import FeatureCache
from farzoo.training.context import TrainingContext
from farzoo.training.distributed import current_process_group
from farzoo.training.image_store import ImageStore
from farzoo.training.plan import StagePlan, plan_stages


@dataclass(frozen=True)
class Workbench:
    table: ImageTable
    """With a split and a group for every row."""
    problems: list[str]
    scan: Scan
    matches: Matches
    spec: InputSpec
    recipe: Recipe
    """With every choice from the data made."""
    pipeline: Pipeline
    plans: list[StagePlan]
    ctx: TrainingContext

    def held_out(self, split: str) -> tuple[list[int], HeldOut]:
        """The rows of val or test that can measure what was learnt from the splits before it."""
        stated = replace(self.table, groups=self.scan.table.groups)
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
    spec: InputSpec | None = None,
    backbone: Backbone | None = None,
) -> Iterator[Workbench]:
    """A `decoding` or a `backbone` that is given, as from a trained model, is used as it is."""
    runtime = current_process_group().runtime(device, recipe.precision)
    spec = spec or choose_input_spec(table, recipe.image_size, max_enlargement=recipe.max_enlargement)
    size = (spec.height, spec.width)

    # A trial assembly refuses what cannot work, and gets the weights, before the images are read.
    context = Context(table.task, table.labels, (0,) * len(table.labels), table.taxonomy)
    trial, _ = _build(recipe, size, context, seed, backbone)

    with ImageStore(len(table), size, runtime) as pixels:
        scanned = scan(table, spec, pixels.keep)
        prepared = prepare(scanned, earlier_split, resuming=resuming)
        prepared.require_trainable()
        table, problems = prepared.table, [problem.message for problem in prepared.problems]
        _describe(table, problems, f"{size[1]} x {size[0]} pixels, on {runtime}")

        train, val = (np.flatnonzero(table.splits == split).tolist() for split in ("train", "val"))
        recipe = fit_to_data(recipe, size, len(train))
        context = replace(context, counts=tuple((table.targets[train] == 1).sum(axis=0).tolist()))
        groups = torch.from_numpy(np.unique(table.groups, return_inverse=True)[1])
        ctx = TrainingContext(
            pixels, torch.tensor(table.targets), groups, train, val, runtime, FeatureCache(), seed
        )
        built = _build(recipe, size, context, seed, trial.backbone)
        yield Workbench(table, problems, scanned, prepared.matches, spec, recipe, *built, ctx)


@contextmanager
def at_size(bench: Workbench, size: tuple[int, int]) -> Iterator[Workbench]:
    """The same split, with the images decoded again."""
    spec = bench.spec.model_copy(update={"height": size[0], "width": size[1]})
    recipe = bench.recipe.model_copy(update={"image_size": size})
    pipeline, plans = _build(recipe, size, bench.pipeline.context, bench.ctx.seed, None)
    with ImageStore(len(bench.table), size, bench.ctx.runtime) as pixels:
        if unreadable := scan(bench.table, spec, pixels.keep, keypoints=False).unreadable:
            raise FarzooError(f"{bench.table.paths[min(unreadable)]} changed while the images were read.")
        ctx = replace(bench.ctx, images=pixels)
        yield replace(bench, spec=spec, recipe=recipe, pipeline=pipeline, plans=plans, ctx=ctx)


def with_stages(bench: Workbench, stages: dict[str, Stage]) -> Workbench:
    recipe, ctx, before = bench.recipe.model_copy(update={"stages": stages}), bench.ctx, bench.pipeline
    pipeline, plans = _build(recipe, ctx.images.size, before.context, ctx.seed, before.backbone)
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
