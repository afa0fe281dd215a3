"""The labelled-image table that every reader gives and the rest of the code uses."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from farzoo.registry.specs import Task

if TYPE_CHECKING:
    from farzoo.data.taxonomy import Taxonomy

SPLITS = ("train", "val", "test")
UNKNOWN = -1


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

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_]) -> Self:
        """The table of these rows alone."""
        return replace(
            self,
            names=self.names[rows],
            paths=self.paths[rows],
            targets=self.targets[rows],
            splits=self.splits[rows],
            groups=self.groups[rows],
        )
