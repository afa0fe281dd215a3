"""The measures of a model's predictions. Each is a fraction, or None where it is undefined."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from farzoo.data.sample import UNKNOWN
from farzoo.data.taxonomy import Taxonomy
from farzoo.registry.specs import Task

Targets = NDArray[np.int8]
Scores = NDArray[np.floating]
Decisions = NDArray[np.bool_]
Measures = dict[str, float | None]

HEADLINE: dict[Task, str] = {"multi-label": "map", "single-label": "accuracy"}
CALIBRATION_BINS = 10


def measure(
    task: Task,
    labels: Sequence[str],
    targets: Targets,
    scores: Scores,
    given: Decisions,
    taxonomy: Taxonomy | None,
) -> tuple[Measures, dict[str, dict[str, Any]]]:
    """The overall metrics, and those of each label. A target that is unknown counts for nothing."""
    per_label = {
        label: {
            "ap": _average_precision(targets[:, column], scores[:, column]),
            **_precision_recall_f1(targets[:, column], given[:, column]),
            "support": int((targets[:, column] == 1).sum()),
        }
        for column, label in enumerate(labels)
    }
    macro_f1 = _mean(row["f1"] for row in per_label.values())
    if task == "multi-label":
        return {
            "map": _mean(row["ap"] for row in per_label.values()),
            "micro_f1": _precision_recall_f1(targets.ravel(), given.ravel())["f1"],
            "macro_f1": macro_f1,
            "exact_match": _mean(~mistaken(targets, given)),
        }, per_label
    true, predicted = targets.argmax(axis=1), given.argmax(axis=1)
    squared_error = _mean((true - predicted) ** 2)
    overall = {
        "accuracy": _mean(true == predicted),
        "macro_f1": macro_f1,
        "roc_auc": _mean(map(_roc_auc, targets.T, scores.T)),
        "rmse": None if squared_error is None else squared_error**0.5,
    }
    if taxonomy:
        overall |= _hierarchical(taxonomy, labels, true, predicted)
    return overall, per_label


def headline(task: Task, targets: Targets, scores: Scores) -> float | None:
    """The one figure that ranks models: mean average precision, or accuracy."""
    if task == "multi-label":
        return _mean(map(_average_precision, targets.T, scores.T))
    return _mean(targets.argmax(axis=1) == scores.argmax(axis=1))


def errors(targets: Targets, given: Decisions) -> Decisions:
    """Images x labels: where a label is missed, or given wrongly."""
    return (given != (targets == 1)) & (targets != UNKNOWN)


def mistaken(targets: Targets, given: Decisions) -> Decisions:
    """The images with any error."""
    return np.asarray(errors(targets, given).any(axis=1))


def confusion(targets: Targets, given: Decisions) -> NDArray[np.int64]:
    """Images by true label (row) and given label (column). The last row and column stand for no label.

    An image with several labels counts once for each pair of a label missed and a label given wrongly.
    """
    wrong = errors(targets, given)
    missed, false = (
        np.column_stack([kind, ~kind.any(axis=1)]).astype(np.float32)
        for kind in (wrong & ~given, wrong & given)
    )
    counts = (missed.T @ false).astype(np.int64)
    np.fill_diagonal(counts, [*(given & (targets == 1)).sum(axis=0), 0])
    return counts


def reliability(targets: Targets, scores: Scores) -> tuple[Scores, Scores, NDArray[np.intp]]:
    """For each equal-width bin that holds a score: the mean score, the share that is true, and the count."""
    known = (targets != UNKNOWN) & np.isfinite(scores)
    bins = np.minimum((scores[known] * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    filled = counts > 0
    claimed, true = (
        np.bincount(bins, values[known])[filled] / counts[filled] for values in (scores, targets)
    )
    return claimed, true, counts[filled]


def calibration_error(targets: Targets, scores: Scores) -> float | None:
    """The mean gap between a probability and how often it comes true, over all pairs of image and label."""
    claimed, true, counts = reliability(targets, scores)
    return float(np.average(np.abs(claimed - true), weights=counts)) if len(counts) else None


def _mean(values: Iterable[Any]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _can_rank(targets: Targets) -> bool:
    # With no negative image any ranking is perfect, which would flatter the mean.
    return bool((targets == 1).any() and (targets == 0).any())


def _average_precision(targets: Targets, scores: Scores) -> float | None:
    known = targets != UNKNOWN
    return float(average_precision_score(targets[known], scores[known])) if _can_rank(targets) else None


def _roc_auc(targets: Targets, scores: Scores) -> float | None:
    return float(roc_auc_score(targets, scores)) if _can_rank(targets) else None


def _precision_recall_f1(targets: Targets, given: Decisions) -> Measures:
    present, hits = int((targets == 1).sum()), int((given & (targets == 1)).sum())
    claimed = int((given & (targets != UNKNOWN)).sum())
    if not present:  # a label that the split lacks is unmeasured, not 0
        return {"precision": None, "recall": None, "f1": None}
    return {
        "precision": hits / claimed if claimed else None,
        "recall": hits / present,
        "f1": 2 * hits / (present + claimed),
    }


def tree_distances(
    taxonomy: Taxonomy, labels: Sequence[str], true: NDArray[np.intp], predicted: NDArray[np.intp]
) -> list[int]:
    pairs = list(zip(true.tolist(), predicted.tolist(), strict=True))
    distances = {pair: taxonomy.distance(labels[pair[0]], labels[pair[1]]) for pair in set(pairs)}
    return [distances[pair] for pair in pairs]


def _hierarchical(
    taxonomy: Taxonomy, labels: Sequence[str], true: NDArray[np.intp], predicted: NDArray[np.intp]
) -> Measures:
    covers = taxonomy.covers(labels)
    # A root above every class is right for free, so it earns no credit.
    free = np.isin(taxonomy.nodes, taxonomy.roots) & covers.all(axis=1)
    true_nodes, predicted_nodes = covers[~free][:, true], covers[~free][:, predicted]
    nodes = int(true_nodes.sum() + predicted_nodes.sum())
    return {
        "tree_distance": _mean(tree_distances(taxonomy, labels, true, predicted)),
        "hierarchical_f1": 2 * int((true_nodes & predicted_nodes).sum()) / nodes if nodes else None,
    }


def headline_noise(task: Task, targets: NDArray[np.int8], score: float) -> float:
    """About one standard error of a headline score, taking each label's as a share of its images."""
    counts = (targets == 1).sum(axis=0) if task == "multi-label" else np.array([len(targets)])
    counts = counts[counts > 0]
    return float(np.sqrt(score * (1 - score) * (1 / counts).sum()) / max(1, len(counts)))
