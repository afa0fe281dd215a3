"""Writes the forest sample: `train/<class>/`, `test/<class>/` and `taxonomy.csv`."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from farzoo.parts import progress
from farzoo_ontobag.sample import ForestOptions, non_vegetation, vegetation
from farzoo_ontobag.sample.terrain import Terrain

# The paper's Table 3, in its order.
SCENES: dict[str, Callable[[np.random.Generator], Terrain]] = {
    "buildings": non_vegetation.buildings,
    "degraded land": vegetation.degraded_land,
    "grassland": vegetation.grassland,
    "logged forests": vegetation.logged_forests,
    "orchards": vegetation.orchards,
    "sea": non_vegetation.sea,
    "shrubs": vegetation.shrubs,
    "woodlands": vegetation.woodlands,
}

# The paper's Figure 4, as far as its prose describes it. The rest is placed by sense.
CHILDREN = {
    "land cover": ("primary vegetative area", "non-vegetation"),
    "primary vegetative area": ("natural growth", "artificial growth"),
    "natural growth": ("degraded land", "logged forests", "shrubs", "woodlands"),
    "artificial growth": ("grassland", "orchards"),
    "non-vegetation": ("buildings", "sea"),
}


def draw(options: ForestOptions, folder: Path) -> None:
    splits = {"train": options.train, "test": options.test}
    with progress("Drawing synthetic scenes", len(SCENES) * sum(splits.values())) as advance:
        for split_index, (split, count) in enumerate(splits.items()):
            for class_index, (name, scene) in enumerate(SCENES.items()):
                (folder / split / name).mkdir(parents=True)
                for number in range(1, count + 1):
                    # A seed for each image, so that the test split stays the same whatever `train` is.
                    rng = np.random.default_rng([split_index, class_index, number])
                    picture = scene(rng).photograph(rng)
                    picture = picture.resize((options.size, options.size), Image.Resampling.LANCZOS)
                    picture.save(
                        folder / split / name / f"{split}_{class_index}_{number:04d}.jpg", quality=95
                    )
                    advance(1)
    edges = [(child, parent) for parent, children in CHILDREN.items() for child in children]
    with (folder / "taxonomy.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("child", "parent"), *edges])
