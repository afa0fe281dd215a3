"""The one decoder: any image to upright 8-bit RGB at the model's size."""

import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farzoo.data.formats import (
    ImageError,
    NoDataError,
    Opened,
    colour_bands,
    from_pillow,
    image_errors,
    opaque_value,
    open_image,
    turn_upright,
)
from farzoo.data.input_spec import InputSpec, sample_type
from farzoo.data.nodata import FILL, MIN_COVERAGE, WHOLE_ENOUGH, in_any_band, undeclared_fill
from farzoo.data.threads import map_in_threads
from farzoo.data.values import Scale, check_8_bit, check_level, check_range, sampled, scale_for

Source = Path | bytes | Image.Image | np.ndarray

BACKGROUND = (255, 255, 255)
# Smaller JPEGs are decoded in full, so that a file and its pixels give the very same scores.
_REDUCE_ABOVE_PIXELS = 1_000_000
# As multiples of the training images' side. Cameras give far more pixels than data sets keep.
_FAR_LARGER, _FAR_LARGER_FROM_CAMERA = 8, 32


@dataclass(frozen=True)
class Decoded:
    pixels: NDArray[np.uint8]
    hint: str | None = None
    """Why the image needs review, whatever its scores are."""


def decode(source: Source, spec: InputSpec) -> NDArray[np.uint8]:
    """The whole image, resized to height x width x 3 whatever its aspect ratio. Raises ImageError."""
    return _decode(source, spec).pixels


def decode_all(sources: Iterable[Source], spec: InputSpec) -> Iterator[NDArray[np.uint8] | ImageError]:
    """Each source's pixels or its error, in order. Holds only a few images at a time."""
    return (one.pixels if isinstance(one, Decoded) else one for one in decode_with_hints(sources, spec))


def decode_with_hints(sources: Iterable[Source], spec: InputSpec) -> Iterator[Decoded | ImageError]:
    def decode_one(source: Source) -> Decoded | ImageError:
        try:
            return _decode(source, spec)
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds the pixels

    return map_in_threads(decode_one, sources)


def _decode(source: Source, spec: InputSpec) -> Decoded:
    def finish(opened: Opened) -> Decoded:
        decoded = decode_opened(opened, spec)
        return replace(decoded, hint=_size_hint(opened, spec) or decoded.hint)

    if isinstance(source, np.ndarray):
        with image_errors():
            return finish(_from_array(source))
    if isinstance(source, Image.Image):
        with image_errors():
            source.load()  # so that the caller's JPEG is not reduced in place
            return finish(from_pillow(source))
    with open_image(source if isinstance(source, bytes) else Path(source)) as opened:
        return finish(opened)


def _from_array(array: NDArray[Any]) -> Opened:
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise ImageError(f"an array of shape {array.shape}; give height x width, or height x width x 3")
    if array.dtype == np.int64:
        raise ImageError("an array of 64-bit integers, whose range is unknown; give uint8 or uint16")
    samples = np.asarray(array * np.uint8(255) if array.dtype == np.bool_ else array)
    opened = Opened((array.shape[1], array.shape[0]), read_samples=lambda: samples)
    if not np.ma.isMaskedArray(array):
        return opened
    return replace(opened, find_nodata=lambda _: in_any_band(np.atleast_3d(np.ma.getmaskarray(array))))


def _size_hint(opened: Opened, spec: InputSpec) -> str | None:
    if spec.trained_sides is None:
        return None
    usual, large = spec.trained_sides
    factor = _FAR_LARGER_FROM_CAMERA if opened.camera else _FAR_LARGER
    if math.prod(opened.size) < (factor * large) ** 2:
        return None
    return f"far larger than the training images; to map it, use --tile {usual}"


def decode_opened(opened: Opened, spec: InputSpec) -> Decoded:
    image, hint = _convert(opened, spec)
    return Decoded(resized(image, spec), hint)


def to_rgb(opened: Opened, spec: InputSpec) -> Image.Image:
    """The upright 8-bit image, not yet resized."""
    return _convert(opened, spec)[0]


def _convert(opened: Opened, spec: InputSpec) -> tuple[Image.Image, str | None]:
    image, hint = opened.image, None
    if image is None or opened.deep or opened.find_nodata:
        image, hint = _from_samples(opened, spec)
    else:
        check_8_bit(spec)
        if image.width * image.height > _REDUCE_ABOVE_PIXELS:
            side = max(spec.width, spec.height, 256)  # enough for a steady fingerprint
            image.draft(None, (side, side))
        image = _flattened(image)
    return turn_upright(image, opened.orientation), hint


def resized(image: Image.Image, spec: InputSpec) -> NDArray[np.uint8]:
    return np.array(image.resize((spec.width, spec.height), Image.Resampling.BILINEAR))


def _flattened(image: Image.Image) -> Image.Image:
    image.load()
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, BACKGROUND)
        return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if inks.profile.xcolor_space == "CMYK":
            to_screen = ImageCms.buildTransform(inks, ImageCms.createProfile("sRGB"), "CMYK", "RGB")
            return to_screen.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def nodata_pixels(opened: Opened, samples: NDArray[Any], black: float) -> NDArray[np.bool_]:
    """H x W: those that the file marks, and those with an undeclared fill below `black`."""
    missing = undeclared_fill(colour_bands(samples), black)
    return missing | opened.find_nodata(samples) if opened.find_nodata else missing


def visible_values(samples: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """A subsample of the colours that are neither nodata nor transparent, N x bands."""
    colours = colour_bands(samples)
    has_alpha = colours.shape != np.atleast_3d(samples).shape
    return sampled(colours, ~missing & (samples[..., -1] != 0) if has_alpha else ~missing)


def _from_samples(opened: Opened, spec: InputSpec) -> tuple[Image.Image, str | None]:
    samples = np.atleast_3d(opened.samples())
    if samples.dtype == np.bool_:
        samples = samples.astype(np.uint8)
    scale = scale_for(sample_type(samples.dtype), spec)
    missing = nodata_pixels(opened, samples, scale.black)
    coverage = 1 - np.count_nonzero(missing) / missing.size
    if coverage < MIN_COVERAGE:
        raise NoDataError(f"{1 - coverage:.0%} of its pixels are nodata")
    hint = "partly nodata" if coverage < WHOLE_ENOUGH else None

    if samples.dtype == np.uint8:
        check_8_bit(spec)
    else:
        if (values := visible_values(samples, missing)).size:
            check_range(values, spec)
            hint = check_level(values, spec) or hint
        scaled = scale.to_uint8(samples)
        if samples.shape[2] in (2, 4):
            scaled[..., -1] = Scale(0, opaque_value(samples)).to_uint8(samples[..., -1])
        samples = scaled

    image = opened.image  # Pillow knows the colours of a palette or of inks
    if image is None or opened.deep:
        image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else np.ascontiguousarray(samples))
    if coverage == 1:
        return _flattened(image), hint
    if samples.shape[2] in (2, 4) and image.has_transparency_data:
        missing &= samples[..., -1] != 0  # transparency lies on the background, as in any image
    pixels = np.array(_flattened(image))
    pixels[missing] = FILL
    return Image.fromarray(pixels), hint
