"""Semi-supervised data augmentation (SSDA): repeat rare labels, and crop by heat maps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from farzoo.parts import Context, Rows, Shapes, part_class, progress
from farzoo_farnet import SsdaOptions

_BATCH = 16
Jitter: Any = part_class("views", "jitter")


class Ssda(Jitter):
    boxes: Tensor
    """What each image's crops must keep: N x (low, high) x (x, y), from -1 to 1."""

    def __init__(self, options: SsdaOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.register_buffer("boxes", torch.empty(0, 2, 2))

    def prepare(self, heat_maps: Callable[[Tensor], Tensor], images: Rows, targets: Tensor) -> None:
        super().prepare(heat_maps, images, targets)
        boxes = []
        with progress("Locating defects", len(images)) as advance:
            for rows in torch.arange(len(images)).split(_BATCH):
                heat = heat_maps(images[rows])
                boxes.append(_enclose(heat, (targets[rows] == 1).to(heat.device), self.options.level))
                advance(len(rows))
        self.boxes = torch.cat(boxes)

    def epoch(self, targets: Tensor) -> Tensor:
        present = targets == 1
        counts = present.sum(dim=0).clamp(min=1)
        rarity = (present * (counts.max() / counts)).amax(dim=1)
        repeats = rarity.round().clamp(1, self.options.most_repeats).long()
        return torch.arange(len(targets)).repeat_interleave(repeats)

    def window(self, draws: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        low, high = self.boxes[rows].unbind(dim=1)
        smallest = ((high - low) / 2).amax(dim=1, keepdim=True).clamp(min=self.options.smallest_crop)
        # One zoom for both axes keeps shapes.
        half = (smallest + (1 - smallest) * draws[:, 0:1]).expand(-1, 2)
        first, last = torch.maximum(high - half, half - 1), torch.minimum(low + half, 1 - half)
        return first + (last - first) * draws[:, 2:4], half


def _enclose(heat: Tensor, present: Tensor, level: float) -> Tensor:
    """The box around the hot cells of all of an image's labels, widened by half a cell."""
    floor, peak = heat.amin(dim=(2, 3), keepdim=True), heat.amax(dim=(2, 3), keepdim=True)
    hot = ((heat >= floor + level * (peak - floor)) & present[:, :, None, None]).any(dim=1)  # N x H x W
    edges = []
    for along in (hot.any(dim=1), hot.any(dim=2)):  # x, then y
        cells = along.shape[1]
        # With no label nothing is hot, argmax gives 0, and the box is the whole image.
        first, end = along.int().argmax(dim=1), cells - along.flip(1).int().argmax(dim=1)
        edges.append(torch.stack([first - 0.5, end + 0.5], dim=1) / cells * 2 - 1)
    return torch.stack(edges, dim=2).clamp(-1, 1)
