"""The report of several recipes on one split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farzoo.data.names import counted
from farzoo.evaluation.comparison import Trial
from farzoo.evaluation.intervals import headline_interval
from farzoo.reports import matrices, plots
from farzoo.reports.figures import Plots, plotting
from farzoo.reports.findings import METRICS
from farzoo.reports.page import write_page
from farzoo.reports.tables import text_tables, verdict
from farzoo.runs.folder import PLOTS, REPORT, safe_name
from farzoo.tasks import Task


def write_comparison_report(
    folder: Path, comparison: Mapping[str, Any], trials: Mapping[str, Sequence[Trial]]
) -> None:
    task, rows = Task(comparison["task"]), {row["recipe"]: row for row in comparison["recipes"]}
    title, reference = METRICS[task.headline][0], comparison["reference"]
    ends = {name: headline_interval(task, [t.scored for t in trials[name]]) for name in rows}
    figures = {name: (row["metrics"][task.headline]["mean"], ends[name]) for name, row in rows.items()}
    differences = {name: row["difference"] for name, row in rows.items()}
    with plotting(folder / PLOTS, synthetic=comparison["synthetic"]) as saved:
        measured = any(mean is not None for mean, _ in figures.values())
        plot = saved.add("intervals", plots.intervals(title, figures, differences)) if measured else None
        drawn = {name: _draw(safe_name(name), trials[name][0], saved) for name in rows if measured}
    by_label, metrics, gaps = text_tables(comparison)
    gaps = replace(gaps, title=f"{title} against {reference}, and time")
    metrics = replace(metrics, header=[METRICS.get(key, (key,))[0] for key in metrics.header])
    write_page(
        folder / REPORT,
        "comparison.html",
        title=f"{reference} and {counted(len(rows) - 1, 'other recipe')}" if len(rows) > 1 else reference,
        synthetic=comparison["synthetic"],
        comparison=comparison,
        metric=title,
        figures=figures,
        verdicts={name: gap and verdict(gap) for name, gap in differences.items()},
        tables=[gaps, metrics, by_label],
        interval_plot=plot,
        drawn=drawn,
    )


def _draw(stem: str, trial: Trial, saved: Plots) -> dict[str, str | None]:
    record, targets, probabilities = trial.record, trial.scored.targets, trial.scored.probabilities
    figures = {"curves": plots.curves(trial.summary["per_label"], targets, probabilities)}
    if record.task.exclusive and len(targets):
        predicted = record.decision.predicted(probabilities)
        figures["confusion"] = matrices.confusion_matrix(record, targets, predicted)
    return {kind: saved.add(f"{stem}-{kind}", figure) for kind, figure in figures.items()}
