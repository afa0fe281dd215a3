"""The six vegetated classes. Siblings share their ground and plants, and their ranges overlap a little."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from farzoo_ontobag.sample.terrain import SIDE, Plane, Terrain, axes, noise, patches, ramp

SOIL = (0.60, 0.48, 0.34)
SAND = (0.74, 0.65, 0.49)
SCRUB = (0.42, 0.44, 0.25)
GRASS = (0.38, 0.53, 0.26)
HAY = (0.58, 0.60, 0.34)
DARK_LEAF = (0.15, 0.33, 0.16)
LIGHT_LEAF = (0.31, 0.47, 0.19)


def woodlands(rng: Generator) -> Terrain:
    land = _wild_ground(rng, bare=rng.uniform(0, 0.4))
    _scatter(land, rng, 30, radius=3, trunk=0.5)
    standing = patches(rng) > rng.uniform(-2.2, -0.7)
    if rng.random() < 0.3:
        standing &= _track(land, rng, width=rng.uniform(2, 3)) > 8
    _scatter(land, rng, rng.integers(130, 280), radius=rng.uniform(5, 9), trunk=3, where=standing)
    return land


def logged_forests(rng: Generator) -> Terrain:
    """Woodland with a clearing full of felled trunks, and often a haul road."""
    land = _wild_ground(rng, bare=rng.uniform(0.1, 0.5))
    along, across = axes(rng.uniform(0, 2 * np.pi))
    edge = np.maximum(
        along - rng.uniform(-55, 35), np.abs(across - rng.uniform(-40, 40)) - rng.uniform(35, 80)
    )
    edge += 5 * noise(rng, 6)
    land.paint(0.8 * ramp(edge + 5 * noise(rng, 2), 6, -6), _between(SOIL, (0.47, 0.37, 0.26), rng.random()))
    standing = edge > 0
    if rng.random() < 0.6:
        standing &= _track(land, rng, width=rng.uniform(2, 4)) > 8
    _fell(land, rng, rng.integers(25, 130), where=edge < 0)
    _scatter(land, rng, rng.integers(150, 280), radius=rng.uniform(5, 9), trunk=3, where=standing)
    return land


def degraded_land(rng: Generator) -> Terrain:
    """Bare, gullied soil with what is left of its cover."""
    land = _wild_ground(rng, bare=rng.uniform(0.55, 1))
    gullies = ramp(np.abs(noise(rng, 16) + 0.3 * noise(rng, 6) + 0.08 * noise(rng, 2)), 0.25, 0)
    depth = rng.uniform(0, 1)
    land.paint(0.5 * depth * gullies, (0.50, 0.33, 0.22))
    land.height -= 2.2 * depth * gullies
    _scatter(land, rng, rng.integers(15, 240), radius=rng.uniform(2, 3.5), trunk=0.5, where=patches(rng) > 0)
    _scatter(land, rng, rng.integers(9), radius=6, trunk=4)
    return land


def shrubs(rng: Generator) -> Terrain:
    land = _wild_ground(rng, bare=rng.uniform(0.25, 0.9))
    if rng.random() < 0.2:
        _track(land, rng, width=2)
    thicket = patches(rng) > rng.uniform(-1.5, -0.3)
    _scatter(land, rng, rng.integers(110, 380), radius=rng.uniform(2.4, 5.2), trunk=1, where=thicket)
    _scatter(land, rng, rng.integers(9), radius=6, trunk=4)
    return land


def grassland(rng: Generator) -> Terrain:
    """A mown field, perhaps with a hedge and a few trees."""
    angle = rng.uniform(0, 2 * np.pi)
    land = _field(rng, angle, spacing=rng.uniform(14, 24))
    if rng.random() < 0.5:
        beyond = axes(angle)[1] - rng.uniform(15, 65)
        land.paint(0.7 * ramp(beyond, 0, 2), _between(GRASS, HAY, rng.random()))
        _scatter(land, rng, rng.integers(500), radius=4, trunk=2, where=np.abs(beyond) < 3)
    _scatter(land, rng, rng.integers(8), radius=5, trunk=2)
    return land


def orchards(rng: Generator) -> Terrain:
    """The same field, with trees in rows over some or all of it."""
    angle, spacing = rng.uniform(0, 2 * np.pi), rng.uniform(14, 24)
    land = _field(rng, angle, spacing)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    last_row = rng.uniform(-50, 130)
    across = axes(angle)[1]
    tilled = ramp(np.cos(across * (2 * np.pi / spacing)), 0, 0.8) * (across < last_row)
    land.paint(rng.uniform(0, 0.6) * tilled, SOIL)
    radius, gap, missing = (
        spacing * rng.uniform(0.15, 0.34),
        spacing * rng.uniform(0.6, 1),
        rng.uniform(0, 0.3),
    )
    leaf = _between(DARK_LEAF, LIGHT_LEAF, rng.random())
    for row in (spacing * np.arange(-8, 9)).tolist():
        for place in (gap * np.arange(-14, 15)).tolist():
            x, y = place * cos - row * sin, place * sin + row * cos
            if row < last_row and max(abs(x), abs(y)) < SIDE / 2 + radius and rng.random() > missing:
                land.plant(x, y, radius * rng.uniform(0.8, 1.15), 2, leaf * rng.uniform(0.9, 1.1))
    return land


def _wild_ground(rng: Generator, bare: float) -> Terrain:
    land = Terrain(_between(SCRUB, DARK_LEAF, 0.6 * (1 - bare) * rng.random()), rng)
    exposed = ramp(patches(rng) + 0.4 * noise(rng, 1.2) + 4 * (bare - 0.5), -1.2, 1.2)
    land.paint(0.9 * exposed, _between(SOIL, SAND, rng.random()))
    land.height += 0.3 * noise(rng, 2) + 0.6 * noise(rng, 6)
    return land


def _field(rng: Generator, angle: float, spacing: float) -> Terrain:
    land = Terrain(_between(GRASS, HAY, rng.random()), rng)
    land.paint(rng.uniform(0.1, 0.5) * ramp(patches(rng), 0, 2), HAY)
    swathes = np.clip(2 * np.cos(axes(angle)[1] * (2 * np.pi / spacing)), -1, 1)
    land.colour *= 1 + rng.uniform(0, 0.06) * swathes
    if rng.random() < 0.25:
        _track(land, rng, width=2)
    return land


def _track(land: Terrain, rng: Generator, width: float) -> Plane:
    """Lays a winding dirt road, and returns each point's distance from it."""
    along, across = axes(rng.uniform(0, 2 * np.pi))
    bend = rng.uniform(4, 16) * np.sin(along / rng.uniform(25, 50) + rng.uniform(0, 2 * np.pi))
    distance = np.abs(across + bend - rng.uniform(0, 45))
    land.paint(0.8 * ramp(distance + 0.5 * noise(rng, 1.2), width + 1, width - 1), SAND)
    return distance


