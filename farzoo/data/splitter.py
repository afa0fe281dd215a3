"""Cuts groups of images into train, val and test, or into folds, by iterative stratification."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from farzoo.data.table import SPLITS, ImageTable

TRAIN, VAL, TEST = range(3)
_NONE = -1
# The shares of the pool, by which of val and test the data gives.
_SHARES = {
    (False, False): (0.6, 0.2, 0.2),
    (False, True): (0.85, 0.15, 0.0),
    (True, False): (0.8, 0.0, 0.2),
    (True, True): (1.0, 0.0, 0.0),
}


def assign_splits(
    table: ImageTable, groups: NDArray[np.int64], earlier: NDArray[np.object_], order_keys: Sequence[str]
) -> NDArray[np.object_]:
    """Keeps the given val and test, and cuts whichever is missing from the other rows: the pool.

    `groups` numbers each row's group, and `earlier` is the split that an earlier run gave it, or "".
    `order_keys` are hashes, which stand in for shuffling, so that neither seed nor row order matters.
    """
    given, before = _numbered(table.splits), _numbered(earlier)
    shares = np.array(_SHARES[bool((given == VAL).any()), bool((given == TEST).any())])
    splits = given.copy()
    pool = given <= TRAIN
    proposed = table.proposed if table.proposed is not None else np.zeros(len(table), bool)
    free = []
    for rows in rows_by_group(groups, np.argsort(np.array(order_keys), kind="stable")):
        pooled = [row for row in rows if pool[row]]
        kept = {before[row] for row in pooled if before[row] != _NONE and shares[before[row]] > 0}
        if len(pooled) < len(rows):
            home = TRAIN if TRAIN in given[rows] else given[rows].max()
            splits[pooled] = np.where(given[pooled] == _NONE, home, TRAIN)
        elif any(proposed[row] for row in rows):
            splits[rows] = TRAIN
        elif len(kept) == 1:
            splits[rows] = kept.pop()
        else:
            splits[rows] = _NONE
            free.append(rows)
    iterative_stratification(free, splits, pool & ~proposed, table.targets, shares, train_first=True)
    if pool.any() and not (splits == TRAIN).any():
        splits[pool] = TRAIN
    return np.array(SPLITS, dtype=object)[splits]


def _numbered(splits: NDArray[np.object_]) -> NDArray[np.int64]:
    return np.array([SPLITS.index(name) if name else _NONE for name in splits], dtype=np.int64)


def rows_by_group(groups: NDArray[np.int64], order: NDArray[np.int64]) -> list[list[int]]:
    members: dict[int, list[int]] = {}
    for row in order.tolist():
        members.setdefault(int(groups[row]), []).append(row)
    return list(members.values())


def iterative_stratification(
    free: list[list[int]],
    splits: NDArray[np.int64],
    counted: NDArray[np.bool_],
    targets: NDArray[np.int8],
    shares: NDArray[np.float64],
    train_first: bool = False,
) -> None:
    """Writes in `splits`, for each `free` group of rows, the split that is least full of its labels.

    With `train_first`, a group goes to train if train lacks any of its labels.
    """
    positive = targets == 1
    # Beside the labels, balance the images that have none, and the images as such.
    strata = np.column_stack([positive, ~positive.any(axis=1), np.ones(len(positive), bool)])
    totals = np.maximum(strata[counted].sum(axis=0), 1)
    open_splits = np.flatnonzero(shares)
    held = np.stack([strata[counted & (splits == split)].sum(axis=0) for split in open_splits]).astype(float)

    wants = []
    for rows in free:
        counts = strata[rows].sum(axis=0)
        columns = np.flatnonzero(counts)
        weights = counts[columns] / totals[columns] ** 2
        wants.append((float(weights.sum() * len(rows)), rows, columns, counts[columns], weights))
    # Large groups and rare labels first, while there is room; the rest then even things out.
    wants.sort(key=lambda want: -want[0])
    for _, rows, columns, counts, weights in wants:
        fullness = (held[:, columns] + counts / 2) @ weights / shares[open_splits]
        choice = TRAIN if train_first and not held[TRAIN, columns].all() else int(fullness.argmin())
        held[choice, columns] += counts
        splits[rows] = open_splits[choice]
