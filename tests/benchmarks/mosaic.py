"""Whether a mosaic's tiles get the verdicts of their images, and what a huge image takes in memory.

    python tests/benchmarks/mosaic.py agree MODEL IMAGES [--most 1000] [--out DIR]
    python tests/benchmarks/mosaic.py memory MODEL IMAGES [--side 20000] [--tile 256] [--strips] [--out DIR]

IMAGES is a folder of square images of one size. They are laid side by side in a GeoTIFF at a made-up place,
and repeated to fill `--side`. `--out` keeps the GeoTIFF and the map.
"""

import argparse
import csv
import json
import math
import shlex
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.warp import transform
from rasterio.windows import Window
from scale import farzoo as measure

import farzoo
from farzoo.data.walk import find_images

CRS, PLACE = "EPSG:32633", rasterio.Affine(10, 0, 400_000, 0, -10, 5_500_000)


def write_mosaic(path, files, height, width, **layout):
    images = np.array([Image.open(file).convert("RGB") for file in files])
    side, across = images.shape[1], math.ceil(width / images.shape[1])
    shape = {"height": height, "width": width, "count": 3, "dtype": "uint8"}
    with (
        rasterio.Env(GDAL_CACHEMAX=64_000_000),
        rasterio.open(path, "w", crs=CRS, transform=PLACE, **shape, **layout) as file,
    ):
        for row, top in enumerate(range(0, height, side)):
            strip = np.hstack(images[np.arange(row * across, (row + 1) * across) % len(images)])
            strip = strip[: height - top, :width]
            file.write(np.moveaxis(strip, -1, 0), window=Window(0, top, width, len(strip)))


def agree(model, files, folder):
    side = Image.open(files[0]).width
    down = max(n for n in range(1, math.isqrt(len(files)) + 1) if len(files) % n == 0)
    across = len(files) // down
    write_mosaic(folder / "mosaic.tif", files, down * side, across * side)
    predictor = farzoo.load(model)
    made = farzoo.predict_tiles(predictor, folder / "mosaic.tif", side, out=folder / "mosaic-tiles.csv")
    with made.rows.open(encoding="utf-8-sig") as file:
        pairs = list(zip(csv.DictReader(file), predictor.predict(files), strict=True))
    same = sum(row["labels"] == ";".join(alone.labels) for row, alone in pairs)
    gap = max(abs(float(row[f"p:{label}"]) - p) for row, alone in pairs for label, p in alone.scores.items())
    offsets = []
    for number, feature in enumerate(json.loads(made.geojson.read_text())["features"]):
        ring = np.array(feature["geometry"]["coordinates"][0][:4])
        centre = np.mean(transform("EPSG:4326", CRS, *ring.T), axis=1)
        offsets.append(
            math.dist(centre, PLACE @ ((number % across + 0.5) * side, (number // across + 0.5) * side))
        )
    print(f"{same} of {len(pairs)} tiles have their image's labels; the scores differ by at most {gap:.1g}")
    print(f"{len(offsets)} polygons lie within {max(offsets):.1g} m of their place")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["agree", "memory"])
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("--most", type=int, default=1000)
    parser.add_argument("--side", type=int, default=20_000)
    parser.add_argument("--tile", type=int, default=256)
    parser.add_argument("--strips", action="store_true", help="store the GeoTIFF in strips, not in blocks")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    files = list(find_images([args.images]))
    files = files[:: math.ceil(len(files) / args.most)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if args.what == "agree":
            agree(args.model, files, folder)
        else:
            write_mosaic(folder / "huge.tif", files, args.side, args.side, tiled=not args.strips)
            words = [args.model, folder / "huge.tif", "--tile", args.tile, "--out", folder / "huge-tiles.csv"]
            measure(f"{args.side} x {args.side} pixels", f"predict {shlex.join(map(str, words))}")


if __name__ == "__main__":
    main()
