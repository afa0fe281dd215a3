"""Groups and splits a scanned table, and lists its problems."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data import fingerprints
from farzoo.data.groups import (
    HeldOut,
    Matches,
    find_matches,
    first_rows,
    group_names,
    group_numbers,
    hold_out,
)
from farzoo.data.names import counted
from farzoo.data.problems import (
    Problem,
    leaking_groups,
    leaking_shots,
    repeated_images,
    thin_splits,
    unreadable_files,
)
from farzoo.data.scan import Scan
from farzoo.data.shortcuts import shortcuts
from farzoo.data.splits import recorded_splits
from farzoo.data.splitter import assign_splits
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError


@dataclass(frozen=True, eq=False)
class Prepared:
    table: ImageTable
    """The scan's rows. Each has a split, and a group that includes its copies and other shots."""
    scan: Scan
    matches: Matches
    problems: tuple[Problem, ...]

    def held_out(self, split: str) -> tuple[list[int], HeldOut]:
        """The rows of val or test that can measure what was learnt from the splits before it."""
        stated, rows = (
            replace(self.table, groups=self.scan.table.groups),
            np.flatnonzero(self.table.splits == split),
        )
        learnt = np.isin(stated.splits, SPLITS[: SPLITS.index(split)])
        held_out = hold_out(stated.take(rows), rows, self.matches, learnt, stated.groups[learnt])
        return rows[held_out.kept].tolist(), held_out

    def require_trainable(self) -> None:
        if blocking := [problem.message for problem in self.problems if problem.blocks]:
            raise FarzooError("\n".join([f"Cannot train on {self.table.source}.", *blocking]))


def prepare(scan: Scan, earlier_split: Path | None = None, *, resuming: bool = False) -> Prepared:
    """Completes the splits, keeping those that the data gives and then those of an earlier run."""
    table, matches = scan.table, find_matches(scan.fingerprints, scan.spec)
    earlier = np.full(len(table), "", dtype=object)
    fixed = table.splits
    if earlier_split is not None:
        earlier = recorded_splits(table.names, scan.digests, earlier_split)
        # Weak matches come and go as images are added. They must not upset a split that allowed for shots.
        if resuming or earlier_split.with_name(fingerprints.FILE_NAME).exists():
            fixed = np.where(np.isin(table.splits, ("val", "test")) | (earlier == ""), fixed, earlier)
    groups = group_numbers(table, matches, fixed)
    splits = assign_splits(table, groups, earlier, list(scan.digests))
    placed = replace(table, splits=splits)

    usable = placed.take(scan.readable)
    problems = [
        *unreadable_files(placed, scan),
        *(thin_splits(usable) if len(usable) else ()),
        *repeated_images(placed, matches.copies),
        *leaking_groups(placed, first_rows(table.groups)),
        *leaking_shots(placed, matches),
        *shortcuts(placed, scan),
    ]
    if len(moved := table.names[(earlier != "") & (earlier != splits)]):
        message = (
            f"The split of {counted(len(moved), 'image')} differs from the earlier run's, because the given "
            "splits or the groups have changed. The two runs' scores are not on the same images."
        )
        problems.append(Problem("split-changed", message, images=tuple(moved)))
    notes = (*table.notes, *_how_grouped(table, groups), *_how_split(table, splits, earlier))
    return Prepared(
        replace(placed, groups=group_names(table, groups), notes=notes), scan, matches, tuple(problems)
    )


def _how_grouped(table: ImageTable, groups: NDArray[np.int64]) -> list[str]:
    joined = np.isin(groups, groups[groups != first_rows(table.groups)])
    if not joined.any():
        return []
    return [
        f"Grouped as copies or shots of one object: {counted(int(joined.sum()), 'image')}, "
        f"in {counted(len(set(groups[joined])), 'group')}."
    ]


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
        notes.append("Split 3:1:1 by label, with each group in one split.")
    if made and (kept := int((earlier == splits).sum())):
        notes.append(f"The earlier run's split is kept for {counted(kept, 'image')}.")
    return notes
