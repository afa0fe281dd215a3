"""Finding copies of one photo: re-saved, resized, flipped or turned.

A fingerprint is a small grey thumbnail, the mean colour, the image's size and the start of its hash.
Random trees bring similar thumbnails together, so that each is compared with a bounded number of others.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 24
_GREY = slice(0, SIDE * SIDE)
_COLOUR = slice(_GREY.stop, _GREY.stop + 3)
_SHORT_SIDE = _COLOUR.stop
_HASH = slice(_SHORT_SIDE + 1, _SHORT_SIDE + 9)
FINGERPRINT_BYTES = _HASH.stop

# In grey levels. "Detail" is the RMS step between neighbouring cells of a thumbnail.
_MIN_DETAIL = 1.5
_MAX_RMS_PER_DETAIL = 0.5  # unrelated photos are 0.8 or more apart
_MAX_PEAK_PER_RMS = 3.5
_MAX_COLOUR_SHIFT = 3
_MAX_SHIFT = 0.6  # how far resizing moves an edge, in pixels

_TREES = 6
_LEAF_SIZE = 192
_NEIGHBOURS = 6
_CHUNK = 4096

Fingerprints = NDArray[np.uint8]
Pairs = NDArray[np.int64]


def fingerprint(image: Image.Image, digest: bytes) -> Fingerprints:
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    colour = small.reduce(SIDE)
    short_side = bytes([min(*image.size, 255)])
    return np.frombuffer(small.convert("L").tobytes() + colour.tobytes() + short_side + digest[:8], np.uint8)


def find_copies(fingerprints: Fingerprints) -> NDArray[np.int64]:
    """For each image, the first row of its set of copies: its own row if it has none."""
    _, firsts, file_of = np.unique(_hashes(fingerprints), return_index=True, return_inverse=True)
    same_file = np.stack([np.arange(len(fingerprints)), firsts[file_of]], axis=1)
    alike = firsts[_matching_pairs(fingerprints[firsts])]
    return connected(len(fingerprints), np.concatenate([same_file[_hashes(fingerprints) != 0], alike]))


def seen_before(fingerprints: Fingerprints, known_fingerprints: Fingerprints) -> NDArray[np.bool_]:
    """Which images are copies of a known one."""
    if len(known_fingerprints) == 0:
        return np.zeros(len(fingerprints), bool)
    hashes = _hashes(fingerprints)
    seen = np.isin(hashes, _hashes(known_fingerprints)) & (hashes != 0)
    others = np.flatnonzero(~seen)
    both = np.concatenate([fingerprints[others], known_fingerprints])
    seen[others[_matching_pairs(both, first_known=len(others))[:, 0]]] = True
    return seen


def connected(count: int, pairs: Pairs) -> NDArray[np.int64]:
    """For each of `count` rows, the lowest row that a chain of pairs joins it to."""
    parent = list(range(count))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for one, other in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        low, high = sorted((root(one), root(other)))
        parent[high] = low
    return np.array([root(row) for row in range(count)], dtype=np.int64)


def _hashes(fingerprints: Fingerprints) -> NDArray[np.uint64]:
    return np.ascontiguousarray(fingerprints[:, _HASH]).view("<u8")[:, 0]


def _pixel_width(fingerprints: Fingerprints) -> NDArray[np.float32]:
    """In cells of the thumbnail."""
    return (SIDE / np.maximum(fingerprints[:, _SHORT_SIDE], SIDE)).astype(np.float32)


def _noise(pixel_width: NDArray[np.float32]) -> NDArray[np.float32]:
    """The RMS error that a poor JPEG leaves in a thumbnail. The larger the image, the more averages out."""
    return (0.7 + 3.5 * pixel_width).astype(np.float32)


def _thumbnails(fingerprints: Fingerprints) -> NDArray[np.float32]:
    grey = fingerprints[:, _GREY].astype(np.float32)
    return (grey - grey.mean(axis=1, keepdims=True)).reshape(-1, SIDE, SIDE)


def _matching_pairs(fingerprints: Fingerprints, first_known: int | None = None) -> Pairs:
    """Pairs of rows, the lower first. With `first_known`, only those that lie on either side of it."""
    count = len(fingerprints)
    if count < 2:
        return np.zeros((0, 2), np.int64)
    chunks = [_describe(fingerprints[start : start + _CHUNK]) for start in range(0, count, _CHUNK)]
    points, detail = (np.concatenate(part) for part in zip(*chunks, strict=True))
    pixel = _pixel_width(fingerprints)
    allowed_rms = np.minimum(_noise(pixel) + _MAX_SHIFT / 3 * pixel * detail, _MAX_RMS_PER_DETAIL * detail)
    # Featureless images, such as open sea, all look alike: only equal files count as their copies.
    featured = np.flatnonzero(detail >= _MIN_DETAIL)
    random = np.random.default_rng(0)
    codes = [np.zeros(0, np.int64)]
    for _ in range(_TREES if len(featured) > _LEAF_SIZE else 1):
        for leaf in _leaves(featured, points, random):
            near = _nearest_in_leaf(leaf, points, allowed_rms, first_known)
            codes.append(near.min(axis=1) * count + near.max(axis=1))
    pairs = np.stack(np.divmod(np.unique(np.concatenate(codes)), count), axis=1)
    parts = np.array_split(pairs, 1 + len(pairs) // _CHUNK)
    return np.concatenate([part[_are_copies(fingerprints, part, allowed_rms)] for part in parts])


def _describe(fingerprints: Fingerprints) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Points that flips and turns leave in place, no further apart than the thumbnails' RMS difference."""
    grey = _thumbnails(fingerprints)
    cosines = np.cos(np.pi / SIDE * np.outer(np.arange(12), np.arange(SIDE) + 0.5)).astype(np.float32)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    spectrum = np.abs(cosines @ grey @ cosines.T) / SIDE
    rows, columns = np.triu_indices(len(cosines))
    points = (spectrum[:, rows, columns] + spectrum[:, columns, rows]) * np.where(
        rows == columns, 0.5, 0.5**0.5
    )
    steps = sum(np.square(np.diff(grey, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2))
    return points.astype(np.float32), np.sqrt(steps / 2)


def _leaves(
    rows: NDArray[np.int64], points: NDArray[np.float32], random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    if len(rows) > _LEAF_SIZE:
        direction = random.standard_normal(points.shape[1], dtype=np.float32)
        cut = int(len(rows) * random.uniform(0.35, 0.65))
        ordered = rows[np.argpartition(points[rows] @ direction, cut)]
        yield from _leaves(ordered[:cut], points, random)
        yield from _leaves(ordered[cut:], points, random)
    elif len(rows) > 1:
        yield rows


def _nearest_in_leaf(
    leaf: NDArray[np.int64],
    points: NDArray[np.float32],
    allowed_rms: NDArray[np.float32],
    first_known: int | None,
) -> Pairs:
    centred = points[leaf] - points[leaf].mean(axis=0)
    norms = np.square(centred).sum(axis=1)
    squares = norms[:, None] + norms - 2 * centred @ centred.T
    side = leaf if first_known is None else leaf >= first_known
    squares[side[:, None] == side] = np.inf
    count = min(_NEIGHBOURS, len(leaf) - 1)
    nearest = np.argpartition(squares, count, axis=1)[:, :count]
    rows, ranks = np.nonzero(np.take_along_axis(squares, nearest, 1) <= np.square(allowed_rms[leaf, None]))
    return np.stack([leaf[rows], leaf[nearest[rows, ranks]]], axis=1)


def _are_copies(
    fingerprints: Fingerprints, pairs: Pairs, allowed_rms: NDArray[np.float32]
) -> NDArray[np.bool_]:
    one, other = fingerprints[pairs[:, 0]], fingerprints[pairs[:, 1]]
    grey, other_grey = _thumbnails(one), _thumbnails(other)
    pixel = np.maximum(_pixel_width(one), _pixel_width(other))[:, None, None]
    slope = np.abs(np.gradient(grey, axis=(1, 2))).sum(axis=0)
    noise, edge_error = _noise(pixel), _MAX_SHIFT * pixel * slope
    allowed = allowed_rms[pairs].max(axis=1)
    matches = np.zeros(len(pairs), bool)
    for turned in (other_grey, other_grey.transpose(0, 2, 1)):
        for flipped in (turned, turned[:, ::-1], turned[:, :, ::-1], turned[:, ::-1, ::-1]):
            difference = grey - flipped
            rms = np.sqrt(np.einsum("nij,nij->n", difference, difference)) / SIDE
            close = np.flatnonzero(rms <= allowed)
            # Saving again spreads its error thinly. Another fruit in the same pose differs in a few cells.
            spread = np.minimum(rms[close, None, None], 0.6 * noise[close])
            peak = noise[close] + _MAX_PEAK_PER_RMS * spread
            matches[close] |= (np.abs(difference[close]) <= peak + edge_error[close]).all(axis=(1, 2))
    shift = np.abs(one[:, _COLOUR].astype(int) - other[:, _COLOUR]).max(axis=1)
    return matches & (shift <= _MAX_COLOUR_SHIFT)
