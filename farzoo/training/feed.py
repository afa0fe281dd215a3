"""Gives a stage the input of its first learning part, computing what is frozen only once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
from farzoo.training.job import Job
from farzoo.training.plan import WHOLE, StagePlan, last_blocks

Item = tuple[int, int]
"""An image's row, and the number of a view of it. View 0 is the image itself."""
Source = Callable[[Sequence[Item]], list[Tensor]]

MEMORY_BYTES = 300 * 10**6
"""On a CPU. Reading a larger set from the cache's files costs little beside the work that is done on it."""


def describe(part: Part, without: Sequence[nn.Module] = ()) -> str:
    """A hash of all that decides a part's output, leaving out the weights of the modules in `without`."""
    left_out = {id(tensor) for module in without for tensor in module.state_dict(keep_vars=True).values()}
    state = {
        name: tensor for name, tensor in part.state_dict(keep_vars=True).items() if id(tensor) not in left_out
    }
    return digest([part.origin.name, part.version, part.options.model_dump(), part.shapes], state)


class Viewer:
    """The source of images. A view's random draws come from the image and the view's number alone."""

    def __init__(self, job: Job, views: Views | None) -> None:
        self.job = job
        self.views = views
        self._maker = describe(views)[:16] if views else ""
        self._places = {row: place for place, row in enumerate(job.train)}

    def name(self, item: Item) -> str:
        row, view = item
        return self.job.pixels.digests[row] + (f"-{self._maker}-{view}" if view and self.views else "")

    @torch.no_grad()
    def __call__(self, items: Sequence[Item]) -> list[Tensor]:
        images = self.job.pixels[[row for row, _ in items]]
        changed = [place for place, (_, view) in enumerate(items) if view]
        if self.views and changed:
            noise = b"".join(self._noise(items[place]) for place in changed)
            draws = (np.frombuffer(noise, "<u2") / 2**16).astype(np.float32).reshape(len(changed), -1)
            places = torch.tensor([self._places[items[place][0]] for place in changed], device=images.device)
            images[changed] = self.views(images[changed], torch.from_numpy(draws).to(images.device), places)
        return [images]

    def _noise(self, item: Item) -> bytes:
        return hashlib.shake_128(f"{self.job.pixels.digests[item[0]]}/{item[1]}".encode()).digest(
            2 * Views.DRAWS
        )


class Stored:
    """A source whose results are kept: on disk, and in memory as far as `memory` bytes go."""

    def __init__(self, source: Source, key: object, viewer: Viewer, memory: int = 0) -> None:
        runtime = viewer.job.runtime
        self.source = source
        self.key = digest([key, runtime.device.type, runtime.precision])
        self.viewer = viewer
        self.memory = memory
        self._held: dict[str, list[Tensor]] = {}
        self._cache = viewer.job.cache
        self._cache.use(self.key)

    def __call__(self, items: Sequence[Item]) -> list[Tensor]:
        runtime = self.viewer.job.runtime
        names = [self.viewer.name(item) for item in items]
        found = {name: self._held.get(name) or self._cache.get(self.key, name) for name in names}
        if missing := {name: item for name, item in zip(names, items, strict=True) if not found[name]}:
            with torch.no_grad(), runtime.autocast():
                computed = self.source(list(missing.values()))
            for place, name in enumerate(missing):
                entry = [tensor[place].clone(memory_format=torch.contiguous_format) for tensor in computed]
                self._cache.put(self.key, name, entry)
                found[name] = entry
        entries = [self._hold(name, found[name] or []) for name in names]
        with full_precision(entries[0][0]):  # fp16 autocast refuses to stack bf16
            return [runtime.send(torch.stack(tensors)) for tensors in zip(*entries, strict=True)]

    def _hold(self, name: str, entry: list[Tensor]) -> list[Tensor]:
        entry = [tensor.to(self.viewer.job.runtime.device) for tensor in entry]
        size = sum(tensor.nbytes for tensor in entry)
        if name not in self._held and size <= self.memory:
            self._held[name] = entry
            self.memory -= size
        return entry


