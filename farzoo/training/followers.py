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
from farzoo.training.job import Job
from farzoo.training.pixels import Pixels
from farzoo.training.plan import plan_stages
from farzoo.training.team import Team, on_cpu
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


def assign(recipe: Recipe, pipeline: Pipeline, job: Job) -> None:
    """Sends the followers all that their trainers need. The leader must then run its own."""
    team = job.team
    if team.size == 1:
        return
    if len(job.train) < 2 * team.size:
        raise FarzooError(f"{len(job.train)} training images are too few for {team.size} processes.")
    model = (recipe, pipeline.context, job.pixels.size, job.runtime.precision, on_cpu(pipeline.state_dict()))
    team.tell(_Assignment(*model, job.targets, job.groups, job.train, job.val, job.seed))
    for rows in _messages(job.train + job.val):
        team.tell(job.pixels[rows].permute(0, 2, 3, 1).cpu().numpy())


def follow(team: Team, device: str) -> Any:
    """Trains whatever the leader assigns, and gives the first thing that it tells which is no assignment."""
    while isinstance(task := _next_message(team), _Assignment):
        runtime = team.runtime(device, task.precision)
        pipeline = assemble(task.recipe.slots(), task.size, replace(task.context, restoring=True))
        restore(pipeline, task.weights)
        with Pixels(len(task.targets), task.size, runtime) as pixels:
            for rows in _messages(task.train + task.val):
                for row, image in zip(rows, team.tell(), strict=True):
                    pixels.keep(row, image)
            split = (task.train, task.val)
            job = Job(pixels, task.targets, task.groups, *split, runtime, FeatureCache(), task.seed, team)
            Trainer(pipeline, plan_stages(task.recipe, pipeline), job).train()
    return task


def _next_message(team: Team) -> Any:
    try:
        return team.tell()
    except RuntimeError as error:  # what gloo raises when a connection closes
        raise FarzooError("The leading process (rank 0) has stopped. Its own message says why.") from error


def _messages(rows: list[int]) -> list[list[int]]:
    return [rows[start : start + _IMAGES_A_MESSAGE] for start in range(0, len(rows), _IMAGES_A_MESSAGE)]
