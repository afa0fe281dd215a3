"""What the images themselves say: how to decode them, and one pass over all of them."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.copies import FINGERPRINT_BYTES, fingerprint
from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import Decoding, colour_bands, resized, to_rgb
from farzoo.data.table import ImageTable
from farzoo.data.threads import map_in_threads
from farzoo.progress import progress

MAX_ASPECT = 4.0
MIN_SIDE = 32
_NEAR_ENOUGH = 0.85
_HEADERS_SAMPLED = 2000
_DEEP_IMAGES_SAMPLED = 200


@dataclass(frozen=True, eq=False)
class Survey:
    """One entry for each row of a table. An unreadable image has "" and zeros."""

    digests: NDArray[np.object_]
    """A hex hash of each file's content."""
    fingerprints: NDArray[np.uint8]
    """For `farzoo.data.copies`. They do not depend on the decoding size."""
    sizes: NDArray[np.int32]
    """Upright height and width, before resizing."""
    cameras: NDArray[np.object_]
    unreadable: dict[int, str]
    """The cause, by row."""

    @property
    def readable(self) -> NDArray[np.bool_]:
        return self.digests != ""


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


def survey(
    table: ImageTable, decoding: Decoding, keep: Callable[[int, NDArray[np.uint8]], None] | None = None
) -> Survey:
    """Reads and decodes each image once. `keep` gets the readable ones' pixels, in order, on this thread."""
    found = Survey(
        digests=np.full(len(table), "", dtype=object),
        fingerprints=np.zeros((len(table), FINGERPRINT_BYTES), np.uint8),
        sizes=np.zeros((len(table), 2), np.int32),
        cameras=np.full(len(table), "", dtype=object),
        unreadable={},
    )

    def look(row: int) -> NDArray[np.uint8] | str | None:
        try:
            with open_image(table.paths[row]) as opened, table.paths[row].open("rb") as file:
                image = to_rgb(opened, decoding)
                digest = hashlib.file_digest(file, "sha256").digest()[:16]
        except ImageError as error:
            return str(error)
        found.digests[row] = digest.hex()
        found.fingerprints[row] = fingerprint(image, digest)
        found.sizes[row] = opened.upright_size[::-1]
        found.cameras[row] = opened.camera
        return resized(image, decoding) if keep else None

    with progress("Reading images", len(table)) as advance:
        for row, result in enumerate(map_in_threads(look, range(len(table)))):
            if isinstance(result, str):
                found.unreadable[row] = result
            elif keep and result is not None:
                keep(row, result)
            advance(1)
    return found
