"""Opening each kind of image file without losing depth or mistaking a band."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from farzoo.data.limits import MAX_PIXELS
from farzoo.data.nodata import matches_nodata
from farzoo.data.tiff import all_pages, full_pages, is_camera_raw, mask_page, parse_nodata, pixel_metres
from farzoo.errors import FarzooError

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

# Our own limit applies. Pillow warns at 89 megapixels, which phones pass.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
# Olympus, Panasonic, Fujifilm, Minolta, Sigma, Canon's CR3, CRW and CR2, and Phase One.
_RAW_START = re.compile(
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|\0MRM|FOVb|.{4}ftypcrx |.{6}HEAPCCDR|II\*\0.{4}(CR\x02\0|IIII.waR)",
    re.DOTALL,
)
_RAW = "camera raw, of which farzoo could read only a preview; develop it to TIFF or JPEG"
_GDAL_NODATA = 42113
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
MISSING = "the file is missing"
_TOO_LARGE = (
    f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; `predict --tile N` maps such an image"
)
_TIFF_GREY, _TIFF_RGB, _TIFF_CMYK = 1, 2, 5
_TIFF_ALPHAS = ((1,), (2,))


class ImageError(FarzooError):
    """Why one image cannot be read, in a few words."""


class NoDataError(ImageError):
    """A sound file in which most pixels are nodata."""


@dataclass(frozen=True)
class Opened:
    """An image of which only the header has been read."""

    size: tuple[int, int]
    """Width and height as stored."""
    orientation: int = 1
    """As in EXIF."""
    camera: str = ""
    deep: bool = False
    """Has more than 8 bits a sample."""
    image: Image.Image | None = None
    """Where Pillow reads the file without loss."""
    read_samples: Any = None
    """Otherwise, a function that gives H x W x bands."""
    find_nodata: Callable[[NDArray[Any]], NDArray[np.bool_]] | None = None
    """If the file can mark pixels as nodata: a function from its samples to those pixels, H x W."""
    pixel_metres: float | None = None
    """The side of a pixel on the ground, where a GeoTIFF gives it."""

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.size[1], self.size[0]) if self.orientation in (5, 6, 7, 8) else self.size

    def samples(self) -> NDArray[Any]:
        return self.read_samples() if self.image is None else np.asarray(self.image)


def turn_upright(image: Image.Image, orientation: int) -> Image.Image:
    """The image as its EXIF orientation says to show it."""
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


@contextmanager
def image_errors() -> Iterator[None]:
    """Turns whatever a codec raises on a damaged file into an ImageError."""
    try:
        yield
    except ImageError:
        raise
    except FileNotFoundError as error:
        raise ImageError(MISSING) from error
    except Image.DecompressionBombError as error:
        raise ImageError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise ImageError("not an image, or in a format that farzoo cannot read") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({error})"
        raise ImageError(cause) from error


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Opened]:
    """Tells the format from the content, never from the name. Errors inside the block become ImageErrors."""
    with image_errors(), io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        opened = _open(file)
        _check_size(*opened.size)
        yield opened


def from_pillow(image: Image.Image) -> Opened:
    # Asking a PNG for its EXIF data decodes all of it, and Pillow turns a TIFF upright itself.
    exif = Image.Exif() if image.format == "PNG" and "exif" not in image.info else image.getexif()
    orientation = 1 if image.format == "TIFF" else exif.get(ExifTags.Base.Orientation, 1)
    camera = " ".join(str(exif.get(tag, "")) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    deep = image.mode.startswith(("I", "F"))
    opened = Opened(image.size, orientation, camera.replace("\0", "").strip(), deep, image)
    if (nodata := parse_nodata(exif.get(_GDAL_NODATA))) is None:
        return opened
    return replace(opened, find_nodata=lambda samples: _matching(samples, nodata))


def colour_bands(samples: NDArray[Any]) -> NDArray[Any]:
    """H x W x 1 or 3: the samples without any alpha."""
    bands = np.atleast_3d(samples)
    return bands[..., :-1] if bands.shape[2] in (2, 4) else bands


def _matching(samples: NDArray[Any], nodata: float | None) -> NDArray[np.bool_]:
    colours = colour_bands(samples)
    return matches_nodata(colours, [nodata] * colours.shape[2])


def refuse_raw(start: bytes) -> None:
    """For the camera raw formats that a file's first 16 bytes give away. `main_page` finds the others."""
    if _RAW_START.match(start):
        raise ImageError(_RAW)


