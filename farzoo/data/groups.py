"""Groups the images of one object, against leakage: stated groups, duplicates and near-duplicate shots."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from farzoo.data.copies import find_copies
from farzoo.data.fingerprints import Fingerprints
from farzoo.data.input_spec import InputSpec
from farzoo.data.shots import find_shots
from farzoo.data.table import ImageTable

Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

_TO_REPORT = 6
"""The RANSAC inliers needed to report a leak. Grouping takes fewer, since a mistake there costs little."""
_LARGEST_SHARE, _ALWAYS_ALLOWED = 0.6, 8
"""Caps one label's images in a detected group: a larger one is likelier a product than one object."""


@dataclass(frozen=True, eq=False)
class Matches:
    copies: Rows
    """For each image, the first row among its copies: its own if it has none."""
    shots: Rows
    """Pairs of rows that seem to show one object, the strongest match first."""
    strengths: NDArray[np.float64]

    def copies_of(self, known: Flags) -> Flags:
        """The images that are known, or are proven copies of a known one."""
        return np.isin(self.copies, self.copies[known])

    def shots_of(self, known: Flags) -> Flags:
        """The other images that seem to show the object of a known one."""
        known = self.copies_of(known)
        pairs = self.shots[self.strengths >= _TO_REPORT]
        return np.isin(self.copies, self.copies[pairs[known[pairs].any(axis=1)]]) & ~known

    def shots_among(self, rows: Rows) -> Rows:
        """The pairs of shots of which both are among these images, as indices into `rows`."""
        place = np.full(len(self.copies), -1)
        place[self.copies[rows]] = np.arange(len(rows))
        pairs = place[self.copies[self.shots]]
        return pairs[(pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]

    def groups_among(self, rows: Rows, stated: NDArray[np.object_]) -> Rows:
        """The groups that these images form by themselves, each as an index into `rows`."""
        same = [first_rows(stated), first_rows(self.copies[rows] + 1)]
        return _UnionFind(len(rows), *map(_as_pairs, same), self.shots_among(rows)).numbers()


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The images that can evaluate a model: all but its training images and their proven copies."""

    table: ImageTable
    """With the groups that its rows form among themselves."""
    kept: Flags
    """For each image that was offered."""
    near: Flags
    """For each row of `table`: whether it seems to show an object that the model was trained on."""

    @property
    def apart(self) -> Rows:
        """The indices of the images that are kept and not near, among those that were offered."""
        return np.flatnonzero(self.kept)[~self.near]

    def also_near(self, near: Flags) -> "HeldOut":
        return replace(self, near=self.near | near)


def hold_out(
    table: ImageTable, rows: Rows, matches: Matches, seen: Flags, seen_groups: Iterable[str] = ()
) -> HeldOut:
    """`rows` are the table's indices into `matches` and `seen`. `seen_groups` are stated groups."""
    groups, kept = matches.groups_among(rows, table.groups), ~matches.copies_of(seen)[rows]
    named = np.isin(table.groups, list(set(seen_groups) - {""}))
    near = np.isin(groups, groups[~kept | named | matches.shots_of(seen)[rows]])
    return HeldOut(replace(table, groups=group_names(table, groups)).take(kept), kept, near[kept])


def find_matches(fingerprints: Fingerprints, spec: InputSpec) -> Matches:
    """The result does not depend on the order of the rows."""
    digests, files = np.unique(fingerprints.digests, return_index=True)
    files = files[digests != 0]
    distinct = fingerprints.take(files)
    copies = [_as_pairs(first_rows(fingerprints.digests)), files[find_copies(distinct, spec)]]
    pairs, strengths = find_shots(distinct)
    order = np.argsort(-strengths, kind="stable")
    return Matches(_UnionFind(len(fingerprints), *copies).numbers(), files[pairs[order]], strengths[order])


def group_numbers(table: ImageTable, matches: Matches, placed: NDArray[np.object_]) -> Rows:
    """Each row's group, as its first row. Shots never join rows that are `placed` in different splits."""
    groups = _UnionFind(len(table), _as_pairs(first_rows(table.groups)), _as_pairs(matches.copies))
    positive = table.targets == 1
    strata = np.column_stack([positive, ~positive.any(axis=1)])
    most = np.maximum(_ALWAYS_ALLOWED, _LARGEST_SHARE * strata.sum(axis=0))
    for one, other in matches.shots.tolist():
        if groups.members[one] is not groups.members[other]:
            rows = groups.members[one] + groups.members[other]
            if len(set(placed[rows]) - {""}) < 2 and (strata[rows].sum(axis=0) <= most).all():
                groups.join(one, other)
    return groups.numbers()


def group_names(table: ImageTable, groups: Rows) -> NDArray[np.object_]:
    """A group's stated name, or else the name of its first image."""
    stated = {group: name for group, name in zip(groups[::-1], table.groups[::-1], strict=True) if name}
    taken = set(stated.values())
    unstated = (f"{name} (image)" if name in taken else name for name in table.names[groups])
    return np.array([stated.get(group, name) for group, name in zip(groups, unstated, strict=True)], object)


def first_rows(names: NDArray[np.generic]) -> Rows:
    """For each row, the first with the same name. An empty name, or 0, is like no other."""
    first: dict[object, int] = {}
    rows = enumerate(names.tolist())
    return np.array([first.setdefault(name, row) if name else row for row, name in rows], np.int64)


def _as_pairs(firsts: Rows) -> Rows:
    later = np.flatnonzero(firsts != np.arange(len(firsts)))
    return np.column_stack([firsts[later], later])


class _UnionFind:
    """Disjoint sets of rows, joined at first by `pairs`. The rows of one set share one list."""

    def __init__(self, count: int, *pairs: Rows) -> None:
        self.members = [[row] for row in range(count)]
        for one, other in np.concatenate(pairs).tolist():
            self.join(one, other)

    def join(self, one: int, other: int) -> None:
        smaller, larger = sorted((self.members[one], self.members[other]), key=len)
        if smaller is not larger:
            larger += smaller
            for row in smaller:
                self.members[row] = larger

    def numbers(self) -> Rows:
        return first_rows(np.array([rows[0] + 1 for rows in self.members], np.int64))
