"""What each stage trains and what it freezes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from torch import nn

from farzoo.data.names import counted
from farzoo.errors import FarzooError
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.parts.build import build_part
from farzoo.parts.contract import Backbone
from farzoo.parts.views import Views
from farzoo.registry.recipe import Recipe, SlotName, Stage

WHOLE = 10**6
"""As a number of blocks that train: the whole member, with whatever lies before its first block."""


@dataclass(frozen=True)
class StagePlan:
    name: str
    stage: Stage
    pipeline: Pipeline
    """The model as this stage sees it. All but the stand-ins are the final model's own parts."""
    views: Views | None
    fitted: list[SlotName]
    by_gradient: list[SlotName]
    open_blocks: list[int]
    """For each member of the backbone, how many of its last blocks train."""
    cuts: list[int]
    """The most of them that any stage trains. What lies before is computed once for all stages."""

    def trainable_modules(self) -> list[tuple[nn.Module, float]]:
        """The modules that train by gradient, each with its highest learning rate."""
        members, stage = self.pipeline.backbone.members(), self.stage
        rates = _for_each(members, stage.backbone_lr or stage.lr, f"stages.{self.name}.backbone_lr")
        tuned = zip(members, self.open_blocks, rates, strict=True)
        return [
            *((module, rate) for member, count, rate in tuned for module in last_blocks(member, count)),
            *((self.pipeline.parts[slot], stage.lr) for slot in self.by_gradient if slot != "backbone"),
        ]


def _for_each(members: Sequence[Backbone], value: float | tuple[float, ...], key: str) -> tuple[float, ...]:
    if not isinstance(value, tuple):
        return (value,) * len(members)
    if len(value) != len(members):
        raise FarzooError(
            f"'{key}' lists {len(value)} values, but the backbone has {counted(len(members), 'member')}.\n"
            "Give one number, or one for each member."
        )
    return value


def last_blocks(member: Backbone, count: int) -> list[nn.Module]:
    return [member] if count == WHOLE else list(member.blocks())[-count:] if count else []


def plan_stages(recipe: Recipe, pipeline: Pipeline) -> list[StagePlan]:
    plans: list[StagePlan] = []
    members = pipeline.backbone.members()
    opened = [0] * len(members)
    untrained = {slot for slot, part in pipeline.parts.items() if slot != "backbone" and part.learns_by}
    for name, stage in recipe.stages.items():
        seen = _with_stand_ins(recipe, name, pipeline)
        fitted = [slot for slot in stage.learn if seen.parts[slot].learns_by == "fit"]
        by_gradient = [slot for slot in stage.learn if seen.parts[slot].learns_by == "gradient"]
        _check_order(name, seen, fitted, by_gradient)
        untrained -= set(stage.learn) - set(stage.stand_ins)
        if not fitted and not by_gradient:
            continue
        views = stage.views and build_part("views", stage.views, pipeline.backbone.shapes, pipeline.context)
        trained = [0] * len(members)
        if "backbone" in by_gradient:
            depths = _for_each(members, stage.backbone_depth, f"stages.{name}.backbone_depth")
            trained = list(map(_open_blocks, members, depths))
        plans.append(StagePlan(name, stage, seen, views or None, fitted, by_gradient, trained, []))  # type: ignore[arg-type]
        plans[-1].trainable_modules()  # refuses rates that do not fit the members
        opened = list(map(max, opened, trained))
    if untrained:
        slot = min(untrained)
        raise FarzooError(
            f"No stage trains the {slot} '{pipeline.parts[slot].origin.name}'.\n"
            f'Add "{slot}" to a stage\'s `learn`. The stages: {", ".join(recipe.stages)}.'
        )
    return [replace(plan, cuts=opened) for plan in plans]


def _open_blocks(member: Backbone, depth: float) -> int:
    blocks = len(member.blocks())
    return max(1, round(depth * blocks)) if blocks and depth < 1 else WHOLE


def _with_stand_ins(recipe: Recipe, name: str, pipeline: Pipeline) -> Pipeline:
    stage = recipe.stages[name]
    kept = {slot: part for slot, part in pipeline.parts.items() if slot not in stage.stand_ins}
    seen = assemble(recipe.slots(stage), pipeline.backbone.shapes[0], pipeline.context, kept)
    for (_, before), (slot, part) in pairwise(seen.parts.items()):
        if part.shapes != before.output:
            raise FarzooError(
                f"In the stage '{name}', the {slot} does not fit the stand-in before it. Give it one too."
            )
    for slot in stage.stand_ins:
        if seen.parts[slot].learns_by and slot not in stage.learn:
            raise FarzooError(
                f"The stage '{name}' never trains its stand-in {slot}. Add \"{slot}\" to its `learn`."
            )
    return seen


def _check_order(name: str, pipeline: Pipeline, fitted: list[SlotName], by_gradient: list[SlotName]) -> None:
    if "backbone" in fitted:
        raise FarzooError("A backbone can learn only by gradient, but this one defines `fit`.")
    if not by_gradient:
        return
    slots = list(pipeline.parts)
    for slot in slots[slots.index(by_gradient[0]) :]:
        if pipeline.parts[slot].learns_by == "fit":
            raise FarzooError(
                f"In the stage '{name}', the {by_gradient[0]} learns by gradient, but the {slot} "
                f"'{pipeline.parts[slot].origin.name}' after it is fitted in one go and passes none back.\n"
                f'Take "{by_gradient[0]}" out of stages.{name}.learn, '
                f"or train it in an earlier stage under a stand-in {slot}."
            )
