"""Time and peak memory at one size and at ten times that size.

    python tests/benchmarks/scale.py files [--most 100000]
    python tests/benchmarks/scale.py train DATA
    python tests/benchmarks/scale.py fit [--most 30000]

`files` checks and predicts small synthetic images. `train` trains on DATA and on ten altered copies of it, at
FAR-Net's input size, with an empty cache. Both use a tiny network with random weights, so that what they show
is farzoo's own cost. `fit` fits ontobag on synthetic feature rows as wide as forest-ontobag's.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from farzoo.data.read import read_table
from farzoo.data.spreadsheet import write_csv

TINY = "--set backbone.name=test_resnet --set backbone.pretrained=false --set epochs_scale=0.01"

FIT = """
import sys, torch
from farzoo.parts import Context, Taxonomy, build_part
rows, labels = int(sys.argv[1]), tuple(map(str, range(10)))
tree = Taxonomy([(label, "abc"[int(label) % 3]) for label in labels] + [(node, "all") for node in "abc"])
classes = torch.arange(rows) % 10
features = torch.randn(rows, 4608)
features[:, :40] += torch.randn(10, 40)[classes] * 0.7
context = Context("single-label", labels, (1,) * 10, tree)
part = build_part("classifier", {"part": "ontobag"}, ((4608,),), context)
part.fit(features, torch.eye(10, dtype=torch.int8)[classes], torch.arange(rows))
"""


def measure(title, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{title:32}{time.perf_counter() - start:7.0f} s{gigabytes:7.2f} GB", flush=True)


def farzoo(title, command):
    measure(title, "-m", "farzoo", *shlex.split(command))


def files(most):
    random = np.random.default_rng(0)
    for count in (100, most // 10, most):
        for index in range(count):
            path = Path(f"{count}/{index % 2}/{index}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((64, 64)).save(path)
    farzoo("train, 100 images", f"train fast --data 100 --out run --set image_size=64 {TINY}")
    for count in (most // 10, most):
        farzoo(f"check, {count} images", f"check {count}")
        farzoo(f"predict, {count} images", f"predict run {count} --out {count}.csv")


def train(data):
    table, rows = read_table(data), []
    for row, path in enumerate(table.paths):
        image = Image.open(path).convert("RGB")
        for copy in range(10):
            name = f"{row}-{copy}.jpg"
            ImageChops.offset(image, copy * image.width // 10, 0).save(name)
            rows.append((name, ";".join(table.labels_of(row)), f"image {row}"))
    for chosen in (rows[::10], rows):
        os.environ["FARZOO_CACHE"] = f"cache-{len(chosen)}"
        write_csv(Path(f"{len(chosen)}.csv"), ("image", "labels", "group"), chosen)
        farzoo(f"train, {len(chosen)} images", f"train jujube-farnet --data {len(chosen)}.csv {TINY}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["files", "train", "fit"])
    parser.add_argument("data", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--most", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FARZOO_CACHE"] = "cache"
        if args.what == "files":
            files(args.most or 100_000)
        elif args.what == "train":
            train(args.data)
        else:
            for rows in ((args.most or 30_000) // 10, args.most or 30_000):
                measure(f"ontobag, {rows} rows", "-c", FIT, str(rows))


if __name__ == "__main__":
    main()
