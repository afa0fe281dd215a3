"""The choices that are made from the images and the clock. They leave the trainer a plain recipe."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import average_precision_score

from farzoo.data.choose_input import MIN_SIDE
from farzoo.data.detail import sizes_for_detail
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.model.pipeline import to_probabilities
from farzoo.progress import log
from farzoo.runs.folder import Request
from farzoo.training.budget import Stages, ever_shorter, measure
from farzoo.training.features import FeatureLoader
from farzoo.training.setup import Workbench, at_size, with_stages, workbench
from farzoo.training.trainer import Trainer

_LEARNT_WELL = 0.9
"""A label's average precision."""
_HEADROOM = 1.1
_SECONDS_TO_FINISH = 15
"""For calibration, saving and the report, beside their passes through the backbone."""
_REPORT_IMAGES = 40


@contextmanager
def chosen_workbench(
    request: Request, table: ImageTable, device: str, earlier_split: Path | None
) -> Iterator[Workbench]:
    """A resumed run keeps the choices that it began with."""
    recipe = request.chosen or request.recipe
    with ExitStack() as stack:
        began = time.time()
        resuming = request.chosen is not None
        bench = stack.enter_context(
            workbench(recipe, table, request.seed, device, earlier_split, resuming=resuming)
        )
        reading = time.time() - began
        if size := _size_for_detail(bench, recipe.largest_image_size):
            bench = stack.enter_context(at_size(bench, size))
        while recipe.time_limit:
            stages, needed = _shortest_needed(bench, request)
            left = _seconds_left(request)
            if needed <= left:
                _say_what_is_cut(bench.recipe.stages, stages, needed)
                bench = with_stages(bench, stages)
                break
            bench = stack.enter_context(at_size(bench, _smaller(bench, request, needed, left - reading)))
        yield bench


def _size_for_detail(bench: Workbench, largest: int | None) -> tuple[int, int] | None:
    """A larger input is dear, so it takes a label that has fine detail and is also learnt badly without."""
    train = bench.table.splits == "train"
    if not largest or not bench.ctx.val:
        return None
    sizes = sizes_for_detail(bench.table.take(train), bench.scan.sizes[train], bench.spec, largest)
    if not sizes or not (needy := sorted(sizes.keys() & _learnt_badly(bench))):
        return None
    height, width = max(sizes[label] for label in needy)
    log.info(f"The input grows to {width} x {height} pixels, for the fine detail of: {', '.join(needy)}.")
    return height, width


def _learnt_badly(bench: Workbench) -> set[str]:
    """By a trial of the first stage, whose features stay in the cache for the real one."""
    (name, stage), ctx = next(iter(bench.recipe.stages.items())), bench.ctx
    if "backbone" in stage.learn:
        return set(bench.table.labels)
    trial = with_stages(bench, bench.recipe.stages)
    plan = replace(trial.plans[0], name=f"{name} (a trial of the size)")
    Trainer(trial.pipeline, [plan], ctx).train()
    probabilities = to_probabilities(
        FeatureLoader(plan, ctx, "head").scores(ctx.val, "Validating"), bench.table.task
    )
    columns = zip(bench.table.labels, (ctx.targets[ctx.val] == 1).T, probabilities.T, strict=True)
    return {
        label
        for label, present, scores in columns
        if present.any() and average_precision_score(present, scores) < _LEARNT_WELL
    }


def _seconds_left(request: Request) -> float:
    return request.started.timestamp() + (request.recipe.time_limit or 0) - time.time() - _SECONDS_TO_FINISH


def _shortest_needed(bench: Workbench, request: Request) -> tuple[Stages, float]:
    """The longest stages that fit, or else the shortest there are, with the seconds that they need."""
    costs = measure(bench.plans, bench.ctx)
    testing = costs.forward * ((bench.table.splits == "test").sum() + _REPORT_IMAGES)
    left = _seconds_left(request)
    for stages in ever_shorter(bench.recipe.stages):
        if (needed := _HEADROOM * (costs.seconds(stages) + testing)) <= left:
            break
    return stages, needed


def _smaller(bench: Workbench, request: Request, needed: float, left: float) -> tuple[int, int]:
    scale = 0.9 * math.sqrt(max(0, left) / needed)
    height, width = (round(side * scale) for side in bench.ctx.images.size)
    if isinstance(request.recipe.image_size, tuple) or min(height, width) < 2 * MIN_SIDE:
        limit = request.recipe.time_limit or 0
        raise FarzooError(
            f"'{request.recipe.name}' cannot train on these images in {limit:.0f} s on this machine.\n"
            f"Give it --time-limit {math.ceil((limit - left + needed) / 60)}m or more."
        )
    log.info(f"To fit the time limit, the input shrinks to {width} x {height} pixels.")
    return height, width


def _say_what_is_cut(before: Stages, after: Stages, needed: float) -> None:
    cuts = [
        f"'{name}' has {after[name].epochs} of its {stage.epochs} epochs"
        if name in after
        else f"'{name}' is left out"
        for name, stage in before.items()
        if after.get(name) != stage
    ]
    what = f"To fit the time limit, the stage {', and '.join(cuts)}" if cuts else "All fits the time limit"
    log.info(f"{what}. That should take about {needed:.0f} s.")
