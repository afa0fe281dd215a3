"""Wraps a skin around a fruit, lays it on the belt, and lights it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from farzoo_farnet.sample.skin import COLUMNS, ROWS, Plane, Skin, noise, ramp

SIDE = 299
_X = np.arange(SIDE, dtype=np.float32)[None, :] - SIDE / 2
_Y = _X.T


@dataclass(frozen=True)
class Body:
    """A fruit as the camera sees it. Each array has one entry for each pixel of the fruit."""

    angle: float
    pixels: NDArray[np.intp]
    """Flat indices into the picture."""
    points: NDArray[np.intp]
    """Flat indices into the skin."""
    normals: Plane
    """3 x N: along the fruit, across it, and towards the camera."""
    opacity: Plane

    def wrap(self, plane: Plane) -> Plane:
        return plane.reshape(*plane.shape[:-2], -1).take(self.points, axis=-1)

    def mask(self, values: Plane) -> Image.Image:
        """Values from 0 to 1 for the fruit's pixels, as a grey picture that is black elsewhere."""
        grey = np.zeros(SIDE * SIDE, np.uint8)
        grey[self.pixels] = 255 * values * self.opacity
        return Image.fromarray(grey.reshape(SIDE, SIDE))


def pose(skin: Skin, rng: Generator) -> Body:
    """A blunt, slightly tapered and bent solid of revolution, at any angle."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    length = rng.uniform(102, 124)
    width = length * rng.uniform(0.6, 0.74)
    x, y = _X - rng.uniform(-11, 11), _Y - rng.uniform(-11, 11)
    along, across = (x * cos + y * sin) / length, (y * cos - x * sin) / width
    pixels: NDArray[np.intp] = np.flatnonzero((np.abs(along) < 1.1) & (np.abs(across) < 1.2))
    along, across = along.take(pixels), across.take(pixels)

    lumps = 1 + skin.lumpiness * noise(rng, 9, shape=(SIDE, SIDE)).take(pixels)
    across = (across + rng.uniform(-0.08, 0.08) * along**2) * (1 + rng.uniform(0, 0.13) * along) * lumps
    stem_hollow = 0.05 * np.exp(-20 * across**2) * (along < 0)
    along = along * (1 + stem_hollow) * lumps

    bluntness = rng.uniform(2.3, 3.0)
    girth = 1 - np.abs(along) ** bluntness
    inside = np.flatnonzero(girth > across**2)
    pixels, along, across, girth = pixels[inside], along[inside], across[inside], girth[inside]
    depth = np.sqrt(girth - across**2)
    slope = np.sign(along) * np.abs(along) ** (bluntness - 1) * (bluntness * width / length / 2)

    # Arcs, not chords, so that marks are foreshortened towards the outline.
    row = (np.arctan2(across, depth + 0.15) / np.pi + 0.5) * (ROWS - 1)
    column = (np.arcsin(0.85 * along) / np.arcsin(np.float32(0.85)) + 1) * ((COLUMNS - 1) / 2)
    points = np.rint(row).astype(np.intp) * COLUMNS + np.rint(column).astype(np.intp)
    return Body(angle, pixels, points, _unit(np.stack([slope, across, depth])), ramp(depth**2, 0, 0.04))


def photograph(skin: Skin, body: Body, rng: Generator) -> Image.Image:
    lamp_angle = rng.uniform(0, 2 * np.pi)
    picture = _belt(body, lamp_angle, rng).reshape(3, -1)
    fruit = _shade(skin, body, lamp_angle - body.angle, rng)
    exposure = 255 * rng.uniform(0.85, 1.12) * rng.uniform(0.99, 1.01, 3)
    bands = []
    for channel, lit, gain in zip(picture, fruit, exposure.tolist(), strict=True):
        behind = channel.take(body.pixels)
        channel[body.pixels] = behind + body.opacity * (lit - behind)
        bands.append(Image.fromarray(np.clip(channel * gain, 0, 255).astype(np.uint8).reshape(SIDE, SIDE)))
    return Image.merge("RGB", bands).filter(ImageFilter.BoxBlur(rng.uniform(0.15, 0.45)))


def _shade(skin: Skin, body: Body, lamp_angle: float, rng: Generator) -> Plane:
    """Blinn-Phong shading, with a tight highlight and a broad sheen."""
    rise_across, rise_along = body.wrap(np.array(np.gradient(skin.height), np.float32))
    normals = body.normals.copy()
    normals[0] -= rise_along
    normals[1] -= rise_across
    normals = _unit(normals)
    lamp = _unit(np.array([np.cos(lamp_angle), np.sin(lamp_angle), rng.uniform(1.1, 2.2)], np.float32))
    halfway = _unit(lamp + np.array([0, 0, 1], np.float32))
    diffuse = 0.3 + 0.12 * normals[2] + 0.66 * np.maximum(np.einsum("i,in->n", lamp, normals), 0)
    off_mirror = np.minimum(1 - np.einsum("i,in->n", halfway, normals), 0.5)
    shine = 0.42 * np.exp(-rng.uniform(60, 130) * off_mirror) + 0.11 * np.exp(-10 * off_mirror)
    return body.wrap(skin.colour) * diffuse + body.wrap(skin.gloss) * shine


def _belt(body: Body, lamp_angle: float, rng: Generator) -> Plane:
    """The belt, brighter towards the lamp, with the fruit's shadow on it: 3 x SIDE x SIDE."""
    cos, sin = float(np.cos(lamp_angle)), float(np.sin(lamp_angle))
    # The shadow is soft, so a quarter of the resolution serves.
    outline = body.mask(body.opacity).reduce(4)
    throw = rng.uniform(2, 4)
    cast = outline.rotate(0, translate=(round(-throw * cos), round(-throw * sin))).filter(
        ImageFilter.GaussianBlur(2.2)
    )
    shadow = np.asarray(cast.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
    light = 1 + 0.0004 * cos * _X - 2e-6 * _X**2 + (0.0004 * sin * _Y - 2e-6 * _Y**2)
    light += 0.01 * noise(rng, 4, 0.6, shape=(SIDE, SIDE))
    light *= 1 - rng.uniform(0.45, 0.65) / 255 * shadow
    return np.array([0.80, 0.82, 0.83], np.float32)[:, None, None] * light


def _unit(vectors: Plane) -> Plane:
    return vectors / np.sqrt((vectors * vectors).sum(axis=0))
