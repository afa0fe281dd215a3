"""The feature loader: the input of a stage's first trainable part. What is frozen is computed once."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from farzoo.model.pipeline import as_stored, full_precision
from farzoo.model.tensors import digest
from farzoo.parts.contract import Backbone, Part
from farzoo.parts.views import Views
from farzoo.progress import progress
from farzoo.registry.recipe import SlotName
from farzoo.training.context import TrainingContext
from farzoo.training.plan import WHOLE, StagePlan, last_blocks

Item = tuple[int, int]
"""An image's row, and the number of a view of it. View 0 is the image itself."""
Source = Callable[[Sequence[Item]], list[Tensor]]

_LIBRARIES = ("timm", "torch", "torchvision")
"""Too large to read at each run, and changed only by upgrading."""
MEMORY_BYTES = 300 * 10**6
"""On a CPU. Reading a larger set from the cache's files costs little beside the work that is done on it."""


def describe(part: Part, without: Sequence[nn.Module] = ()) -> str:
    """A hash of all that decides a part's output, leaving out the weights of the modules in `without`."""
    left_out = {id(tensor) for module in without for tensor in module.state_dict(keep_vars=True).values()}
    state = {
        name: tensor for name, tensor in part.state_dict(keep_vars=True).items() if id(tensor) not in left_out
    }
    kinds = {kind for module in part.modules() for kind in type(module).__mro__}
    code = [_code(package) for package in sorted({kind.__module__.partition(".")[0] for kind in kinds})]
    return digest([part.origin.name, code, part.options.model_dump(), part.shapes], state)


@cache
def _code(package: str) -> str:
    """Changes when a package is edited. It is read once, as Python imports it once."""
    if package in _LIBRARIES:
        return version(package)
    module = sys.modules.get(package)
    files = [file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")]
    files = sorted(files) or [Path(getattr(module, "__file__", None) or "")]
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()])


class Augmenter:
    """Gives augmented images. A view's random draws come from the image and the view's number alone."""

    def __init__(self, ctx: TrainingContext, views: Views | None) -> None:
        self.ctx = ctx
        self.views = views
        self._maker = describe(views)[:16] if views else ""
        self._places = {row: place for place, row in enumerate(ctx.train)}

    def name(self, item: Item) -> str:
        row, view = item
        return self.ctx.images.digests[row] + (f"-{self._maker}-{view}" if view and self.views else "")

    @torch.no_grad()
    def __call__(self, items: Sequence[Item]) -> list[Tensor]:
        images = self.ctx.images[[row for row, _ in items]]
        changed = [place for place, (_, view) in enumerate(items) if view]
        if self.views and changed:
            noise = b"".join(self._noise(items[place]) for place in changed)
            uniform = (np.frombuffer(noise, "<u2") / 2**16).astype(np.float32).reshape(len(changed), -1)
            draws = torch.from_numpy(uniform).to(images.device)
            places = torch.tensor([self._places[items[place][0]] for place in changed], device=images.device)
            with full_precision(images):  # bf16 cannot tell one pixel's position from the next one's
                images[changed] = self.views(images[changed], draws, places)
        return [images]

    def _noise(self, item: Item) -> bytes:
        return hashlib.shake_128(f"{self.ctx.images.digests[item[0]]}/{item[1]}".encode()).digest(
            2 * Views.DRAWS
        )


class CachedFeatures:
    """A source whose results are kept: on disk, and in memory as far as `memory` bytes go."""

    def __init__(self, source: Source, key: object, augmenter: Augmenter, memory: int = 0) -> None:
        runtime = augmenter.ctx.runtime
        self.source = source
        self.key = digest([key, runtime.device.type, runtime.precision])
        self.augmenter = augmenter
        self.memory = memory
        self._held: dict[str, list[Tensor]] = {}
        self._cache = augmenter.ctx.cache
        self._cache.use(self.key)

    def __call__(self, items: Sequence[Item]) -> list[Tensor]:
        runtime = self.augmenter.ctx.runtime
        names = [self.augmenter.name(item) for item in items]
        found = {name: self._held.get(name) or self._cache.get(self.key, name) for name in names}
        if missing := {name: item for name, item in zip(names, items, strict=True) if not found[name]}:
            with torch.no_grad(), runtime.autocast():
                computed = self.source(list(missing.values()))
            found |= self.keep(list(missing.values()), computed)
        entries = [self._hold(name, found[name] or []) for name in names]
        with full_precision(entries[0][0]):  # fp16 autocast refuses to stack bf16
            return [runtime.send(torch.stack(tensors)) for tensors in zip(*entries, strict=True)]

    def keep(self, items: Sequence[Item], batch: list[Tensor]) -> dict[str, list[Tensor]]:
        entries = {
            self.augmenter.name(item): [
                one[place].clone(memory_format=torch.contiguous_format) for one in batch
            ]
            for place, item in enumerate(items)
        }
        for name, entry in entries.items():
            self._cache.put(self.key, name, entry)
        return entries

    def compute_across_ranks(self, batches: Sequence[Sequence[Item]]) -> None:
        """Each rank computes one batch, and all keep all: machines share no cache."""
        group = self.augmenter.ctx.process_group
        own = self(batches[group.rank]) if group.rank < len(batches) else []
        if group.size > 1:
            computed = group.all_gather([tensor.cpu() for tensor in own])
            for rank, items in enumerate(batches):
                if rank != group.rank:
                    self.keep(items, computed[rank])

    def _hold(self, name: str, entry: list[Tensor]) -> list[Tensor]:
        entry = [tensor.to(self.augmenter.ctx.runtime.device) for tensor in entry]
        size = sum(tensor.nbytes for tensor in entry)
        if name not in self._held and size <= self.memory:
            self._held[name] = entry
            self.memory -= size
        return entry


