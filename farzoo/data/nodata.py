"""Nodata masks: the pixels that hold no measurement."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

FILL = 0
"""The 8-bit value that such a pixel has in every band of a model's input."""
MIN_COVERAGE = 0.5
"""An image with a smaller share of data gets no verdict."""
WHOLE_ENOUGH = 0.9
"""One with a smaller share than this goes to review."""

# Programs that cut or convert a raster often keep its fill and drop the tag that declares it.
_CUSTOMARY_FILLS = (-999, -9999, -99999, -999999, -32767, -32768, -(2**31) + 1, -(2**31))
_HUGE = 1e30


def in_any_band(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Like `any(axis=2)`, which is many times slower along so short an axis."""
    return reduce(np.logical_or, np.moveaxis(flags, 2, 0))


def matches_nodata(colours: NDArray[Any], nodata: Sequence[float | None]) -> NDArray[np.bool_]:
    """H x W, from H x W x bands and each band's declared value. NaN needs no declaring."""
    missing = np.zeros(colours.shape[:2], bool)
    if colours.dtype.kind == "f":
        missing |= in_any_band(np.isnan(colours))
    with np.errstate(over="ignore"):  # a float32 file may declare the lowest float64
        equal = [colours[..., band] == value for band, value in enumerate(nodata) if value is not None]
    if colours.dtype != np.uint8 and 0 not in nodata:
        return missing | np.any(equal, axis=0)
    # These values are also real ones: a shadow may be 0 in one band, and a roof 255. So it takes all bands.
    return missing | np.all(equal, axis=0) if len(equal) == len(nodata) else missing


def undeclared_fill(colours: NDArray[Any], black: float) -> NDArray[np.bool_]:
    """H x W: where a band is not finite, is huge, or has a customary fill that lies below `black`."""
    missing = np.zeros(colours.shape[:2], bool)
    if colours.dtype.kind == "f":
        missing |= in_any_band(~(np.abs(colours) <= min(_HUGE, float(np.finfo(colours.dtype).max))))
    if colours.dtype.kind != "u" and (low := colours <= max(_CUSTOMARY_FILLS)).any():
        low[low] = np.isin(colours[low], [fill for fill in _CUSTOMARY_FILLS if fill < black])
        missing |= in_any_band(low)
    return missing
