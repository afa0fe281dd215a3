"""How many planted label errors `review` puts at the top of its ranking.

    python tests/benchmarks/label_noise.py DATA [--seed N]

Flips one label on 5% of the training images, in a temporary table. DATA must give its splits.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

import farzoo
from farzoo.data.read import read_table
from farzoo.data.spreadsheet import ENCODING, write_csv

FLIPPED = 0.05
TOP = 0.1


def write_noisy(data, seed, path):
    """Gives the paths of the images whose labels it changed."""
    table, random = read_table(data), np.random.default_rng(seed)
    train = np.flatnonzero(table.splits == "train")
    if not len(train):
        raise SystemExit(f"{data} gives no train split.")
    flipped = random.choice(train, round(FLIPPED * len(train)), replace=False)
    targets = table.targets.copy()
    for row in flipped:
        if table.task == "single-label":
            targets[row] = np.roll(targets[row], random.integers(1, len(table.labels)))
        else:
            targets[row, random.choice(np.flatnonzero(targets[row] >= 0))] ^= 1
    cells = np.array(["0", "1", "?"])[targets].tolist()
    rows = zip(table.paths, table.splits, table.groups, *zip(*cells, strict=True), strict=True)
    write_csv(path, ("image", "split", "group", *table.labels), rows)
    return set(map(str, table.paths[flipped]))


def report(review_table, flipped):
    with Path(review_table).open(encoding=ENCODING, newline="") as file:
        ranking = [row for row in csv.DictReader(file) if row["doubt"]]
    for name, rows in (("all", ranking), ("training", [row for row in ranking if row["split"] == "train"])):
        top = rows[: int(TOP * len(rows))]
        found = len(flipped & {row["image"] for row in top})
        share = found / len(flipped)
        print(f"Top {len(top)} of {len(rows)} ({name} images): {found} of {len(flipped)}, {share:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="Seeds the flips. The ranking was chosen on 0.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        flipped = write_noisy(arguments.data, arguments.seed, folder / "labels.csv")
        run = farzoo.train("fast", folder / "labels.csv", out=folder / "run")
        report(farzoo.review(run.folder, out=folder / "review")["table"], flipped)


if __name__ == "__main__":
    main()
