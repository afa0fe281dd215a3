"""Several recipes' results side by side: as values, and as tables of text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from farzoo.evaluation.intervals import Scored, paired_difference
from farzoo.evaluation.metrics import HEADLINE
from farzoo.inference.record import Record


@dataclass(frozen=True)
class Trial:
    """One recipe, trained with one seed."""

    summary: dict[str, Any]
    scored: Scored
    seconds: dict[str, float | None]
    record: Record


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def summarise(trials: Mapping[str, Sequence[Trial]], failures: Mapping[str, str]) -> dict[str, Any]:
    """Each recipe's means over its seeds, and its paired difference from the first recipe."""
    done = {name: its for name, its in trials.items() if its}
    if not done:
        return {"recipes": [], "failures": dict(failures)}
    reference, first = next(iter(done.items()))
    task, labels = first[0].summary["task"], first[0].summary["labels"]
    rows: list[dict[str, Any]] = []
    for name, its in done.items():
        rows.append(
            {
                "recipe": name,
                "seeds": len(its),
                "metrics": {
                    key: _spread(t.summary["metrics"][key] for t in its) for key in its[0].summary["metrics"]
                },
                "ap": {label: _spread(t.summary["per_label"][label]["ap"] for t in its) for label in labels},
                "seconds": {key: _spread(t.seconds[key] for t in its) for key in its[0].seconds},
                "difference": None,
            }
        )
        own, others = (row["metrics"][HEADLINE[task]]["mean"] for row in (rows[-1], rows[0]))
        if name != reference and (
            interval := paired_difference(task, [t.scored for t in its], [t.scored for t in first])
        ):
            rows[-1]["difference"] = {"mean": own - others, "low": interval[0], "high": interval[1]}
    shared = {key: first[0].summary[key] for key in ("task", "images", "synthetic", "labels")}
    return {**shared, "reference": reference, "recipes": rows, "failures": dict(failures)}


def _spread(values: Iterable[float | None]) -> dict[str, float | None]:
    known = [value for value in values if value is not None]
    return {"mean": fmean(known) if known else None, "sd": stdev(known) if len(known) > 1 else None}


def _cell(spread: Mapping[str, float | None], digits: int = 3) -> str:
    if spread["mean"] is None:
        return "-"
    return f"{spread['mean']:.{digits}f}" + ("" if spread["sd"] is None else f" ± {spread['sd']:.{digits}f}")


def verdict(difference: Mapping[str, float]) -> str:
    return "better" if difference["low"] > 0 else "worse" if difference["high"] < 0 else "within noise"


def _verdict(difference: Mapping[str, float] | None) -> list[str]:
    if difference is None:
        return ["-", "-", "-"]
    word = verdict(difference)
    return [f"{difference['mean']:+.3f}", f"{difference['low']:+.3f} to {difference['high']:+.3f}", word]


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
            f"Difference in {HEADLINE[comparison['task']]} from {comparison['reference']}, and time",
            [
                "Recipe",
                "Seeds",
                "Difference",
                "95% interval",
                "Verdict",
                "Training, s",
                "Testing, s an image",
            ],
            [
                [
                    row["recipe"],
                    str(row["seeds"]),
                    *_verdict(row["difference"]),
                    _cell(row["seconds"]["training"], 0),
                    _cell(row["seconds"]["testing_per_image"]),
                ]
                for row in rows
            ],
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
        rows.append(
            flat
            | {f"difference_{key}": (row["difference"] or {}).get(key) for key in ("mean", "low", "high")}
        )
    return rows
