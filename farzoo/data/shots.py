"""Finds shots of one object, and augmented copies, by SIFT matching and RANSAC with an affine transform.

Only keypoints that few images share are matched, so different parts under a fixed camera stay apart.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import Fingerprints
from farzoo.data.neighbours import distinct_neighbours

_FEWEST_MATCHES = 4
_CROWDED = 40
"""A descriptor (of norm 255) whose background is this near is too common to match."""
_TOLERANCE = 3
"""RANSAC's reprojection error, in pixels of the downscaled image."""
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-f]{8,}")
_DERIVED = re.compile(r"(.+?)[ _-]+(aug|flip|[hv]flip|mirror|rot|copy|\d+deg).*", re.IGNORECASE)


def find_shots(fingerprints: Fingerprints) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Pairs of rows, and for each pair its weighted inlier count: infinity where the files' names say so."""
    found = [*_by_name(fingerprints.paths), *_by_keypoints(fingerprints)]
    pairs = np.array([pair for *pair, _ in found], np.int64).reshape(-1, 2)
    return pairs, np.array([strength for *_, strength in found], float)


def _by_name(paths: NDArray[np.object_]) -> Iterator[tuple[int, int, float]]:
    first = {(path.parts[:-1], path.stem): row for row, path in enumerate(paths)}
    for row, path in enumerate(paths):
        if source := _ROBOFLOW.fullmatch(path.stem):
            other = first.setdefault((path.parts[:-1], source[1]), row)
        elif source := _DERIVED.fullmatch(path.stem):  # only beside its original: `black_rot_2` is no copy
            other = first.get((path.parts[:-1], source[1]), row)
        if source and other != row:
            yield other, row, np.inf


def _by_keypoints(fingerprints: Fingerprints) -> Iterator[tuple[int, int, float]]:
    count = len(fingerprints)
    images = np.repeat(np.arange(count), [len(keypoints) for keypoints in fingerprints.keypoints])
    if not len(images):
        return
    keypoints, alike = np.concatenate(list(fingerprints.keypoints)), _alike(fingerprints.thumbnails)
    near = distinct_neighbours(keypoints["descriptor"], images)
    matches = near.pairs[near.background > _CROWDED]
    codes = images[matches[:, 0]] * count + images[matches[:, 1]]
    order = codes.argsort(kind="stable")
    runs = np.unique(codes[order], return_index=True, return_counts=True)
    for code, start, size in zip(*runs, strict=True):
        if size >= _FEWEST_MATCHES:
            pair = divmod(int(code), count)
            moved, unmoved = _inliers(*keypoints[matches[order[start : start + size]].T])
            # What has not moved may be the rig. It counts for little unless the whole pictures agree too.
            if (strength := moved + unmoved * (0.5 if pair in alike else 0.2)) >= _FEWEST_MATCHES:
                yield *pair, strength


def _alike(thumbnails: NDArray[np.uint8]) -> set[tuple[int, ...]]:
    """The pairs that are much more alike than others are, at any exposure."""
    points = thumbnails[:, ::2, ::2].reshape(len(thumbnails), -1).astype(np.float32)
    points = (points - points.mean(axis=1, keepdims=True)) / (points.std(axis=1, keepdims=True) + 1)
    return set(map(tuple, distinct_neighbours(points, np.arange(len(points))).pairs.tolist()))


def _inliers(one: NDArray[np.void], other: NDArray[np.void]) -> tuple[int, int]:
    """How many matches fit one affine transform in position, scale and orientation: moved, and unmoved."""
    import cv2

    source, target = one["place"].astype(np.float32), other["place"].astype(np.float32)
    affine, in_place = cv2.estimateAffine2D(source, target, ransacReprojThreshold=_TOLERANCE, maxIters=200)
    if affine is None or not np.isfinite(affine).all():
        return 0, 0
    longest, shortest = np.linalg.svd(affine[:, :2], compute_uv=False)
    if longest > min(3, 2 * shortest) or shortest < 1 / 3:  # more than a camera's move would stretch
        return 0, 0
    gradients = np.column_stack([np.cos(one["angle"]), np.sin(one["angle"])]) @ np.linalg.inv(affine[:, :2])
    turn = np.arctan2(gradients[:, 1], gradients[:, 0]) - other["angle"]
    growth = other["size"] / one["size"] / np.sqrt(longest * shortest)
    fits = (in_place[:, 0] > 0) & (np.cos(turn) > 0.9) & (abs(np.log(growth)) < 0.35)
    moved = np.linalg.norm(source - target, axis=1) > 1.5 * _TOLERANCE

    def places(chosen: NDArray[np.bool_]) -> int:
        """Distinct positions: SIFT repeats a keypoint for each of its orientations."""
        return min(len(set(map(tuple, side[chosen].tolist()))) for side in (source, target))

    return places(fits & moved), places(fits & ~moved)
