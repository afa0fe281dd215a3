"""The set-up of a training: get the backbone, decode the images, split them, and build the other parts."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from farzoo.data.input_spec import InputSpec
from farzoo.data.prepare import Prepared, prepare
from farzoo.data.scan import scan
from farzoo.data.table import SPLITS, ImageTable
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.parts.build import build_part
from farzoo.parts.contract import Backbone, Context
from farzoo.progress import log
from farzoo.registry.recipe import Recipe
from farzoo.training.cache import FeatureCache
from farzoo.training.context import TrainingContext
from farzoo.training.distributed import current_process_group
from farzoo.training.image_store import ImageStore
from farzoo.training.plan import StagePlan, plan_stages


@dataclass(frozen=True)
class Setup:
    """What is dear to make, and depends only on the input's size."""

    data: Prepared
    ctx: TrainingContext
    backbone: Backbone
    seconds: float
    """How long it took."""

    @property
    def spec(self) -> InputSpec:
        return self.ctx.images.spec

    def build(self, recipe: Recipe) -> tuple[Pipeline, list[StagePlan]]:
        """New parts on the backbone. They start alike whatever was drawn before, as resuming needs."""
        torch.manual_seed(self.ctx.seed)
        pipeline = assemble(
            recipe.slots(), self.spec.shape, _context(self.data.table), {"backbone": self.backbone}
        )
        return pipeline, plan_stages(recipe, pipeline)

    def resized(self, recipe: Recipe, height: int, width: int) -> Self:
        """The same split, with the images decoded again."""
        spec, table = self.spec.model_copy(update={"height": height, "width": width}), self.data.table
        backbone = _build_backbone(recipe, spec, table, self.ctx.seed)
        images = ImageStore(len(table), spec, self.ctx.runtime)
        scan(table, spec, images.keep, keypoints=False).require_readable()
        return replace(self, ctx=replace(self.ctx, images=images), backbone=backbone)


def set_up(
    recipe: Recipe,
    table: ImageTable,
    spec: InputSpec,
    seed: int,
    device: str,
    earlier_split: Path | None,
    *,
    resuming: bool = False,
    backbone: Backbone | None = None,
) -> Setup:
    start, runtime = time.monotonic(), current_process_group().runtime(device, recipe.precision)
    backbone = backbone or _build_backbone(recipe, spec, table, seed)  # first, since a download may fail
    images = ImageStore(len(table), spec, runtime)
    data = prepare(scan(table, spec, images.keep), earlier_split, resuming=resuming)
    data.require_trainable()

    table, counts = data.table, Counter(data.table.splits.tolist())
    for note in table.notes:
        log.info(note)
    for problem in data.problems:
        log.warning(problem.message)
    log.info(
        f"{table.task.capitalize()}, {len(table.labels)} labels; "
        f"{', '.join(f'{counts[split]} {split}' for split in SPLITS)} images "
        f"at {spec.width} x {spec.height} pixels, on {runtime}."
    )
    train, val = (np.flatnonzero(table.splits == split).tolist() for split in ("train", "val"))
    targets, groups = (
        torch.tensor(table.targets),
        torch.from_numpy(np.unique(table.groups, return_inverse=True)[1]),
    )
    ctx = TrainingContext(images, targets, groups, train, val, runtime, FeatureCache(), seed)
    return Setup(data, ctx, backbone, time.monotonic() - start)


def _build_backbone(recipe: Recipe, spec: InputSpec, table: ImageTable, seed: int) -> Any:
    torch.manual_seed(seed)
    return build_part("backbone", recipe.backbone, (spec.shape,), _context(table))


def _context(table: ImageTable) -> Context:
    counts = (table.targets[table.splits == "train"] == 1).sum(axis=0)
    return Context(table.task, table.labels, tuple(counts.tolist()), table.taxonomy)
