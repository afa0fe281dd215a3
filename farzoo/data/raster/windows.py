"""Reads a large image tile by tile, and hands each tile to the one decoder."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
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

from farzoo.data.formats import ImageError, Opened, colour_bands, opaque_value
from farzoo.data.images import Decoded, decode_opened, visible_values
from farzoo.data.input_spec import InputSpec, sample_type
from farzoo.data.nodata import MIN_COVERAGE, matches_nodata, undeclared_fill
from farzoo.data.raster.layout import Raster
from farzoo.data.raster.opening import open_pixels
from farzoo.data.tiles import Tile, corners_of
from farzoo.data.values import check_8_bit, check_level, check_range, scale_for
from farzoo.errors import FarzooError

Box = tuple[int, int, int, int]
MapBox = tuple[float | None, float | None, float | None, float | None]
Samples = tuple[NDArray[Any], NDArray[np.bool_]]
"""A window as a file of it alone would give it, H x W x bands, and its nodata, H x W."""

_PATCHES_ACROSS, _PATCH_SIDE = 16, 32


def check_scene(raster: Raster, spec: InputSpec) -> tuple[InputSpec, str | None]:
    """Refuses an image whose values do not fit the model. Returns its tiles' input spec, and any hint.

    The scale is a property of the whole image: alone, a lake could look like too small a scale, and a cloud
    like the right one.
    """
    try:
        values = _sample(raster, spec)
        if values is None:
            return spec, None
        check_range(values, spec, most_outside=0.8)  # clouds spoil only their own tiles
        return spec.model_copy(update={"dim_level": 0}), check_level(values, spec)
    except ImageError as error:
        raise FarzooError(f"{raster.path} does not fit the model: {error}.") from error


def _sample(raster: Raster, spec: InputSpec) -> NDArray[Any] | None:
    """Pixel values from a regular grid of patches. None for an 8-bit image, which needs no scaling."""
    found = []
    with _window_reader(raster, spec) as read:
        starts = (
            np.unique(np.linspace(0, max(0, side - _PATCH_SIDE), _PATCHES_ACROSS, dtype=int)).tolist()
            for side in (raster.height, raster.width)
        )
        for top, left in product(*starts):
            try:
                samples, missing = read(_box(raster, left, top, _PATCH_SIDE))
            except ImageError:
                continue  # the tile's own row will say so
            if samples.dtype == np.uint8:
                check_8_bit(spec)
                return None
            if (values := visible_values(samples, missing)).size:
                found.append(values)
    return np.concatenate(found) if found else None


def read_tiles(raster: Raster, spec: InputSpec) -> Generator[tuple[Tile, Decoded | ImageError], None, None]:
    """Each tile, row by row, with its pixels at the model's size or the reason why it has none."""
    with _window_reader(raster, spec) as read:
        for top, left in product(range(0, raster.height, raster.tile), range(0, raster.width, raster.tile)):
            box = _box(raster, left, top, raster.tile)
            try:
                samples, missing = read(box)
            except ImageError as error:
                yield _tile(raster, box, 1), ImageError(str(error))
                continue
            tile = _tile(raster, box, float((~missing).mean()))
            yield tile, ImageError("no data") if tile.no_data else _decode(samples, missing, raster, spec)


def _box(raster: Raster, left: int, top: int, side: int) -> Box:
    return left, top, min(left + side, raster.width), min(top + side, raster.height)


@contextmanager
def _window_reader(raster: Raster, spec: InputSpec) -> Iterator[Callable[[Box], Samples]]:
    with ExitStack() as stack:
        dataset = stack.enter_context(open_pixels(raster.path, GDAL_CACHEMAX=raster.cache_bytes))
        mask_file = Path(f"{raster.path}.msk")
        if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            read_mask = dataset.read_masks
        else:
            read_mask = stack.enter_context(open_pixels(mask_file)).read if mask_file.is_file() else None

        def read(box: Box) -> Samples:
            window = _stored_window(raster, box)
            try:
                samples, missing = _read(raster, dataset, window)
                if read_mask:
                    missing |= read_mask(1, window=window) == 0
            except RasterioIOError as error:
                cause = f"damaged or cut short ({error.__cause__ or error})"
                if dataset.driver != "GTiff":  # each later tile would decode the file from its start again
                    raise FarzooError(f"{raster.path} is {cause}. Copy it again.") from error
                raise ImageError(f"this part of the file is {cause}") from error
            black = scale_for(sample_type(samples.dtype), spec).black
            return samples, missing | undeclared_fill(colour_bands(samples), black)

        yield read


def _read(raster: Raster, dataset: DatasetReader, window: Window) -> Samples:
    planes = dataset.read([*raster.bands, *filter(None, [raster.alpha])], window=window)
    samples = np.moveaxis(planes, 0, -1)
    missing = matches_nodata(samples[..., : len(raster.bands)], raster.no_data)
    if raster.palette is not None:
        samples = np.dstack([raster.palette[planes[0]], samples[..., 1:]])
    if samples.shape[2] in (2, 4):
        missing |= samples[..., -1] == 0
    elif dataset.driver == "PNG" and missing.any():  # GDAL calls a PNG's transparent colour no-data
        samples = np.dstack([samples, (~missing * opaque_value(samples)).astype(samples.dtype)])
    return samples, missing


def _decode(
    samples: NDArray[Any], missing: NDArray[np.bool_], raster: Raster, spec: InputSpec
) -> Decoded | ImageError:
    size = samples.shape[1], samples.shape[0]
    opened = Opened(size, raster.orientation, read_samples=lambda: samples, find_nodata=lambda _: missing)
    try:
        return decode_opened(opened, spec)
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
        share_with_data < MIN_COVERAGE,
    )
