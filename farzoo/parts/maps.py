"""Brings several feature maps onto one grid."""

import torch
from torch import Tensor
from torch.nn import functional


def join_maps(maps: list[Tensor]) -> Tensor:
    """Resamples the feature maps to the last one's size, and joins their channels: N x (sum of D) x H x W."""
    if len(maps) == 1:
        return maps[0]
    return torch.cat([_resample(one, maps[-1].shape[2:]) for one in maps], dim=1)


def _resample(one: Tensor, size: tuple[int, ...]) -> Tensor:
    if one.shape[2:] == size:
        return one
    # Bilinear sampling alone would skip most positions of a much finer map.
    return functional.interpolate(coarsened(one, size), size, mode="bilinear")


def coarsened(one: Tensor, size: tuple[int, ...]) -> Tensor:
    """Average pooling by the largest whole stride that leaves the feature map at least this size."""
    stride = (max(1, one.shape[2] // size[0]), max(1, one.shape[3] // size[1]))
    return one if stride == (1, 1) else functional.avg_pool2d(one, stride, ceil_mode=True)
