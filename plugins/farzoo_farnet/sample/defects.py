"""The seven defects. Each marks the skin and returns how much it covers each point, from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from farzoo_farnet.sample.skin import ACROSS, ALONG, Plane, Skin, folds, noise, ramp


@dataclass(frozen=True)
class Site:
    """Where on the skin a defect lies."""

    along: float
    across: float

    def axes(self, angle: float) -> tuple[Plane, Plane]:
        """Each point's offset from the site, in a direction and at right angles to it."""
        x, y = ALONG - self.along, ACROSS - self.across
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def blot(self, rng: Generator, radius: float, ragged: float) -> Plane:
        """A distance from the site that reaches 1 on the edge of an uneven oval."""
        x, y = self.axes(rng.normal(0, 0.7))
        stretch = rng.uniform(1, 1.4)
        distance = np.sqrt((x / (radius * stretch)) ** 2 + (y * (stretch / radius)) ** 2)
        return distance * np.exp(ragged * (noise(rng, 7) + 0.4 * noise(rng, 2)))

    def nearby(self, rng: Generator, distance: float) -> "Site":
        angle = rng.uniform(0, 2 * np.pi)
        return Site(
            self.along + distance * float(np.cos(angle)), self.across + distance * float(np.sin(angle))
        )


def shriveled(skin: Skin, site: Site, rng: Generator) -> Plane:
    """Deep folds over most of the fruit."""
    cover = ramp(site.blot(rng, rng.uniform(85, 170), 0.05), 1.25, 0.75)
    severity = rng.uniform(0.38, 1)
    ridges = folds(noise(rng, 15, 6) + 0.15 * noise(rng, 3))
    skin.height += 7 * severity * cover * (ridges - 0.6)
    skin.colour *= 1 - 0.75 * severity * cover * (0.85 - ridges)
    skin.gloss *= 1 - 0.5 * cover * (1 - ridges)
    skin.lumpiness += 0.018 * severity
    return cover


def russeting(skin: Skin, site: Site, rng: Generator) -> Plane:
    """A dull, corky, rust-coloured crust that breaks up into freckles."""
    patch = ramp(site.blot(rng, rng.uniform(18, 50), 0.16), 1.4, 0.5)
    grit = noise(rng, 1.2)
    crust = ramp(patch * 3.2 + grit, 1.5, 2.5) * ramp(patch, 0, 0.15)
    skin.paint(
        rng.uniform(0.5, 0.95) * crust, (0.58, rng.uniform(0.32, 0.39), 0.17), 1 + 0.11 * noise(rng, 0.9)
    )
    skin.height += 0.3 * crust * grit
    skin.gloss *= 1 - 0.9 * patch
    return ramp(patch, 0.1, 0.5)


def mild_rot(skin: Skin, site: Site, rng: Generator) -> Plane:
    """One or two soft, dark spots under unbroken skin."""
    distance = site.blot(rng, rng.uniform(12, 28), 0.1)
    if rng.random() < 0.4:
        distance = np.minimum(distance, site.nearby(rng, 32).blot(rng, rng.uniform(8, 14), 0.1))
    cover = ramp(distance, 1.3, 0.7)
    skin.paint(rng.uniform(0.75, 0.97) * cover, (0.11, 0.065, 0.055), 1 + 0.15 * noise(rng, 2))
    skin.height -= 2 * cover
    skin.gloss *= 1 - 0.6 * cover
    return cover


def severe_rot(skin: Skin, site: Site, rng: Generator) -> Plane:
    """A wide, black, collapsed area with mould on it."""
    distance = site.blot(rng, rng.uniform(30, 64), 0.13)
    cover = ramp(distance, 1.15, 0.85)
    skin.paint(0.96 * cover, (0.10, 0.075, 0.06), 1 + 0.25 * noise(rng, 3))
    mould = ramp(distance, 0.85, 0.4) * ramp(noise(rng, 5) + 0.6 * noise(rng, 1.2), -0.6, 1.4)
    skin.paint(rng.uniform(0.1, 0.9) * mould, (0.66, 0.70, 0.62))
    skin.height += cover * (0.9 * noise(rng, 3) - 4)
    skin.gloss *= 1 - 0.85 * cover
    skin.lumpiness += 0.008
    return cover


