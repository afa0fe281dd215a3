"""A stage's loss, optimiser and learning-rate schedule."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.data.sample import UNKNOWN
from farzoo.model.runtime import Runtime
from farzoo.parts.contract import Context
from farzoo.registry.recipe import Stage
from farzoo.registry.specs import Task
from farzoo.training.plan import StagePlan

_WARM_UP = 0.1


def cross_entropy(scores: Tensor, targets: Tensor, *, task: Task, smoothing: float = 0.0) -> Tensor:
    if task == "single-label":
        return functional.cross_entropy(scores, targets.argmax(dim=1), label_smoothing=smoothing)
    known = targets != UNKNOWN
    soft = (targets == 1) * (1 - smoothing) + smoothing / 2
    losses = functional.binary_cross_entropy_with_logits(scores, soft, reduction="none")
    return (losses * known).sum() / known.sum().clamp(min=1)


class Criterion(nn.Module):
    """A stage's loss. With a taxonomy, a mistake costs more the sooner it leaves the true class's branch."""

    ancestors: Tensor
    """Nodes x classes: 1 where the class lies below the node."""

    def __init__(self, stage: Stage, context: Context) -> None:
        super().__init__()
        self.stage, self.task = stage, context.task
        covers = torch.empty(0, len(context.labels))
        if context.taxonomy and context.task == "single-label" and stage.taxonomy_weight:
            covers = torch.from_numpy(context.taxonomy.covers(context.labels)).float().unique(dim=0)
        telling = (covers.sum(1) > 1) & (covers.sum(1) < len(context.labels))
        self.register_buffer("ancestors", covers[telling])

    def forward(self, scores: Tensor, targets: Tensor) -> Tensor:
        loss = cross_entropy(scores, targets, task=self.task, smoothing=self.stage.label_smoothing)
        if not len(self.ancestors):
            return loss
        above = targets.float() @ self.ancestors.T  # N x nodes
        surprise = -(scores.softmax(dim=1) @ self.ancestors.T).clamp(min=1e-12).log()
        return (
            loss + self.stage.taxonomy_weight * ((above * surprise).sum(1) / above.sum(1).clamp(min=1)).mean()
        )


def make_optimizer(plan: StagePlan, runtime: Runtime) -> torch.optim.Optimizer:
    stage = plan.stage
    kinds: dict[tuple[float, bool], list[Tensor]] = {}
    peaks = {
        parameter: peak for module, peak in plan.trainable_modules() for parameter in module.parameters()
    }
    for parameter, peak in peaks.items():
        kinds.setdefault((peak, parameter.ndim > 1), []).append(parameter)
    groups = [
        {"params": parameters, "lr": peak, "peak": peak, "weight_decay": stage.weight_decay * is_weight}
        for (peak, is_weight), parameters in kinds.items()
    ]
    fused = runtime.device.type != "meta"
    if stage.optimizer == "sgd":
        # Fused SGD leaves its momentum uninitialised if loss scaling skips the first step.
        return torch.optim.SGD(groups, momentum=stage.momentum, fused=fused and runtime.precision != "fp16")
    return torch.optim.AdamW(groups, betas=(stage.momentum, 0.999), fused=fused)


def set_learning_rate(optimizer: torch.optim.Optimizer, stage: Stage, done: float) -> None:
    """Sets the rate for when the fraction `done` of the stage has passed."""
    if stage.schedule == "exponential":
        factor = 0.1**done
    elif done < _WARM_UP:
        factor = done / _WARM_UP
    else:
        factor = (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * factor
