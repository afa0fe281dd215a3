"""Draws a map as a PNG: the image, its class map, and a legend."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray
from PIL import Image

from farzoo.data.names import counted
from farzoo.files import OutputFile
from farzoo.geo.canvas import NO_DATA, NO_LABEL, OTHER, SIDE, UNREADABLE, Canvas
from farzoo.reports.figures import COLOURS, INK, SOFT, plotting, short

_SOFTWARE = "farzoo predict"
_DPI = 130
_MOST_COLOURS = 80
_LEGEND_ROWS = 29
_TOLD_APART = 12  # with more colours than this, tiles are numbered too
_ROOM_FOR_NUMBER, _ROOM_FOR_DOT = 22, 8  # a tile's side on the canvas
_FIXED = {
    NO_LABEL: ("no label", "#dfe3e8"),
    OTHER: ("rarer verdicts", "#8a929c"),
    UNREADABLE: ("unreadable", "#000000"),
    NO_DATA: ("no data", "#ffffff"),
}
# The Chinese, Japanese and Korean that matplotlib's own font lacks, on Linux, Windows and macOS.
_MORE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class _Entry:
    name: str
    colour: Colour
    tiles: int
    number: int | None = None


def is_map_picture(path: Path) -> bool:
    with path.open("rb") as file:  # outside the `try`, since a locked file may still be a map
        try:
            return Image.open(file, formats=["PNG"]).info.get("Software") == _SOFTWARE
        except (OSError, Image.DecompressionBombError):
            return False


def save_map(canvas: Canvas, tile: int, title: str, output: OutputFile) -> None:
    fonts = ["sans-serif", "DejaVu Sans", *(name for name in _MORE_FONTS if name in get_font_names())]
    with (
        plotting(output.path.parent, synthetic=canvas.record.synthetic),
        rc_context({"font.family": fonts, "axes.grid": False}),
        output.writing() as draft,
    ):
        draw_map(canvas, tile, title).savefig(
            draft, format="png", dpi=_DPI, bbox_inches="tight", metadata={"Software": _SOFTWARE}
        )


def draw_map(canvas: Canvas, tile: int, title: str) -> Figure:
    entries = _entries(canvas)
    colours = np.tile(to_rgb(_FIXED[OTHER][1]), (NO_LABEL + len(canvas.class_of), 1))
    for index, entry in entries.items():
        colours[index] = entry.colour
    figure, photo, classes = _panels(*canvas.class_map.shape)
    for axes, pixels in ((photo, canvas.photo), (classes, colours[canvas.class_map])):
        axes.imshow(
            pixels, extent=(0, canvas.width, canvas.height, 0), interpolation="nearest", aspect="auto"
        )
        axes.spines[:].set_visible(True)
    photo.set_title(short(title))
    model = f"model {canvas.record.marked_id}"
    classes.set_title(f"{counted(canvas.counts.total(), 'tile')} of {tile} px, {model}")

    handles: list[Patch | Line2D] = [Patch(fc=entry.colour, ec=SOFT, lw=0.5) for entry in entries.values()]
    names = [
        f"{f'{entry.number}. ' if entry.number else ''}{entry.name} ({entry.tiles:,})"
        for entry in entries.values()
    ]
    if canvas.to_review:
        dotted = tile * canvas.scale >= _ROOM_FOR_DOT
        handles.append(Line2D([], [], ls="", marker="o" if dotted else "", mfc="white", mec=INK))
        names.append(f"to review ({canvas.to_review:,}){'' if dotted else ': too small to mark'}")
    _mark_tiles(classes, canvas, tile, entries)
    columns = math.ceil(len(names) / _LEGEND_ROWS)
    figure.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), ncols=columns, borderaxespad=0)
    return figure


def _panels(height: int, width: int) -> tuple[Figure, Axes, Axes]:
    """Side by side, or one above the other for a wide image. No pixel of the canvas is lost."""
    # A narrow strip is stretched, to leave room for its title and ticks.
    across, down, gap = max(width, SIDE / 3) / _DPI, max(height, SIDE / 9) / _DPI, 0.7
    if width > 1.5 * height:
        figure, grid = Figure((across, 2 * down + gap)), (2, 1)
    else:
        figure, grid = Figure((2 * across + gap, down)), (1, 2)
    figure.subplots_adjust(0, 0, 1, 1, wspace=gap / across, hspace=gap / down)
    return figure, figure.add_subplot(*grid, 1), figure.add_subplot(*grid, 2)


def _entries(canvas: Canvas) -> dict[int, _Entry]:
    """The legend, by class. A label keeps its colour from map to map, unless there are too many."""
    names = {index: labels for labels, index in canvas.class_of.items() if labels}
    ranked = [index for index, _ in canvas.counts.most_common() if index in names]
    single = [index for index, labels in names.items() if len(labels) == 1]
    order = list(dict.fromkeys(single + ranked))
    order = order if len(order) <= _MOST_COLOURS else ranked[:_MOST_COLOURS]
    colours = dict(zip(order, _distinct_colours(len(order)), strict=False))
    shown = [index for index in order if canvas.counts[index]]
    entries = {
        index: _Entry(
            _name(names[index]),
            colours[index],
            canvas.counts[index],
            number if len(shown) > _TOLD_APART else None,
        )
        for number, index in enumerate(shown, 1)
    }
    counts = canvas.counts + Counter({OTHER: sum(canvas.counts[index] for index in ranked[len(shown) :])})
    return entries | {
        index: _Entry(name, to_rgb(colour), counts[index])
        for index, (name, colour) in _FIXED.items()
        if counts[index]
    }


def _name(labels: tuple[str, ...]) -> str:
    more = f" + {len(labels) - 3} more" if len(labels) > 3 else ""
    return " + ".join(map(short, labels[:3])) + more


def _distinct_colours(count: int) -> list[Colour]:
    """The report's colours, extended by farthest-point sampling in RGB."""
    colours = [to_rgb(colour) for colour in COLOURS if colour != INK]
    reserved = [to_rgb(colour) for _, colour in _FIXED.values()]
    candidates = np.array(list(product(np.linspace(0.05, 0.95, 10), repeat=3)))
    while len(colours) < count:
        # The eye is keenest in green.
        distances = ((candidates[:, None] - np.array(colours + reserved)) ** 2 @ (3, 4, 2)).min(axis=1)
        colours.append(tuple(candidates[distances.argmax()]))
    return colours


