"""95% intervals, by the Bayesian bootstrap of whole groups, with one unseen group added.

A bootstrap knows only the mistakes that it was shown, so at low counts it is too sure. Each end of an
interval therefore adds a group that is as bad, or as good, as can be. For a mean this is Gaffke's bound,
which is Clopper and Pearson's for a rate of single images, and the exact sign test for a paired difference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betaincinv, stdtrit
from scipy.stats import rankdata

from farzoo.data.sample import UNKNOWN
from farzoo.evaluation.metrics import strata
from farzoo.files import atomic_write
from farzoo.tasks import Task
from farzoo.tasks.thresholds import Flags, Floats, Targets, recall_bound

RESAMPLES = 1000
_TAIL = 0.025
_CELLS_AT_ONCE = 5_000_000
_TINY = 1e-30
_LEVELS = np.random.default_rng(2).permutation((np.arange(RESAMPLES) + 0.5) / RESAMPLES)
"""Stratified uniform draws, one for each resample."""

Weights = NDArray[np.float32]
"""Resamples x images: the weight of each image in each resample."""
Resamples = NDArray[np.float64]
Statistic = Callable[[Weights], Resamples]
Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Scored:
    """A run's probabilities for its test images."""

    names: NDArray[np.str_]
    groups: NDArray[np.str_]
    targets: Targets
    probabilities: NDArray[np.float32]

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

    def only(self, names: NDArray[np.str_]) -> Self:
        keep = np.isin(self.names, names)
        return type(self)(**{field: values[keep] for field, values in vars(self).items()})


