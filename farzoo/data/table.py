"""The labelled-image table that every reader gives and the rest of the code uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from farzoo.data.names import counted, fold, listing
from farzoo.errors import FarzooError
from farzoo.tasks import Task

if TYPE_CHECKING:
    from farzoo.data.taxonomy import Taxonomy

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class ImageTable:
    """One row for each labelled image."""

    source: Path
    task: Task
    labels: tuple[str, ...]
    """Sorted, ignoring case."""
    names: NDArray[np.object_]
    """Each image's path from the data's folder, with forward slashes."""
    paths: NDArray[np.object_]
    targets: NDArray[np.int8]
    """Images x labels: 1, 0 or UNKNOWN. One-hot for a single-label task."""
    splits: NDArray[np.object_]
    """One of SPLITS, or "" where none is assigned yet."""
    groups: NDArray[np.object_]
    """Rows that share a name here show the same object. "" is a group of its own."""
    taxonomy: "Taxonomy | None" = None
    notes: tuple[str, ...] = ()
    """How the files were read, in sentences for the summary."""
    synthetic: bool = False
    """Drawn by code."""
    proposed: NDArray[np.bool_] | None = None
    """Rows whose labels a model proposed and nobody confirmed. They go only to train."""
    regions: NDArray[np.object_] | None = None
    """A tuple of `Region` for each row, if any row has one."""

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_]) -> Self:
        """The table of these rows alone."""
        columns: dict[str, Any] = {key: one for key, one in vars(self).items() if isinstance(one, np.ndarray)}
        return replace(self, **{name: column[rows] for name, column in columns.items()})

    def labels_of(self, row: int) -> list[str]:
        return [self.labels[column] for column in np.flatnonzero(self.targets[row] == 1)]

    def with_labels(self, labels: Sequence[str], task: Task) -> Self:
        """The same images with a model's labels as columns, matched by name."""
        column_of = {fold(label): column for column, label in enumerate(labels)}
        targets = np.zeros((len(self), len(labels)), np.int8)
        lacking = []
        for label, values in zip(self.labels, self.targets.T, strict=True):
            if fold(label) in column_of:
                targets[:, column_of[fold(label)]] = values
            elif (values == 1).any():
                lacking.append(label)
        if lacking:
            raise FarzooError(
                f"{self.source} has {counted(len(lacking), 'label')} that the model lacks: "
                f"{listing(lacking, 20)}.\n"
                f"The model knows {listing(labels, 20)}. "
                "Correct the names, or train a model on this data."
            )
        return replace(self, labels=tuple(labels), targets=targets).with_task(task)

    def with_task(self, task: Task) -> Self:
        """Any table can be multi-label. A single-label one needs exactly one label on each image."""
        if not task.exclusive:
            return replace(self, task=task)
        positive = self.targets == 1
        odd = np.flatnonzero(positive.sum(axis=1) != 1)
        if len(odd):
            raise FarzooError(
                f"{self.source} is multi-label data: '{self.names[odd[0]]}' has "
                f"{listing(self.labels_of(odd[0])) or 'no label'}, and in all {counted(len(odd), 'image')} "
                "cannot be given one class.\nGive each image exactly one label, or use a multi-label recipe."
            )
        return replace(self, task=task, targets=positive.astype(np.int8))


def each_kind_in_turn(targets: NDArray[np.int8]) -> NDArray[np.intp]:
    """All rows, in an order whose start holds every combination of labels, however rare."""
    shuffled = np.random.default_rng(0).permutation(len(targets))
    kinds = np.unique(targets[shuffled], axis=0, return_inverse=True)[1].ravel()
    by_kind = kinds.argsort(kind="stable")
    turn = np.arange(len(kinds)) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    return shuffled[by_kind[turn.argsort(kind="stable")]]
