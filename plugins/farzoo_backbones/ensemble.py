"""Several backbones side by side, each with its own input size and normalisation."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from farzoo.parts import Backbone, Context, Shapes, build_part
from farzoo_backbones import EnsembleOptions


class Ensemble(Backbone):
    def __init__(self, options: EnsembleOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        slots = [
            slot | {"pretrained": False} if "pretrained" in slot and not options.pretrained else slot
            for slot in options.members
        ]
        self.networks: Any = nn.ModuleList(build_part("backbone", slot, shapes, context) for slot in slots)
        self.output = tuple(shape for member in self.members() for shape in member.output)

    def members(self) -> Sequence[Backbone]:
        return [member for network in self.networks for member in network.members()]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [found for network in self.networks for found in network(images)]
