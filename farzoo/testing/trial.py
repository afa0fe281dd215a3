"""A small synthetic problem on which one part is built, trained and run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.data.input_spec import InputSpec
from farzoo.data.sample import UNKNOWN
from farzoo.data.taxonomy import Taxonomy
from farzoo.parts.build import build_part
from farzoo.parts.contract import Context, Shapes
from farzoo.parts.views import Views
from farzoo.registry.catalog import Entry
from farzoo.registry.specs import Signal
from farzoo.registry.validation import Slot
from farzoo.tasks import Task
from farzoo.training.features import LoaderRows

# No two axes have the same length, so that a part cannot mistake one for another and still pass.
LABELS = ("birch", "moss", "oak", "pine", "spruce")
TAXONOMY = Taxonomy(
    (
        *((label, "broadleaf") for label in ("birch", "oak")),
        *((label, "conifer") for label in ("pine", "spruce")),
        *((node, "plant") for node in ("broadleaf", "conifer", "moss")),
    )
)
SHAPES: dict[Signal, Shapes] = {
    "images": (InputSpec(height=96, width=128).shape,),
    "maps": ((12, 8, 14), (16, 4, 7)),
    "vector": ((24,),),
    "per-label": ((len(LABELS), 28),),
}
ROWS = 40
BATCH = torch.arange(9, 15)


@dataclass(frozen=True)
class Trial:
    entry: Entry
    slot: Slot
    task: Task

    @property
    def shapes(self) -> Shapes:
        return SHAPES[self.entry.value.takes]

    @cached_property
    def targets(self) -> Tensor:
        targets = functional.one_hot(torch.arange(ROWS) % len(LABELS)).to(torch.int8)
        if not self.task.exclusive:
            targets[::3] += targets[::3].roll(1, dims=1)
            targets[::11] = 0
            targets[::7, -1] = UNKNOWN
        return targets

    @property
    def context(self) -> Context:
        return Context(self.task, LABELS, tuple((self.targets == 1).sum(0).tolist()), TAXONOMY)

    @cached_property
    def _signal(self) -> list[Tensor]:
        """Noise, with a pattern for each label, so that a fitted part has something to find."""
        random = torch.Generator().manual_seed(0)
        signal = [
            torch.tensordot(
                (self.targets == 1).float(), torch.randn(len(LABELS), *shape, generator=random), 1
            )
            + torch.randn(ROWS, *shape, generator=random)
            + torch.randn(ROWS, shape[0], *[1] * (len(shape) - 1), generator=random)
            for shape in self.shapes
        ]
        if self.entry.value.takes == "images":
            return [(128 + 40 * signal[0]).clamp(0, 255).to(torch.uint8)]
        return signal

    def features(self, rows: Tensor) -> Any:
        """A new copy of the part's input for these rows."""
        chosen = [one[rows] for one in self._signal]
        return chosen if self.entry.value.takes == "maps" else chosen[0]

    def arguments(self, rows: Tensor = BATCH) -> tuple[Any, ...]:
        """What `forward` is called with."""
        if self.entry.kind != "views":
            return (self.features(rows),)
        draws = torch.rand(ROWS, Views.DRAWS, generator=torch.Generator().manual_seed(0))
        return self.features(rows), draws[rows], rows

    def build(self, context: Context, slot: Slot | None = None) -> Any:
        return build_part(self.entry.kind, slot or self.slot, self.shapes, context).eval()

    @torch.no_grad()
    def train(self, part: Any) -> None:
        """Changes the part as training would. Weights that start at zero would hide most faults."""
        every_row = LoaderRows(
            lambda items: self.features(torch.tensor([row for row, _ in items], dtype=torch.long)),
            [(row, 0) for row in range(ROWS)],
        )
        if isinstance(part, Views):
            part.prepare(lambda images: torch.rand(len(images), len(LABELS), 4, 7), every_row, self.targets)
        elif part.learns_by == "fit":
            part.fit(every_row, self.targets, torch.arange(ROWS) // 2)
        elif part.learns_by == "gradient":
            for parameter in part.parameters():
                parameter += 0.1 * (parameter.std(correction=0) or 1) * torch.randn_like(parameter)
            part.train()(*self.arguments())
            part.eval()


def as_list(signal: Any) -> list[Any]:
    return list(signal) if isinstance(signal, list | tuple) else [signal]
