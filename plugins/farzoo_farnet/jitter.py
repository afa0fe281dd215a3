"""Augmentation that keeps the whole image in view, since a defect may lie at its very edge."""

import torch
from torch import Tensor

from farzoo.parts import Context, Shapes, Views, warp
from farzoo_farnet import JitterOptions


class Jitter(Views):
    def __init__(self, options: JitterOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.output = shapes

    def window(self, draws: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and half-size of what is shown, each N x (x, y), where the image spans -1 to 1."""
        half = 1 / (1 - self.options.shrink * draws[:, 0:2])
        return (half - 1) * (2 * draws[:, 2:4] - 1), half

    def forward(self, images: Tensor, draws: Tensor, rows: Tensor) -> Tensor:
        centre, half = self.window(draws, rows)
        mirror = torch.where(draws[:, 4:6] < 0.5, -1.0, 1.0)
        mirror[:, ("none", "horizontal", "both").index(self.options.flips) :] = 1
        pixels = warp(images, torch.cat([torch.diag_embed(half * mirror), centre[:, :, None]], dim=2))

        brightness, contrast = (1 + self.options.light * (2 * draws[:, 6:8] - 1)).T[..., None, None, None]
        grey = pixels.mean(dim=(1, 2, 3), keepdim=True)
        pixels = torch.addcmul(grey * (1 - contrast) * brightness, pixels, contrast * brightness)
        return pixels.clamp_(0, 255).round_().to(torch.uint8)