def peeling(skin: Skin, site: Site, rng: Generator) -> Plane:
    """Pale flesh where the skin has torn away, with a sharp, lifted edge."""
    distance = site.blot(rng, rng.uniform(8, 27), 0.22)
    cover = ramp(distance, 1.04, 0.96)
    edge = ramp(distance, 1.3, 1.0) * (1 - cover)
    flesh = (rng.uniform(0.76, 0.88), rng.uniform(0.56, 0.66), rng.uniform(0.28, 0.38))
    skin.paint(0.35 * edge, (0.22, 0.06, 0.04))
    skin.paint(cover, flesh, 0.82 + 0.2 * ramp(distance, 1, 0.5) + 0.045 * noise(rng, 4, 1))
    skin.height += 0.8 * edge - 0.5 * cover
    skin.gloss *= 1 - 0.85 * cover
    return cover


def cracking(skin: Skin, site: Site, rng: Generator) -> Plane:
    """A long, jagged split, dark inside and pale at the lips. Most run along the fruit."""
    x, y = site.axes(rng.normal(0, 0.3) if rng.random() < 0.75 else rng.uniform(0, np.pi))
    y = y + rng.uniform(-0.003, 0.003) * x * x + 2 * noise(rng, 10) + 0.7 * noise(rng, 2)
    opening = rng.uniform(2.2, 7) * (1 - (x / rng.uniform(28, 78)) ** 2)
    inside = opening - np.abs(y)
    cover = ramp(inside, -1.5, 0)
    skin.paint(0.85 * cover, (0.72, 0.47, 0.22), 1 + 0.12 * noise(rng, 1.2))
    skin.paint(ramp(inside - 0.3 * np.abs(opening), -0.3, 1), (0.09, 0.04, 0.025))
    skin.height -= 0.7 * np.maximum(inside, 0)
    skin.gloss *= 1 - cover
    return cover


def bird_pecking(skin: Skin, site: Site, rng: Generator) -> Plane:
    """One to three deep holes, each ringed with torn flesh."""
    distance = site.blot(rng, rng.uniform(9, 21), 0.13)
    for _ in range(rng.integers(3)):
        distance = np.minimum(distance, site.nearby(rng, 30).blot(rng, rng.uniform(7, 13), 0.13))
    cover = ramp(distance, 1.06, 0.94)
    skin.paint(cover, (0.66, 0.42, 0.19), 1 + 0.16 * noise(rng, 1.2))
    skin.paint(ramp(distance, 0.85, 0.5), (0.09, 0.045, 0.025))
    skin.height += 1.2 * ramp(distance, 1.5, 1.0) - 7 * ramp(distance, 1.0, 0.2)
    skin.gloss *= 1 - cover
    return cover


# In the order of drawing, the widest first, so that none is buried by another.
DEFECTS: dict[str, Callable[[Skin, Site, Generator], Plane]] = {
    "shriveled": shriveled,
    "severe rot": severe_rot,
    "russeting": russeting,
    "mild rot": mild_rot,
    "peeling": peeling,
    "cracking": cracking,
    "bird pecking": bird_pecking,
}


def damage(skin: Skin, labels: tuple[str, ...], rng: Generator) -> dict[str, Plane]:
    """Draws the labels' defects, spaced around the middle of the skin, and returns what each covers."""
    names = [name for name in DEFECTS if name in labels]
    start = rng.uniform(0, 2 * np.pi)
    covers = {}
    for index, name in enumerate(names):
        angle = start + 2 * np.pi * index / len(names)
        reach = rng.uniform(0.7 if len(names) > 1 else 0.2, 1.3)
        site = Site(62 * reach * float(np.cos(angle)), 42 * reach * float(np.sin(angle)))
        covers[name] = DEFECTS[name](skin, site, rng)
    return covers
