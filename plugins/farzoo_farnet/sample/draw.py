"""Writes the jujube sample: `labels.csv`, `images/` and `masks/`."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from farzoo.parts import progress
from farzoo_farnet.sample import JujubeOptions
from farzoo_farnet.sample.camera import photograph, pose
from farzoo_farnet.sample.combinations import combinations
from farzoo_farnet.sample.defects import damage
from farzoo_farnet.sample.skin import healthy_skin


def draw(options: JujubeOptions, folder: Path) -> None:
    (folder / "images").mkdir(parents=True)
    (folder / "masks").mkdir()
    fruits = combinations(options.images)
    # Shuffled, so that a file's name says nothing of its labels.
    np.random.default_rng(0).shuffle(fruits)
    rows = [("image", "labels")]
    with progress("Drawing synthetic jujubes", len(fruits)) as advance:
        for number, labels in enumerate(fruits, start=1):
            stem = f"jujube_{number:04d}"
            picture, masks = _jujube(labels, options.size, np.random.default_rng(number))
            picture.save(folder / "images" / f"{stem}.jpg", quality=92)
            for label, mask in masks.items():
                mask.save(folder / "masks" / f"{stem}_{label}.png")
            rows.append((f"images/{stem}.jpg", ";".join(labels)))
            advance(1)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _jujube(
    labels: tuple[str, ...], size: int, rng: np.random.Generator
) -> tuple[Image.Image, dict[str, Image.Image]]:
    skin = healthy_skin(rng)
    covers = damage(skin, labels, rng)
    body = pose(skin, rng)
    picture = photograph(skin, body, rng).resize((size, size), Image.Resampling.LANCZOS)
    return picture, {label: _binary(body.mask(body.wrap(cover)), size) for label, cover in covers.items()}


def _binary(mask: Image.Image, size: int) -> Image.Image:
    cover = np.asarray(mask.resize((size, size), Image.Resampling.BOX))
    # Relative to the peak, so that a crack thinner than a pixel keeps its mask.
    return Image.fromarray(cover > cover.max() // 2)