def resampled(statistic: Statistic, groups: NDArray[Any]) -> Resamples:
    """The statistic in each resample. The same groups always give the same resamples, which pairs models."""
    names, group_of = np.unique(groups, return_inverse=True)
    if not len(names):
        return np.full(RESAMPLES, np.nan)
    random, values = np.random.default_rng(0), []
    chunks = min(RESAMPLES, 1 + RESAMPLES * len(groups) // _CELLS_AT_ONCE)
    for chunk in np.array_split(np.arange(RESAMPLES), chunks):
        weights = random.standard_exponential((len(chunk), len(names)), np.float32)
        values.append(statistic(weights[:, group_of]))
    return np.concatenate(values)


def _centred(statistic: Statistic, groups: NDArray[Any]) -> Resamples:
    """Resamples whose mean is the measured figure. Those of F1 and AP drift from it where labels are rare."""
    values = resampled(statistic, groups)
    if not len(groups):
        return values
    return values - values.mean() + statistic(np.ones((1, len(groups)), np.float32))


def _interval(values: Resamples, size: float, limits: Interval = (0, 1)) -> Interval | None:
    """The middle 95% of the resamples, with an unseen group at either limit beside `size` seen ones."""
    if np.isnan(values).any():
        return None
    unseen = 1 - _LEVELS ** (1 / size)  # its share of the weight, which is Beta(1, size)
    low, high = (
        float(np.quantile(values + unseen * (limit - values), level, method="hazen").clip(*limits))
        for limit, level in zip(limits, (_TAIL, 1 - _TAIL), strict=True)
    )
    return low, high


def _effective_groups(groups: NDArray[Any]) -> float:
    """Kish's effective sample size: groups of unequal size count as fewer."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / max(1, (sizes**2).sum()))


def _groups_by_stratum(members: Flags, groups: NDArray[Any]) -> list[float]:
    return [_effective_groups(groups[images]) for images in members.T if images.any()] or [0.0]


def _size_over_strata(members: Flags, groups: NDArray[Any]) -> float:
    """The size for a mean over strata. Each has unseen mistakes, whose mean shrinks like a standard error."""
    sizes = _groups_by_stratum(members, groups)
    return float(harmonic_mean(sizes) * len(sizes) ** 0.5)


def share_interval(flags: Flags, groups: NDArray[Any]) -> Interval | None:
    """The interval of the share of images that are flagged."""
    count, total = int(flags.sum()), len(flags)
    if not total or len(np.unique(groups)) < total:
        return mean_interval(flags, groups, (0, 1))
    return (  # Clopper-Pearson, the closed form for single images
        recall_bound(count, total, _TAIL),
        float(betaincinv(count + 1, total - count, 1 - _TAIL)) if count < total else 1.0,
    )


def mean_interval(values: NDArray[Any], groups: NDArray[Any], limits: Interval) -> Interval | None:
    """The interval of the mean of values that lie within `limits`."""
    return _interval(resampled(partial(weighted_mean, values), groups), _effective_groups(groups), limits)


def macro_f1_interval(targets: Targets, predicted: Flags, groups: NDArray[Any]) -> Interval | None:
    values = _centred(partial(weighted_macro_f1, targets, predicted), groups)
    return _interval(values, _size_over_strata(targets == 1, groups))


def weighted_mean(values: NDArray[Any], weights: Weights) -> Resamples:
    return (weights @ values.astype(np.float32) / weights.sum(axis=1)).astype(float)


def weighted_macro_f1(targets: Targets, predicted: Flags, weights: Weights) -> Resamples:
    hits, present, claimed = (
        weights @ kind.astype(np.float32)
        for kind in (predicted & (targets == 1), targets == 1, predicted & (targets != UNKNOWN))
    )
    f1 = np.ma.masked_where(present == 0, 2 * hits / np.maximum(present + claimed, _TINY))
    return f1.mean(axis=1, dtype=float).filled(np.nan)


def weighted_accuracy(scored: Scored, weights: Weights) -> Resamples:
    return weighted_mean(scored.targets.argmax(1) == scored.probabilities.argmax(1), weights)


def weighted_map(scored: Scored, weights: Weights) -> Resamples:
    by_image = np.ascontiguousarray(weights.T)
    each = map(partial(_average_precision, by_image=by_image), scored.targets.T, scored.probabilities.T)
    return np.ma.masked_invalid(list(each)).mean(axis=0).filled(np.nan)


def _average_precision(targets: Targets, scores: Floats, by_image: Weights) -> Resamples:
    """scikit-learn's average precision for every resample at once: calling it for each takes minutes."""
    # Recall rises only at a positive's score, so images are summed into the steps between those.
    steps = np.unique(-scores[targets == 1])
    step_of, images = np.searchsorted(steps, -scores), np.arange(len(scores))
    shape = (len(steps) + 1, len(scores))
    by_step = (csr_array((targets == kind, (step_of, images)), shape) @ by_image for kind in (1, 0))
    hits, false = (weights.cumsum(axis=0, dtype=float) for weights in by_step)
    area = (np.diff(hits, prepend=0, axis=0) * hits / np.maximum(hits + false, _TINY)).sum(axis=0)
    return np.where((hits[-1] > 0) & (false[-1] > 0), area / np.maximum(hits[-1], _TINY), np.nan)


def _ap_bias(scored: Scored) -> float:
    """What mAP gains because each positive counts in its own precision: the gap to a leave-one-out mAP."""
    gaps = []
    for targets, scores in zip(scored.targets.T, scored.probabilities.T, strict=True):
        if (targets == 1).any() and (targets == 0).any():
            known = targets != UNKNOWN
            hits = rankdata(-scores[targets == 1], "max")
            ranks = rankdata(-scores[known], "max")[targets[known] == 1]
            gaps.append(((1 - hits / ranks) / np.maximum(ranks - 1, 1)).mean())
    return fmean(gaps)


def headline_interval(task: Task, runs: Sequence[Scored]) -> Interval | None:
    """The interval of the mean headline figure, over both test images and seeds."""
    values, shared = _over_seeds(task, runs)
    ends = _interval(values, _size_over_strata(strata(task, shared.targets), shared.groups))
    if ends and task.headline == "map":
        return max(0.0, ends[0] - fmean(map(_ap_bias, runs))), ends[1]
    return ends


def paired_difference(task: Task, runs: Sequence[Scored], reference: Sequence[Scored]) -> Interval | None:
    """The same for the difference between two recipes."""
    values, shared = _over_seeds(task, runs, reference)
    # Mistakes that both make cancel, so one unseen group will do. It weighs most in the rarest label.
    sizes = _groups_by_stratum(strata(task, shared.targets), shared.groups)
    return _interval(values, len(sizes) * min(sizes), (-1, 1))


def _over_seeds(task: Task, *sides: Sequence[Scored]) -> tuple[Resamples, Scored]:
    """Resamples of the first side's mean headline figure less any second's, and the shared images."""
    names = reduce(np.intersect1d, (scored.names for side in sides for scored in side))
    shared = sides[0][0].only(names)
    weighted = {"map": weighted_map, "accuracy": weighted_accuracy}[task.headline]
    by_side = [
        np.stack([_centred(partial(weighted, run.only(names)), shared.groups) for run in side])
        for side in sides
    ]
    values = reduce(np.subtract, (by_seed.mean(axis=0) for by_seed in by_side))
    return values + _seed_noise([by_seed.mean(axis=1) for by_seed in by_side]), shared


def _seed_noise(sides: Sequence[Resamples]) -> Resamples:
    """Draws of the error of the means over seeds, by Welch's t: a few seeds are too few to resample."""
    repeated = [figures for figures in sides if len(figures) > 1]
    variances = np.array([figures.var(ddof=1) / len(figures) for figures in repeated])
    if not variances.sum() > 0:
        return np.zeros(RESAMPLES)
    degrees = 1 / ((variances / variances.sum()) ** 2 / [len(figures) - 1 for figures in repeated]).sum()
    levels = np.random.default_rng(1).permutation(_LEVELS)
    return stdtrit(degrees, levels) * variances.sum() ** 0.5
