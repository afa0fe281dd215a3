"""What a report opens with: the headline figures, and what is weak, in plain words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from farzoo.data.names import counted, listing
from farzoo.evaluation import intervals
from farzoo.evaluation.intervals import Interval
from farzoo.evaluation.metrics import TREE_METRICS, calibration_error, confusion, mistaken, tree_distances
from farzoo.evaluation.results import Results, Summary, leakage, unmeasured
from farzoo.reports.outcomes import Inspection, Rate, Review
from farzoo.reports.page import percent
from farzoo.tasks.thresholds import ANY_DEFECT, Floats, Targets

METRICS = {
    "map": ("Mean average precision", "How well each label's images are ranked"),
    "accuracy": ("Accuracy", "Images whose class is predicted"),
    "macro_f1": ("Macro F1", "Precision and recall, each label counting alike"),
    "micro_f1": ("Micro F1", "The same, with all labels pooled"),
    "exact_match": ("Exact match", "Images with every label right"),
    "tree_distance": ("Tree distance", "Mean steps from the true class; 0 is best"),
    "roc_auc": ("ROC AUC", ""),
    "hierarchical_f1": ("Hierarchical F1", ""),
    "rmse": ("RMSE of class numbers", ""),
}
WEAK = 0.8
_FEW_IMAGES = 10
_FEW_GROUPS = 30
_LABELS_NAMED = 3
_POOR_CALIBRATION = 0.05
_MANY_REVIEWS = 1 / 3


@dataclass(frozen=True)
class Confused:
    true: str
    predicted: str
    count: int
    of: int


def headline_intervals(results: Results) -> dict[str, Interval | None]:
    """The 95% interval of each metric that the report opens with."""
    record, targets, predicted = results.record, results.table.targets, results.predicted
    groups = results.table.groups.astype(str)
    right = partial(intervals.share_interval, ~mistaken(targets, predicted), groups)
    formulas: dict[str, Callable[[], Interval | None]] = {
        "map": lambda: intervals.headline_interval(record.task, [results.scored()]),
        "accuracy": right,
        "exact_match": right,
        "macro_f1": lambda: intervals.macro_f1_interval(targets, predicted, groups),
    }
    if tree := record.class_tree:
        steps = tree_distances(tree, record.labels, targets.argmax(axis=1), predicted.argmax(axis=1))
        # Several roots count as the children of one more.
        depth = max(len(tree.path(label)) for label in record.labels) - (len(tree.roots) == 1)
        formulas["tree_distance"] = lambda: intervals.mean_interval(np.array(steps), groups, (0, 2 * depth))
    return {key: formulas[key]() for key in record.task.summary if tree or key not in TREE_METRICS}


def calibration_pairs(results: Results) -> tuple[Targets, Floats]:
    """Among many classes nearly every pair is an easy zero, so only the predicted class is a real test."""
    kept = results.predicted if results.record.task.exclusive else slice(None)
    return results.table.targets[kept], results.probabilities[kept]


def most_confused(results: Results, most: int = 10) -> list[Confused]:
    labels, targets = results.record.labels, results.table.targets
    counts = confusion(targets, results.predicted)[:-1, :-1]
    np.fill_diagonal(counts, 0)
    pairs = sorted(zip(*np.nonzero(counts), strict=True), key=lambda pair: -counts[pair])[:most]
    totals = (targets == 1).sum(axis=0).tolist()
    return [Confused(labels[row], labels[col], int(counts[row, col]), totals[row]) for row, col in pairs]


def weaknesses(
    results: Results, summary: Summary, line: Inspection | None, review: Review, confused: list[Confused]
) -> Iterator[str]:
    if caveat := leakage(summary):
        yield caveat
    if line:
        yield from _on_the_line(line)
    yield from _broken_claims(results, line)
    yield from _weak_labels(summary["per_label"])
    if confused and (pair := confused[0]).count > 1:
        yield f"The commonest mix-up is '{pair.true}' taken for '{pair.predicted}', in {pair.count} images."
    if (gap := calibration_error(*calibration_pairs(results)) or 0) > _POOR_CALIBRATION:
        yield f"The probabilities are off by {gap:.2f} on average, so do not read them as exact chances."
    yield from _in_review(review)
    yield from _thin_evidence(results, summary)


def _on_the_line(line: Inspection) -> Iterator[str]:
    if (escapes := line.escapes).count:
        reviewed = escapes.count - line.unreviewed_escapes if line.unreviewed_escapes else "all"
        yield (
            f"{escapes.count} of {counted(escapes.total, 'defective image')} got no defect label. "
            f"Review would catch {reviewed or 'none'} of those."
        )
    precision, ends = line.precision(line.prevalence), line.precision_range
    production = f"At a defect rate of {line.prevalence * 100:g}%"
    if precision is not None and precision < WEAK:
        yield (
            f"{production}, {percent(1 - precision)} of the rejects would be good parts, "
            f"because the model rejects {percent(line.false_rejects.share)} of those."
        )
    elif ends and ends[0] < WEAK:
        yield (
            f"{production}, up to {percent(1 - ends[0])} of the rejects could be good parts. "
            f"A test with {counted(line.false_rejects.total, 'good image')} cannot rule that out."
        )


def _in_review(review: Review) -> Iterator[str]:
    if (review.sent.share or 0) > _MANY_REVIEWS:
        yield f"{percent(review.sent.share)} of the images would go to a person."
    if review.sent.count >= _FEW_IMAGES and review.times_as_often is not None and review.times_as_often <= 1:
        yield "Review does not pick out the mistakes: the images that it passes are wrong at least as often."


def _misses(results: Results, label: str) -> Rate:
    column = results.record.labels.index(label)
    return Rate.of(results, ~results.predicted[:, column], results.table.targets[:, column] == 1)


def _broken_claims(results: Results, line: Inspection | None) -> Iterator[str]:
    """The recall bounds that these images contradict beyond their own noise."""
    record, bounds = results.record, results.record.decision.recall_bounds
    if record.task.per_label:
        found = {label: _misses(results, label) for label in record.labels if bounds.get(label)}
    else:
        found = {ANY_DEFECT: line.escapes} if line and ANY_DEFECT in bounds else {}
    for label, missed in found.items():
        if missed.interval and 1 - missed.interval[0] < bounds[label]:
            yield (
                f"The model claims a recall of at least {percent(bounds[label])} for '{label}', but reaches "
                f"{percent(1 - missed.count / missed.total)} here. These images may differ from its own."
            )


def weakest_first(per_label: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The labels that could be measured, by F1."""
    f1 = {label: row["f1"] for label, row in per_label.items() if row["f1"] is not None}
    return sorted(f1, key=f1.__getitem__)


