"""Scales 16-bit and floating-point values to 8 bits, and refuses those outside the model's range."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError
from farzoo.data.input_spec import InputSpec, SampleType, sample_type

_PIXELS_SAMPLED = 10_000
_NAMES = {"uint8": "8-bit", "integer": "deep integer", "float": "floating-point"}
_ADVICE = "save it as the training images were saved"
TOO_DARK = "darker than the training images, so perhaps of another bit depth"


@dataclass(frozen=True)
class Scale:
    black: float
    white: float
    gamma: float = 1

    def share(self, values: Any) -> Any:
        return (values - self.black) / (self.white - self.black)

    def to_uint8(self, samples: NDArray[Any]) -> NDArray[np.uint8]:
        with np.errstate(over="ignore"):
            values = samples.astype(np.float32)
        np.clip(values, self.black, self.white, out=values)
        values -= self.black
        if self.gamma == 1:
            values *= 255 / (self.white - self.black)
        else:
            values /= self.white - self.black
            np.power(np.maximum(values, 0, out=values), self.gamma, out=values)
            values *= 255
        return np.nan_to_num(np.rint(values, out=values), copy=False).astype(np.uint8)

    def __str__(self) -> str:
        return f"{self.black:g} to {self.white:g}"


_FULL_SCALES = {"uint8": Scale(0, 255), "integer": Scale(0, 65535), "float": Scale(0, 1)}


def scale_for(kind: SampleType, spec: InputSpec) -> Scale:
    """Integers and floats share a scale if training had only one of the two: a cast changes no value."""
    scales = {
        "integer": Scale(*spec.integer_range, spec.integer_gamma),
        "float": Scale(*spec.float_range, spec.float_gamma),
    }
    if kind == "uint8":
        return _FULL_SCALES[kind]
    trained = [scales[one] for one in spec.sample_types or () if one in scales]
    return trained[0] if len(trained) == 1 else scales[kind]


def sampled(colours: NDArray[Any], valid: NDArray[np.bool_]) -> NDArray[Any]:
    """The values of the valid pixels, N x bands, thinned evenly in a large image."""
    step = 1 + int((np.count_nonzero(valid) / _PIXELS_SAMPLED) ** 0.5)
    values = colours[::step, ::step][valid[::step, ::step]]
    return values if len(values) else colours[valid]


def check_8_bit(spec: InputSpec) -> None:
    """An 8-bit image stands for a deep one only where the training images used their type's full scale."""
    scales = [scale_for(kind, spec) for kind in spec.sample_types or ()]
    if scales and not any(scale in _FULL_SCALES.values() for scale in scales):
        raise ImageError(f"an 8-bit image, but the model was trained on values of {scales[0]}; {_ADVICE}")


def check_range(values: NDArray[Any], spec: InputSpec, most_outside: float = 0.5) -> None:
    scale = scale_for(sample_type(values.dtype), spec)
    shares = scale.share(values.astype(np.float64))
    if ((shares > 1.25) | (shares < -0.25)).mean() > most_outside:
        raise ImageError(f"most of its values lie outside the model's range of {scale}")


def _reaches(shares: NDArray[np.float64], level: float) -> bool:
    """Whether more values reach the level than a few glints or clouds would explain."""
    return bool((shares >= level).mean() > 0.02)


def check_level(values: NDArray[Any], spec: InputSpec) -> str | None:
    """Finds values on a smaller scale than the model's, such as 12 bits in 16, which would come out black.

    Raises ImageError where the type confirms it. Where it may be a dark image, gives a reason for review.
    """
    kind = sample_type(values.dtype)
    scale = scale_for(kind, spec)
    values = values.astype(np.float64)
    if spec.dim_level == 0 or not values.any():
        return None
    shares = scale.share(values)
    # Whole 8-bit levels come from an 8-bit image that was widened, however dark it is.
    if _reaches(shares, 1 / 4) or np.abs(shares * 255 - np.rint(shares * 255)).max() < 1e-4:
        return None
    mean = shares.mean()
    if spec.sample_types is None or spec.dim_level is None:
        # Older models have this scale both after 8-bit and after full-range 16-bit training images.
        return TOO_DARK if scale == _FULL_SCALES["integer"] and mean < 1 / 16 else None
    far_darker = mean < spec.dim_level / 4 and not _reaches(shares, 1 / 16)
    if kind in spec.sample_types:
        fractions_for_counts = kind == "float" and scale.white >= 255 and np.abs(values).max() < 2
        if not (far_darker and fractions_for_counts):
            return TOO_DARK if far_darker else None
    elif mean >= spec.dim_level / 2:
        return TOO_DARK if mean < spec.dim_level else None
    trained = " and ".join(_NAMES[one] for one in spec.sample_types)
    raise ImageError(
        f"nearly all its values are under {np.quantile(values, 0.98):.5g}, but the model was trained on "
        f"{trained} images and takes {scale} as black to white; {_ADVICE}"
    )
