"""The report of one model on one set of labelled images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farzoo.evaluation.metrics import calibration_error
from farzoo.evaluation.results import Results, Summary
from farzoo.reports import examples, findings, matrices, outcomes, plots
from farzoo.reports.figures import Plots, plotting
from farzoo.reports.page import write_page
from farzoo.reports.tree import node_accuracies
from farzoo.tasks.thresholds import ANY_DEFECT

if TYPE_CHECKING:
    from farzoo.model.model import Runner


def write_run_report(
    page: Path,
    plot_folder: Path,
    results: Results,
    runner: "Runner | None",
    problems: Sequence[str] = (),
    history: Sequence[Mapping[str, Any]] = (),
) -> None:
    """`runner` gives the heat maps and the relation's weights. `history` holds the rows of `history.csv`."""
    summary = results.summary()
    with plotting(plot_folder, synthetic=summary["synthetic"]) as saved:
        measured = _measure(results, summary, runner, saved) if summary["images"] else {}
        loss_plot = saved.add("loss", plots.losses(history))
    write_page(
        page,
        "run.html",
        title=results.record.recipe.name,
        synthetic=summary["synthetic"],
        summary=summary,
        record=results.record,
        source=None if results.table.synthetic else results.table.source.name,
        groups=len(set(results.table.groups)),
        notes=results.table.notes,
        problems=problems,
        loss_plot=loss_plot,
        **measured,
    )


def _measure(results: Results, summary: Summary, runner: "Runner | None", saved: Plots) -> dict[str, Any]:
    record, targets, scores = results.record, results.table.targets, results.probabilities
    line, review = outcomes.inspection(results), outcomes.review(results)
    confused = findings.most_confused(results)
    weights = examples.mean_label_weights(results, runner)
    pairs = findings.calibration_pairs(results)
    figures = {
        "curves": plots.curves(summary["per_label"], targets, scores),
        "confusion": matrices.confusion_matrix(record, targets, results.predicted),
        "confidence": plots.confidence_grid(record.labels, targets, scores),
        "calibration": plots.calibration(*pairs),
        "label-weights": matrices.label_weights(record.labels, weights),
    }
    return {
        "metric_names": findings.METRICS,
        "intervals": findings.headline_intervals(results),
        "weaknesses": list(findings.weaknesses(results, summary, line, review, confused)),
        "weakest_first": findings.weakest_first(summary["per_label"]),
        "line": line,
        "any_defect_bound": None if record.task.per_label else record.decision.recall_bounds.get(ANY_DEFECT),
        "review": review,
        "confused": confused,
        "nodes": node_accuracies(results),
        "gallery": examples.worst_mistakes(results, runner),
        "plotted_calibration_error": calibration_error(*pairs),
        "limits": {"rows": matrices.MOST_ROWS, "weighed": examples.WEIGHED_IMAGES, "weak": findings.WEAK},
        "plots": {name: saved.add(name, figure) for name, figure in figures.items()},
    }
