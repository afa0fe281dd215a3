"""Chooses the model's input from the training images: its size and the range of their values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import nodata_pixels, to_rgb, visible_values
from farzoo.data.input_spec import InputSpec, SampleType, sample_type
from farzoo.data.table import ImageTable, each_kind_in_turn
from farzoo.data.threads import map_in_threads
from farzoo.data.values import Scale

MAX_ASPECT = 4.0
MIN_SIDE = 32
_NEAR_ENOUGH = 0.85
_HEADERS_SAMPLED = 2000
_MOST_8_BIT_IMAGES = 64
_LEAST_IMAGES, _PIXEL_BUDGET = 32, 100_000_000
_OUTLIER_SPANS_BELOW, _OUTLIER_SPANS_ABOVE = 1, 3
"""A value is an outlier if it lies further outside the usual extremes than this many times their span."""
_USUAL_LEVEL = 0.25
_LEAST_GAMMA = 0.4


@dataclass(frozen=True)
class _Header:
    size: tuple[int, int]
    deep: bool
    pixel_metres: float | None


@dataclass(frozen=True)
class _Statistics:
    """Of one image's values, without its nodata."""

    kind: SampleType
    low: float
    mean: float
    high: float


def choose_input_spec(
    table: ImageTable, image_size: int | tuple[int, int], *, max_enlargement: float
) -> InputSpec:
    """A pair is a fixed height and width. A number is the side of a square of the wanted area."""
    rows = range(0, len(table), math.ceil(len(table) / _HEADERS_SAMPLED) or 1)
    headers = {row: header for row in rows if (header := _header(table.paths[row]))}
    sizes = [header.size for header in headers.values()]
    if isinstance(image_size, int):
        height, width = _usual_shape(sizes, image_size, max_enlargement)
    else:
        height, width = image_size
    sides = [math.sqrt(math.prod(size)) for size in sizes]
    ground = [
        side * one.pixel_metres for side, one in zip(sides, headers.values(), strict=True) if one.pixel_metres
    ]
    return InputSpec(
        height=height,
        width=width,
        trained_sides=_median_and_95th([round(side) for side in sides]),
        ground_sides=_median_and_95th(ground) if 2 * len(ground) > len(sides) else None,
        **_value_fields(table, headers),
    )


def _header(path: Path) -> _Header | None:
    try:
        with open_image(path) as opened:
            return _Header(opened.upright_size, opened.deep, opened.pixel_metres)
    except ImageError:
        return None  # reading all the images reports it


def _median_and_95th(sides: list[Any]) -> tuple[Any, Any] | None:
    # With the median alone, a model trained on mixed sizes would send its own large images to review.
    sides = sorted(sides)
    return (sides[len(sides) // 2], sides[int(len(sides) * 0.95)]) if sides else None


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


def _value_fields(table: ImageTable, headers: dict[int, _Header]) -> dict[str, Any]:
    """The fields of `InputSpec` that give the value range, gamma and brightness."""
    rows = _rows_to_measure(table, headers)
    measured = zip(rows, map_in_threads(_statistics, table.paths[rows]), strict=True)
    found = {row: statistics for row, statistics in measured if statistics}
    if not found:
        return {}
    kinds = sorted({statistics.kind for statistics in found.values()})
    fields: dict[str, Any] = {"sample_types": kinds}
    levels = []
    for kind in kinds:
        own = {row: one for row, one in found.items() if one.kind == kind}
        lows, means, highs = np.array([(one.low, one.mean, one.high) for one in own.values()]).T
        scale = Scale(0, 255)
        if kind != "uint8":
            scale = _rounded_scale(kind, *_extremes(lows, highs, table.targets[list(own)] == 1))
            fields[f"{kind}_range"] = (scale.black, scale.white)
            fields[f"{kind}_gamma"] = _gamma(scale, float(np.median(means)))
        levels.append(np.quantile(scale.share(means), 0.05, method="lower"))
    return fields | {"dim_level": float(f"{max(0, min(levels)):.2g}")}


def _rows_to_measure(table: ImageTable, headers: dict[int, _Header]) -> list[int]:
    """A stratified subset of the images with more than 8 bits, and another of the 8-bit ones."""
    chosen = []
    for deep, most in ((True, len(headers)), (False, _MOST_8_BIT_IMAGES)):
        if rows := [row for row, header in headers.items() if header.deep == deep]:
            rows = [rows[place] for place in each_kind_in_turn(table.targets[rows])[:most]]
            pixels = np.cumsum([math.prod(headers[row].size) for row in rows])
            chosen += rows[: max(_LEAST_IMAGES, int((pixels <= _PIXEL_BUDGET).sum()))]
    return chosen


def _statistics(path: Path) -> _Statistics | None:
    try:
        with open_image(path) as opened:
            if opened.deep:
                samples = opened.samples()
                values = visible_values(samples, nodata_pixels(opened, samples, black=0))
            else:
                values = np.asarray(to_rgb(opened, InputSpec(height=1, width=1)).reduce(4))
    except ImageError:
        return None
    if values.size == 0:
        return None
    # A few hot pixels must not darken every image.
    low, high = np.quantile(values, (0.0005, 0.9995), method="nearest")
    return _Statistics(sample_type(values.dtype), float(low), float(values.mean(dtype=float)), float(high))


def _extremes(
    lows: NDArray[np.float64], highs: NDArray[np.float64], present: NDArray[np.bool_]
) -> tuple[float, float]:
    """The minimum and maximum without outliers. What is usual for any label, such as snow, is no outlier."""
    groups = [rows for rows in (*present.T, ~present.any(axis=1)) if rows.any()]
    low = min(np.quantile(lows[rows], 0.25, method="nearest") for rows in groups)
    high = max(np.quantile(highs[rows], 0.75, method="nearest") for rows in groups)
    # Measured from 0 too, or any change of exposure would be an outlier at low contrast.
    span = max(high - low, abs(high))
    return (
        float(lows[lows >= low - _OUTLIER_SPANS_BELOW * span].min()),
        float(highs[highs <= high + _OUTLIER_SPANS_ABOVE * span].max()),
    )


def _rounded_scale(kind: SampleType, low: float, high: float) -> Scale:
    """Rounds outwards by powers of two, which finds 12 bits in 16 and is steady as images are added."""
    if 0.75 * high < low < high and high > 255:  # far from 0, as temperatures in kelvins are
        step = _power_of_two(high - low) / 4
        return Scale(step * (math.floor(low / step) - 1), step * (math.ceil(high / step) + 1))
    black = -_power_of_two(-low) if low < -0.05 * abs(high) else 0.0
    if kind == "integer" or high > 128:
        return Scale(black, max(256, _power_of_two(max(high, 0) + 1)) - 1)
    return Scale(black, 1.0 if high <= 0 or 1 / 16 < high < 1.25 else _power_of_two(high))


def _power_of_two(least: float) -> float:
    return float(2.0 ** math.ceil(math.log2(least)))


def _gamma(scale: Scale, usual: float) -> float:
    """Brightens data such as reflectance, where a few clouds or roofs would leave the rest nearly black."""
    share = scale.share(usual)
    if scale == Scale(0, 255) or not 0 < share < _USUAL_LEVEL:
        return 1
    return max(_LEAST_GAMMA, round(math.log(_USUAL_LEVEL) / math.log(share), 1))