def _weak_labels(per_label: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    worse = {label: min(row["recall"] or 0, row["precision"] or 0) for label, row in per_label.items()}
    weak = [label for label in weakest_first(per_label) if worse[label] < WEAK]
    if never := [label for label in weak if not per_label[label]["recall"]]:
        yield f"The model never finds {listing(never, 5)}."
    for label in weak[len(never) :][:_LABELS_NAMED]:
        recall, precision, support = (per_label[label][key] for key in ("recall", "precision", "support"))
        yield (
            f"'{label}' is found in {round(recall * support)} of its {counted(support, 'image')}. "
            f"When the model predicts it, it is right {percent(precision)} of the time."
        )
    if more := weak[len(never) + _LABELS_NAMED :]:
        yield f"Precision or recall is also under {WEAK:.0%} for {listing(more, _LABELS_NAMED)}."


def _thin_evidence(results: Results, summary: Summary) -> Iterator[str]:
    if caveat := unmeasured(summary):
        yield caveat
    few = [label for label, row in summary["per_label"].items() if 0 < row["support"] < _FEW_IMAGES]
    floors = {label: 1 - ends[1] for label in few if (ends := _misses(results, label).interval)}
    if floors:
        lowest = min(floors, key=floors.__getitem__)
        yield (
            f"There are under {_FEW_IMAGES} images of {listing(few, _LABELS_NAMED)}. "
            f"The recall of '{lowest}' could be as low as {percent(floors[lowest])}."
        )
    if 0 < (groups := len(set(results.table.groups))) < _FEW_GROUPS:
        basis = counted(groups, "image" if groups == summary["images"] else "independent group")
        yield f"Everything here rests on {basis}. More of them would narrow the intervals."
