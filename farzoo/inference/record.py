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

from farzoo import checksum
from farzoo.data.fingerprints import Digests
from farzoo.data.input_spec import InputSpec
from farzoo.data.taxonomy import Taxonomy
from farzoo.errors import FarzooError
from farzoo.inference.decision import Decision
from farzoo.registry.recipe import Recipe
from farzoo.tasks import Task

FORMAT = 2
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
    decoding: InputSpec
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
    def class_tree(self) -> Taxonomy | None:
        """The taxonomy, where a prediction is one path through it."""
        return self.tree if self.task.exclusive else None

    @property
    def normal_label(self) -> str | None:
        """The label that means "no defect"."""
        return None if self.decision.normal is None else self.labels[self.decision.normal]

    @property
    def marked_id(self) -> str:
        return f"{self.id}-synthetic" if self.synthetic else self.id

    def as_saved(self) -> str:
        """A file is always written in the latest format, whichever it was read from."""
        return self.model_copy(update={"format": FORMAT}).model_dump_json()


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
    return parse_record(record_text(path), path)


def record_text(path: Path) -> str:
    with _opened(path) as file:
        text = (file.metadata() or {}).get(METADATA_KEY)
    if text is None:
        raise FarzooError(f"{path} holds weights, but it is not a farzoo model.")
    return text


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


def verify_checksum(text: str, path: Path) -> None:
    """`text` is the record. Format 1 has no checksum."""
    fields = json.loads(text)
    if fields["format"] > 1 or checksum.KEY in fields:
        checksum.verify(path, str(fields.get(checksum.KEY)))


def read_digests(path: Path, *kinds: str) -> Digests:
    """Of the model's `trained`, `held_out` or `test` images."""
    with _opened(path) as file:
        is_old = f"{EVIDENCE}trained_digests" not in file.keys()  # noqa: SIM118
        rows = [
            file.get_tensor(f"{EVIDENCE}{kind}_{'fingerprints' if is_old else 'digests'}") for kind in kinds
        ]
    return as_digests(np.concatenate(rows))


def as_digests(rows: NDArray[np.uint8]) -> Digests:
    """From a row of bytes for each image. In format 1, a thumbnail comes before the digest."""
    return np.ascontiguousarray(rows[:, -8:]).view("<u8")[:, 0]
