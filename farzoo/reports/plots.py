"""The plots of scores, losses and intervals. Each is None where there is nothing to draw."""

from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from farzoo.data.sample import UNKNOWN
from farzoo.evaluation.intervals import Interval
from farzoo.evaluation.metrics import reliability
from farzoo.reports.figures import BLUE, COLOURS, FAINT, GREEN, ORANGE, RED, SOFT, short, unit_square
from farzoo.reports.tables import verdict
from farzoo.tasks.thresholds import Floats, Targets

_WEAKEST_NAMED = 6
_MOST_CURVES = 100
_GRID_LABELS = 4
_MOST_POINTS = 120


def curves(per_label: Mapping[str, Mapping[str, Any]], targets: Targets, scores: Floats) -> Figure | None:
    """Precision-recall and ROC. Where labels outnumber colours, only the weakest are named."""
    labels, rows = list(per_label), list(per_label.values())
    ranked = sorted((c for c, row in enumerate(rows) if row["ap"] is not None), key=lambda c: rows[c]["ap"])
    if not ranked:
        return None
    named = sorted(ranked) if len(ranked) <= len(COLOURS) else ranked[:_WEAKEST_NAMED]
    others = ranked[len(named) :]
    figure = Figure((10.2, 3.9))
    left, right = figure.subplots(1, 2, gridspec_kw={"left": 0.05, "right": 0.8, "wspace": 0.22})
    unit_square(left, "Recall", "Precision", "Precision and recall")
    unit_square(right, "False-positive rate", "Recall", "ROC")
    right.plot([0, 1], [0, 1], color=FAINT, linewidth=1, linestyle=":")

    def draw(column: int, **look: Any) -> Line2D:
        known = targets[:, column] != UNKNOWN
        pair = targets[known, column], scores[known, column]
        precision, recall, _ = precision_recall_curve(*pair, drop_intermediate=True)
        precision[-1] = precision[-2]  # scikit-learn ends on a precision of 1 that no threshold gives
        left.plot(recall, precision, drawstyle="steps-post", **look)
        return right.plot(*roc_curve(*pair)[:2], **look)[0]

    grey = [draw(c, color=FAINT, linewidth=0.6) for c in others[:: 1 + len(others) // _MOST_CURVES]]
    lines = [draw(column, color=colour) for column, colour in zip(named, COLOURS, strict=False)]
    for column, colour in zip(named, COLOURS, strict=False):
        if rows[column]["precision"] is not None:
            left.plot(rows[column]["recall"], rows[column]["precision"], "o", color=colour, mec="white", ms=7)
    names = [f"{short(labels[column])} (AP {rows[column]['ap']:.2f})" for column in named]
    names += [f"{len(others)} stronger labels"] if others else []
    right.legend(lines + grey[:1], names, loc="upper left", bbox_to_anchor=(1.02, 1), handlelength=1.2)
    return figure


def confidence_grid(labels: Sequence[str], targets: Targets, scores: Floats) -> Figure | None:
    """The scores of the most frequent labels, pair by pair, coloured by the truth."""
    frequent = np.argsort(-(targets == 1).sum(axis=0), kind="stable")[:_GRID_LABELS]
    if not (pairs := list(combinations(frequent, 2))):
        return None
    columns, rows = min(3, len(pairs)), (len(pairs) + 2) // 3
    figure = Figure((3.5 * columns, 3 * rows))
    spacing = {"left": 0.05, "right": 0.98, "top": 0.96, "bottom": 0.08, "wspace": 0.22, "hspace": 0.25}
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw=spacing)
    kinds = {
        "Neither is true": (0, 0, FAINT, "o"),
        "The label below is true": (1, 0, BLUE, "o"),
        "The label at the side is true": (0, 1, ORANGE, "^"),
        "Both are true": (1, 1, GREEN, "s"),
    }
    shown = {}
    for axes, (x, y) in zip(grid.flat, pairs, strict=True):
        unit_square(axes, short(labels[x]), short(labels[y]), steps=2)
        for kind, (x_true, y_true, colour, marker) in kinds.items():
            images = np.flatnonzero((targets[:, x] == x_true) & (targets[:, y] == y_true))
            if len(images := images[:: 1 + len(images) // _MOST_POINTS]):
                points = scores[images, x], scores[images, y]
                (shown[kind],) = axes.plot(*points, marker, color=colour, ms=5, mew=0, alpha=0.7)
    if names := [kind for kind in kinds if kind in shown]:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "ncols": min(4, 2 * columns)}
        grid[0, 0].legend([shown[kind] for kind in names], names, markerscale=1.5, handletextpad=0, **place)
    return figure


def calibration(targets: Targets, scores: Floats) -> Figure | None:
    claimed, true, counts = reliability(targets, scores)
    if not len(counts):
        return None
    figure = Figure((5, 4))
    axes = figure.subplots()
    unit_square(axes, "Predicted probability", "Share that is true")
    axes.plot([0, 1], [0, 1], color=SOFT, linewidth=1, linestyle=":")
    axes.plot(claimed, true, color=BLUE, linewidth=1, alpha=0.5)
    areas = 16 + 130 * np.sqrt(counts / counts.max())
    axes.scatter(claimed, true, areas, color=BLUE, zorder=3, clip_on=False)
    above: dict[str, Any] = {"xytext": (0, 9), "textcoords": "offset points", "ha": "center"}
    for x, y, count in zip(claimed, true, counts, strict=True):
        axes.annotate(f"{count:,}", (x, y), size=8, color=SOFT, **above)
    return figure


def losses(history: Sequence[Mapping[str, Any]]) -> Figure | None:
    """One panel for each stage, from the rows of `history.csv`."""
    stages = [list(rows) for _, rows in groupby(history, lambda row: row["stage"])]
    if not stages:
        return None
    figure = Figure((min(11.5, 2.6 * len(stages) + 4), 2.9))
    panels = figure.subplots(1, len(stages), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08})[0]
    for number, (axes, rows) in enumerate(zip(panels, stages, strict=True), start=1):
        epochs = [row["epoch"] for row in rows]
        for key, name, colour in (("train_loss", "Training", BLUE), ("val_loss", "Validation", ORANGE)):
            values = np.array([row[key] for row in rows], float)
            axes.plot(epochs, values, "o-", color=colour, label=name, ms=4 if len(rows) < 40 else 0)
        title = f"{number}. {short(rows[0]['stage'])}"
        axes.set(title=title, xlabel="Epoch", xlim=(epochs[0] - 0.5, epochs[-1] + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panels[0].set(ylabel="Loss", ylim=(0, None))
    panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def intervals(
    title: str,
    figures: Mapping[str, tuple[float | None, Interval | None]],
    differences: Mapping[str, Mapping[str, float] | None],
) -> Figure:
    """Each recipe's headline figure, and its paired difference from the first recipe."""
    figure = Figure((9.6, 0.6 + 0.42 * len(figures)))
    left, right = figure.subplots(1, 2, sharey=True, gridspec_kw={"right": 0.98, "wspace": 0.1})
    right.axvline(0, color=SOFT, linewidth=1)
    for row, (name, (mean, ends)) in enumerate(figures.items()):
        marks = [(left, mean, ends, BLUE)]
        if gap := differences[name]:
            colour = {"better": GREEN, "worse": RED}.get(verdict(gap), SOFT)
            marks.append((right, gap["mean"], (gap["low"], gap["high"]), colour))
        for axes, middle, line, colour in marks:
            if line:
                axes.plot(line, [row, row], color=colour, linewidth=3, alpha=0.45)
            if middle is not None:
                axes.plot(middle, row, "o", color=colour, ms=7)
    left.set_yticks(range(len(figures)), list(map(short, figures)))
    left.set(title=title, ylim=(len(figures) - 0.5, -0.5))
    left.set_xlim(right=min(left.get_xlim()[1], 1.005))
    right.set(title=f"Difference from {short(next(iter(figures)))}")
    for axes in (left, right):
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return figure
