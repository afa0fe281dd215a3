"""The report of several recipes on one split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farzoo.data.names import counted
from farzoo.evaluation.comparison import Trial, text_tables, verdict
from farzoo.evaluation.intervals import headline_interval
from farzoo.evaluation.metrics import HEADLINE
from farzoo.reports import matrices, plots
from farzoo.reports.figures import Plots, plotting
from farzoo.reports.findings import METRICS
from farzoo.reports.page import write_page


def write_comparison_report(
    page: Path,
    plot_folder: Path,
    comparison: Mapping[str, Any],
    trials: Mapping[str, Sequence[Trial]],
    stems: Mapping[str, str],
) -> None:
    """`stems` holds the name under which each recipe's plots are saved."""
    task, rows = comparison["task"], {row["recipe"]: row for row in comparison["recipes"]}
    title = METRICS[HEADLINE[task]][0]
    figures = {
        name: (
            row["metrics"][HEADLINE[task]]["mean"],
            headline_interval(task, [t.scored for t in trials[name]]),
        )
        for name, row in rows.items()
    }
    differences = {name: row["difference"] for name, row in rows.items()}
    with plotting(plot_folder, synthetic=comparison["synthetic"]) as saved:
        measured = any(mean is not None for mean, _ in figures.values())
        interval_plot = saved.add(
            "intervals", plots.intervals(title, figures, differences) if measured else None
        )
        drawn = {name: _draw(stems[name], trials[name][0], saved) for name in rows if measured}
    by_label, metrics, gaps = text_tables(comparison)
    gaps = replace(gaps, title=f"{title} against {comparison['reference']}, and time")
    metrics = replace(metrics, header=[METRICS.get(key, (key,))[0] for key in metrics.header])
    write_page(
        page,
        "comparison.html",
        title=f"{comparison['reference']} and {counted(len(rows) - 1, 'other recipe')}"
        if len(rows) > 1
        else comparison["reference"],
        synthetic=comparison["synthetic"],
        comparison=comparison,
        metric=title,
        figures=figures,
        verdicts={name: gap and verdict(gap) for name, gap in differences.items()},
        tables=[gaps, metrics, by_label],
        interval_plot=interval_plot,
        drawn=drawn,
    )


def _draw(stem: str, trial: Trial, saved: Plots) -> dict[str, str | None]:
    record, targets, scores = trial.record, trial.scored.targets, trial.scored.probabilities
    figures = {"curves": plots.curves(trial.summary["per_label"], targets, scores)}
    if record.task == "single-label" and len(targets):
        figures["confusion"] = matrices.confusion_matrix(record, targets, record.decision.given(scores))
    return {kind: saved.add(f"{stem}-{kind}", figure) for kind, figure in figures.items()}
