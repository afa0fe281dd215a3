"""Estimates how long a training will take on this machine, and shortens it to fit a time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import torch

from farzoo.registry.recipe import Stage
from farzoo.training.cache import NoCache
from farzoo.training.calibration import novelty_examples
from farzoo.training.context import TrainingContext
from farzoo.training.distributed import SINGLE_PROCESS
from farzoo.training.loop import TrainingLoop
from farzoo.training.plan import StagePlan

Stages = dict[str, Stage]

_FORWARD_SHARE_OF_A_STEP = 0.4
_AUGMENTATION_LOOKS = 200
"""About how many images an augmentation puts through the model before its stage."""


@dataclass(frozen=True)
class StageCost:
    """Seconds for one image."""

    front: float
    """Of what is frozen, once for each view."""
    step: float


@dataclass(frozen=True)
class Costs:
    stages: dict[str, StageCost]
    forward: float
    """Seconds for one image through the whole backbone."""
    train: int
    val: int
    novelty_examples: int

    def seconds(self, stages: Stages) -> float:
        total, tuned, plain_is_cached, just_tuned = 0.0, False, False, False
        for name, stage in stages.items():
            if (cost := self.stages.get(name)) is None:  # nothing in it trains
                continue
            tunes = "backbone" in stage.learn
            plain = 0 if plain_is_cached and (tunes or not just_tuned) else self.train + self.val
            total += cost.front * (plain + (stage.cached_views - 1) * self.train * bool(stage.views))
            total += cost.step * stage.epochs * (self.train + _FORWARD_SHARE_OF_A_STEP * self.val)
            total += self.forward * min(_AUGMENTATION_LOOKS, 4 * self.train) * bool(stage.views)
            tuned, plain_is_cached, just_tuned = tuned or tunes, bool(cost.front), tunes
        return total + self.forward * (self.val + self.novelty_examples) * tuned


def measure(plans: Sequence[StagePlan], ctx: TrainingContext) -> Costs:
    """Times one batch of each stage, on copies of the parts."""
    ctx, plans = replace(ctx, cache=NoCache(), process_group=SINGLE_PROCESS), deepcopy(plans)
    rows = (ctx.train * 2)[: ctx.runtime.batch_size // 2]
    backbone = ctx.runtime.place(plans[0].pipeline.backbone)

    @torch.no_grad()
    def forward() -> None:
        with ctx.runtime.autocast():
            backbone(ctx.images[rows])[-1].sum().item()

    whole = min(_seconds(forward) for _ in range(2)) / len(rows)  # the first call sets up the kernels
    stages = {
        plan.name: _cost(plan, ctx, rows) if plan.by_gradient else StageCost(whole, 0) for plan in plans
    }
    return Costs(stages, whole, len(ctx.train), len(ctx.val), novelty_examples(ctx))


def _cost(plan: StagePlan, ctx: TrainingContext, rows: list[int]) -> StageCost:
    ctx.runtime.place(plan.pipeline)
    loop, items = TrainingLoop(replace(plan, views=None), ctx), [(row, 0) for row in rows]
    front = sum(
        _seconds(lambda source=source: source(items)[0].sum().item()) for source in loop.loader.cached
    )
    loop.trainable_modules.train()
    step = min(_seconds(lambda: loop.train_step(items).item()) for _ in range(2))
    return StageCost(front / len(rows), step / len(rows))


def _seconds(work: Callable[..., object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ever_shorter(stages: Stages) -> Iterator[Stages]:
    """The stages, and then less and less of them. Tuning the backbone is dearest, so it gives way first."""
    yield stages
    tuning = [name for name, stage in stages.items() if "backbone" in stage.learn]
    for twentieths in range(19, 0, -1):
        stages_now = stages | {name: _scaled(stages[name], twentieths / 20) for name in tuning}
        yield stages_now
    frozen = {name: stage for name, stage in stages.items() if name not in tuning}
    if frozen and _trained(frozen) == _trained(stages):
        stages_now = frozen
    for share in (1, 0.75, 0.5, 0.25):
        yield stages_now | {name: _scaled(stage, share) for name, stage in frozen.items()}


def _scaled(stage: Stage, share: float) -> Stage:
    epochs = math.ceil(stage.epochs * share)
    views = min(epochs, math.ceil(stage.cached_views * share))
    return stage.model_copy(update={"epochs": epochs, "cached_views": views})


def _trained(stages: Stages) -> set[str]:
    """The final model's parts that these stages train, beside the backbone, which can do without."""
    return {
        slot
        for stage in stages.values()
        for slot in stage.learn
        if slot not in ("backbone", *stage.stand_ins)
    }
