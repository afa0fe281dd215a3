"""What a model stores about its input."""

from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from farzoo.registry.specs import Options

SampleType = Literal["uint8", "integer", "float"]


class InputSpec(Options):
    """How an image becomes a model's input."""

    height: PositiveInt
    """Of the input, in pixels. The whole image is resized to it, bilinearly."""
    width: PositiveInt
    """The same across."""
    bands: Literal[3] = 3
    """Of the input: red, green and blue."""
    integer_range: tuple[float, float] = (0, 65535)
    """The values that become black and white, in integer images of more than 8 bits."""
    float_range: tuple[float, float] = (0, 1)
    """The same for floating-point images."""
    integer_gamma: PositiveFloat = 1
    """The power to which an integer's place in its range is raised. Below 1, it brightens."""
    float_gamma: PositiveFloat = 1
    """The same for floating-point images."""
    sample_types: tuple[SampleType, ...] | None = None
    """Those of the training images, if known. `integer` is any integer type but `uint8`."""
    dim_level: NonNegativeFloat | None = None
    """The 5th percentile of the training images' mean values, as a share of their range."""
    trained_sides: tuple[PositiveInt, PositiveInt] | None = None
    """The training images' sides, as the root of their area: the median and the 95th percentile."""
    ground_sides: tuple[PositiveFloat, PositiveFloat] | None = None
    """The same in metres on the ground, if they were GeoTIFFs in a projected coordinate system."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of one image as a backbone takes it."""
        return self.bands, self.height, self.width

    def batch_shape(self, count: int) -> tuple[int, int, int, int]:
        """Of that many images as the decoder gives them."""
        return count, self.height, self.width, self.bands


def sample_type(dtype: np.dtype[Any]) -> SampleType:
    return "uint8" if dtype == np.uint8 else "float" if dtype.kind == "f" else "integer"
