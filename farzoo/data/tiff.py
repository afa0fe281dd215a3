"""What a TIFF's directories say: which page is the image, whether it is camera raw, and its GeoTIFF tags."""

import math
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_MOST_PAGES = 64
_PREVIEW_AREA = 0.3
"""A page is a thumbnail or an overview, even if not marked so, up to this share of the largest's area."""
_RAW_PHOTOMETRICS = (32803, 34892)  # colour filter array, linear raw
_RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)  # the camera makers' own
_MODEL_TYPE_KEY, _PROJECTED, _LINEAR_UNITS_KEY = 1024, 1, 3076
_METRE = 9001
_METRES_IN_UNIT = {_METRE: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


def all_pages(tiff: "TiffFile") -> list["TiffPage"]:
    """The chain of pages, and each one's SubIFDs."""
    chain = [page.aspage() for page in islice(tiff.pages, _MOST_PAGES)]
    return chain + [sub.aspage() for page in chain for sub in islice(page.pages or (), _MOST_PAGES)]


def _area(page: "TiffPage") -> int:
    return page.imagewidth * page.imagelength


def full_pages(pages: list["TiffPage"]) -> list["TiffPage"]:
    """The largest page, and then any others that are no mask, thumbnail or overview."""
    main, *others = sorted(pages, key=lambda page: (page.is_mask, -_area(page), page.is_reduced))
    large = (page for page in others if _area(page) > _PREVIEW_AREA * _area(main))
    return [main, *(page for page in large if not (page.is_mask or page.is_reduced))]


def is_camera_raw(pages: list["TiffPage"]) -> bool:
    """A maker may keep the sensor's data outside every page, and then the pages are a camera's previews."""
    only_previews = "Make" in pages[0].tags and all(page.is_reduced for page in pages)
    return only_previews or any(
        page.is_dng or page.photometric in _RAW_PHOTOMETRICS or page.compression in _RAW_COMPRESSIONS
        for page in pages
    )


def mask_page(pages: list["TiffPage"], main: "TiffPage") -> "TiffPage | None":
    """GDAL's internal mask, which is 0 where there is no data."""
    return next((page for page in pages if page.is_mask and page.shape == main.shaped[2:4]), None)


def parse_nodata(tag: Any) -> float | None:
    """From the GDAL_NODATA tag. tifffile's own `nodata` is 0 when the tag is absent or does not fit."""
    try:
        return float(str(tag).replace(",", "."))
    except ValueError:
        return None


def pixel_metres(page: "TiffPage") -> float | None:
    """The side of a pixel on the ground, in a projected coordinate system."""
    directory = page.tags.valueof("GeoKeyDirectoryTag", ())
    # After a header of four numbers, each key has four: its id, where its value is, a count and the value.
    keys = dict(zip(directory[4::4], directory[7::4], strict=False))
    unit = _METRES_IN_UNIT.get(keys.get(_LINEAR_UNITS_KEY, _METRE))
    scale = page.tags.valueof("ModelPixelScaleTag")
    if keys.get(_MODEL_TYPE_KEY) != _PROJECTED or unit is None or not isinstance(scale, tuple):
        return None
    side = unit * math.sqrt(abs(scale[0] * scale[1]))
    return side if 0 < side < math.inf else None
