"""The light records that plugins' hooks return. Nothing here imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

TaskName = Literal["multi-label", "single-label"]
Signal = Literal["images", "maps", "vector", "per-label", "scores"]

TASKS: tuple[TaskName, ...] = ("multi-label", "single-label")


class Options(BaseModel):
    """Base of every options model. A field's docstring is its description in `farzoo show`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, validate_default=True
    )


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A named thing whose code is imported only when it is used."""

    name: str
    summary: str
    target: str
    """Where the code is, as `package.module:Name`."""
    options: type[Options] = Options


@dataclass(frozen=True, kw_only=True)
class PartSpec(Spec):
    """A backbone, head, relation module, classifier or view-maker. Its target is a `Part`."""

    takes: Signal
    gives: Signal
    tasks: tuple[TaskName, ...] = TASKS
    examples: Sequence[Mapping[str, Any]] = ({},)
    """The options with which `farzoo plugin check` builds it. Each should be small, and need no download."""


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(Spec):
    """A synthetic sample. Its target is `draw(options, folder)`, which fills an empty folder with data."""

    version: int = 1
    """Raise it when the drawing changes, so that a stored copy is drawn again."""


@dataclass(frozen=True, kw_only=True)
class ReaderSpec(Spec):
    """A format of labels. Its target has `recognises(path, source)` and `read(files, source)`."""

    suffixes: tuple[str, ...]
    """Of the files that it is asked about, in lower case, as in `(".json",)`."""
    per_image: bool = False
    """Each image has a file of its own."""
