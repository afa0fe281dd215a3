"""The measures of a model's predictions. Each is a fraction, or None where it is undefined."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from farzoo.data.sample import UNKNOWN
from farzoo.data.taxonomy import Taxonomy
from farzoo.tasks import Task
from farzoo.tasks.thresholds import Flags, Floats, Targets

Classes = NDArray[np.intp]
Measures = dict[str, float | None]

TREE_METRICS = ("tree_distance", "hierarchical_f1")
CALIBRATION_BINS = 10


def measure(
    task: Task,
    labels: Sequence[str],
    targets: Targets,
    probabilities: Floats,
    predicted: Flags,
    taxonomy: Taxonomy | None,
) -> tuple[Measures, dict[str, dict[str, Any]]]:
    """The overall metrics, and those of each label. A target that is unknown counts for nothing."""
    per_label = {
        label: {
            "ap": _ranking(average_precision_score, targets[:, column], probabilities[:, column]),
            **_precision_recall_f1(targets[:, column], predicted[:, column]),
            "support": int((targets[:, column] == 1).sum()),
        }
        for column, label in enumerate(labels)
    }
    true, chosen = targets.argmax(axis=1), predicted.argmax(axis=1)
    formulas: dict[str, Callable[[], float | None]] = {
        "map": lambda: _mean(row["ap"] for row in per_label.values()),
        "micro_f1": lambda: _precision_recall_f1(targets.ravel(), predicted.ravel())["f1"],
        "macro_f1": lambda: _mean(row["f1"] for row in per_label.values()),
        "exact_match": lambda: _mean(~mistaken(targets, predicted)),
        "accuracy": lambda: _mean(true == chosen),
        "roc_auc": lambda: _mean(map(partial(_ranking, roc_auc_score), targets.T, probabilities.T)),
        "rmse": lambda: (squared := _mean((true - chosen) ** 2)) and squared**0.5,
        "tree_distance": lambda: _mean(tree_distances(taxonomy, labels, true, chosen)) if taxonomy else None,
        "hierarchical_f1": lambda: _hierarchical_f1(taxonomy, labels, true, chosen) if taxonomy else None,
    }
    return {key: formulas[key]() for key in task.metrics if taxonomy or key not in TREE_METRICS}, per_label


def headline(task: Task, targets: Targets, probabilities: Floats) -> float | None:
    """The one figure that ranks models. It needs no thresholds."""
    return {
        "map": lambda: _mean(map(partial(_ranking, average_precision_score), targets.T, probabilities.T)),
        "accuracy": lambda: _mean(targets.argmax(axis=1) == probabilities.argmax(axis=1)),
    }[task.headline]()


def strata(task: Task, targets: Targets) -> Flags:
    """N x K: the headline is a mean of K figures, and a column marks the images that one rests on."""
    return targets == 1 if task.per_label else np.ones((len(targets), 1), bool)


def headline_noise(task: Task, targets: Targets, score: float) -> float:
    """About one standard error of the headline, taking each stratum's figure as a binomial share."""
    counts = strata(task, targets).sum(axis=0)
    counts = counts[counts > 0]
    return float(np.sqrt(score * (1 - score) * (1 / counts).sum()) / max(1, len(counts)))


def errors(targets: Targets, predicted: Flags) -> Flags:
    """Images x labels: where a label is missed, or predicted wrongly."""
    return (predicted != (targets == 1)) & (targets != UNKNOWN)


def mistaken(targets: Targets, predicted: Flags) -> Flags:
    """The images with any error."""
    return np.asarray(errors(targets, predicted).any(axis=1))


def confusion(targets: Targets, predicted: Flags) -> NDArray[np.int64]:
    """The confusion matrix, true label by predicted one. The last row and column stand for no label.

    An image with several labels counts once for each pair of a label missed and a label predicted wrongly.
    """
    wrong = errors(targets, predicted)
    missed, false = (
        np.column_stack([kind, ~kind.any(axis=1)]).astype(np.float32)
        for kind in (wrong & ~predicted, wrong & predicted)
    )
    counts = (missed.T @ false).astype(np.int64)
    np.fill_diagonal(counts, [*(predicted & (targets == 1)).sum(axis=0), 0])
    return counts


def reliability(targets: Targets, probabilities: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The reliability diagram: each filled bin's mean probability, share that is true, and count."""
    known = (targets != UNKNOWN) & np.isfinite(probabilities)
    bins = np.minimum((probabilities[known] * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    filled = counts > 0
    claimed, true = (np.bincount(bins, of[known])[filled] / counts[filled] for of in (probabilities, targets))
    return claimed, true, counts[filled]


def calibration_error(targets: Targets, probabilities: Floats) -> float | None:
    """The expected calibration error (ECE), over all pairs of image and label."""
    claimed, true, counts = reliability(targets, probabilities)
    return float(np.average(np.abs(claimed - true), weights=counts)) if len(counts) else None


def _mean(values: Iterable[Any]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _ranking(metric: Callable[[Targets, Floats], float], targets: Targets, values: Floats) -> float | None:
    # With no negative image any ranking is perfect, which would flatter the mean.
    can_rank, known = (targets == 1).any() and (targets == 0).any(), targets != UNKNOWN
    return float(metric(targets[known], values[known])) if can_rank else None


def _precision_recall_f1(targets: Targets, predicted: Flags) -> Measures:
    present, hits = int((targets == 1).sum()), int((predicted & (targets == 1)).sum())
    claimed = int((predicted & (targets != UNKNOWN)).sum())
    if not present:  # a label that the split lacks is unmeasured, not 0
        return {"precision": None, "recall": None, "f1": None}
    return {
        "precision": hits / claimed if claimed else None,
        "recall": hits / present,
        "f1": 2 * hits / (present + claimed),
    }


def tree_distances(taxonomy: Taxonomy, labels: Sequence[str], true: Classes, predicted: Classes) -> list[int]:
    pairs = list(zip(true.tolist(), predicted.tolist(), strict=True))
    distances = {pair: taxonomy.distance(labels[pair[0]], labels[pair[1]]) for pair in set(pairs)}
    return [distances[pair] for pair in pairs]


def _hierarchical_f1(tree: Taxonomy, labels: Sequence[str], true: Classes, chosen: Classes) -> float | None:
    covers = tree.covers(labels)
    # A root above every class is right for free, so it earns no credit.
    free = np.isin(tree.nodes, tree.roots) & covers.all(axis=1)
    true_nodes, predicted_nodes = covers[~free][:, true], covers[~free][:, chosen]
    nodes = int(true_nodes.sum() + predicted_nodes.sum())
    return 2 * int((true_nodes & predicted_nodes).sum()) / nodes if nodes else None
