"""The pointing game: how often a true label's heat map peaks inside a true box of that label.

    python tests/benchmarks/pointing.py MODEL BOXES.csv [--data PATH]

BOXES.csv has the columns image, label, x0, y0, x1, y1, in pixels of the upright image.
Each pair of a test image and a true label that has a box counts once, whether or not the model gives it.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from farzoo.api.explain import look
from farzoo.data.formats import ImageError
from farzoo.data.limits import MAX_PIXELS
from farzoo.evaluation.intervals import mean_interval
from farzoo.model.storage import read_model
from farzoo.reports.overlay import peak
from farzoo.reports.page import photo
from farzoo.runs.labelled import read_for
from farzoo.runs.models import find_model


def read_boxes(path):
    boxes = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            boxes[row["image"], row["label"]].append([float(row[key]) for key in ("x0", "y0", "x1", "y1")])
    return boxes


def inside(point, size, boxes):
    x, y = np.multiply(point, size)
    return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes)


def play(model, boxes, data, device):
    """For each pair: its label, its group, and whether the peak and the centre hit."""
    found = find_model(model)
    saved, (table, _) = read_model(found.file), read_for(found, data, {})
    record = saved.record
    table = table.take(table.splits == "test").with_labels(record.labels, record.task)
    every_label = range(len(record.labels))
    for row, seen in enumerate(look(saved.runner(device), record, list(table.paths), every_label)):
        if isinstance(seen, ImageError):
            raise SystemExit(f"Cannot read {table.paths[row]}: {seen}")
        name, size = table.names[row], photo(table.paths[row], record.decoding, MAX_PIXELS).size
        for label in table.labels_of(row):
            if own := boxes.get((name, label)) or boxes.get((Path(name).name, label)):
                points = peak(seen.heat[record.labels.index(label)]), (0.5, 0.5)
                yield label, table.groups[row] or name, *(inside(point, size, own) for point in points)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("boxes", type=Path)
    parser.add_argument("--data", help="Where the model is not in its run folder.")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    pairs = list(play(args.model, read_boxes(args.boxes), args.data, args.device))
    if not pairs:
        raise SystemExit(f"{args.boxes} has no box for a true label of a test image.")
    labels, groups, peaks, centres = map(np.array, zip(*pairs, strict=True))
    print("| Label | Pairs | Peak in a box | Centre in a box |\n|---|--:|--:|--:|")
    for name, rows in [*((label, labels == label) for label in np.unique(labels)), ("all", slice(None))]:
        print(f"| {name} | {len(peaks[rows])} | {peaks[rows].mean():.1%} | {centres[rows].mean():.1%} |")
    gain = peaks.astype(int) - centres
    if ends := mean_interval(gain, groups, (-1, 1)):
        print(f"\nPeak less centre: {gain.mean():+.1%} (95%, by group: {ends[0]:+.1%} to {ends[1]:+.1%}).")


if __name__ == "__main__":
    main()
