"""Bootstrap intervals. Whole groups are resampled, since images of one object are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import beta

from farzoo.data.table import UNKNOWN
from farzoo.files import atomic_write
from farzoo.registry.specs import Task

RESAMPLES = 1000
_TAILS = (0.025, 0.975)
_CELLS_AT_ONCE = 5_000_000

Weights = NDArray[np.float32]
"""Resamples x images: how often each resample holds each image."""
Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Scored:
    """A run's probabilities for its test images."""

    names: NDArray[np.str_]
    groups: NDArray[np.str_]
    targets: NDArray[np.int8]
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


def resampled(
    statistic: Callable[[Weights], NDArray[np.float64]], groups: NDArray[Any]
) -> NDArray[np.float64]:
    """The statistic in each resample. The same groups always give the same resamples, which pairs models."""
    names, group_of = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        return np.full(RESAMPLES, np.nan)
    random, values = np.random.default_rng(0), []
    for chunk in np.array_split(
        np.arange(RESAMPLES), min(RESAMPLES, 1 + RESAMPLES * len(groups) // _CELLS_AT_ONCE)
    ):
        counts = random.multinomial(len(names), np.full(len(names), 1 / len(names)), size=len(chunk))
        values.append(statistic(counts[:, group_of].astype(np.float32)))
    return np.concatenate(values)


def interval(values: NDArray[np.float64]) -> Interval | None:
    """The middle 95% of the resamples in which the figure is defined."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return None
    low, high = np.quantile(defined, _TAILS)
    return float(low), float(high)


def share_interval(flags: NDArray[np.bool_], groups: NDArray[Any]) -> Interval | None:
    """The 95% interval of the share of images that are flagged."""
    if flags.any() and not flags.all():
        return interval(resampled(partial(weighted_mean, flags), groups))
    if not len(flags):
        return None
    # Every resample of "0 of 20" is 0, which would claim certainty. This is Clopper and Pearson's bound.
    most = float(beta.ppf(_TAILS[1], 1, len(np.unique(groups))))
    return (1 - most, 1.0) if flags.all() else (0.0, most)


def weighted_mean(values: NDArray[Any], weights: Weights) -> NDArray[np.float64]:
    return (weights @ values.astype(np.float32) / weights.sum(axis=1)).astype(float)


def weighted_macro_f1(
    targets: NDArray[np.int8], given: NDArray[np.bool_], weights: Weights
) -> NDArray[np.float64]:
    hits, present, claimed = (
        weights @ kind.astype(np.float32)
        for kind in (given & (targets == 1), targets == 1, given & (targets != UNKNOWN))
    )
    f1 = np.ma.masked_where(present == 0, 2 * hits / np.maximum(present + claimed, 1))
    return f1.mean(axis=1, dtype=float).filled(np.nan)


def weighted_headline(task: Task, scored: Scored, weights: Weights) -> NDArray[np.float64]:
    """mAP or accuracy in each resample."""
    if task == "single-label":
        return weighted_mean(scored.targets.argmax(1) == scored.probabilities.argmax(1), weights)
    by_image = np.ascontiguousarray(weights.T)
    columns = zip(scored.targets.T, scored.probabilities.T, strict=True)
    precisions = np.ma.masked_invalid(
        [_average_precision(targets, scores, by_image) for targets, scores in columns]
    )
    return precisions.mean(axis=0).filled(np.nan)


def _average_precision(
    targets: NDArray[np.int8], scores: NDArray[np.float32], by_image: NDArray[np.float32]
) -> NDArray[np.float64]:
    """scikit-learn's average precision for every resample at once: calling it for each takes minutes."""
    # Recall rises only at a positive's score, so images are summed into the steps between those.
    steps = np.unique(-scores[targets == 1])
    step_of, images = np.searchsorted(steps, -scores), np.arange(len(scores))
    hits, false = (
        (csr_array((targets == kind, (step_of, images)), (len(steps) + 1, len(scores))) @ by_image).cumsum(
            axis=0, dtype=float
        )
        for kind in (1, 0)
    )
    area = (np.diff(hits, prepend=0, axis=0) * hits / np.maximum(hits + false, 1)).sum(axis=0)
    return np.where((hits[-1] > 0) & (false[-1] > 0), area / np.maximum(hits[-1], 1), np.nan)


def headline_interval(task: Task, runs: Sequence[Scored]) -> Interval | None:
    """The 95% interval of the mean headline figure, over both test images and seeds."""
    return interval(*_over_seeds(task, runs))


def paired_difference(task: Task, runs: Sequence[Scored], reference: Sequence[Scored]) -> Interval | None:
    """The same for the difference between two recipes."""
    others, own = _over_seeds(task, reference, runs)
    return interval(own - others)


def _over_seeds(task: Task, *sides: Sequence[Scored]) -> list[NDArray[np.float64]]:
    """Each side's mean headline figure in each resample of its seeds and of the images that all share."""
    shared = reduce(np.intersect1d, (scored.names for side in sides for scored in side))
    groups = sides[0][0].only(shared).groups
    random, means = np.random.default_rng(1), []
    for side in sides:
        by_seed = np.stack(
            [resampled(partial(weighted_headline, task, scored.only(shared)), groups) for scored in side]
        )
        means.append(
            np.take_along_axis(by_seed, random.integers(len(side), size=by_seed.shape), axis=0).mean(axis=0)
        )
    return means
