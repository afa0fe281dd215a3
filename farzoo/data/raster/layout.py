"""What a large image's header says: its bands, its grid of tiles and its georeferencing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from farzoo.data.formats import is_true_alpha
from farzoo.data.limits import MAX_TILE, MAX_TILE_ROW_BYTES, MIN_TILE
from farzoo.data.raster.opening import open_header, open_pixels, read_pixel_metres
from farzoo.errors import FarzooError
from farzoo.progress import log

_SPARE_CACHE_BYTES = 32_000_000


@dataclass(frozen=True, eq=False)
class Raster:
    path: Path
    tile: int
    width: int
    """This and the height are the upright image's."""
    height: int
    orientation: int
    to_stored: Affine
    """From the upright image's pixels to the file's."""
    to_map: Affine | None
    """From the upright image's pixels to its own coordinates."""
    crs: CRS | None
    """Set only for a geographic or projected coordinate system."""
    pixel_metres: float | None
    bands: tuple[int, ...]
    """One or three, counted from 1."""
    no_data: tuple[float | None, ...]
    """For each of those bands."""
    alpha: int | None
    palette: NDArray[np.uint8] | None
    cache_bytes: int

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of tiles."""
        return math.ceil(self.height / self.tile), math.ceil(self.width / self.tile)


def describe_raster(path: Path, tile: int, bands: Sequence[int] | None = None) -> Raster:
    if not MIN_TILE <= tile <= MAX_TILE:
        raise FarzooError(f"--tile takes a side of {MIN_TILE} to {MAX_TILE} pixels, but was given {tile}.")
    with open_header(path) as header:
        if header.dtypes[0].startswith("complex") or header.dtypes[0] in ("int64", "uint64"):
            raise FarzooError(f"{path} holds {header.dtypes[0]} values. Save it as 8-bit, 16-bit or float.")
        orientation = _orientation(header)
        cache_bytes = _cache_bytes(path, header, header.height if orientation > 2 else tile)
        alpha = _alpha_band(path, header, bands)
        chosen = _choose_bands(path, header.count, alpha, bands)
        to_stored = _to_stored(orientation, header.width, header.height)
        to_map, crs = _georeference(path, header)
        height, width = header.shape[::-1] if orientation > 4 else header.shape
        return Raster(
            path,
            tile,
            width,
            height,
            orientation,
            to_stored,
            to_map @ to_stored if to_map else None,
            crs,
            read_pixel_metres(path) if header.driver == "GTiff" else None,
            chosen,
            tuple(header.nodatavals[band - 1] for band in chosen),
            alpha,
            _palette(header) if len(chosen) == 1 else None,
            cache_bytes,
        )


def _orientation(header: DatasetReader) -> int:
    said = header.tags().get("EXIF_Orientation", "1") if header.driver == "JPEG" else "1"
    return int(said) if said in set("12345678") else 1


def _to_stored(orientation: int, width: int, height: int) -> Affine:
    return {
        1: Affine.identity(),
        2: Affine(-1, 0, width, 0, 1, 0),
        3: Affine(-1, 0, width, 0, -1, height),
        4: Affine(1, 0, 0, 0, -1, height),
        5: Affine(0, 1, 0, 1, 0, 0),
        6: Affine(0, 1, 0, -1, 0, height),
        7: Affine(0, -1, width, -1, 0, height),
        8: Affine(0, -1, width, 1, 0, 0),
    }[orientation]


def _cache_bytes(path: Path, header: DatasetReader, lines: int) -> int:
    """The size of GDAL's cache: the blocks under one row of tiles, so that no strip is decoded twice."""
    block_height, block_width = header.block_shapes[0]
    pixel_bytes = header.count * np.dtype(header.dtypes[0]).itemsize + 1  # one for a mask
    needed = min(header.height, lines + 2 * block_height) * header.width * pixel_bytes
    small_blocks = block_width < header.width and max(block_height, block_width) <= MAX_TILE
    if needed > MAX_TILE_ROW_BYTES and not small_blocks:
        raise FarzooError(
            f"{path} is stored so that {needed / 1e9:.1f} GB must be held to read a row of tiles, and the "
            f"limit is {MAX_TILE_ROW_BYTES / 1e9:g} GB.\n"
            "Convert it with: gdal_translate -co TILED=YES IMAGE NEW.tif"
        )
    # GDAL also counts its own record of each block.
    return int(1.2 * min(needed, MAX_TILE_ROW_BYTES // 4 if small_blocks else needed)) + _SPARE_CACHE_BYTES


def _alpha_band(path: Path, header: DatasetReader, bands: Sequence[int] | None) -> int | None:
    band = header.count
    if band == 1 or header.colorinterp[-1] != ColorInterp.alpha or band in (bands or ()):
        return None
    if header.driver != "GTiff":
        return band
    lattice = product(*(np.linspace(0, side - 1, 8, dtype=int) for side in header.shape))
    found = []
    with open_pixels(path, GDAL_CACHEMAX=_SPARE_CACHE_BYTES) as pixels:
        for top, left in lattice:
            try:
                found.append(pixels.read(band, window=Window(left, top, 32, 32)).ravel())
            except RasterioIOError:
                continue  # the tile's own row will say so
    # The empty margin of a mosaic is 0 in near-infrared too, so it is no evidence.
    values = np.concatenate([patch[patch != 0] for patch in found] or [[]])
    return band if values.size == 0 or is_true_alpha(values) else None


def _choose_bands(path: Path, count: int, alpha: int | None, bands: Sequence[int] | None) -> tuple[int, ...]:
    if bands is None:
        colours = count - (alpha is not None)
        if colours not in (1, 3):
            raise FarzooError(
                f"{path} has {count} bands. Say which are red, green and blue to the model, "
                f"such as --bands {'1,2,3' if count > 2 else '1,1,1'}."
            )
        return tuple(range(1, colours + 1))
    if len(bands) != 3 or not all(1 <= band <= count for band in bands):
        raise FarzooError(
            f"--bands takes three numbers from 1 to {count} for {path}, "
            f"but was given {','.join(map(str, bands))}."
        )
    return tuple(bands[:1] if len(set(bands)) == 1 else bands)


def _palette(header: DatasetReader) -> NDArray[np.uint8] | None:
    """The colour of each value, for an image with a palette or of under 8 bits."""
    if header.colorinterp[0] == ColorInterp.palette:
        colours = header.colormap(1)
        palette = np.zeros((np.iinfo(header.dtypes[0]).max + 1, 4), np.uint8)
        palette[list(colours)] = list(colours.values())
        return palette if header.driver == "PNG" else palette[:, :3]
    bits = int(header.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8))
    return np.linspace(0, 255, 2**bits).round().astype(np.uint8)[:, None] if bits < 8 else None


def _georeference(path: Path, header: DatasetReader) -> tuple[Affine | None, CRS | None]:
    if header.transform.is_identity or header.transform.is_degenerate:
        if header.gcps[0] or header.rpcs:
            log.warning(f"{path} has only control points, so it gets no GeoJSON. Rectify it with gdalwarp.")
        return None, None
    if not (header.crs and (header.crs.is_geographic or header.crs.is_projected)):
        log.warning(
            f"{path} does not say where on Earth its coordinates are, so it gets no GeoJSON. "
            "Give it a coordinate system with: gdal_translate -a_srs EPSG:CODE IMAGE NEW.tif"
        )
        return header.transform, None
    return header.transform, header.crs
