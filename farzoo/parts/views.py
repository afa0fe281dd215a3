"""Data augmentation: the base class of parts that make random views of training images."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts.contract import Context, Part, Rows, Shapes


class Views(Part):
    """An augmentation. It makes one view of each image in a batch, on the batch's device.

    `forward(images, draws, rows)` takes and gives uint8 images, N x 3 x H x W. All its randomness comes
    from `draws`, N x `DRAWS` and uniform in [0, 1), which is what lets a view be cached and a run resume.
    `rows` are the images' indices in what `prepare` was given.
    """

    DRAWS: ClassVar[int] = 16

    def __init__(self, options: Any, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.output = shapes

    def prepare(self, heat_maps: Callable[[Tensor], Tensor], images: Rows, targets: Tensor) -> None:
        """Looks at the training images before a stage, and keeps what it needs in buffers.

        `heat_maps(images)` gives the current model's heat map for each label, N x C x h x w.
        """

    def epoch(self, targets: Tensor) -> Tensor:
        """The rows that make up one epoch. Repeat a row to show it more often."""
        return torch.arange(len(targets))


def warp(images: Tensor, affine: Tensor) -> Tensor:
    """An affine transform of each image, with reflection padding, as floats from 0 to 255.

    `affine` is N x 2 x 3, from output to input positions, where an image spans -1 to 1 on both axes.
    """
    # Under autocast, the grid would be rounded by more than a pixel.
    with torch.autocast("cpu" if images.is_meta else images.device.type, enabled=False):
        grid = functional.affine_grid(affine.float(), list(images.shape), align_corners=False)
    return functional.grid_sample(images.float(), grid, padding_mode="reflection", align_corners=False)
