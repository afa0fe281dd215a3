"""From probabilities to a verdict. Evaluation and every way of predicting use this one rule."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from farzoo.registry.specs import Task

Probabilities = NDArray[np.float32]


class Decision(BaseModel, frozen=True):
    task: Task
    """The same as the record's."""
    thresholds: tuple[float, ...]
    """The least probability for giving each label. A single-label task gives the likeliest that has it."""
    normal: int | None = None
    """The place of the label that means "no defect"."""
    margin: float
    """A score whose log-odds lie this near to changing the verdict needs review."""
    recall_bounds: dict[str, float] = {}
    """95% lower bounds on recall, from held-out images: by defect, or for "any defect"."""

    def given(self, probabilities: Probabilities) -> NDArray[np.bool_]:
        """The labels given to each image, N x C."""
        reached = probabilities >= np.array(self.thresholds)
        places = np.arange(len(self.thresholds))
        if self.task == "single-label":
            return np.where(reached, probabilities, -1).argmax(axis=1)[:, None] == places
        if self.normal is not None:  # in a conflict, the defect stands
            reached[:, self.normal] &= ~reached[:, places != self.normal].any(axis=1)
        return reached

    def unsure(self, probabilities: Probabilities) -> NDArray[np.bool_]:
        """Whether each image's verdict is a close call."""
        near = np.abs(log_odds(probabilities) - log_odds(np.array(self.thresholds))) < self.margin
        if self.task == "single-label":
            ranked = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)
            close = (ranked[:, -1] < ranked[:, -2] * np.exp(self.margin)) | (ranked[:, -1] < 0.5)
            return close | (near & (np.array(self.thresholds) > 0)).any(axis=1)
        # Neither a defect nor "no defect" is no verdict at all, and must not pass as a good part.
        undecided = ~self.given(probabilities).any(axis=1) & (self.normal is not None)
        return np.logical_or(near.any(axis=1), undecided)

    def needs_review(self, probabilities: Probabilities, novelty: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Where a person should look: a close call, or an image unlike those of training."""
        return self.unsure(probabilities) | (novelty > 1)


def log_odds(probabilities: NDArray[np.floating]) -> NDArray[np.float64]:
    clipped = np.clip(probabilities.astype(float), 1e-12, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))
