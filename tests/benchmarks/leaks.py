"""Makes data sets in which a split that divides one object's shots gives too good a score.

    python tests/benchmarks/leaks.py shifted|augmented DATA OUT [--objects 150]
    python tests/benchmarks/leaks.py ungrouped DATA OUT
    farzoo train fast --data OUT

`shifted` takes six slightly moved shots of each photo, and `augmented` three copies as a labelling service
makes them. Each object gets one of two labels at random, so an honest test accuracy is 0.5, and the files'
names say nothing. `ungrouped` is DATA without its groups and splits. OUT/objects.json has the true objects.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from farzoo.data.read import read_table
from farzoo.data.spreadsheet import write_csv


def cropped(image, random, least):
    share = random.uniform(least, min(1, least + 0.2))
    left, top = random.uniform(0, 1 - share, 2) * image.size
    return image.resize(image.size, box=(left, top, left + share * image.width, top + share * image.height))


def shifted(image, random):
    left, top = random.uniform(0, 0.06, 2) * image.size
    image = image.crop((left, top, left + 0.94 * image.width, top + 0.94 * image.height))
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.95, 1.05))


def augmented(image, random):
    image = image.resize((416, 416))
    if (turn := random.integers(8)) < 7:
        image = image.transpose(Image.Transpose(turn))
    image = cropped(image, random, 0.8).rotate(random.uniform(-15, 15), Image.Resampling.BILINEAR)
    image = ImageEnhance.Brightness(image).enhance(random.uniform(0.75, 1.25))
    pixels = np.array(image.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.5))))
    specks = random.random(pixels.shape[:2]) < random.uniform(0, 0.02)
    pixels[specks] = random.integers(2, size=(specks.sum(), 1)) * 255
    return Image.fromarray(pixels)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=["shifted", "augmented", "ungrouped"])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--objects", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    table, random, rows, objects = read_table(args.data), np.random.default_rng(args.seed), [], {}
    args.out.mkdir(parents=True)

    def add(labels, owner, suffix=".jpg"):
        name = random.bytes(6).hex() + suffix
        rows.append((name, labels))
        objects[name] = owner
        return args.out / name

    if args.kind == "ungrouped":
        for row, path in enumerate(table.paths):
            shutil.copy(path, add(";".join(table.labels_of(row)), table.groups[row] or str(row), path.suffix))
    else:
        change, count = (shifted, 6) if args.kind == "shifted" else (augmented, 3)
        for place, row in enumerate(random.permutation(len(table))[: args.objects]):
            image = Image.open(table.paths[row]).convert("RGB")
            for _ in range(count):
                change(image, random).save(add("ab"[place % 2], str(row)), quality=85)
    write_csv(args.out / "labels.csv", ("image", "labels"), rows)
    (args.out / "objects.json").write_text(json.dumps(objects))


if __name__ == "__main__":
    main()
