"""Reads a large image tile by tile, and hands each tile to the one decoder."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from farzoo.data.formats import ImageError, Opened, opaque_value
from farzoo.data.images import Decoded, Decoding, resized, to_rgb
from farzoo.data.raster.layout import Raster
from farzoo.data.raster.opening import open_pixels
from farzoo.data.tiles import Tile, corners_of
from farzoo.errors import FarzooError

Box = tuple[int, int, int, int]
MapBox = tuple[float | None, float | None, float | None, float | None]


def read_tiles(
    raster: Raster, decoding: Decoding
) -> Generator[tuple[Tile, Decoded | ImageError], None, None]:
    """Each tile, row by row, with its pixels at the model's size or the reason why it has none."""
    with ExitStack() as stack:
        dataset = stack.enter_context(open_pixels(raster.path, GDAL_CACHEMAX=raster.cache_bytes))
        mask_file = Path(f"{raster.path}.msk")
        if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            read_mask = dataset.read_masks
        else:
            read_mask = stack.enter_context(open_pixels(mask_file)).read if mask_file.is_file() else None
        side = raster.tile
        for top, left in product(range(0, raster.height, side), range(0, raster.width, side)):
            box = left, top, min(left + side, raster.width), min(top + side, raster.height)
            window = _stored_window(raster, box)
            try:
                samples, has_data = _read(raster, dataset, window)
                if read_mask:
                    has_data &= read_mask(1, window=window) != 0
            except RasterioIOError as error:
                cause = f"damaged or cut short ({error.__cause__ or error})"
                if dataset.driver != "GTiff":  # each later tile would decode the file from its start again
                    raise FarzooError(f"{raster.path} is {cause}. Copy it again.") from error
                yield _tile(raster, box, 1), ImageError(f"this part of the file is {cause}")
                continue
            tile = _tile(raster, box, float(has_data.mean()))
            yield tile, ImageError("no data") if tile.no_data else _decode(samples, raster, decoding)


def _read(raster: Raster, dataset: DatasetReader, window: Window) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The samples as a file of this window alone would give them, H x W x bands, and where there is data."""
    planes = dataset.read([*raster.bands, *filter(None, [raster.alpha])], window=window)
    colours = planes[: len(raster.bands)]
    has_data = np.ones(planes.shape[1:], bool)
    if None not in raster.no_data:
        # A shadow may be 0 in one band, so it takes all of them.
        has_data = np.any([band != value for band, value in zip(colours, raster.no_data, strict=True)], 0)
    if planes.dtype.kind == "f":
        has_data &= ~np.isnan(colours).any(axis=0)
    samples = np.moveaxis(planes, 0, -1)
    if raster.palette is not None:
        samples = np.dstack([raster.palette[planes[0]], samples[..., 1:]])
    if samples.shape[2] in (2, 4):
        has_data &= samples[..., -1] != 0
    elif dataset.driver == "PNG" and not has_data.all():  # GDAL calls a PNG's transparent colour no-data
        samples = np.dstack([samples, (has_data * opaque_value(samples)).astype(samples.dtype)])
    return samples, has_data


def _decode(samples: NDArray[Any], raster: Raster, decoding: Decoding) -> Decoded | ImageError:
    opened = Opened((samples.shape[1], samples.shape[0]), raster.orientation, read_samples=lambda: samples)
    try:
        return Decoded(resized(to_rgb(opened, decoding), decoding))
    except ImageError as error:
        return ImageError(str(error))  # without the traceback, which holds the pixels


def _stored_window(raster: Raster, box: Box) -> Window:
    left, top, right, bottom = map(round, _bounds(raster.to_stored, corners_of(*box)))
    return Window(left, top, right - left, bottom - top)


def _bounds(transform: Affine, corners: Iterable[tuple[int, int]]) -> tuple[float, float, float, float]:
    xs, ys = zip(*(transform @ corner for corner in corners), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _tile(raster: Raster, box: Box, share_with_data: float) -> Tile:
    left, top, right, bottom = box
    bounds: MapBox = _bounds(raster.to_map, corners_of(*box)) if raster.to_map else (None, None, None, None)
    coverage = share_with_data * (right - left) * (bottom - top) / raster.tile**2
    return Tile(
        top // raster.tile,
        left // raster.tile,
        *box,
        *bounds,
        float(f"{coverage:.4g}"),
        share_with_data < 0.5,
    )
