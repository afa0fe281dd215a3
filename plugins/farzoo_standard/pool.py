"""Global average pooling, and the fusion of several feature maps."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import Context, Part, Rows, Shapes
from farzoo_standard import PoolOptions

CHUNK = 64


class Pool(Part):
    """Averages each feature map. L2 normalisation weighs an ensemble's members equally, at any scale."""

    centre: Tensor

    def __init__(self, options: PoolOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.widths = [shape[0] for shape in shapes]
        self.width = sum(self.widths) if options.fuse == "concat" else max(self.widths)
        self.output = ((self.width,),)
        if options.normalise:
            self.register_buffer("centre", torch.zeros(sum(self.widths)))

    @property
    def learns_by(self) -> Literal["fit"] | None:
        return "fit" if self.options.normalise else None

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        chunks = torch.arange(len(features)).split(CHUNK)
        sums = [torch.cat(_averages(features[rows]), dim=1).sum(0) for rows in chunks]
        self.centre = torch.stack(sums).sum(0) / len(features)

    def forward(self, maps: list[Tensor]) -> Tensor:
        vectors = _averages(maps)
        if self.options.normalise:
            centres = self.centre.split(self.widths)
            vectors = [functional.normalize(v - c, dim=1) for v, c in zip(vectors, centres, strict=True)]
        if self.options.fuse == "concat":
            return torch.cat(vectors, dim=1)
        return torch.stack([functional.pad(v, (0, self.width - v.shape[1])) for v in vectors]).sum(0)


def _averages(maps: list[Tensor]) -> list[Tensor]:
    return [one.float().mean((2, 3)) for one in maps]
