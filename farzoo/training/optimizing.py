"""A stage's loss, optimiser and learning-rate schedule."""

import math

import torch
from torch import Tensor, nn

from farzoo.model.runtime import Runtime
from farzoo.parts.contract import Context
from farzoo.registry.recipe import Stage
from farzoo.training.plan import StagePlan

_WARM_UP = 0.1


class Criterion(nn.Module):
    """A stage's loss: the task's, plus with a taxonomy the cross-entropy of the true class's ancestors."""

    ancestors: Tensor
    """Nodes x classes: 1 where the class lies below the node."""

    def __init__(self, stage: Stage, context: Context) -> None:
        super().__init__()
        self.stage, self.task = stage, context.task
        covers = torch.empty(0, len(context.labels))
        if context.taxonomy and context.task.exclusive and stage.taxonomy_weight:
            covers = torch.from_numpy(context.taxonomy.covers(context.labels)).float().unique(dim=0)
        telling = (covers.sum(1) > 1) & (covers.sum(1) < len(context.labels))
        self.register_buffer("ancestors", covers[telling])

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss = self.task.loss(logits, targets, self.stage.label_smoothing)
        if not len(self.ancestors):
            return loss
        above = targets.float() @ self.ancestors.T  # N x nodes
        nll = -(logits.softmax(dim=1) @ self.ancestors.T).clamp(min=1e-12).log()  # negative log-likelihood
        return loss + self.stage.taxonomy_weight * ((above * nll).sum(1) / above.sum(1).clamp(min=1)).mean()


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
