"""The one decoder: any image to upright 8-bit RGB at the model's size."""

import io
from collections.abc import Iterable, Iterator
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

__all__ = ["Decoding", "ImageError", "Source", "decode", "decode_all", "find_images", "resized", "to_rgb"]

Source = Path | bytes | Image.Image | np.ndarray

BACKGROUND = (255, 255, 255)
# Smaller JPEGs are decoded in full, so that a file and its pixels give the very same scores.
_REDUCE_ABOVE_PIXELS = 1_000_000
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
    width: PositiveInt
    integer_range: tuple[float, float] = (0, 65535)
    """The values that become black and white, in integer images of more than 8 bits."""
    float_range: tuple[float, float] = (0, 1)
    """The same for floating-point images."""


def decode(source: Source, decoding: Decoding) -> NDArray[np.uint8]:
    """The whole image, squashed to height x width x 3. Raises ImageError."""
    if isinstance(source, np.ndarray):
        with image_errors():
            return resized(_flattened(_from_samples(source, decoding)), decoding)
    if isinstance(source, Image.Image):
        with image_errors():
            source.load()  # so that the caller's JPEG is not reduced in place
            return resized(to_rgb(from_pillow(source), decoding), decoding)
    with open_image(source if isinstance(source, bytes) else Path(source)) as opened:
        return resized(to_rgb(opened, decoding), decoding)


def decode_all(sources: Iterable[Source], decoding: Decoding) -> Iterator[NDArray[np.uint8] | ImageError]:
    """Each source's pixels or its error, in order. Holds only a few images at a time."""

    def attempt(source: Source) -> NDArray[np.uint8] | ImageError:
        try:
            return decode(source, decoding)
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds the pixels

    return map_in_threads(attempt, sources)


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
