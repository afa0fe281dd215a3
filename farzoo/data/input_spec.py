"""Chooses the model's input from the training images: its size and the range of their values."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import Decoding, colour_bands
from farzoo.data.table import ImageTable
from farzoo.data.threads import map_in_threads

MAX_ASPECT = 4.0
MIN_SIDE = 32
_NEAR_ENOUGH = 0.85
_HEADERS_SAMPLED = 2000
_DEEP_IMAGES_SAMPLED = 200


def choose_decoding(
    table: ImageTable, image_size: int | tuple[int, int], *, max_enlargement: float
) -> Decoding:
    """A pair is a fixed height and width. A number is the side of a square of the wanted area."""
    headers = {
        path: header for path in _spread(list(table.paths), _HEADERS_SAMPLED) if (header := _header(path))
    }
    sizes = [size for size, _ in headers.values()]
    if isinstance(image_size, int):
        height, width = _usual_shape(sizes, image_size, max_enlargement)
    else:
        height, width = image_size
    deep = _spread([path for path, (_, is_deep) in headers.items() if is_deep], _DEEP_IMAGES_SAMPLED)
    sides = sorted(round(math.sqrt(math.prod(size))) for size in sizes)
    # The large ones count, or a set of mixed sizes would send its own kind to review.
    trained_sides = (sides[len(sides) // 2], sides[int(len(sides) * 0.95)]) if sides else None
    return Decoding(height=height, width=width, trained_sides=trained_sides, **_value_ranges(deep))


def _spread(paths: list[Path], most: int) -> list[Path]:
    return paths[:: math.ceil(len(paths) / most) or 1]


def _header(path: Path) -> tuple[tuple[int, int], bool] | None:
    try:
        with open_image(path) as opened:
            return opened.upright_size, opened.deep
    except ImageError:
        return None  # the survey reports it


def _usual_shape(sizes: Sequence[tuple[int, int]], side: int, max_enlargement: float) -> tuple[int, int]:
    if not sizes:
        return side, side
    widths, heights = np.array(sizes, dtype=float).T
    aspect = float(np.clip(np.exp(np.median(np.log(widths / heights))), 1 / MAX_ASPECT, MAX_ASPECT))
    usual = float(np.median(np.sqrt(widths * heights)))
    # A slight enlargement costs time and only blurs.
    enlarged = usual if usual > _NEAR_ENOUGH * side else usual * max_enlargement
    floor = min(side, MIN_SIDE)
    if enlarged < side:
        side = max(floor, int(enlarged))
    if abs(math.log(aspect)) < 0.05:
        return side, side
    # Multiples of 8 lose the least at the edges of strided layers.
    height, width = (max(floor, 8 * round(side * aspect**power / 8)) for power in (-0.5, 0.5))
    return height, width


def _value_ranges(deep: Sequence[Path]) -> dict[str, tuple[float, float]]:
    """Rounds outwards to a power of two, which finds 12 bits in 16 and is steady as images are added."""
    extremes: dict[str, list[float]] = {}
    for found in map_in_threads(_extremes, deep):
        if found:
            extremes.setdefault(found[0], []).extend(found[1:])
    ranges = {}
    for name, values in extremes.items():
        low, high = min(values), max(values)
        black = -(2.0 ** math.ceil(math.log2(-low))) if low < -0.05 * abs(high) else 0.0
        if name == "integer_range" or high > 128:
            ranges[name] = (black, 2.0 ** max(8, math.ceil(math.log2(max(high, 0) + 1))) - 1)
        else:
            ranges[name] = (black, 1.0 if high < 1.25 else 2.0 ** math.ceil(math.log2(high)))
    return ranges


def _extremes(path: Path) -> tuple[str, float, float] | None:
    try:
        with open_image(path) as opened:
            samples = colour_bands(opened.samples())
    except ImageError:
        return None
    values = samples[np.abs(samples.astype(np.float32)) < 1e30]  # not NaN, nor a "no data" marker
    if values.size == 0:
        return None
    # A few hot pixels must not darken every image.
    low, high = np.quantile(values[:: 1 + values.size // 250_000], (0.0005, 0.9995), method="nearest")
    return "float_range" if samples.dtype.kind == "f" else "integer_range", float(low), float(high)
