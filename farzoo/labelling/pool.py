"""Which of the unlabelled files may join a data set."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import Fingerprints
from farzoo.data.groups import find_matches
from farzoo.data.input_spec import InputSpec
from farzoo.data.names import fold
from farzoo.data.readers.assemble import groups_by_pattern
from farzoo.data.scan import scan
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError


@dataclass(frozen=True)
class Pool:
    table: ImageTable
    """Its targets are all 0."""
    left_out: Counter[str]
    unreadable: dict[Path, str]


def gather(
    files: Sequence[Path], data: ImageTable, fingerprints: Fingerprints, spec: InputSpec, group: str | None
) -> Pool:
    """Leaves out what would teach nothing, or would let training see a held-out object.

    `fingerprints` are those of `data`, which has its splits, and `group` is the option that it was read with.
    """
    listed = {path.resolve() for path in data.paths}
    paths = [p.parent.resolve() / p.name for p in files if not p.exists() or p.resolve() not in listed]
    # A name that is not valid Unicode on disk must still fit in the page and in JSON.
    names = np.array([path.name.encode(errors="backslashreplace").decode() for path in paths], object)
    table = replace(
        data,
        names=names,
        paths=np.array(paths, object),
        targets=np.zeros((len(paths), len(data.labels)), np.int8),
        splits=np.full(len(paths), "", object),
        groups=_groups(names, data, group),
        proposed=None,
        regions=None,
    )
    scanned = scan(table, spec)
    table, count = scanned.table, len(scanned.table)
    both = scanned.fingerprints.followed_by(fingerprints)
    matches = find_matches(both, spec)
    in_data, in_held_out = (
        np.isin(both.digests, digests)
        for digests in (fingerprints.digests, fingerprints.digests[data.splits != "train"])
    )
    held_out = set(map(fold, data.groups[data.splits != "train"])) - {""}
    in_group = np.array([fold(name) in held_out for name in table.groups], bool)
    causes = {
        "copies of images in the data": matches.copies_of(in_data)[:count],
        "copies of each other": matches.copies[:count] != np.arange(count),
        "in a validation or test group": in_group | matches.shots_of(in_held_out)[:count],
    }
    kept, left_out = scanned.readable, Counter({"mostly nodata": len(paths) - count})
    for cause, applies in causes.items():
        left_out[cause] = int((kept & applies).sum())
        kept &= ~applies
    unreadable = {table.paths[row]: why for row, why in scanned.unreadable.items()}
    return Pool(table.take(kept), +left_out, unreadable)


def _groups(names: NDArray[np.object_], data: ImageTable, group: str | None) -> NDArray[np.object_]:
    """New files have groups only where those of the data came from a pattern, and not from a column."""
    if group is not None:
        with suppress(FarzooError):
            found = groups_by_pattern(data.source, [*data.names, *names], group)
            if list(map(fold, found[: len(data)])) == list(map(fold, data.groups)):
                return np.array(found[len(data) :], object)
    return np.full(len(names), "", object)
