"""An image has one class: a softmax, and the likeliest class that reaches its threshold."""

from typing import TYPE_CHECKING, Any

import numpy as np

from farzoo.errors import FarzooError
from farzoo.registry.recipe import DecisionOptions
from farzoo.tasks.task import Task
from farzoo.tasks.thresholds import ANY_DEFECT, Flags, Floats, Targets, Validation, near

if TYPE_CHECKING:
    from torch import Tensor


class SingleLabel(Task):
    name, exclusive, per_label = "single-label", True, False
    metrics = ("accuracy", "macro_f1", "roc_auc", "rmse", "tree_distance", "hierarchical_f1")
    headline, summary = "accuracy", ("accuracy", "macro_f1", "tree_distance")

    def activation(self, logits: "Tensor") -> "Tensor":
        return logits.softmax(dim=1)

    def loss(self, logits: "Tensor", targets: "Tensor", smoothing: float = 0.0, **options: Any) -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(logits, targets.argmax(dim=1), label_smoothing=smoothing, **options)

    def calibration_loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        return self.loss(logits, targets, 1 / (len(logits) + 2), reduction="sum")

    def check_options(self, options: DecisionOptions, normal: int | None) -> None:
        if options.threshold:
            raise FarzooError(
                "decision.threshold is for multi-label data. A single-label model gives the likeliest class."
            )
        if options.min_recall and normal is None:
            raise FarzooError(
                "On single-label data, decision.min_recall needs the class of good parts: "
                "decision.normal=NAME."
            )

    def fit_thresholds(self, options: DecisionOptions, val: Validation) -> tuple[Floats, dict[str, float]]:
        thresholds, normal = np.zeros(len(val.labels)), val.normal
        if normal is None:
            return thresholds, {}
        faulty = val.targets[:, normal] == 0
        if options.min_recall:
            weakest = val.weakest(1 - val.probabilities[:, normal], faulty)
            thresholds[normal] = 1 - min(1.0, val.for_recall(weakest, options.min_recall, ANY_DEFECT))
        rejected = ~self.predict(val.probabilities, thresholds, normal)[:, normal]
        return thresholds, {ANY_DEFECT: val.bound(val.weakest(rejected, faulty) > 0)}

    def predict(self, probabilities: Floats, thresholds: Floats, normal: int | None) -> Flags:
        return _one_hot_best(np.where(probabilities >= thresholds, probabilities, -1))

    def unsure(self, probabilities: Floats, thresholds: Floats, normal: int | None, margin: float) -> Flags:
        second, best = _top_two(probabilities)
        at_threshold = (near(probabilities, thresholds, margin) & (thresholds > 0)).any(axis=1)
        return (best < second * np.exp(margin)) | (best < 0.5) | at_threshold

    def uncertainty(self, probabilities: Floats) -> Floats:
        second, best = _top_two(probabilities)
        return 1 - (best - second)

    def doubt(self, targets: Targets, probabilities: Floats) -> tuple[Floats, Flags]:
        own, rival = (np.where(targets == value, probabilities, 0).max(axis=1) for value in (1, 0))
        return rival / (rival + own), _one_hot_best(probabilities)


def _one_hot_best(probabilities: Floats) -> Flags:
    return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])


def _top_two(probabilities: Floats) -> Floats:
    return np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)[:, -2:].T
