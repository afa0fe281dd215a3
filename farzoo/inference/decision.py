"""From probabilities to a verdict. Evaluation and every way of predicting use this one rule."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from farzoo.errors import unknown_name
from farzoo.registry.recipe import DecisionOptions
from farzoo.tasks import Task
from farzoo.tasks.thresholds import Flags, Floats, Targets, Validation

_NORMAL_NAMES = "normal|healthy|ok|good|pass|no defects?|defect free|non defective"


class Decision(BaseModel, frozen=True):
    task: Task
    """The same as the record's."""
    thresholds: tuple[float, ...]
    """The least probability that predicts each label. A single-label task takes the likeliest that has it."""
    normal: int | None = None
    """The place of the label that means "no defect"."""
    margin: float
    """A score whose log-odds lie this near to changing the verdict needs review."""
    recall_bounds: dict[str, float] = {}
    """95% lower bounds on recall, from held-out images: by defect, or for "any defect"."""

    def predicted(self, probabilities: Floats) -> Flags:
        """The predicted labels, N x C."""
        return self.task.predict(probabilities, np.array(self.thresholds), self.normal)

    def unsure(self, probabilities: Floats) -> Flags:
        return self.task.unsure(probabilities, np.array(self.thresholds), self.normal, self.margin)

    def needs_review(self, probabilities: Floats, novelty: Floats) -> Flags:
        """Where a person should look: a close call, or an image unlike those of training."""
        return self.unsure(probabilities) | (novelty > 1)


def fit_decision(options: DecisionOptions, task: Task, val: Validation) -> Decision:
    found, bounds = task.fit_thresholds(options, val)
    return Decision(
        task=task, thresholds=tuple(found), normal=val.normal, margin=options.margin, recall_bounds=bounds
    )


def normal_label(options: DecisionOptions, task: Task, labels: Sequence[str], targets: Targets) -> int | None:
    """The label that means "no defect": the one set, or the only one named so that always stands alone."""
    if options.normal == "auto":
        alone = (targets == 1).sum(axis=1) == 1
        named = [re.fullmatch(_NORMAL_NAMES, re.sub("[_-]", " ", label.lower())) for label in labels]
        found = [place for place, match in enumerate(named) if match and alone[targets[:, place] == 1].all()]
        normal = found[0] if len(found) == 1 and len(labels) > 1 else None
    elif options.normal in (*labels, "none"):
        normal = labels.index(options.normal) if options.normal in labels else None
    else:
        raise unknown_name("label for decision.normal", options.normal, labels)
    task.check_options(options, normal)
    return normal