class Feed:
    """What the part in `slot` is given, when all before it is frozen but for the backbone's open blocks."""

    def __init__(
        self,
        plan: StagePlan,
        job: Job,
        slot: SlotName,
        open_blocks: Sequence[int] | None = None,
        *,
        keep_in_memory: bool = True,
    ) -> None:
        self.job = job
        self.pipeline = plan.pipeline
        self.viewer = Viewer(job, plan.views)
        members = self.pipeline.backbone.members()
        self.members = list(zip(members, open_blocks or [0] * len(members), strict=True))
        self.frozen = self.pipeline.between("head", slot)
        self.to_classifier = self.pipeline.between("head", "classifier")[len(self.frozen) :]
        memory = 0 if self.frozen or not keep_in_memory else _memory(job) // len(members)
        self.fronts = [
            self._front(member, remaining, before, memory)
            for (member, remaining), before in zip(self.members, plan.opened_before, strict=True)
        ]
        self.stored = [front for front in self.fronts if isinstance(front, Stored)]
        if self.frozen:
            parts = [describe(self.pipeline.parts[slot]) for slot in self.frozen]
            key = [[front.key for front in self.stored], parts, self.pipeline.context.labels]
            self.stored = [Stored(self._through_frozen_parts, key, self.viewer, _memory(job))]

    def _front(self, member: Backbone, remaining: int, opened_before: int, memory: int) -> Source:
        if remaining == WHOLE:
            return self.viewer
        # What an earlier stage cached is still good, and only the blocks that it trained need to run.
        earlier = (
            self._front(member, opened_before, 0, 0) if not remaining and 0 < opened_before < WHOLE else None
        )

        def compute(items: Sequence[Item]) -> list[Tensor]:
            if earlier:
                return as_stored(member.rest(_as_float(earlier(items)), opened_before))
            (images,) = self.viewer(items)
            return as_stored(member.front(images, remaining) if remaining else member(images))

        key = [
            describe(member, without=last_blocks(member, remaining)),
            remaining,
            opened_before if earlier else 0,
        ]
        return Stored(compute, key, self.viewer, memory)

    def _maps(self, items: Sequence[Item]) -> list[Tensor]:
        maps = []
        for (member, remaining), front in zip(self.members, self.fronts, strict=True):
            features = front(items)
            with self.job.runtime.autocast():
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
        return self.stored[0](items)[0] if self.frozen else self._maps(items)

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        size = self.job.runtime.batch_size
        return [items[start : start + size] for start in range(0, len(items), size)]

    def precompute(self, items: Sequence[Item]) -> None:
        """Fills the cache in a fixed order. Once it is full, the rest is computed whenever it is needed."""
        with progress("Computing features", len(items) if self.stored else 0) as advance:
            for batch in self.batches(items):
                if self.job.cache.is_full:
                    break
                for source in self.stored:
                    source(batch)
                advance(len(batch))

    @torch.no_grad()
    def scores(self, rows: Sequence[int], description: str) -> Tensor:
        """The scores of these plain images, on the CPU."""
        scores = []
        with progress(description, len(rows)) as advance:
            for batch in self.batches([(row, 0) for row in rows]):
                features = self(batch)
                with self.job.runtime.autocast():
                    scores.append(self.pipeline.run([*self.to_classifier, "classifier"], features))
                advance(len(batch))
        return torch.cat(scores).cpu()


@dataclass(frozen=True)
class FeedRows:
    """A source, as the `Rows` that parts are given."""

    source: Callable[[Sequence[Item]], Any]
    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Tensor) -> Any:
        return self.source([self.items[row] for row in rows.tolist()])


def _as_float(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.float() for tensor in tensors]


def _memory(job: Job) -> int:
    device = job.runtime.device
    return torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else MEMORY_BYTES