def main_page(tiff: "TiffFile") -> tuple["TiffPage", "TiffPage | None"]:
    """The image at its full size, wherever it lies among its thumbnails and overviews, and its mask."""
    pages = all_pages(tiff)
    if is_camera_raw(pages):
        raise ImageError(_RAW)
    page, *others = full_pages(pages)
    # ImageJ may describe a whole stack in its first page.
    if others or (page is pages[0] and tiff.series[0].size > page.size):
        raise ImageError("a TIFF with several pages or bands; save one grey or RGB image in each file")
    return page, mask_page(pages, page)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width} x {height} is {_TOO_LARGE}")


def _open(file: BinaryIO) -> Opened:
    start = file.read(32)
    file.seek(0)
    if not start:
        raise ImageError("the file is empty")
    refuse_raw(start)
    if start.startswith(TIFF_STARTS):
        return _open_tiff(file)
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start:
        return _open_heic(file)
    opened = from_pillow(Image.open(file, formats=_pillow_formats()))
    if start.startswith(b"\x89PNG") and start[24] == 16 and not opened.deep:
        # Pillow keeps only the high byte of 16-bit colour.
        return Opened(opened.size, opened.orientation, opened.camera, True, None, lambda: _read_png(file))
    return opened


@cache
def _pillow_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _read_png(file: BinaryIO) -> NDArray[Any]:
    import imagecodecs

    file.seek(0)
    return imagecodecs.png_decode(file.read())


def _open_heic(file: BinaryIO) -> Opened:
    try:
        import pillow_heif
    except ImportError:
        raise ImageError(
            "HEIC needs the extra 'heic': pip install pillow-heif, or convert it to JPEG"
        ) from None
    heic = pillow_heif.open_heif(file)
    return Opened(heic.size, read_samples=lambda: np.asarray(heic))


def _open_tiff(file: BinaryIO) -> Opened:
    import tifffile

    page, mask = main_page(tifffile.TiffFile(file, name="image"))
    size = page.imagewidth, page.imagelength
    _check_size(*size)
    colours = {_TIFF_RGB: 3, _TIFF_CMYK: 4}.get(page.photometric, 1)
    has_alpha = page.samplesperpixel == colours + 1 and tuple(page.extrasamples) in _TIFF_ALPHAS
    bands = f"a TIFF with {page.samplesperpixel} bands; save the bands that matter as a grey or RGB image"
    if page.samplesperpixel not in (1, 3, colours) and not has_alpha:
        raise ImageError(bands)
    nodata = parse_nodata(page.tags.valueof(_GDAL_NODATA))
    # On a map, transparency marks where nothing was surveyed. Elsewhere it is a cut-out's background.
    alpha_is_mask = has_alpha and page.is_geotiff

    def read() -> NDArray[Any]:
        samples = page.asarray(maxworkers=1)
        samples = np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples
        if has_alpha and not is_true_alpha(samples[..., -1]):
            raise ImageError(bands)
        return samples

    def find_nodata(samples: NDArray[Any]) -> NDArray[np.bool_]:
        missing = _matching(samples, nodata)
        if mask is not None:
            missing |= mask.asarray(maxworkers=1) == 0
        if alpha_is_mask:
            missing |= samples[..., -1] == 0
        return missing

    if page.photometric in (_TIFF_GREY, _TIFF_RGB) and page.bitspersample >= 8:
        orientation = int(page.tags.valueof("Orientation", 1))
        opened = Opened(size, orientation, deep=page.dtype != np.uint8, read_samples=read)
    elif page.bitspersample > 8 or page.is_subifd:
        raise ImageError("a TIFF that is deep or nested, and neither grey nor RGB; save it as one of those")
    else:
        file.seek(0)
        image = Image.open(file, formats=["TIFF"])
        image.seek(page.index)
        opened = from_pillow(image)
    marks_nodata = nodata is not None or mask is not None or alpha_is_mask
    return replace(opened, find_nodata=find_nodata if marks_nodata else None, pixel_metres=pixel_metres(page))


def is_true_alpha(band: NDArray[Any]) -> bool:
    """GIS programs mark near-infrared as alpha. True alpha is nearly all clear or opaque."""
    return bool(np.isin(band, (0, opaque_value(band))).mean() >= 0.8)


def opaque_value(samples: NDArray[Any]) -> float:
    return 1.0 if samples.dtype.kind == "f" else float(np.iinfo(samples.dtype).max)
