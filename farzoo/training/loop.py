"""The training loop of one stage: train steps, epochs and validation."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from farzoo.errors import FarzooError
from farzoo.evaluation.metrics import headline, headline_noise
from farzoo.model.pipeline import full_precision
from farzoo.model.tensors import restore, under
from farzoo.progress import Advance
from farzoo.training.context import TrainingContext
from farzoo.training.features import FeatureLoader, Item
from farzoo.training.optimizing import Criterion, make_optimizer, set_learning_rate
from farzoo.training.plan import StagePlan


class _Objective(nn.Module):
    """A batch's loss, as a module that holds just the trainable modules, for DistributedDataParallel."""

    def __init__(
        self, plan: StagePlan, ctx: TrainingContext, trainable_modules: nn.Module, loader: FeatureLoader
    ) -> None:
        super().__init__()
        self.plan, self.ctx, self.trainable_modules, self.loader = plan, ctx, trainable_modules, loader
        self.criterion = ctx.runtime.place(Criterion(plan.stage, plan.pipeline.context))

    def forward(self, items: Sequence[Item]) -> Tensor:
        pipeline, runtime = self.plan.pipeline, self.ctx.runtime
        targets = self.ctx.targets[[row for row, _ in items]].to(runtime.device)
        features = self.loader(items)
        with runtime.autocast():
            features = pipeline.run(self.loader.to_classifier, features)
        with full_precision(features):
            return pipeline.classifier.loss(features, targets, self.criterion)


class TrainingLoop:
    """A stage's optimiser, and the best weights that it has reached by the validation split."""

    def __init__(self, plan: StagePlan, ctx: TrainingContext) -> None:
        self.plan, self.ctx = plan, ctx
        self.task = plan.pipeline.context.task
        self.trainable_modules = nn.ModuleList(module for module, _ in plan.trainable_modules())
        plan.pipeline.eval().requires_grad_(False)  # batch norm in a frozen part keeps its statistics
        self.trainable_modules.requires_grad_(True)
        self.loader = FeatureLoader(plan, ctx, plan.by_gradient[0], plan.open_blocks)
        self.objective = ctx.process_group.data_parallel(
            _Objective(plan, ctx, self.trainable_modules, self.loader)
        )
        self.optimizer = make_optimizer(plan, ctx.runtime)
        self.scaler = torch.amp.GradScaler(ctx.runtime.device.type, enabled=ctx.runtime.precision == "fp16")
        self.places = plan.views.epoch(ctx.targets[ctx.train]) if plan.views else torch.arange(len(ctx.train))
        self.best: dict[str, Tensor] = {}
        self.best_rank = (-math.inf, -math.inf)

    def items(self, epoch: int) -> list[Item]:
        """What this epoch shows, before shuffling. Each image goes through its cached views in turn."""
        rows = [self.ctx.train[place] for place in self.places.tolist()]
        if not self.plan.views:
            return [(row, 0) for row in rows]
        if self.loader.cached:
            count = self.plan.stage.cached_views
            return [(row, (place + epoch) % count) for place, row in enumerate(rows)]
        return [(row, 1 + self.ctx.seed_for(self.plan.name, epoch, place)) for place, row in enumerate(rows)]

    def train_epoch(self, epoch: int, advance: Advance) -> float:
        """Trains the epoch with this number, from 1, and gives its mean loss."""
        stage, items, group = self.plan.stage, self.items(epoch), self.ctx.process_group
        torch.manual_seed(self.ctx.seed_for(self.plan.name, epoch))
        # Batches of nearly one size: batch norm cannot learn from a last batch of one image.
        order = torch.randperm(len(items)).repeat(2 if len(items) == 1 else 1)
        steps = min(math.ceil(len(order) / stage.batch_size), len(order) // (2 * group.size))
        if not group.is_rank_zero:  # the same order, but dropout of its own
            torch.manual_seed(self.ctx.seed_for(self.plan.name, epoch, group.rank))
        self.trainable_modules.train()
        total = torch.zeros((), device=self.ctx.runtime.device)
        for step, batch in enumerate(order.tensor_split(steps)):
            set_learning_rate(self.optimizer, stage, (epoch - 1 + (step + 0.5) / steps) / stage.epochs)
            total += self.train_step([items[place] for place in batch[group.rank :: group.size].tolist()])
            advance(len(batch))
        self.trainable_modules.eval()
        group.broadcast_buffers(self.trainable_modules)
        return self._finite(sum(group.all_gather(total.item())) / (steps * group.size))

    def train_step(self, items: Sequence[Item]) -> Tensor:
        loss = self.objective(items)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def validate(self) -> tuple[float | None, float | None]:
        """The validation loss and score. Keeps the weights if they are the best so far."""
        if not self.ctx.val:
            return None, None
        logits, targets = self.loader.logits(self.ctx.val, "Validating"), self.ctx.targets[self.ctx.val]
        loss = self._finite(self.task.loss(logits, targets).item())
        score = headline(self.task, targets.numpy(), self.task.activation(logits).numpy())
        rank, is_latest = (score or 0.0, -loss), self.plan.stage.keep == "latest"
        # A few rare labels make the score jump, and the highest jump is often an early, half-trained epoch.
        near = is_latest and rank[0] >= self.best_rank[0] - headline_noise(
            self.task, targets.numpy(), rank[0]
        )
        if rank > self.best_rank or near:
            self.best = {name: tensor.clone() for name, tensor in self.trainable_modules.state_dict().items()}
        self.best_rank = max(rank, self.best_rank)
        return loss, score

    def keep_best(self) -> None:
        if self.best:
            restore(self.trainable_modules, self.best)
        self.optimizer.zero_grad()

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            name = self.plan.name
            raise FarzooError(
                f"The loss became {loss} in the stage '{name}'. The last good checkpoint is intact.\n"
                f"Train again with a lower rate, as in --set stages.{name}.lr={self.plan.stage.lr / 10:g}, "
                "or with --set precision=fp32."
            )
        return loss

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """All but the weights that the next epoch depends on: tensors, and plain values."""
        tensors = {f"best.{name}": tensor for name, tensor in self.best.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {
                f"optimizer.{index}.{name}": value for name, value in moments.items() if value is not None
            }
        return tensors, {"best_rank": self.best_rank, "scaler": self.scaler.state_dict()}

    def load_state(self, tensors: dict[str, Tensor], values: dict[str, Any]) -> None:
        self.best, self.best_rank = under("best.", tensors), tuple(values["best_rank"])
        if values["scaler"]:
            self.scaler.load_state_dict(values["scaler"])
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        moments: dict[int, dict[str, Tensor]] = {}
        for key, saved in under("optimizer.", tensors).items():
            index, name = key.split(".")
            # A fused optimiser walks memory in order, so a moment needs its parameter's layout.
            like = parameters[int(index)]
            moments.setdefault(int(index), {})[name] = (
                torch.empty_like(like).copy_(saved) if saved.ndim else saved
            )
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