def _scatter(
    land: Terrain,
    rng: Generator,
    tries: int | np.integer,
    radius: float,
    trunk: float,
    where: NDArray[np.bool_] | None = None,
) -> None:
    """Plants at those of some random points that `where` allows."""
    tone = rng.uniform(0.2, 0.8)
    for row, column in rng.integers(SIDE, size=(int(tries), 2)).tolist():
        if where is None or where[row, column]:
            leaf = _between(DARK_LEAF, LIGHT_LEAF, tone + rng.uniform(-0.45, 0.45))
            growth = rng.uniform(0.7, 1.3)
            land.plant(column - SIDE / 2, row - SIDE / 2, radius * growth, trunk * growth, leaf)


def _fell(land: Terrain, rng: Generator, tries: int | np.integer, where: NDArray[np.bool_]) -> None:
    """Drops trunks, most of them the same way."""
    timber = np.zeros((SIDE, SIDE), np.float32)
    heading = rng.uniform(0, np.pi)
    for row, column in rng.integers(SIDE, size=(int(tries), 2)).tolist():
        angle, steps = rng.normal(heading, 0.5), np.arange(rng.uniform(7, 17))
        rows, columns = (
            np.clip(line, 0, SIDE - 1).astype(int)
            for line in (row + steps * np.sin(angle), column + steps * np.cos(angle))
        )
        timber[rows, columns] = where[row, column]
    land.paint(timber, (0.86, 0.77, 0.60))
    land.height += 1.5 * timber


def _between(first: ArrayLike, second: ArrayLike, share: float) -> Plane:
    return (1 - share) * np.asarray(first, np.float32) + share * np.asarray(second, np.float32)
