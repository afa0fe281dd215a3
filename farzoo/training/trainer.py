"""Runs any list of stages. It knows slots, and no part by name."""

import time
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from farzoo.evaluation.metrics import HEADLINE
from farzoo.model.heat import heat_maps
from farzoo.model.pipeline import Pipeline
from farzoo.model.tensors import restore, under
from farzoo.progress import log, progress
from farzoo.registry.recipe import SlotName
from farzoo.training.checkpoint import Checkpoint, Epoch, Position
from farzoo.training.descent import Descent
from farzoo.training.feed import Feed, FeedRows, Viewer
from farzoo.training.job import Job
from farzoo.training.plan import StagePlan


class Trainer:
    def __init__(
        self, pipeline: Pipeline, plans: Sequence[StagePlan], job: Job, checkpoint: Checkpoint | None = None
    ) -> None:
        self.pipeline, self.plans, self.job, self.checkpoint = pipeline, plans, job, checkpoint
        self.history: list[Epoch] = []

    def train(self) -> list[Epoch]:
        """Trains the pipeline in place, going on from the checkpoint if there is one."""
        position, saved = self.job.team.tell(self.checkpoint.load() if self.checkpoint else (Position(), {}))
        self.history = position.history
        self.job.runtime.place(self.pipeline)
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
        self.job.runtime.place(plan.pipeline).eval()
        if plan.views:
            self.job.runtime.place(plan.views)
        if position.epoch == 0:
            self._prepare_views(plan)
            for slot in plan.fitted:
                self._fit(plan, slot)
        if plan.by_gradient:
            descent = Descent(plan, self.job)
            if position.epoch:
                descent.load_state(saved, position.descent)
            saved.clear()
            self._descend(descent, position)

    def _prepare_views(self, plan: StagePlan) -> None:
        def heat(images: Tensor) -> Tensor:
            with self.job.runtime.autocast():
                return heat_maps(plan.pipeline, images)

        if plan.views:
            plain = Viewer(self.job, None)
            images = FeedRows(lambda items: plain(items)[0], [(row, 0) for row in self.job.train])
            plan.views.prepare(heat, images, self.job.targets[self.job.train])
            self.job.team.agree_on_buffers(plan.views)

    def _fit(self, plan: StagePlan, slot: SlotName) -> None:
        feed = Feed(plan, self.job, slot)
        items = [
            (row, view)
            for view in range(plan.stage.cached_views if plan.views else 1)
            for row in self.job.train
        ]
        feed.precompute(items)
        rows, start, part = [row for row, _ in items], time.perf_counter(), plan.pipeline.parts[slot]
        torch.manual_seed(self.job.seed_for(plan.name, slot))
        with torch.no_grad():
            part.fit(FeedRows(feed, items), self.job.targets[rows], self.job.groups[rows])
        self.job.team.agree_on_buffers(self.job.runtime.place(part))
        log.info(
            f"{plan.name}: fitted the {slot} '{part.origin.name}' in {time.perf_counter() - start:.1f} s"
        )

    def _descend(self, descent: Descent, position: Position) -> None:
        plan = descent.plan
        epochs = range(position.epoch + 1, plan.stage.epochs + 1)
        needed = {item for epoch in epochs[: plan.stage.cached_views] for item in descent.items(epoch)}
        descent.feed.precompute([*sorted(needed), *((row, 0) for row in self.job.val)])
        if position.epoch == 0 and self._starts_trained(position.stage):
            self._validate(
                descent, 0, None, time.perf_counter()
            )  # so that a stage can never make things worse
        title = f"Stage {position.stage + 1}/{len(self.plans)}: {plan.name}"
        with progress(title, len(epochs) * len(descent.places)) as advance:
            for epoch in epochs:
                start = time.perf_counter()
                self._validate(descent, epoch, descent.epoch(epoch, advance), start)
                if epoch < plan.stage.epochs and self.checkpoint and self.checkpoint.is_due:
                    tensors, values = descent.state()
                    self._save(Position(stage=position.stage, epoch=epoch, descent=values), tensors)
        descent.keep_best()

    def _starts_trained(self, index: int) -> bool:
        earlier = {id(plan.pipeline.parts[slot]) for plan in self.plans[:index] for slot in plan.stage.learn}
        return id(self.plans[index].pipeline.classifier) in earlier

    def _validate(self, descent: Descent, epoch: int, loss: float | None, start: float) -> None:
        plan = descent.plan
        val_loss, score = descent.validate()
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
            scored = "" if score is None else f", validation {HEADLINE[descent.task]} {score:.4f}"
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
