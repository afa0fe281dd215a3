"""Hands a training from a team's leader to its followers, which need neither the data nor a download."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.model.tensors import restore
from farzoo.parts.contract import Context
from farzoo.registry.recipe import Recipe
from farzoo.training.cache import FeatureCache
from farzoo.training.context import TrainingContext
from farzoo.training.distributed import ProcessGroup, on_cpu
from farzoo.training.image_store import ImageStore
from farzoo.training.plan import plan_stages
from farzoo.training.trainer import Trainer

_IMAGES_A_MESSAGE = 64


@dataclass(frozen=True)
class _Assignment:
    recipe: Recipe
    context: Context
    size: tuple[int, int]
    precision: str
    weights: dict[str, Tensor]
    targets: Tensor
    groups: Tensor
    train: list[int]
    val: list[int]
    seed: int


def send_to_workers(recipe: Recipe, pipeline: Pipeline, ctx: TrainingContext) -> None:
    """Sends the followers all that their trainers need. The leader must then run its own."""
    process_group = ctx.process_group
    if process_group.size == 1:
        return
    if len(ctx.train) < 2 * process_group.size:
        raise FarzooError(f"{len(ctx.train)} training images are too few for {process_group.size} processes.")
    model = (recipe, pipeline.context, ctx.images.size, ctx.runtime.precision, on_cpu(pipeline.state_dict()))
    process_group.broadcast(_Assignment(*model, ctx.targets, ctx.groups, ctx.train, ctx.val, ctx.seed))
    for rows in _messages(ctx.train + ctx.val):
        process_group.broadcast(ctx.images[rows].permute(0, 2, 3, 1).cpu().numpy())


def run_worker(process_group: ProcessGroup, device: str) -> Any:
    """Trains whatever the leader assigns, and gives the first thing that it tells which is no assignment."""
    while isinstance(task := _next_message(process_group), _Assignment):
        runtime = process_group.runtime(device, task.precision)
        pipeline = assemble(task.recipe.slots(), task.size, replace(task.context, restoring=True))
        restore(pipeline, task.weights)
        with ImageStore(len(task.targets), task.size, runtime) as pixels:
            for rows in _messages(task.train + task.val):
                for row, image in zip(rows, process_group.broadcast(), strict=True):
                    pixels.keep(row, image)
            split = (task.train, task.val)
            ctx = TrainingContext(
                pixels, task.targets, task.groups, *split, runtime, FeatureCache(), task.seed, process_group
            )
            Trainer(pipeline, plan_stages(task.recipe, pipeline), ctx).train()
    return task


def _next_message(process_group: ProcessGroup) -> Any:
    try:
        return process_group.broadcast()
    except RuntimeError as error:  # what gloo raises when a connection closes
        raise FarzooError("The leading process (rank 0) has stopped. Its own message says why.") from error


def _messages(rows: list[int]) -> list[list[int]]:
    return [rows[start : start + _IMAGES_A_MESSAGE] for start in range(0, len(rows), _IMAGES_A_MESSAGE)]
