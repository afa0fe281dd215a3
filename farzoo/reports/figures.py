"""The look that all plots share, and their way into a page and onto the disk."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from farzoo.files import write_text
from farzoo.reports.page import data_uri

INK, SOFT, FAINT = "#1b2430", "#5b6675", "#c5ccd6"
BLUE, ORANGE, GREEN, RED = "#1f63b5", "#e08a00", "#1c9a6c", "#cf3f27"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#8659c4", "#35b0d8", "#8a6141", "#e072b0", "#98a324", INK)

_LONGEST_NAME = 32
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[str, Any] = {
    # The browser sets the text, so that any script for which the reader has a font is legible.
    "svg.fonttype": "none",
    "svg.hashsalt": "farzoo",
    "text.parse_math": False,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf0f4",
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "legend.frameon": False,
    "lines.linewidth": 1.7,
}


@dataclass(frozen=True)
class Plots:
    """Saves figures as SVG files in a folder."""

    folder: Path
    synthetic: bool

    def add(self, name: str, figure: Figure | None) -> str | None:
        """Saves the figure, if there is one, and gives the `src` that embeds it."""
        if figure is None:
            return None
        if self.synthetic:  # a plot's file travels without its page
            drawn = figure.get_tightbbox()
            corner = (drawn.x1 / figure.get_figwidth(), drawn.y1 / figure.get_figheight())
            figure.text(*corner, "synthetic", color=ORANGE, weight="bold", ha="right", va="bottom")
        svg = io.StringIO()
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
        write_text(self.folder / f"{name}.svg", svg.getvalue())
        return data_uri(svg.getvalue().encode(), "image/svg+xml")


@contextmanager
def plotting(folder: Path, *, synthetic: bool) -> Iterator[Plots]:
    """Figures are built inside this block, which keeps the user's own matplotlib settings out of them."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Plots(folder, synthetic)


def short(name: str) -> str:
    """A name as a plot can show it. A long one keeps its end too, where similar names differ."""
    name = _NOT_XML.sub(" ", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 11]}…{name[-10:]}"


def unit_square(axes: Axes, x_label: str, y_label: str, title: str = "", steps: int = 4) -> None:
    ticks = [step / steps for step in range(steps + 1)]
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel=x_label, ylabel=y_label, title=title)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks)
        axis.set_major_formatter("{x:g}")
