"""From a table as read to one that can be trained on: groups, splits, and what is wrong."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.copies import connected, find_copies
from farzoo.data.names import counted
from farzoo.data.problems import Problem, leaking_groups, repeated_images, thin_splits, unreadable_files
from farzoo.data.shortcuts import shortcuts
from farzoo.data.splits import recorded_splits
from farzoo.data.splitter import assign_splits
from farzoo.data.survey import Survey
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError


@dataclass(frozen=True, eq=False)
class Prepared:
    table: ImageTable
    """The same rows in the same order. Each has a split, and a group that includes its copies."""
    problems: tuple[Problem, ...]

    def require_trainable(self) -> None:
        if blocking := [problem.message for problem in self.problems if problem.blocks]:
            raise FarzooError("\n".join([f"Cannot train on {self.table.source}.", *blocking]))


def prepare(table: ImageTable, survey: Survey, earlier_split: Path | None = None) -> Prepared:
    """Completes the splits, keeping those that the data gives and then those of an earlier run."""
    copies = find_copies(survey.fingerprints)
    groups = group_numbers(table, copies)

    earlier = np.full(len(table), "", dtype=object)
    if earlier_split is not None:
        earlier = recorded_splits(table, earlier_split, survey)
    splits = assign_splits(table, groups, earlier, list(survey.digests))
    placed = replace(table, splits=splits)

    usable = placed.take(survey.readable)
    problems = [
        *unreadable_files(placed, survey),
        *(thin_splits(usable) if len(usable) else ()),
        *repeated_images(placed, copies),
        *leaking_groups(placed, _first_rows(table.groups)),
        *shortcuts(placed, survey),
    ]
    if len(moved := table.names[(earlier != "") & (earlier != splits)]):
        message = (
            f"The split of {counted(len(moved), 'image')} differs from the earlier run's, because the given "
            "splits or the groups have changed. The two runs' scores are not on the same images."
        )
        problems.append(Problem("split-changed", message, images=tuple(moved)))
    notes = (*table.notes, *_how_split(table, splits, earlier))
    return Prepared(replace(placed, groups=group_names(table, groups), notes=notes), tuple(problems))


def group_numbers(table: ImageTable, copies: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's group, as one of its rows: the stated groups, joined by the copies of a photo."""
    rows, others = np.tile(np.arange(len(table)), 2), np.concatenate([_first_rows(table.groups), copies])
    return connected(len(table), np.column_stack([rows, others]))


def _first_rows(names: NDArray[np.object_]) -> NDArray[np.int64]:
    first: dict[str, int] = {}
    return np.array(
        [first.setdefault(name, row) if name else row for row, name in enumerate(names)], np.int64
    )


def group_names(table: ImageTable, groups: NDArray[np.int64]) -> NDArray[np.object_]:
    """A group's stated name, or else the name of its first image."""
    stated = {group: name for group, name in zip(groups[::-1], table.groups[::-1], strict=True) if name}
    taken = set(stated.values())
    unstated = (f"{name} (image)" if name in taken else name for name in table.names[groups])
    return np.array([stated.get(group, name) for group, name in zip(groups, unstated, strict=True)], object)


def _how_split(table: ImageTable, splits: NDArray[np.object_], earlier: NDArray[np.object_]) -> list[str]:
    given = [split for split in ("val", "test") if split in table.splits]
    made = [split for split in ("val", "test") if split not in given and split in splits]
    notes = []
    if given:
        cut = f", and {made[0]} is cut from train" if made else ""
        notes.append(f"The given splits are kept{cut}.")
        if blank := int((table.splits == "").sum()):
            notes.append(f"No split is given for {counted(blank, 'image')}, which count as train.")
    elif made:
        notes.append("Split 3:1:1 by label, with each group and all copies of a photo in one split.")
    if made and (kept := int((earlier == splits).sum())):
        notes.append(f"The earlier run's split is kept for {counted(kept, 'image')}.")
    return notes