def _mark_tiles(axes: Axes, canvas: Canvas, tile: int, entries: dict[int, _Entry]) -> None:
    """A dot on each tile to review, and each tile's number in the legend, where there is room."""
    room = tile * canvas.scale
    if room < _ROOM_FOR_DOT:
        return
    dots = []
    for (top, down), (left, across) in product(_spans(canvas.height, tile), _spans(canvas.width, tile)):
        x, y = left + across / 2, top + down / 2
        centre = _pixel(canvas.class_map, x * canvas.scale, y * canvas.scale)
        entry = entries.get(int(canvas.class_map[centre]))
        numbered = entry and entry.number and min(across, down) * canvas.scale >= _ROOM_FOR_NUMBER
        if entry and numbered:
            ink = "black" if np.dot(entry.colour, (0.3, 0.59, 0.11)) > 0.5 else "white"
            axes.text(x, y, str(entry.number), color=ink, size=min(10, room / 3.8), ha="center", va="center")
        if canvas.review[centre]:
            dots.append((left + across * 0.82, top + down * 0.18) if numbered else (x, y))
    if dots:
        size = float(np.clip(room / 8, 2, 6))
        axes.plot(*zip(*dots, strict=True), "o", mfc="white", mec=INK, mew=size / 7, ms=size)


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    return [(start, min(tile, length - start)) for start in range(0, length, tile)]


def _pixel(plane: NDArray[np.int16], x: float, y: float) -> tuple[int, int]:
    return min(int(y), plane.shape[0] - 1), min(int(x), plane.shape[1] - 1)
