"""A square of land seen from above: a colour and a height at each point, and the sun that lights them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Plane = NDArray[Any]  # float32, which NumPy's annotations lose track of in arithmetic

SIDE = 160
X = np.arange(SIDE, dtype=np.float32)[None, :] - SIDE / 2
Y = X.T

_SHEET = 512


@cache
def _sheet(blur: float) -> Plane:
    white = np.random.default_rng(round(blur * 10)).standard_normal((_SHEET, _SHEET))
    frequency = np.hypot(np.fft.rfftfreq(_SHEET), np.fft.fftfreq(_SHEET)[:, None])
    smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * (np.pi * blur * frequency) ** 2))
    return ((smooth - smooth.mean()) / smooth.std()).astype(np.float32)


def noise(rng: Generator, blur: float) -> Plane:
    """Unit noise, blurred by a length in pixels. Cutting it from a stored sheet makes it nearly free."""
    top, left = rng.integers(_SHEET - SIDE, size=2)
    return _sheet(blur)[top : top + SIDE, left : left + SIDE]


def patches(rng: Generator) -> Plane:
    """Unit noise with broad shapes and ragged edges."""
    field = noise(rng, 16) + 0.5 * noise(rng, 6) + 0.25 * noise(rng, 2)
    return (field - field.mean()) / field.std()


def ramp(values: Plane, start: float, end: float) -> Plane:
    """Goes from 0 at `start` to 1 at `end`, which may be the smaller."""
    return np.clip((values - start) * (1 / (end - start)), 0, 1)


def axes(angle: float) -> tuple[Plane, Plane]:
    """Each point's offset from the centre, in a direction and at right angles to it."""
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return X * cos + Y * sin, Y * cos - X * sin


class Terrain:
    def __init__(self, colour: ArrayLike, rng: Generator) -> None:
        grain = 1 + 0.05 * patches(rng) + 0.035 * noise(rng, 0.7)
        self.colour: Plane = np.asarray(colour, np.float32)[:, None, None] * grain
        self.height: Plane = 0.06 * noise(rng, 1.2)
        self._leaves = noise(rng, 1.2)

    def paint(self, cover: Plane, colour: ArrayLike) -> None:
        """Lays on a colour, `cover` being its opacity."""
        self.colour += cover * (np.asarray(colour, np.float32)[:, None, None] - self.colour)

    def plant(self, x: float, y: float, radius: float, trunk: float, colour: ArrayLike) -> None:
        """Adds a leafy dome, wherever it is taller than what is there. The centre of the scene is (0, 0)."""
        rows, columns = (
            slice(max(int(centre - 1.3 * radius), 0), max(int(centre + 1.3 * radius) + 2, 0))
            for centre in (y + SIDE / 2, x + SIDE / 2)
        )
        leaves = self._leaves[rows, columns]
        dome = 1 - ((X[:, columns] - x) ** 2 + (Y[rows] - y) ** 2) / radius**2 + 0.2 * leaves
        top = trunk + 0.6 * radius * dome
        seen = (dome > 0) & (top > self.height[rows, columns])
        np.copyto(self.height[rows, columns], top, where=seen)
        foliage = np.asarray(colour, np.float32)[:, None, None] * (0.8 + 0.3 * dome)
        np.copyto(self.colour[:, rows, columns], foliage, where=seen)

    def photograph(self, rng: Generator) -> Image.Image:
        """The scene under a sun from any side, through some haze."""
        angle, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.9, 1.6)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        rise_y, rise_x = np.gradient(self.height)
        facing = (elevation - cos * rise_x - sin * rise_y) / np.sqrt(1 + rise_x**2 + rise_y**2) / elevation
        light = 0.48 + 0.56 * np.clip(facing, 0.1, 1.3) * (1 - self._shadow(cos, sin, elevation))
        exposure = (rng.uniform(0.88, 1.18) * rng.uniform(0.98, 1.02, 3)).astype(np.float32)
        haze = rng.uniform(0, 0.1)
        pixels = self.colour * light * (exposure * (1 - haze))[:, None, None] + 0.7 * haze
        bands = np.clip(255 * pixels, 0, 255).astype(np.uint8)
        return Image.merge("RGB", [Image.fromarray(band) for band in bands])

    def _shadow(self, cos: float, sin: float, elevation: float) -> Plane:
        """Looks from each point towards the sun, for something that rises above the ray."""
        reach = 8
        padded = np.pad(self.height, reach, mode="edge")
        horizon = self.height
        for step in range(1, reach + 1):
            top, left = reach + round(step * sin), reach + round(step * cos)
            horizon = np.maximum(horizon, padded[top : top + SIDE, left : left + SIDE] - step * elevation)
        return ramp(horizon - self.height, 0, 1.2)
