"""An image has any number of labels: a sigmoid and a threshold for each."""

from typing import TYPE_CHECKING

import numpy as np

from farzoo.registry.recipe import DecisionOptions
from farzoo.tasks.task import Task
from farzoo.tasks.thresholds import Flags, Floats, Targets, Validation, for_f1, near

if TYPE_CHECKING:
    from torch import Tensor


class MultiLabel(Task):
    name, exclusive, per_label = "multi-label", False, True
    metrics = ("map", "micro_f1", "macro_f1", "exact_match")
    headline, summary = "map", ("map", "macro_f1", "exact_match")

    def activation(self, logits: "Tensor") -> "Tensor":
        return logits.sigmoid()

    def loss(self, logits: "Tensor", targets: "Tensor", smoothing: float = 0.0) -> "Tensor":
        soft = (targets == 1) * (1 - smoothing) + smoothing / 2
        return _binary_cross_entropy(logits, soft, targets >= 0) / (targets >= 0).sum().clamp(min=1)

    def calibration_loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        present, absent = (targets == 1).sum(0), (targets == 0).sum(0)
        soft = ((present + 1) / (present + 2)).where(targets == 1, 1 / (absent + 2))
        return _binary_cross_entropy(logits, soft.to(logits), targets >= 0)

    def fit_thresholds(self, options: DecisionOptions, val: Validation) -> tuple[Floats, dict[str, float]]:
        thresholds, bounds = np.empty(len(val.labels)), {}
        for place, label in enumerate(val.labels):
            probabilities, targets = val.probabilities[:, place], val.targets[:, place]
            thresholds[place] = options.threshold or for_f1(probabilities, targets)
            if place != val.normal:
                weakest = val.weakest(probabilities, targets == 1)
                if wanted := options.min_recall:
                    thresholds[place] = min(thresholds[place], val.for_recall(weakest, wanted, label))
                bounds[label] = val.bound(weakest >= thresholds[place])
        return thresholds, bounds

    def predict(self, probabilities: Floats, thresholds: Floats, normal: int | None) -> Flags:
        reached = probabilities >= thresholds
        if normal is not None:  # in a conflict, the defect stands
            reached[:, normal] &= ~np.delete(reached, normal, axis=1).any(axis=1)
        return reached

    def unsure(self, probabilities: Floats, thresholds: Floats, normal: int | None, margin: float) -> Flags:
        # Neither a defect nor "no defect" is no verdict at all, and must not pass as a good part.
        undecided = ~self.predict(probabilities, thresholds, normal).any(axis=1) & (normal is not None)
        return np.logical_or(near(probabilities, thresholds, margin).any(axis=1), undecided)

    def uncertainty(self, probabilities: Floats) -> Floats:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)

    def doubt(self, targets: Targets, probabilities: Floats) -> tuple[Floats, Flags]:
        known = targets >= 0
        return np.where(known, np.abs(targets - probabilities), 0).max(axis=1), (probabilities > 0.5) & known


def _binary_cross_entropy(logits: "Tensor", soft: "Tensor", known: "Tensor") -> "Tensor":
    from torch.nn.functional import binary_cross_entropy_with_logits

    return (binary_cross_entropy_with_logits(logits, soft, reduction="none") * known).sum()
