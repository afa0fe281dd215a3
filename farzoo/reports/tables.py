"""A comparison of recipes as tables: text for the terminal and the page, Markdown, and rows for CSV."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from farzoo.tasks import Task


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def _cell(spread: Mapping[str, float | None], digits: int = 3) -> str:
    if spread["mean"] is None:
        return "-"
    return f"{spread['mean']:.{digits}f}" + ("" if spread["sd"] is None else f" ± {spread['sd']:.{digits}f}")


def verdict(difference: Mapping[str, float]) -> str:
    return "better" if difference["low"] > 0 else "worse" if difference["high"] < 0 else "within noise"


def _gap(gap: Mapping[str, float] | None) -> list[str]:
    if gap is None:
        return ["-", "-", "-"]
    return [f"{gap['mean']:+.3f}", f"{gap['low']:+.3f} to {gap['high']:+.3f}", verdict(gap)]


def _times(row: Mapping[str, Any]) -> list[str]:
    return [_cell(row["seconds"]["training"], 0), _cell(row["seconds"]["testing_per_image"])]


def text_tables(comparison: Mapping[str, Any]) -> list[TextTable]:
    rows, labels = comparison["recipes"], comparison["labels"]
    names, metrics = [row["recipe"] for row in rows], list(rows[0]["metrics"])
    images = f"{comparison['images']}{' synthetic' if comparison['synthetic'] else ''} test images"
    by_label = [["Label", *names], *([label, *(_cell(row["ap"][label]) for row in rows)] for label in labels)]
    if len(labels) <= len(rows):
        by_label = [["Recipe", *labels], *([row["recipe"], *map(_cell, row["ap"].values())] for row in rows)]
    return [
        TextTable("Average precision by label", by_label[0], by_label[1:]),
        TextTable(
            f"Metrics on {images}",
            ["Recipe", *metrics],
            [[row["recipe"], *(_cell(row["metrics"][key]) for key in metrics)] for row in rows],
            "± is the standard deviation over seeds." if any(row["seeds"] > 1 for row in rows) else "",
        ),
        TextTable(
            f"Difference in {Task(comparison['task']).headline} from {comparison['reference']}, and time",
            [
                "Recipe",
                "Seeds",
                "Difference",
                "95% interval",
                "Verdict",
                "Training, s",
                "Testing, s an image",
            ],
            [[row["recipe"], str(row["seeds"]), *_gap(row["difference"]), *_times(row)] for row in rows],
            "The interval is paired, and covers the luck of the test images and of the seeds. With one seed "
            "it compares two models, not two recipes. "
            "A run that finds its features in the cache trains sooner.",
        ),
    ]


def markdown(tables: Iterable[TextTable]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|$&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(plain, cells))} |"

    blocks = []
    for table in tables:
        grid = [line(table.header), "|---|" + "--:|" * (len(table.header) - 1), *map(line, table.rows)]
        blocks += [f"## {plain(table.title)}", "\n".join(grid), table.note]
    return "\n\n".join(filter(None, blocks)) + "\n"


def flat_rows(comparison: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One row of numbers for each recipe, for a spreadsheet."""
    rows = []
    for row in comparison["recipes"]:
        flat = {"recipe": row["recipe"], "seeds": row["seeds"], "synthetic": comparison["synthetic"]}
        for prefix, spreads in (("", row["metrics"]), ("seconds_", row["seconds"]), ("ap:", row["ap"])):
            for key, spread in spreads.items():
                flat |= {prefix + key: spread["mean"], f"sd_{prefix}{key}": spread["sd"]}
        gap = row["difference"] or {}
        rows.append(flat | {f"difference_{key}": gap.get(key) for key in ("mean", "low", "high")})
    return rows
