"""What every task defines."""

from typing import TYPE_CHECKING, Any

from pydantic_core import core_schema

from farzoo.registry.recipe import DecisionOptions
from farzoo.registry.specs import TaskName
from farzoo.tasks.thresholds import Flags, Floats, Targets, Validation

if TYPE_CHECKING:
    from torch import Tensor


class Task(str):
    """All that depends on the kind of problem. `Task("multi-label")` gives that task, and equals its name."""

    name: str
    exclusive: bool
    """Whether an image has exactly one label."""
    per_label: bool
    """Whether each label has its own calibration, threshold, recall bound and term in the headline."""
    metrics: tuple[str, ...]
    """The overall metrics, by their keys."""
    headline: str
    """The metric that ranks models."""
    summary: tuple[str, ...]
    """The metrics that a report opens with."""

    def __new__(cls, name: str) -> "Task":
        return str.__new__({task.name: task for task in Task.__subclasses__()}[name], name)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler.generate_schema(TaskName))

    def activation(self, logits: "Tensor") -> "Tensor":
        """Probabilities, N x C."""
        raise NotImplementedError

    def loss(self, logits: "Tensor", targets: "Tensor", smoothing: float = 0.0) -> "Tensor":
        """The mean training loss."""
        raise NotImplementedError

    def calibration_loss(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        """The summed negative log-likelihood of Platt's soft targets, so a few hits make no certainty."""
        raise NotImplementedError

    def check_options(self, options: DecisionOptions, normal: int | None) -> None:
        """Refuses, before training, what `fit_thresholds` could not obey."""

    def fit_thresholds(self, options: DecisionOptions, val: Validation) -> tuple[Floats, dict[str, float]]:
        """Each label's threshold, and the lower bounds on recall that they show."""
        raise NotImplementedError

    def predict(self, probabilities: Floats, thresholds: Floats, normal: int | None) -> Flags:
        """The predicted labels, N x C."""
        raise NotImplementedError

    def unsure(self, probabilities: Floats, thresholds: Floats, normal: int | None, margin: float) -> Flags:
        """Whether each image's prediction is a close call."""
        raise NotImplementedError

    def uncertainty(self, probabilities: Floats) -> Floats:
        """Margin sampling: from 0, for a certain answer, to 1 where two answers are equally likely."""
        raise NotImplementedError

    def doubt(self, targets: Targets, probabilities: Floats) -> tuple[Floats, Flags]:
        """The doubt in each image's labels, above 0.5 where others are likelier; and the likeliest labels."""
        raise NotImplementedError
