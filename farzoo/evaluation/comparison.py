"""Several recipes' results side by side: means over seeds, and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from farzoo.evaluation.intervals import Scored, paired_difference
from farzoo.inference.record import Record
from farzoo.tasks import Task


@dataclass(frozen=True)
class Trial:
    """One recipe, trained with one seed."""

    summary: dict[str, Any]
    scored: Scored
    seconds: dict[str, float | None]
    record: Record


def summarise(trials: Mapping[str, Sequence[Trial]], failures: Mapping[str, str]) -> dict[str, Any]:
    """Each recipe's means over its seeds, and its paired difference from the first recipe."""
    done = {name: its for name, its in trials.items() if its}
    if not done:
        return {"recipes": [], "failures": dict(failures)}
    reference, first = next(iter(done.items()))
    task = Task(first[0].summary["task"])
    rows: list[dict[str, Any]] = []
    for name, its in done.items():
        metrics = _spreads([t.summary["metrics"] for t in its])
        ap = _spreads([{label: row["ap"] for label, row in t.summary["per_label"].items()} for t in its])
        row = {"recipe": name, "seeds": len(its), "metrics": metrics, "ap": ap}
        rows.append(row | {"seconds": _spreads([t.seconds for t in its]), "difference": None})
        own, others = (row["metrics"][task.headline]["mean"] for row in (rows[-1], rows[0]))
        sides = ([t.scored for t in side] for side in (its, first))
        if name != reference and (interval := paired_difference(task, *sides)):
            rows[-1]["difference"] = {"mean": own - others, "low": interval[0], "high": interval[1]}
    shared = {key: first[0].summary[key] for key in ("task", "images", "synthetic", "labels")}
    return {**shared, "reference": reference, "recipes": rows, "failures": dict(failures)}


def _spreads(seeds: Sequence[Mapping[str, float | None]]) -> dict[str, dict[str, float | None]]:
    """Each figure's mean and standard deviation, over the seeds that have it."""
    known = {key: [value for seed in seeds if (value := seed[key]) is not None] for key in seeds[0]}
    return {
        key: {"mean": fmean(values) if values else None, "sd": stdev(values) if len(values) > 1 else None}
        for key, values in known.items()
    }
