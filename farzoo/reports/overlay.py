"""Paints a heat map over a photo."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

# From the map's median to its peak: red, green, blue and opacity.
_RAMP = np.array(
    [(60, 20, 140, 0), (150, 30, 140, 90), (230, 60, 50, 140), (255, 160, 20, 160), (255, 245, 90, 170)]
)


def overlay(photo: Image.Image, heat: NDArray[np.float32]) -> Image.Image:
    """Each map is scaled to its own range, so it shows where the evidence is, and not how strong."""
    heat = np.nan_to_num(heat)
    floor = np.median(heat)
    level = (heat - floor) / (heat.max() - floor or 1)
    smooth = np.asarray(
        Image.fromarray(level.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC)
    )
    stops = np.linspace(0, 1, len(_RAMP))
    paint = np.dstack([np.interp(smooth, stops, band) for band in _RAMP.T]).astype(np.uint8)
    ground = ImageEnhance.Color(photo).enhance(0.35)  # so that a red object is not taken for heat
    return Image.alpha_composite(ground.convert("RGBA"), Image.fromarray(paint)).convert("RGB")


def peak(heat: NDArray[np.float32]) -> tuple[float, float]:
    """The middle of the hottest cell, as fractions of the image's width and height."""
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    return float(column + 0.5) / heat.shape[1], float(row + 0.5) / heat.shape[0]
