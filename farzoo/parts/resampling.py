"""Cross-validation folds and bootstrap samples that are stratified, and keep a group's rows together."""

import numpy as np
import torch
from torch import Tensor

from farzoo.data.splitter import iterative_stratification, rows_by_group


def grouped_folds(targets: Tensor, groups: Tensor, folds: int) -> Tensor:
    """Each row's fold, 0 to `folds` - 1, by iterative stratification. With few groups, one may be empty."""
    shuffled = rows_by_group(groups.numpy(), torch.randperm(len(groups)).numpy())
    fold = np.full(len(groups), -1, dtype=np.int64)
    iterative_stratification(shuffled, fold, np.ones(len(fold), bool), targets.numpy(), np.ones(folds))
    return torch.from_numpy(fold)


def bootstrap(targets: Tensor, groups: Tensor) -> Tensor:
    """How often each row is drawn. Groups are drawn within their rarest label, so no class goes missing."""
    names, group = groups.unique(return_inverse=True)
    positive = (targets == 1).float()
    has = torch.zeros(len(names), targets.shape[1]).index_add_(0, group, positive) > 0
    rarest = torch.where(has.any(1), (has / positive.sum(0).clamp(min=1)).argmax(1), targets.shape[1])
    strata = rarest.argsort(stable=True).split(rarest.unique(return_counts=True)[1].tolist())
    drawn = torch.cat([stratum[torch.randint(len(stratum), stratum.shape)] for stratum in strata])
    return drawn.bincount(minlength=len(names))[group].float()
