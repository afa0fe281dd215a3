"""Runs any list of stages. It knows slots, and no part by name."""

import time
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from farzoo.model.heat_maps import heat_maps
from farzoo.model.pipeline import Pipeline
from farzoo.model.tensors import restore, under
from farzoo.progress import log, progress
from farzoo.registry.recipe import SlotName
from farzoo.training.checkpoint import Checkpoint, Epoch, Position
from farzoo.training.context import TrainingContext
from farzoo.training.features import Augmenter, FeatureLoader, LoaderRows
from farzoo.training.loop import TrainingLoop
from farzoo.training.plan import StagePlan


class Trainer:
    def __init__(
        self,
        pipeline: Pipeline,
        plans: Sequence[StagePlan],
        ctx: TrainingContext,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.pipeline, self.plans, self.ctx, self.checkpoint = pipeline, plans, ctx, checkpoint
        self.history: list[Epoch] = []

    def train(self) -> list[Epoch]:
        """Trains the pipeline in place, going on from the checkpoint if there is one."""
        position, saved = self.ctx.process_group.broadcast(
            self.checkpoint.load() if self.checkpoint else (Position(), {})
        )
        self.history = position.history
        self.ctx.runtime.place(self.pipeline)
        if saved:
            restore(self._changed(position), under("weights.", saved))
            log.info(
                f"Resuming in the stage '{self.plans[position.stage].name}', after {position.epoch} epochs."
            )
        for index in range(position.stage, len(self.plans)):
            self._stage(self.plans[index], position, saved)
            position = Position(stage=index + 1)
            if position.stage < len(self.plans):
                self._save(position, {})
        self.pipeline.eval().requires_grad_(False)
        return self.history

    def _stage(self, plan: StagePlan, position: Position, saved: dict[str, Tensor]) -> None:
        self.ctx.runtime.place(plan.pipeline).eval()
        if plan.views:
            self.ctx.runtime.place(plan.views)
        if position.epoch == 0:
            self._prepare_views(plan)
            for slot in plan.fitted:
                self._fit(plan, slot)
        if plan.by_gradient:
            loop = TrainingLoop(plan, self.ctx)
            if position.epoch:
                loop.load_state(saved, position.descent)
            saved.clear()
            self._run_epochs(loop, position)

    def _prepare_views(self, plan: StagePlan) -> None:
        def heat(images: Tensor) -> Tensor:
            with self.ctx.runtime.autocast():
                return heat_maps(plan.pipeline, images)

        if plan.views:
            plain = Augmenter(self.ctx, None)
            images = LoaderRows(lambda items: plain(items)[0], [(row, 0) for row in self.ctx.train])
            plan.views.prepare(heat, images, self.ctx.targets[self.ctx.train])
            self.ctx.process_group.broadcast_buffers(plan.views)

    def _fit(self, plan: StagePlan, slot: SlotName) -> None:
        loader = FeatureLoader(plan, self.ctx, slot)
        items = [
            (row, view)
            for view in range(plan.stage.cached_views if plan.views else 1)
            for row in self.ctx.train
        ]
        loader.precompute(items)
        rows, start, part = [row for row, _ in items], time.perf_counter(), plan.pipeline.parts[slot]
        torch.manual_seed(self.ctx.seed_for(plan.name, slot))
        with torch.no_grad():
            part.fit(LoaderRows(loader, items), self.ctx.targets[rows], self.ctx.groups[rows])
        self.ctx.process_group.broadcast_buffers(self.ctx.runtime.place(part))
        log.info(
            f"{plan.name}: fitted the {slot} '{part.origin.name}' in {time.perf_counter() - start:.1f} s"
        )

    def _run_epochs(self, loop: TrainingLoop, position: Position) -> None:
        plan = loop.plan
        epochs = range(position.epoch + 1, plan.stage.epochs + 1)
        needed = {item for epoch in epochs[: plan.stage.cached_views] for item in loop.items(epoch)}
        loop.loader.precompute([*sorted(needed), *((row, 0) for row in self.ctx.val)])
        if position.epoch == 0 and self._starts_trained(position.stage):
            self._validate(loop, 0, None, time.perf_counter())  # so that a stage can never make things worse
        title = f"Stage {position.stage + 1}/{len(self.plans)}: {plan.name}"
        with progress(title, len(epochs) * len(loop.places)) as advance:
            for epoch in epochs:
                start = time.perf_counter()
                self._validate(loop, epoch, loop.train_epoch(epoch, advance), start)
                if epoch < plan.stage.epochs and self.checkpoint and self.checkpoint.is_due:
                    tensors, values = loop.state()
                    self._save(Position(stage=position.stage, epoch=epoch, descent=values), tensors)
        loop.keep_best()

    def _starts_trained(self, index: int) -> bool:
        earlier = {id(plan.pipeline.parts[slot]) for plan in self.plans[:index] for slot in plan.stage.learn}
        return id(self.plans[index].pipeline.classifier) in earlier

    def _validate(self, loop: TrainingLoop, epoch: int, loss: float | None, start: float) -> None:
        plan = loop.plan
        val_loss, score = loop.validate()
        seconds = time.perf_counter() - start
        self.history.append(
            Epoch(
                stage=plan.name,
                epoch=epoch,
                train_loss=loss,
                val_loss=val_loss,
                val_score=score,
                seconds=seconds,
            )
        )
        if loss is not None:
            scored = "" if score is None else f", validation {loop.task.headline} {score:.4f}"
            log.info(
                f"{plan.name}: epoch {epoch}/{plan.stage.epochs}, loss {loss:.4f}{scored} ({seconds:.1f} s)"
            )

    def _changed(self, position: Position) -> nn.ModuleDict:
        """The modules that differ by now from a newly built run's. A frozen backbone is not worth saving."""
        begun = self.plans[: position.stage + (position.epoch > 0)]
        slots = {slot for plan in begun for slot in plan.stage.learn if slot not in plan.stage.stand_ins}
        modules: dict[str, nn.Module] = {slot: self.pipeline.parts[slot] for slot in sorted(slots)}
        if position.epoch:
            plan = begun[-1]
            modules |= {f"stand_in_{slot}": plan.pipeline.parts[slot] for slot in plan.stage.stand_ins}
            modules |= {"views": plan.views} if plan.views else {}
        return nn.ModuleDict(modules)

    def _save(self, position: Position, tensors: dict[str, Tensor]) -> None:
        if self.checkpoint is None:
            return
        weights = self._changed(position).state_dict(prefix="weights.")
        self.checkpoint.save(position.model_copy(update={"history": self.history}), {**weights, **tensors})
