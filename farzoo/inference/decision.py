"""From probabilities to labels. Evaluation and every way of predicting use this one rule."""

import numpy as np
from numpy.typing import NDArray

from farzoo.inference.record import Record


def decide(probabilities: NDArray[np.float32], record: Record) -> NDArray[np.bool_]:
    """The labels given to each image, N x C."""
    if record.thresholds is None:
        return probabilities.argmax(axis=1)[:, None] == np.arange(len(record.labels))
    return probabilities >= np.array(record.thresholds)


def needs_review(probabilities: NDArray[np.float32], record: Record) -> NDArray[np.bool_]:
    """Whether each image has a score near to changing its verdict."""
    if record.thresholds is None:
        ranked = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)
        nearest = (ranked[:, -1] - ranked[:, -2]) / 2
    else:
        nearest = np.abs(probabilities - np.array(record.thresholds)).min(axis=1)
    return ~(nearest >= record.recipe.decision.margin)  # a NaN score is sent to review too
