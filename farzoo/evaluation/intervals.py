"""Bootstrap intervals. Whole groups are resampled, since images of one object are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from farzoo.data.table import UNKNOWN
from farzoo.files import atomic_write
from farzoo.registry.specs import Task

RESAMPLES = 1000
_CELLS_AT_ONCE = 5_000_000

Weights = NDArray[np.float32]
"""Resamples x images: how often each resample holds each image."""


@dataclass(frozen=True, eq=False)
class Scored:
    """A run's probabilities for its test images."""

    names: NDArray[np.str_]
    groups: NDArray[np.str_]
    targets: NDArray[np.int8]
    probabilities: NDArray[np.float32]

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

    def only(self, names: NDArray[np.str_]) -> Self:
        keep = np.isin(self.names, names)
        return type(self)(**{field: values[keep] for field, values in vars(self).items()})


def resampled_headline(task: Task, scored: Scored, groups: NDArray[np.str_]) -> NDArray[np.float64]:
    """mAP or accuracy in each resample. The same groups always give the same resamples, which pairs models."""
    names, group_of = np.unique(groups, return_inverse=True)
    random, values = np.random.default_rng(0), []
    for chunk in np.array_split(
        np.arange(RESAMPLES), min(RESAMPLES, 1 + RESAMPLES * len(groups) // _CELLS_AT_ONCE)
    ):
        counts = random.multinomial(len(names), np.full(len(names), 1 / len(names)), size=len(chunk))
        values.append(weighted_headline(task, scored, counts[:, group_of].astype(np.float32)))
    return np.concatenate(values)


def weighted_headline(task: Task, scored: Scored, weights: Weights) -> NDArray[np.float64]:
    if task == "single-label":
        return weights @ (scored.targets.argmax(1) == scored.probabilities.argmax(1)) / weights.sum(axis=1)
    columns = zip(scored.targets.T, scored.probabilities.T, strict=True)
    precisions = np.ma.masked_invalid(
        [_average_precision(targets, scores, weights) for targets, scores in columns]
    )
    return precisions.mean(axis=0).filled(np.nan)


def _average_precision(
    targets: NDArray[np.int8], scores: NDArray[np.float32], weights: Weights
) -> NDArray[np.float64]:
    """scikit-learn's average precision for every resample at once: calling it for each takes minutes."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # tied scores share one threshold
    hits = np.cumsum(weights[:, order] * (targets[order] == 1), axis=1, dtype=float)[:, ends]
    claimed = np.cumsum(weights[:, order] * (targets[order] != UNKNOWN), axis=1, dtype=float)[:, ends]
    area = (np.diff(hits, prepend=0) * hits / np.maximum(claimed, 1)).sum(axis=1)
    can_rank = (hits[:, -1] > 0) & (hits[:, -1] < claimed[:, -1])
    return np.where(can_rank, area / np.maximum(hits[:, -1], 1), np.nan)


def paired_difference(
    task: Task, runs: Sequence[Scored], reference: Sequence[Scored]
) -> tuple[float, float] | None:
    """The 95% interval of the difference in the mean headline figure, over both test images and seeds."""
    shared = reference[0].names
    for scored in (*runs, *reference):
        shared = np.intersect1d(shared, scored.names)
    groups = reference[0].only(shared).groups
    if len(set(groups)) < 2:
        return None
    random, means = np.random.default_rng(1), []
    for side in (runs, reference):
        by_seed = np.stack([resampled_headline(task, scored.only(shared), groups) for scored in side])
        means.append(
            np.take_along_axis(by_seed, random.integers(len(side), size=by_seed.shape), axis=0).mean(axis=0)
        )
    differences = np.ma.masked_invalid(means[0] - means[1]).compressed()
    if not len(differences):
        return None
    low, high = np.quantile(differences, (0.025, 0.975))
    return float(low), float(high)
