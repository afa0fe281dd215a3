"""Sea and buildings. They share a cool, grey palette, and a coast may show in either."""

import numpy as np
from numpy.random import Generator

from farzoo_ontobag.sample.terrain import SIDE, Plane, Terrain, axes, noise, patches, ramp

PAVING = (0.56, 0.57, 0.57)
ASPHALT = (0.30, 0.32, 0.36)
ROOFS = np.array(
    [(0.72, 0.74, 0.77), (0.42, 0.48, 0.57), (0.88, 0.88, 0.86), (0.68, 0.40, 0.31), (0.35, 0.50, 0.65)],
    np.float32,
)


def sea(rng: Generator) -> Terrain:
    """Open water, or water beside the edge of a town."""
    angle = rng.uniform(0, 2 * np.pi)
    shore = rng.uniform(5, 65) if rng.random() < 0.45 else SIDE
    return _coast(rng, angle, shore)


def buildings(rng: Generator) -> Terrain:
    """A town, or a town beside a strip of water."""
    angle = rng.uniform(0, 2 * np.pi)
    shore = -rng.uniform(5, 65) if rng.random() < 0.45 else -SIDE
    return _coast(rng, angle, shore)


def _coast(rng: Generator, angle: float, shore: float) -> Terrain:
    """Water up to a distance from the centre, and a town beyond it."""
    along, across = axes(angle)
    inland = along - shore
    land = _town(rng, inland, across)
    waterline = inland + 8 + 2 * noise(rng, 16)
    land.paint(ramp(waterline, 9, 6), (0.76, 0.72, 0.62))
    water = _water(rng, waterline)
    wet = ramp(waterline, 1, -1)
    land.colour += wet * (water.colour - land.colour)
    land.height += wet * (water.height - land.height)
    return land


def _water(rng: Generator, waterline: Plane) -> Terrain:
    water = Terrain((rng.uniform(0.1, 0.22), rng.uniform(0.3, 0.42), rng.uniform(0.46, 0.58)), rng)
    water.paint(0.6 * ramp(waterline + 8 * patches(rng), -40, 0), (0.32, 0.60, 0.62))
    phase = (
        axes(rng.uniform(0, 2 * np.pi))[0] / rng.uniform(1.5, 3.2) + 1.2 * noise(rng, 6) + 0.3 * noise(rng, 2)
    )
    swell = np.sin(phase) * ramp(noise(rng, 6), -2.5, 1.5)
    water.height += rng.uniform(0.4, 1.2) * swell + 0.2 * noise(rng, 1.2)
    whitecaps = ramp(swell + 0.3 * noise(rng, 1.2) - rng.uniform(0.85, 1.5), 0, 0.5)
    surf = ramp(waterline + 2 * noise(rng, 1.2), -5, 0)
    water.paint(0.8 * np.maximum(whitecaps, surf), (0.92, 0.95, 0.96))
    return water


def _town(rng: Generator, inland: Plane, across: Plane) -> Terrain:
    """A grid of plots, most with a gabled house, and a street after every few."""
    land = Terrain(PAVING, rng)
    land.paint(rng.uniform(0, 0.8) * ramp(patches(rng), 0, 1), (0.36, 0.48, 0.28))
    depth, frontage = rng.uniform(19, 30), rng.uniform(17, 27)
    row, x = np.divmod(inland, depth)
    column, y = np.divmod(across + rng.uniform(0, 100), frontage)
    # Each plot looks up its house in a table of random ones.
    houses = 251
    plot = (17 * row + column).astype(int) % houses
    length, width, storeys, built = rng.random((4, houses), np.float32).take(plot, axis=1)
    x, y = np.abs(x - depth / 2), np.abs(y - frontage / 2)
    avenue, street = row % 3 == 2, column % rng.integers(4, 7) == 0
    land.paint(np.maximum(avenue * ramp(x, 7, 6), street * ramp(y, 6, 5) * (inland > 0)), ASPHALT)

    inside_x, inside_y = depth * (0.27 + 0.18 * length) - x, frontage * (0.26 + 0.18 * width) - y
    occupied = (built < rng.uniform(0.75, 1)) & ~avenue & ~street & (inland > 0)
    house = ramp(np.minimum(inside_x, inside_y), -0.5, 0.5) * occupied
    roofs = ROOFS[rng.choice(len(ROOFS), houses, p=rng.dirichlet(np.ones(len(ROOFS))))]
    land.colour += house * (roofs.T.take(plot, axis=1) - land.colour)
    land.height += house * (3 + 4 * storeys + 0.45 * np.where(length > width, inside_y, inside_x))
    return land
