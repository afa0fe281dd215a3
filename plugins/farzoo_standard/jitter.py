"""Flip, scale and colour-jitter augmentation. By default it crops nothing: a defect may lie at the edge."""

from collections.abc import Callable

import torch
from torch import Tensor

from farzoo.parts import Context, JitterOptions, Rows, Shapes, Views, log, warp
from farzoo_standard.symmetry import CHANGES, safe_changes

_CHANGES_ALLOWED = {"auto": 0, "none": 0, "horizontal": 1, "both": 2, "all": 3}


class Jitter(Views):
    allowed: Tensor
    """Whether each of CHANGES may be applied."""

    def __init__(self, options: JitterOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        most = 3 if shapes[0][1] == shapes[0][2] else 2
        self.register_buffer("allowed", torch.arange(3) < min(most, _CHANGES_ALLOWED[options.flips]))

    def prepare(self, heat_maps: Callable[[Tensor], Tensor], images: Rows, targets: Tensor) -> None:
        if self.options.flips == "auto":
            safe = safe_changes(heat_maps, images, targets)
            self.allowed.copy_(torch.tensor(safe))
            names = [name for name, is_safe in zip(CHANGES, safe, strict=True) if is_safe]
            log.info(f"The labels stay true under: {', '.join(names) or 'no mirroring or turn'}.")

    def window(self, draws: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and half-size of what is shown, each N x (x, y), where the image spans -1 to 1."""
        half = (1 - self.options.crop * draws[:, 9:10]) / (1 - self.options.shrink * draws[:, 0:2])
        return (half - 1) * (2 * draws[:, 2:4] - 1), half

    def forward(self, images: Tensor, draws: Tensor, rows: Tensor) -> Tensor:
        centre, half = self.window(draws, rows)
        changed = (draws[:, [4, 5, 8]] < 0.5) & self.allowed
        linear = torch.diag_embed(half * (1 - 2 * changed[:, :2]))
        linear = torch.where(changed[:, 2, None, None], linear.flip(2), linear)
        pixels = warp(images, torch.cat([linear, centre[:, :, None]], dim=2))

        brightness, contrast = (1 + self.options.light * (2 * draws[:, 6:8] - 1)).T[..., None, None, None]
        grey = pixels.mean(dim=(1, 2, 3), keepdim=True)
        pixels = torch.addcmul(grey * (1 - contrast) * brightness, pixels, contrast * brightness)
        return pixels.clamp_(0, 255).round_().to(torch.uint8)
