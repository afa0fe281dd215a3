"""The commands `train`, `eval` and `fetch`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, err, new_table, out, parse_settings, print_json
from farzoo.progress import display, log

Recipe = Annotated[str, typer.Argument(help="A recipe's name, or a TOML file.")]
Report = Annotated[bool, typer.Option(help="Draw report.html and its plots.")]


@command
def train(
    recipe: Recipe,
    data: common.Data = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="The run folder. By default, a new one in runs/.")
    ] = None,
    images: common.Images = None,
    taxonomy: common.TaxonomyFile = None,
    map_file: common.MapFile = None,
    group: common.Group = None,
    settings: common.Settings = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Seeds training, never the split.")
    ] = None,
    device: common.Device = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an unfinished run.")] = False,
    split_from: common.SplitFrom = None,
    time_limit: Annotated[
        str | None, typer.Option(help="Shorten the training so that all ends in time: 90s, 10m or 1.5h.")
    ] = None,
    report: Report = True,
    as_json: common.Json = False,
) -> None:
    """Train a recipe on your images, or on its synthetic sample."""
    from farzoo.api.train import is_worker

    if is_worker():
        log.setLevel(logging.ERROR)
        display.set(None)
    trained = farzoo.train(
        recipe,
        data,
        out=folder,
        settings=parse_settings(settings, images=images, taxonomy=taxonomy, map=map_file, group=group),
        seed=seed,
        device=device,
        resume=resume,
        split_from=split_from,
        time_limit=time_limit,
        report=report,
    )
    if is_worker():
        return
    _print_summary(trained.metrics, as_json)
    place = shlex.quote(trained.folder.as_posix())
    err.print(f"\nSaved in {trained.folder}.", soft_wrap=True)
    mention_report(trained.folder)
    err.print(f"To label images:\n  farzoo predict {place} PHOTOS", soft_wrap=True)


def mention_report(folder: Path) -> None:
    from farzoo.runs.folder import REPORT

    if (folder / REPORT).exists():
        err.print(f"The report is {folder / REPORT}", soft_wrap=True)


@command
def evaluate(
    model: common.Model,
    data: common.Data = None,
    split: Annotated[str, typer.Option(help="test, val, train or all.")] = "test",
    folder: Annotated[
        Path | None,
        typer.Option("--out", help="The folder for the results. By default, a new one in runs/eval/."),
    ] = None,
    images: common.Images = None,
    group: common.Group = None,
    settings: common.Settings = None,
    device: common.Device = "auto",
    report: Report = True,
    as_json: common.Json = False,
) -> None:
    """Measure a model on labelled images. By default, on the test split of its own data."""
    summary = farzoo.evaluate(
        model,
        data,
        split=split,
        settings=parse_settings(settings, images=images, group=group),
        device=device,
        out=folder,
        report=report,
    )
    _print_summary(summary, as_json)


@command
def fetch(recipe: Recipe, settings: common.Settings = None, as_json: common.Json = False) -> None:
    """Download the pretrained weights that a recipe needs."""
    fetched = farzoo.fetch(recipe, settings=parse_settings(settings))
    if as_json:
        return print_json(fetched)
    out.print(f"Ready: {', '.join(fetched['backbones'])}", soft_wrap=True)
    out.print(
        f"Downloads are kept in {' and '.join(dict.fromkeys(fetched['folders'].values()))}", soft_wrap=True
    )


def _print_summary(summary: dict[str, Any], as_json: bool) -> None:
    from farzoo.evaluation.results import leakage, unmeasured
    from farzoo.tasks import Task

    for caveat in filter(None, (leakage(summary), unmeasured(summary))):
        err.print(caveat, style="yellow", soft_wrap=True)
    if as_json:
        return print_json(summary)
    titles = {"ap": "AP", "precision": "Precision", "recall": "Recall", "f1": "F1"}
    titles |= {"threshold": "Threshold"} if Task(summary["task"]).per_label else {}
    labels = new_table("Label", *titles.values(), "Images")
    for label, row in summary["per_label"].items():
        labels.add_row(label, *(common.figure(row[key]) for key in titles), str(row["support"]))
    overall = new_table("Metric", "Value")
    for name, value in summary["metrics"].items():
        overall.add_row(name, common.figure(value))
    synthetic = ", synthetic" if summary["synthetic"] else ""
    out.print(f"\n{summary['images']} images ({summary['split']}{synthetic})\n", labels, "", overall)
    out.print(f"\n{summary['review']} of them would go to a person for review.")
    if summary["normal"]:
        out.print(f"'{summary['normal']}' means no defect.", soft_wrap=True)
