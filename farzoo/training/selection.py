"""Turns a recipe into a plain one, with its size and epochs chosen from the images and the clock."""

import math
import time
from dataclasses import replace
from datetime import datetime

from sklearn.metrics import average_precision_score

from farzoo.data.choose_input import MIN_SIDE
from farzoo.data.detail import sizes_for_detail
from farzoo.errors import FarzooError
from farzoo.progress import log
from farzoo.registry.recipe import Recipe, Stage
from farzoo.training.budget import Stages, ever_shorter, measure
from farzoo.training.features import FeatureLoader
from farzoo.training.setup import Setup
from farzoo.training.trainer import Trainer

_MOST_EXTRA_EPOCHS = 4
_LEARNT_WELL = 0.9
"""A label's average precision."""
_HEADROOM = 1.1
_SECONDS_TO_FINISH = 15
"""For calibration, saving and the report, beside their passes through the backbone."""
_REPORT_IMAGES = 40


def choose_recipe(asked: Recipe, setup: Setup, started: datetime) -> tuple[Recipe, Setup]:
    """A plain recipe stays as it is, so a resumed run keeps the choices that it began with."""
    stages = {name: _with_epochs(stage, asked, len(setup.ctx.train)) for name, stage in asked.stages.items()}
    chosen = {"stages": stages, "largest_image_size": None, "epochs_scale": 1.0, "time_limit": None}
    recipe = asked.model_copy(update=chosen)
    if asked.largest_image_size and (size := _size_for_detail(recipe, setup, asked.largest_image_size)):
        setup = setup.resized(recipe, *size)
    if asked.time_limit:
        stages, setup = _fit_time_limit(asked, recipe, setup, started.timestamp() + asked.time_limit)
    return recipe.model_copy(update={"image_size": setup.spec.shape[1:], "stages": stages}), setup


def _with_epochs(stage: Stage, asked: Recipe, images: int) -> Stage:
    wanted = math.ceil(stage.min_steps / math.ceil(images / stage.batch_size))
    epochs = min(max(stage.epochs, wanted), _MOST_EXTRA_EPOCHS * stage.epochs)
    return stage.model_copy(update={"epochs": max(1, round(epochs * asked.epochs_scale)), "min_steps": 0})


def _size_for_detail(recipe: Recipe, setup: Setup, largest: int) -> tuple[int, int] | None:
    """A larger input is dear, so it takes a label that has fine detail and is also learnt badly without."""
    if not setup.ctx.val:
        return None
    train = setup.data.table.splits == "train"
    sizes = sizes_for_detail(setup.data.table.take(train), setup.data.scan.sizes[train], setup.spec, largest)
    if not sizes or not (needy := sorted(sizes.keys() & _learnt_badly(recipe, setup))):
        return None
    height, width = max(sizes[label] for label in needy)
    log.info(f"The input grows to {width} x {height} pixels, for the fine detail of: {', '.join(needy)}.")
    return height, width


def _learnt_badly(recipe: Recipe, setup: Setup) -> set[str]:
    """By a trial of the first stage, whose features stay in the cache for the real one."""
    (name, stage), ctx, table = next(iter(recipe.stages.items())), setup.ctx, setup.data.table
    if "backbone" in stage.learn:
        return set(table.labels)
    pipeline, plans = setup.build(recipe)
    plan = replace(plans[0], name=f"{name} (a trial of the size)")
    Trainer(pipeline, [plan], ctx).train()
    logits = FeatureLoader(plan, ctx, "head").logits(ctx.val, "Validating")
    probabilities = table.task.activation(logits)
    columns = zip(table.labels, (ctx.targets[ctx.val] == 1).T, probabilities.T, strict=True)
    return {
        label
        for label, present, scores in columns
        if present.any() and average_precision_score(present, scores) < _LEARNT_WELL
    }


def _fit_time_limit(asked: Recipe, recipe: Recipe, setup: Setup, deadline: float) -> tuple[Stages, Setup]:
    """The longest stages that fit. If not even the shortest do, the input shrinks."""
    limit, tested = asked.time_limit or 0, (setup.data.table.splits == "test").sum() + _REPORT_IMAGES
    while True:
        costs = measure(setup.build(recipe)[1], setup.ctx)
        left = deadline - time.time() - _SECONDS_TO_FINISH
        for stages in ever_shorter(recipe.stages):
            if (needed := _HEADROOM * (costs.seconds(stages) + costs.forward * tested)) <= left:
                _log_cuts(recipe.stages, stages, needed)
                return stages, setup
        left -= setup.seconds  # a smaller input takes a new set-up
        height, width = (
            round(side * 0.9 * math.sqrt(max(0, left) / needed)) for side in setup.spec.shape[1:]
        )
        if isinstance(asked.image_size, tuple) or min(height, width) < 2 * MIN_SIDE:
            raise FarzooError(
                f"'{asked.name}' cannot train on these images in {limit:.0f} s on this machine.\n"
                f"Give it --time-limit {math.ceil((limit - left + needed) / 60)}m or more."
            )
        log.info(f"To fit the time limit, the input shrinks to {width} x {height} pixels.")
        setup = setup.resized(recipe, height, width)


def _log_cuts(before: Stages, after: Stages, needed: float) -> None:
    cuts = [
        f"'{name}' has {after[name].epochs} of its {stage.epochs} epochs"
        if name in after
        else f"'{name}' is left out"
        for name, stage in before.items()
        if after.get(name) != stage
    ]
    what = f"To fit the time limit, the stage {', and '.join(cuts)}" if cuts else "All fits the time limit"
    log.info(f"{what}. That should take about {needed:.0f} s.")
