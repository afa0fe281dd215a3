"""Folds and bootstrap samples that keep a group's rows together and spread each label evenly."""

import torch
from torch import Tensor


def grouped_folds(targets: Tensor, groups: Tensor, folds: int) -> Tensor:
    """Each row's fold, from 0 to `folds` - 1. With few groups, a fold may be empty."""
    place, _ = _line_up(targets, groups)
    return place % folds


def bootstrap(targets: Tensor, groups: Tensor) -> Tensor:
    """How often each row is drawn. Groups are drawn within their label, so no class goes missing."""
    place, sizes = _line_up(targets, groups)
    start, size = (sizes.cumsum(0) - sizes).repeat_interleave(sizes), sizes.repeat_interleave(sizes)
    drawn = start + torch.randint(2**62, size.shape) % size
    return drawn.bincount(minlength=len(size))[place].float()


def _line_up(targets: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Shuffles the groups, then sorts them by their rarest label.

    Gives the place of each row's group, and the number of groups under each label.
    """
    names, group = groups.unique(return_inverse=True)
    positive = (targets == 1).float()
    has = torch.zeros(len(names), targets.shape[1]).index_add_(0, group, positive) > 0
    rarest = torch.where(has.any(1), (has / positive.sum(0).clamp(min=1)).argmax(1), targets.shape[1])
    shuffled = torch.randperm(len(names))
    order = shuffled[rarest[shuffled].argsort(stable=True)]
    return order.argsort()[group], rarest.bincount()
