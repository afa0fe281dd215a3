"""Approximate nearest neighbours that stand out from the rest: Lowe's ratio test, over a whole data set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from farzoo.data.threads import map_in_threads

_RATIO = 0.72
_RANK = 24
"""The ratio test compares with the neighbour of this rank: what so many images share is background."""
_LEAF_SIZE = 900
_BRANCHES = 24
_TREES = 2


@dataclass(frozen=True, eq=False)
class Neighbours:
    pairs: NDArray[np.int64]
    """Rows of the points, the lower first."""
    distances: NDArray[np.float32]
    background: NDArray[np.float32]
    """The distance to the neighbour of rank `_RANK`, for the point of the pair where it is smaller."""


def distinct_neighbours(points: NDArray[Any], images: NDArray[np.int64]) -> Neighbours:
    """Pairs of points from two images that are much nearer to each other than to the background."""
    rank = min(_RANK, max(2, len(np.unique(images)) // 3))
    random, everything = np.random.default_rng(0), np.arange(len(points))
    trees = _TREES if len(points) > _LEAF_SIZE else 1
    leaves = (leaf for _ in range(trees) for leaf in _leaves(everything, points, random))
    with threadpool_limits(1, "blas"):  # the leaves already keep every core busy
        found = list(map_in_threads(lambda leaf: _in_leaf(leaf, points[leaf], images[leaf], rank), leaves))
    pairs, distances, background = (np.concatenate(column) for column in zip(*found, strict=True))
    _, once = np.unique(pairs[:, 0] * len(points) + pairs[:, 1], return_index=True)
    return Neighbours(pairs[once], distances[once], background[once])


def _leaves(
    rows: NDArray[np.int64], points: NDArray[Any], random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    """The leaves of a hierarchical k-means tree, as in FLANN."""
    if len(rows) <= _LEAF_SIZE:
        yield rows
        return
    branches = min(_BRANCHES, 2 * len(rows) // _LEAF_SIZE)
    sample = points[random.choice(rows, 40 * branches, replace=False)].astype(np.float32)
    centres = sample[:branches]
    for _ in range(4):
        members = _nearest(sample, centres) == np.arange(branches)[:, None]
        centres = (members @ sample / np.maximum(members.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    chunks = np.array_split(rows, 1 + len(rows) // 10_000)
    branch = np.concatenate([_nearest(points[chunk], centres) for chunk in chunks])
    if np.bincount(branch).max() > 0.95 * len(rows):  # k-means cannot separate equal points
        branch = np.arange(len(rows)) % branches
    for number in np.unique(branch):
        yield from _leaves(rows[branch == number], points, random)


def _nearest(points: NDArray[Any], centres: NDArray[np.float32]) -> NDArray[np.int64]:
    return (points.astype(np.float32) @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def _in_leaf(
    leaf: NDArray[np.int64], points: NDArray[Any], images: NDArray[np.int64], rank: int
) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
    centred = points.astype(np.float32)
    centred -= centred.sum(axis=0) / max(1, len(leaf))
    norms = np.square(centred).sum(axis=1)
    squares = centred @ (-2 * centred.T)
    squares += norms
    squares += norms[:, None]
    np.maximum(squares, 0, out=squares)
    squares[images[:, None] == images] = np.inf
    kth = np.partition(squares, rank)[:, rank] if len(leaf) > rank else np.full(len(leaf), np.inf, "f4")
    one, other = np.nonzero(squares < _RATIO**2 * kth[:, None])
    mutual = (one < other) & (squares[one, other] < _RATIO**2 * kth[other])
    one, other = one[mutual], other[mutual]
    pairs = np.column_stack([leaf[one], leaf[other]])
    return pairs, np.sqrt(squares[one, other]), np.sqrt(np.minimum(kth[one], kth[other]))
