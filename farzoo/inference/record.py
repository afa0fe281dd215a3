"""The JSON record that makes a model file complete."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from farzoo.data.images import Decoding
from farzoo.data.taxonomy import Taxonomy
from farzoo.errors import FarzooError
from farzoo.inference.decision import Decision
from farzoo.registry.recipe import Recipe
from farzoo.registry.specs import Task

FORMAT = 1
METADATA_KEY = "farzoo"
EVIDENCE = "evidence."
"""The prefix of the tensors that tell of the data, and are no weights."""


class Record(BaseModel, frozen=True):
    format: int = FORMAT
    """The version of this format. A file with a higher one is refused."""
    id: str
    """The start of a hash of the weights and the decision settings. An int8 export adds to its original's."""
    recipe: Recipe
    """As trained, with every option filled in."""
    task: Task
    """Whether an image has any number of labels, or one."""
    labels: tuple[str, ...]
    """In the order of the outputs."""
    counts: tuple[int, ...]
    """The training images with each label."""
    taxonomy: tuple[tuple[str, str], ...] | None
    """Edges, as child and parent."""
    decoding: Decoding
    """How an image becomes the input."""
    decision: Decision
    """How probabilities become labels."""
    plugins: dict[str, str]
    """Each plugin that the parts come from, with its package as `name==version`."""
    synthetic: bool
    """Whether it was trained on images drawn by code."""

    @cached_property
    def tree(self) -> Taxonomy | None:
        return Taxonomy(edges=self.taxonomy) if self.taxonomy else None

    @property
    def normal_label(self) -> str | None:
        """The label that means "no defect"."""
        return None if self.decision.normal is None else self.labels[self.decision.normal]

    @property
    def marked_id(self) -> str:
        return f"{self.id}-synthetic" if self.synthetic else self.id


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, framework="numpy") as file:
            yield file
    except SafetensorError as error:
        raise FarzooError(
            f"{path} is cut short, damaged, or not a model file ({error}). Copy it again."
        ) from None


def read_record(path: Path) -> Record:
    with _opened(path) as file:
        text = (file.metadata() or {}).get(METADATA_KEY)
    if text is None:
        raise FarzooError(f"{path} holds weights, but it is not a farzoo model.")
    return parse_record(text, path)


def parse_record(text: str, path: Path) -> Record:
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise FarzooError(
                f"{path} has the model format {fields['format']}, and this farzoo reads up to {FORMAT}. "
                "Upgrade farzoo."
            )
        return Record.model_validate(fields)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise FarzooError(
            f"{path} is not a finished farzoo model: its record is damaged or incomplete."
        ) from error


def read_fingerprints(path: Path) -> NDArray[np.uint8]:
    """The fingerprints of the images that the model learnt from, its calibration included."""
    with _opened(path) as file:
        return np.concatenate(
            [file.get_tensor(f"{EVIDENCE}{kind}_fingerprints") for kind in ("trained", "held_out")]
        )
