"""Sends a training from rank 0 to the other ranks, which need neither the data nor a download."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from farzoo.data.input_spec import InputSpec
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
    spec: InputSpec
    precision: str
    weights: dict[str, Tensor]
    targets: Tensor
    groups: Tensor
    train: list[int]
    val: list[int]
    seed: int


def send_to_workers(recipe: Recipe, pipeline: Pipeline, ctx: TrainingContext) -> None:
    """Broadcasts all that the workers' trainers need. Rank 0 must then run its own."""
    group = ctx.process_group
    if group.size == 1:
        return
    if len(ctx.train) < 2 * group.size:
        raise FarzooError(f"{len(ctx.train)} training images are too few for {group.size} processes.")
    model = (recipe, pipeline.context, ctx.images.spec, ctx.runtime.precision, on_cpu(pipeline.state_dict()))
    group.broadcast(_Assignment(*model, ctx.targets, ctx.groups, ctx.train, ctx.val, ctx.seed))
    for rows in _messages(ctx.train + ctx.val):
        group.broadcast(ctx.images[rows].permute(0, 2, 3, 1).cpu().numpy())


def run_worker(group: ProcessGroup, device: str) -> Any:
    """Trains whatever rank 0 assigns, and gives the first broadcast that is no assignment."""
    while isinstance(work := _next_message(group), _Assignment):
        runtime = group.runtime(device, work.precision)
        pipeline = assemble(work.recipe.slots(), work.spec.shape, replace(work.context, restoring=True))
        restore(pipeline, work.weights)
        images = ImageStore(len(work.targets), work.spec, runtime)
        for rows in _messages(work.train + work.val):
            for row, image in zip(rows, group.broadcast(), strict=True):
                images.keep(row, image)
        data = (images, work.targets, work.groups, work.train, work.val)
        ctx = TrainingContext(*data, runtime, FeatureCache(), work.seed, group)
        Trainer(pipeline, plan_stages(work.recipe, pipeline), ctx).train()
    return work


def _next_message(group: ProcessGroup) -> Any:
    try:
        return group.broadcast()
    except RuntimeError as error:  # what gloo raises when a connection closes
        raise FarzooError("The leading process (rank 0) has stopped. Its own message says why.") from error


def _messages(rows: list[int]) -> list[list[int]]:
    return [rows[start : start + _IMAGES_A_MESSAGE] for start in range(0, len(rows), _IMAGES_A_MESSAGE)]