class FeatureLoader:
    """What the part in `slot` is given, when all before it is frozen but for the backbone's open blocks."""

    def __init__(
        self,
        plan: StagePlan,
        ctx: TrainingContext,
        slot: SlotName,
        open_blocks: Sequence[int] | None = None,
        *,
        keep_in_memory: bool = True,
    ) -> None:
        self.ctx = ctx
        self.pipeline = plan.pipeline
        self.augmenter = Augmenter(ctx, plan.views)
        members = self.pipeline.backbone.members()
        self.members = list(zip(members, open_blocks or [0] * len(members), strict=True))
        self.frozen = self.pipeline.between("head", slot)
        self.to_classifier = self.pipeline.between("head", "classifier")[len(self.frozen) :]
        memory = 0 if self.frozen or not keep_in_memory else _memory(ctx) // len(members)
        self.fronts = [
            self._front(member, remaining, cut, memory)
            for (member, remaining), cut in zip(self.members, plan.cuts, strict=True)
        ]
        self.cached = [front for front in self.fronts if isinstance(front, CachedFeatures)]
        if self.frozen:
            parts = [describe(self.pipeline.parts[slot]) for slot in self.frozen]
            key = [[front.key for front in self.cached], parts, self.pipeline.context.labels]
            self.cached = [CachedFeatures(self._through_frozen_parts, key, self.augmenter, _memory(ctx))]

    def _front(self, member: Backbone, remaining: int, cut: int, memory: int) -> Source:
        if remaining == WHOLE:
            return self.augmenter
        # A stage that freezes the whole member shares the front of the stages that tune it.
        shared = self._front(member, cut, 0, 0) if not remaining and 0 < cut < WHOLE else None

        def compute(items: Sequence[Item]) -> list[Tensor]:
            if shared:
                return as_stored(member.rest(_as_float(shared(items)), cut))
            (images,) = self.augmenter(items)
            return as_stored(member.front(images, remaining) if remaining else member(images))

        key = [describe(member, without=last_blocks(member, remaining)), remaining, cut if shared else 0]
        return CachedFeatures(compute, key, self.augmenter, memory)

    def _maps(self, items: Sequence[Item]) -> list[Tensor]:
        maps = []
        for (member, remaining), front in zip(self.members, self.fronts, strict=True):
            features = front(items)
            with self.ctx.runtime.autocast():
                if remaining == WHOLE:
                    features = member(features[0])
                elif remaining:
                    features = member.rest(_as_float(features), remaining)
            maps += as_stored(features)
        return _as_float(maps)

    def _through_frozen_parts(self, items: Sequence[Item]) -> list[Tensor]:
        return [self.pipeline.run(self.frozen, self._maps(items))]

    def __call__(self, items: Sequence[Item]) -> Any:
        """The backbone's maps if `slot` is the backbone or the head, and otherwise one tensor."""
        return self.cached[0](items)[0] if self.frozen else self._maps(items)

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        size = self.ctx.runtime.batch_size
        return [items[start : start + size] for start in range(0, len(items), size)]

    def precompute(self, items: Sequence[Item]) -> None:
        """Fills the cache in a fixed order. Once it is full, the rest is computed whenever it is needed."""
        group, batches = self.ctx.process_group, self.batches(items) if self.cached else []
        with progress("Computing features", sum(map(len, batches))) as advance:
            for start in range(0, len(batches), group.size):
                if any(group.all_gather(self.ctx.cache.is_full)):
                    break
                for source in self.cached:
                    source.compute_across_ranks(batches[start : start + group.size])
                advance(sum(map(len, batches[start : start + group.size])))

    @torch.no_grad()
    def read(
        self, rows: Sequence[int], description: str, through: Callable[[Any], Sequence[Tensor]]
    ) -> list[Tensor]:
        """What `through` makes of these plain images, on the CPU. The ranks share the work."""
        group, results = self.ctx.process_group, []
        first, end = (len(rows) * rank // group.size for rank in (group.rank, group.rank + 1))
        with progress(description, end - first) as advance:
            for batch in self.batches([(row, 0) for row in rows[first:end]]):
                features = self(batch)
                with self.ctx.runtime.autocast():
                    results.append([tensor.cpu() for tensor in through(features)])
                advance(len(batch))
        everyones = (result for share in group.all_gather(results) for result in share)
        return [torch.cat(column) for column in zip(*everyones, strict=True)]

    def logits(self, rows: Sequence[int], description: str) -> Tensor:
        slots: list[SlotName] = [*self.to_classifier, "classifier"]
        return self.read(rows, description, lambda features: [self.pipeline.run(slots, features)])[0]


@dataclass(frozen=True)
class LoaderRows:
    """A source, as the `Rows` that parts are given."""

    source: Callable[[Sequence[Item]], Any]
    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Tensor) -> Any:
        return self.source([self.items[row] for row in rows.tolist()])


def _as_float(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.float() for tensor in tensors]


def _memory(ctx: TrainingContext) -> int:
    device = ctx.runtime.device
    return torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else MEMORY_BYTES
