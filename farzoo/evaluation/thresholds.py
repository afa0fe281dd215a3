"""Chooses the decision rule from held-out images."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import beta

from farzoo.errors import FarzooError, unknown_name
from farzoo.inference.decision import Decision, log_odds
from farzoo.progress import log
from farzoo.registry.recipe import DecisionOptions
from farzoo.registry.specs import Task

_RISK, _RISK_AFTER_CHOICE = 0.05, 0.01
"""A 95% bound is worked out at 99% if its images also picked the best epoch, which flatters recall."""
ANY_DEFECT = "any defect"
_NORMAL_NAMES = {
    "normal",
    "healthy",
    "ok",
    "good",
    "pass",
    "no defect",
    "no defects",
    "defect free",
    "non defective",
}
_PRIOR_EXAMPLES = 10
"""A label with this many held-out examples gets a threshold half-way between 0.5 and its own best."""
_SLACK = 0.05
"""Log-odds left below the last example that must be caught, since another device rounds differently."""


def normal_label(
    options: DecisionOptions, task: Task, labels: Sequence[str], targets: NDArray[np.int8]
) -> int | None:
    """The label that means "no defect": the one given, or the only one named so that always stands alone."""
    if options.normal == "auto":
        alone = (targets == 1).sum(axis=1) == 1
        found = [
            place
            for place, label in enumerate(labels)
            if label.lower().replace("_", " ").replace("-", " ") in _NORMAL_NAMES
            and alone[targets[:, place] == 1].all()
        ]
        normal = found[0] if len(found) == 1 and len(labels) > 1 else None
    elif options.normal in labels:
        normal = labels.index(options.normal)
    elif options.normal == "none":
        normal = None
    else:
        raise unknown_name("label for decision.normal", options.normal, labels)
    if task == "single-label" and options.threshold:
        raise FarzooError(
            "decision.threshold is for multi-label data. A single-label model gives the likeliest class."
        )
    if task == "single-label" and options.min_recall and normal is None:
        raise FarzooError(
            "On single-label data, decision.min_recall needs the class of good parts: decision.normal=NAME."
        )
    return normal


def fit_decision(
    options: DecisionOptions,
    task: Task,
    labels: Sequence[str],
    normal: int | None,
    probabilities: NDArray[np.float32],
    targets: NDArray[np.int8],
    groups: NDArray[np.int64],
    *,
    chose_epoch: bool = False,
) -> Decision:
    """The rule for these options, from the calibrated probabilities of held-out images."""
    bounds, risk = {}, _RISK_AFTER_CHOICE if chose_epoch else _RISK
    if task == "multi-label":
        thresholds = [
            options.threshold or _for_f1(*pair) for pair in zip(probabilities.T, targets.T, strict=True)
        ]
        for place, label in enumerate(labels):
            if place != normal:
                present = targets[:, place] == 1
                weakest = _weakest_by_group(probabilities[present, place], groups[present])
                if options.min_recall:
                    thresholds[place] = min(
                        thresholds[place], _for_recall(weakest, options.min_recall, label, risk)
                    )
                bounds[label] = recall_bound(int((weakest >= thresholds[place]).sum()), len(weakest), risk)
    else:
        thresholds = [0.0] * len(labels)
        if normal is not None:
            faulty = targets[:, normal] == 0
            if options.min_recall:
                weakest = _weakest_by_group(1 - probabilities[faulty, normal], groups[faulty])
                thresholds[normal] = 1 - min(1.0, _for_recall(weakest, options.min_recall, ANY_DEFECT, risk))
            passed = Decision(task=task, thresholds=tuple(thresholds), margin=0).given(probabilities)[
                :, normal
            ]
            caught = _weakest_by_group(~passed[faulty], groups[faulty])
            bounds[ANY_DEFECT] = recall_bound(int(caught.sum()), len(caught), risk)
    return Decision(
        task=task, thresholds=tuple(thresholds), normal=normal, margin=options.margin, recall_bounds=bounds
    )


def recall_bound(caught: int, examples: int, risk: float = _RISK) -> float:
    """The one-sided Clopper-Pearson lower bound."""
    return float(beta.ppf(risk, caught, examples - caught + 1)) if caught else 0.0


def _for_f1(probabilities: NDArray[np.float32], targets: NDArray[np.int8]) -> float:
    """For calibrated probabilities, F1 peaks at half its best value. That is steadier than a search."""
    present = int((targets == 1).sum())
    if not present:
        return 0.5
    ranked = targets[np.argsort(-probabilities)]
    hits = np.cumsum(ranked[ranked >= 0] == 1)
    best = float((2 * hits / (present + np.arange(1, len(hits) + 1))).max())
    return 0.5 + (best / 2 - 0.5) * present / (present + _PRIOR_EXAMPLES)


def _weakest_by_group(scores: NDArray[np.generic], groups: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each group's lowest score, ascending. Photos of one object are one example, caught only if all are."""
    names, group_of = np.unique(groups, return_inverse=True)
    weakest = np.full(len(names), np.inf)
    np.minimum.at(weakest, group_of, scores)
    return np.sort(weakest)


def _for_recall(weakest: NDArray[np.float64], wanted: float, name: str, risk: float) -> float:
    """The highest threshold whose recall bound reaches `wanted`, or else one that catches every example."""
    examples = len(weakest)
    if not examples:
        log.warning(f"{name}: no held-out image has it, so no recall can be shown. Label more.")
        return 0.5
    misses = 0
    while recall_bound(examples - misses - 1, examples, risk) >= wanted:
        misses += 1
    if (bound := recall_bound(examples, examples, risk)) < wanted:
        needed = math.ceil(math.log(risk) / math.log(wanted))
        log.warning(
            f"{name}: the threshold catches all {examples} held-out examples, which shows a recall "
            f"of at least {bound:.3f}. Showing {wanted:g} takes {needed}."
        )
    return float(expit(log_odds(weakest[misses : misses + 1])[0] - _SLACK))
