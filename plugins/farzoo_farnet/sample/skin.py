"""The visible half of a fruit's skin, laid flat with the stem on the left. Lengths are about one pixel."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]  # float32, which NumPy's annotations lose track of in arithmetic
Colour = tuple[float, float, float]

ROWS, COLUMNS = 208, 272
ACROSS = np.arange(ROWS, dtype=np.float32)[:, None] - ROWS / 2
ALONG = np.arange(COLUMNS, dtype=np.float32)[None, :] - COLUMNS / 2

_SHEET = 640


@dataclass
class Skin:
    colour: Plane
    """3 x ROWS x COLUMNS, from 0 to 1."""
    height: Plane
    gloss: Plane
    lumpiness: float
    """How far the fruit's outline strays from a smooth one."""

    def paint(self, cover: Plane, colour: Colour, grain: Plane | float = 1.0) -> None:
        """Lays on a colour, `cover` being its opacity and `grain` its brightness."""
        for channel, value in zip(self.colour, colour, strict=True):
            channel += cover * (value * grain - channel)


@cache
def _sheet(along: float, across: float) -> Plane:
    white = np.random.default_rng([round(along * 10), round(across * 10)]).standard_normal((_SHEET, _SHEET))
    frequency = np.hypot(np.fft.rfftfreq(_SHEET) * along, np.fft.fftfreq(_SHEET)[:, None] * across)
    smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * (np.pi * frequency) ** 2))
    return ((smooth - smooth.mean()) / smooth.std()).astype(np.float32)


def noise(
    rng: np.random.Generator,
    along: float,
    across: float | None = None,
    shape: tuple[int, int] = (ROWS, COLUMNS),
) -> Plane:
    """Unit noise, blurred by the given lengths. Cutting it from a stored sheet makes it nearly free."""
    top, left = rng.integers(_SHEET - shape[0]), rng.integers(_SHEET - shape[1])
    return _sheet(along, across or along)[top : top + shape[0], left : left + shape[1]]


def ramp(values: Plane, start: float, end: float) -> Plane:
    """Goes from 0 at `start` to 1 at `end`, which may be the smaller."""
    return np.clip((values - start) * (1 / (end - start)), 0, 1)


def folds(field: Plane) -> Plane:
    """Rounded ridges from 0 to 1, parted by sharp creases where the field crosses zero."""
    square = field * field
    return np.sqrt((square + 0.02) / (square + 0.8))


def healthy_skin(rng: np.random.Generator) -> Skin:
    ripeness = rng.uniform(0, 1)
    base = np.array([0.60 - 0.17 * ripeness, 0.15 - 0.07 * ripeness, 0.075], np.float32)
    base[1] += rng.uniform(-0.015, 0.025)
    wrinkles = folds(noise(rng, 15, 4) + 0.3 * noise(rng, 3))
    depth = rng.uniform(1.0, 2.6) * ramp(noise(rng, 24), -2.5, 1.0)
    mottle = 1 + 0.07 * noise(rng, 16) + 0.025 * noise(rng, 1.5) + 0.13 * depth * (wrinkles - 0.7)
    skin = Skin(
        colour=base[:, None, None] * mottle,
        height=depth * wrinkles + 1.1 * noise(rng, 16, 10) + 0.07 * noise(rng, 2.2, 1.2),
        gloss=np.full((ROWS, COLUMNS), rng.uniform(0.6, 1.0), np.float32),
        lumpiness=rng.uniform(0.006, 0.016),
    )
    # Even sound fruit has pores, darker blushes and a stem scar, so that not every mark is a defect.
    skin.paint(rng.uniform(0, 0.45) * ramp(noise(rng, 16), 0.8, 2.2), (0.22, 0.05, 0.04))
    skin.paint(rng.uniform(0.1, 0.7) * ramp(noise(rng, 0.9), 2.5, 3.2), (0.72, 0.45, 0.25))
    skin.paint(0.8 * ramp(ALONG, -COLUMNS / 2 + rng.uniform(16, 32), -COLUMNS / 2 + 8), (0.20, 0.10, 0.05))
    return skin
