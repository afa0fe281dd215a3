"""Opens a large image with GDAL, so that no file can lead it to another file or to the network."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import tifffile
from rasterio._err import CPLE_BaseError  # rasterio exports GDAL's errors nowhere else
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader

from farzoo.data.formats import TIFF_STARTS, ImageError, image_errors, main_page, refuse_raw
from farzoo.data.tiff import pixel_metres
from farzoo.errors import FarzooError

# Left to choose, GDAL would also take a VRT or a web service's description that is named .tif.
_DRIVERS = {"GTiff": TIFF_STARTS, "PNG": (b"\x89PNG",), "JPEG": (b"\xff\xd8\xff",)}


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        with image_errors():
            yield
    except ImageError as error:
        raise FarzooError(f"Cannot read {path}: {error}.") from error


def read_pixel_metres(path: Path) -> float | None:
    """A TIFF's pixel size on the ground, measured as that of the training images was."""
    with _naming(path), tifffile.TiffFile(path) as tiff:
        return pixel_metres(main_page(tiff)[0])


@contextmanager
def open_header(path: Path) -> Iterator[DatasetReader]:
    """Reads the sidecars too: the world file and the .aux.xml. Never use it for pixels or masks."""
    if not path.is_file():
        raise FarzooError(f"There is no file {path}. --tile takes one image.")
    with path.open("rb") as file, _naming(path):
        start = file.read(16)
        refuse_raw(start)
    driver = next((name for name, starts in _DRIVERS.items() if start.startswith(starts)), None)
    if driver is None:
        raise FarzooError(
            f"{path} is not a TIFF, PNG or JPEG, which are the formats that --tile reads.\n"
            "Convert it with: gdal_translate -co TILED=YES IMAGE NEW.tif"
        )
    name = str(path.absolute())
    if driver == "GTiff":
        with _naming(path), tifffile.TiffFile(path) as tiff:
            page = main_page(tiff)[0]
            if page.offset != tiff.pages.first.offset:  # GDAL would take the thumbnail
                name = f"GTIFF_DIR:off:{page.offset}:{name}"
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(name, driver=driver)
        with dataset:
            yield dataset
    except (RasterioIOError, CPLE_BaseError) as error:
        raise FarzooError(f"Cannot read {path}: {error}\nCopy or save it again.") from error


@contextmanager
def open_pixels(path: Path, **settings: Any) -> Iterator[DatasetReader]:
    """Ignores sidecars. Looking for a mask, GDAL would open any .ovr or .msk beside it, in any format."""
    with (
        # Without the second setting, the missing half of a JPEG is grey.
        rasterio.Env(
            GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_ERROR_ON_LIBJPEG_WARNING=True, **settings
        ),
        open_header(path) as dataset,
    ):
        if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
            raise FarzooError(
                f"{path} names another file or address as its overviews, and farzoo follows no such link.\n"
                "Save the image again without it."
            )
        yield dataset
