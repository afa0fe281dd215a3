"""The plots with a row and a column for each label."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

from farzoo.evaluation.metrics import confusion, errors
from farzoo.inference.record import Record
from farzoo.reports.figures import BLUE, FAINT, INK, RED, SOFT, short
from farzoo.reports.tree import tree_order
from farzoo.tasks.thresholds import Flags, Floats, Targets

MOST_ROWS = 100
_MOST_WITH_NUMBERS = 24
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - 0.5


def confusion_matrix(record: Record, targets: Targets, predicted: Flags) -> Figure:
    """In the taxonomy's order, with a box around siblings. Of too many labels, those with most errors."""
    worst = set(np.argsort(-errors(targets, predicted).sum(axis=0), kind="stable")[:MOST_ROWS])
    order = [column for column in tree_order(record) if column in worst]
    names = [record.labels[column] for column in order]
    counts = confusion(targets[:, order], predicted[:, order])
    boxes = [len(list(run)) for _, run in groupby(names, record.tree.parents)] if record.tree else []
    if counts[-1].any() or counts[:, -1].any():
        names.append("(none)" if len(order) == len(record.labels) else "(other)")
    counts = counts[: len(names), : len(names)]
    shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    shades[len(order) :] = np.sqrt(counts[len(order) :] / np.maximum(counts.sum(axis=0), 1))
    title = "Rows: the true label. Columns: the predicted one."
    return _matrix(names, shades, counts, title, RED, boxes)


def label_weights(labels: Sequence[str], weights: Floats | None) -> Figure | None:
    if weights is None or not 1 < len(labels) <= MOST_ROWS:
        return None
    shades = weights / (weights.max() or 1)
    return _matrix(labels, shades, np.char.mod("%.2f", weights), "Each row draws on the columns.", BLUE, [])


def _matrix(
    names: Sequence[str], shades: Floats, cells: NDArray[Any], title: str, off_diagonal: str, boxes: list[int]
) -> Figure:
    size = len(names)
    numbered = size <= _MOST_WITH_NUMBERS
    cell_inches = float(np.clip(4.2 / size, 0.33, 0.8)) if numbered else min(0.2, 9.4 / size)
    font = min(9.5, cell_inches * 62)
    figure = Figure((size * cell_inches,) * 2)
    # Names are plain texts: a tick for each would take several times as long to draw.
    axes = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    axes.spines[:].set_visible(True)
    axes.set_title(title, size=9.5, color=SOFT, weight="normal")
    edges = np.arange(1, size) - 0.5
    for lines in (axes.hlines, axes.vlines):
        lines(edges, -0.5, size - 0.5, color=FAINT, linewidth=0.4, alpha=0.5, zorder=0)

    rows, columns = np.nonzero(shades)
    colours = to_rgba_array([off_diagonal, BLUE])[(rows == columns).astype(int)]
    colours[:, 3] = 0.08 + 0.92 * shades[rows, columns]
    squares = np.column_stack([columns, rows])[:, None] + _CORNERS
    axes.add_collection(PolyCollection(list(squares), facecolors=colours, linewidths=0), autolim=False)
    if numbered:
        centred: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": 9, "in_layout": False}
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            colour = "white" if shades[row, column] > 0.65 else INK
            axes.text(column, row, str(cells[row, column]), color=colour, **centred)
    if len(boxes) > 1:
        ends = np.cumsum(boxes)
        frames = [(_CORNERS + 0.5) * side + end - side - 0.5 for side, end in zip(boxes, ends, strict=True)]
        axes.add_collection(PolyCollection(frames, facecolors="none", edgecolors=INK, linewidths=0.7))

    gap = 0.5 + 0.06 / cell_inches
    slant = 40 if numbered else 90
    outside: dict[str, Any] = {"ha": "right", "va": "center", "size": font, "rotation_mode": "anchor"}
    for place, name in enumerate(map(short, names)):
        axes.text(-gap, place, name, **outside)
        axes.text(place, size - 1 + gap, name, rotation=slant, **outside)
    return figure
