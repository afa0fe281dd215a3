"""Thresholds for the best F1 or for a required recall, from held-out images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit

from farzoo.progress import log

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Targets = NDArray[np.int8]
"""1, 0, or -1 for unknown."""

ANY_DEFECT = "any defect"
_PRIOR_EXAMPLES = 10
"""A label with this many held-out examples gets a threshold half-way between 0.5 and its own best."""
_SLACK = 0.05
"""Log-odds left below the last example that must be caught, since another device rounds differently."""


@dataclass(frozen=True, eq=False)
class Validation:
    """The calibrated probabilities of held-out images."""

    labels: Sequence[str]
    normal: int | None
    probabilities: Floats
    targets: Targets
    groups: NDArray[np.int64]
    chose_epoch: bool = False

    @property
    def risk(self) -> float:
        """A 95% bound is worked out at 99% if its images also picked the best epoch, which flatters it."""
        return 0.01 if self.chose_epoch else 0.05

    def weakest(self, values: NDArray[Any], among: Flags) -> Floats:
        """Each group's lowest value, ascending. Photos of one object are caught only if all are."""
        names, group_of = np.unique(self.groups[among], return_inverse=True)
        weakest = np.full(len(names), np.inf)
        np.minimum.at(weakest, group_of, values[among])
        return np.sort(weakest)

    def bound(self, caught: Flags) -> float:
        return recall_bound(int(caught.sum()), len(caught), self.risk)

    def for_recall(self, weakest: Floats, wanted: float, name: str) -> float:
        """The highest threshold whose recall bound reaches `wanted`, or else one that catches all."""
        examples, misses = len(weakest), 0
        if not examples:
            log.warning(f"{name}: no held-out image has it, so no recall can be shown. Label more.")
            return 0.5
        while recall_bound(examples - misses - 1, examples, self.risk) >= wanted:
            misses += 1
        if (bound := recall_bound(examples, examples, self.risk)) < wanted:
            needed = math.ceil(math.log(self.risk) / math.log(wanted))
            log.warning(
                f"{name}: the threshold catches all {examples} held-out examples, which shows a recall "
                f"of at least {bound:.3f}. Showing {wanted:g} takes {needed}."
            )
        return float(expit(log_odds(weakest[misses : misses + 1])[0] - _SLACK))


def recall_bound(caught: int, examples: int, risk: float) -> float:
    """The one-sided Clopper-Pearson lower bound."""
    return float(betaincinv(caught, examples - caught + 1, risk)) if caught else 0.0


def for_f1(probabilities: Floats, targets: Targets) -> float:
    """For calibrated probabilities, F1 peaks at half its best value. That is steadier than a search."""
    present = int((targets == 1).sum())
    if not present:
        return 0.5
    ranked = targets[np.argsort(-probabilities)]
    hits = np.cumsum(ranked[ranked >= 0] == 1)
    best = float((2 * hits / (present + np.arange(1, len(hits) + 1))).max())
    return 0.5 + (best / 2 - 0.5) * present / (present + _PRIOR_EXAMPLES)


def near(probabilities: Floats, thresholds: Floats, margin: float) -> Flags:
    return np.abs(log_odds(probabilities) - log_odds(thresholds)) < margin


def log_odds(probabilities: Floats) -> NDArray[np.float64]:
    clipped = np.clip(probabilities.astype(float), 1e-12, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))
