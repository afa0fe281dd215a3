"""The one shape of every model: backbone, head, relation, classifier."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from farzoo.parts.build import build_part
from farzoo.parts.contract import Backbone, Classifier, Context, Part, Shape, Shapes
from farzoo.registry.recipe import SLOTS, SlotName
from farzoo.registry.validation import Slot


class Pipeline(nn.Module):
    """Turns uint8 images, N x bands x H x W, into logits, N x C."""

    backbone: Backbone
    head: Part
    classifier: Classifier

    def __init__(self, parts: Mapping[SlotName, Part]) -> None:
        super().__init__()
        self.parts = dict(parts)
        self.context = parts["classifier"].context
        for slot, part in parts.items():
            self.add_module(slot, part)

    def between(self, first: SlotName, end: SlotName) -> list[SlotName]:
        """The slots from `first` up to, but without, `end`."""
        return [slot for slot in SLOTS[SLOTS.index(first) : SLOTS.index(end)] if slot in self.parts]

    def run(self, slots: Iterable[SlotName], signal: Any) -> Any:
        """Passes a signal through these slots. Only the backbone and the head are under autocast."""
        for slot in slots:
            if slot == "backbone":
                signal = as_stored(self.backbone(signal))
            elif slot == "head":
                signal = self.head([one.float() for one in signal]).float()
            else:
                with full_precision(signal):
                    signal = self.parts[slot](signal)
        return signal

    def logits(self, feature_maps: list[Tensor]) -> Tensor:
        return self.run(list(self.parts)[1:], feature_maps)

    def forward(self, images: Tensor) -> Tensor:
        return self.run(self.parts, images)


def as_stored(features: list[Tensor]) -> list[Tensor]:
    """Rounds a backbone's output as the cache stores it, so that use and training see the same values."""
    return [one if one.requires_grad else one.to(torch.bfloat16) for one in features]


def full_precision(signal: Tensor) -> torch.autocast:
    kind = signal.device.type
    return torch.autocast(kind if torch.amp.is_autocast_available(kind) else "cpu", enabled=False)


def assemble(
    slots: Mapping[SlotName, Slot],
    input_shape: Shape,
    context: Context,
    built: Mapping[SlotName, Part] | None = None,
) -> Pipeline:
    """Builds each part for what the one before it gives. Parts in `built` are used as they are."""
    shapes: Shapes = (input_shape,)
    parts: dict[SlotName, Part] = {}
    for name, slot in slots.items():
        parts[name] = built[name] if built and name in built else build_part(name, slot, shapes, context)
        shapes = parts[name].output
    return Pipeline(parts).eval()
