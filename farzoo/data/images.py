"""The one decoder: any image to upright 8-bit RGB at the model's size."""

import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import PositiveInt

from farzoo.data.formats import ImageError, Opened, from_pillow, image_errors, opaque_value, open_image
from farzoo.data.threads import map_in_threads
from farzoo.data.walk import find_images
from farzoo.registry.specs import Options

__all__ = [
    "Decoded",
    "Decoding",
    "ImageError",
    "Source",
    "decode",
    "decode_all",
    "decode_with_hints",
    "find_images",
    "resized",
    "to_rgb",
]

Source = Path | bytes | Image.Image | np.ndarray

BACKGROUND = (255, 255, 255)
# Smaller JPEGs are decoded in full, so that a file and its pixels give the very same scores.
_REDUCE_ABOVE_PIXELS = 1_000_000
# How many times the training images' side is far larger. Cameras give far more pixels than data sets keep.
_FAR_LARGER, _FAR_LARGER_FROM_CAMERA = 8, 32
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Decoding(Options):
    """How an image becomes a model's input."""

    height: PositiveInt
    """Of the input, in pixels. The whole image is resized to it, bilinearly."""
    width: PositiveInt
    """The same across."""
    integer_range: tuple[float, float] = (0, 65535)
    """The values that become black and white, in integer images of more than 8 bits."""
    float_range: tuple[float, float] = (0, 1)
    """The same for floating-point images."""
    trained_sides: tuple[PositiveInt, PositiveInt] | None = None
    """The training images' sides, as the root of their area: the median and the 95th percentile."""


@dataclass(frozen=True)
class Decoded:
    pixels: NDArray[np.uint8]
    hint: str | None = None
    """For an image so much larger than those of training that it may hold many subjects: what to do."""


def decode(source: Source, decoding: Decoding) -> NDArray[np.uint8]:
    """The whole image, squashed to height x width x 3. Raises ImageError."""
    return _decode(source, decoding).pixels


def decode_all(sources: Iterable[Source], decoding: Decoding) -> Iterator[NDArray[np.uint8] | ImageError]:
    """Each source's pixels or its error, in order. Holds only a few images at a time."""
    return (one.pixels if isinstance(one, Decoded) else one for one in decode_with_hints(sources, decoding))


def decode_with_hints(sources: Iterable[Source], decoding: Decoding) -> Iterator[Decoded | ImageError]:
    def attempt(source: Source) -> Decoded | ImageError:
        try:
            return _decode(source, decoding)
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds the pixels

    return map_in_threads(attempt, sources)


def _decode(source: Source, decoding: Decoding) -> Decoded:
    def finish(opened: Opened) -> Decoded:
        return Decoded(resized(to_rgb(opened, decoding), decoding), _size_hint(opened, decoding))

    if isinstance(source, np.ndarray):
        with image_errors():
            image = _from_samples(source, decoding)
            return finish(Opened(image.size, image=image))
    if isinstance(source, Image.Image):
        with image_errors():
            source.load()  # so that the caller's JPEG is not reduced in place
            return finish(from_pillow(source))
    with open_image(source if isinstance(source, bytes) else Path(source)) as opened:
        return finish(opened)


def _size_hint(opened: Opened, decoding: Decoding) -> str | None:
    if decoding.trained_sides is None:
        return None
    usual, large = decoding.trained_sides
    factor = _FAR_LARGER_FROM_CAMERA if opened.camera else _FAR_LARGER
    if math.prod(opened.size) < (factor * large) ** 2:
        return None
    return f"far larger than the training images; to map it, use --tile {usual}"


def to_rgb(opened: Opened, decoding: Decoding) -> Image.Image:
    """The upright 8-bit image, not yet resized."""
    image = opened.image
    if image is None or opened.deep:
        image = _from_samples(opened.samples(), decoding)
    elif image.width * image.height > _REDUCE_ABOVE_PIXELS:
        side = max(decoding.width, decoding.height, 256)  # enough for a steady fingerprint
        image.draft(None, (side, side))
    image = _flattened(image)
    return image.transpose(_UPRIGHT[opened.orientation]) if opened.orientation in _UPRIGHT else image


def resized(image: Image.Image, decoding: Decoding) -> NDArray[np.uint8]:
    return np.array(image.resize((decoding.width, decoding.height), Image.Resampling.BILINEAR))


def _flattened(image: Image.Image) -> Image.Image:
    image.load()
    if image.has_transparency_data:
        return Image.alpha_composite(
            Image.new("RGBA", image.size, BACKGROUND), image.convert("RGBA")
        ).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if inks.profile.xcolor_space == "CMYK":
            to_screen = ImageCms.buildTransform(inks, ImageCms.createProfile("sRGB"), "CMYK", "RGB")
            return to_screen.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def colour_bands(samples: NDArray[Any]) -> NDArray[Any]:
    """H x W x 1 or 3: the samples without any alpha."""
    bands = np.atleast_3d(samples)
    return bands[..., :-1] if bands.shape[2] in (2, 4) else bands


def _from_samples(samples: NDArray[Any], decoding: Decoding) -> Image.Image:
    if samples.ndim not in (2, 3) or samples.size == 0 or np.atleast_3d(samples).shape[2] > 4:
        raise ImageError(f"an array of shape {samples.shape}; give height x width, or height x width x 3")
    samples = np.atleast_3d(samples)
    if samples.dtype == np.bool_:
        samples = samples * np.uint8(255)
    elif samples.dtype == np.int64:
        raise ImageError("an array of 64-bit integers, whose range is unknown; give uint8 or uint16")
    elif samples.dtype != np.uint8:
        value_range = decoding.float_range if samples.dtype.kind == "f" else decoding.integer_range
        colours = colour_bands(samples)
        alpha = samples[..., colours.shape[2] :]
        _check_range(colours, *value_range)
        samples = np.dstack([_scaled(colours, *value_range), _scaled(alpha, 0, opaque_value(samples))])
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else np.ascontiguousarray(samples))


def _check_range(colours: NDArray[Any], black: float, white: float) -> None:
    margin = (white - black) / 4
    if ((colours > white + margin) | (colours < black - margin)).mean() > 0.5:
        raise ImageError(f"most of its values lie outside the model's range of {black:g} to {white:g}")


def _scaled(samples: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    values = samples.astype(np.float32)
    np.clip(values, black, white, out=values)
    values -= black
    values *= 255 / (white - black)
    return np.nan_to_num(np.rint(values, out=values), copy=False).astype(np.uint8)
