"""`review`: which labels to check, which images to label, and a table to train on again."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import Fingerprints
from farzoo.data.table import ImageTable
from farzoo.data.walk import require_images
from farzoo.errors import FarzooError
from farzoo.evaluation.metrics import headline
from farzoo.labelling.findings import Findings, rank_labelled
from farzoo.labelling.page import write_review_page
from farzoo.labelling.pool import gather
from farzoo.labelling.proposals import Candidates, propose
from farzoo.labelling.table import write_table
from farzoo.model.model import Runner
from farzoo.model.storage import Saved, read_model
from farzoo.progress import log
from farzoo.registry.recipe import Recipe
from farzoo.runs.folder import SPLIT, Run, latest_split, new_folder
from farzoo.runs.labelled import read_as_trained, run_over
from farzoo.runs.models import Found, find_original
from farzoo.runs.outputs import require_folder
from farzoo.runs.request import only_tables
from farzoo.tasks.thresholds import Floats
from farzoo.training.folds import out_of_fold
from farzoo.training.setup import set_up

TABLE = "review.csv"
PAGE = "review.html"
_MOST_SHORTFALL = 0.15


def review(
    model: str | Path,
    data: str | Path | None = None,
    *,
    unlabelled: str | Path | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Writes `review.csv` and `review.html` in a new folder, and gives their summary.

    `settings` takes `data.` keys.
    """
    (changes,) = only_tables(settings or {}, "data")
    found = find_original(model, "review")
    if out:
        _require_empty(Path(out))
    if unlabelled and not Path(unlabelled).exists():
        raise FarzooError(f"{unlabelled} does not exist. --unlabelled takes an image, or a folder of them.")
    files = list(require_images([Path(unlabelled)])) if unlabelled else []
    table, options, _ = read_as_trained(found, data, changes)
    saved = read_model(found.file)
    record = saved.record
    table = replace(table.with_labels(record.labels, record.task), taxonomy=record.tree)

    table, probabilities, fingerprints = _score_out_of_fold(found, saved, table, device)
    stated = ~_proposed(table)
    findings = Findings(
        record,
        rank_labelled(table.take(stated), probabilities[stated]),
        [],
        _fold_score(saved, table, probabilities),
        record.synthetic or table.synthetic,
    )

    runner, batches = saved.runner(device), []
    if not stated.all():  # the model has learnt its earlier proposals, but no fold has
        batches.append(
            replace(_read(saved, runner, table.take(~stated)), probabilities=probabilities[~stated])
        )
    if files:
        pool = gather(files, table, fingerprints, record.decoding, options.group)
        findings = replace(findings, left_out=pool.left_out, unreadable=pool.unreadable)
        batches += [_read(saved, runner, pool.table)] if len(pool.table) else []
    known = saved.model.novelty.examples.cpu().numpy()
    findings = replace(findings, proposals=propose(batches, record.decision, known))
    return _write(findings, found.run, Path(out) if out else new_folder("review"))


def _require_empty(folder: Path) -> None:
    require_folder(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FarzooError(
            f"{folder} is not an empty folder, and a review never overwrites. Choose another --out."
        )


def _proposed(table: ImageTable) -> NDArray[np.bool_]:
    return np.zeros(len(table), bool) if table.proposed is None else table.proposed


def _learnable(table: ImageTable) -> NDArray[np.bool_]:
    return (table.splits != "test") & ~_proposed(table)


def _tunes_backbone(recipe: Recipe) -> bool:
    return any("backbone" in stage.learn for stage in recipe.stages.values())


def _score_out_of_fold(
    found: Found, saved: Saved, table: ImageTable, device: str
) -> tuple[ImageTable, Floats, Fingerprints]:
    """The table with a split for every row, its probabilities, and its images' fingerprints."""
    recipe, seed, backbone = saved.record.recipe, 0, None
    is_own = found.run is not None and found.run.request.data == table.source
    earlier_split = None if is_own else latest_split(table.source, None)
    if run := found.run:
        # Built as training built it, so that the cache hits. A model holds no paths of local weights.
        recipe, seed = recipe.model_copy(update={"backbone": run.request.recipe.backbone}), run.request.seed
        earlier_split = earlier_split or run.folder / SPLIT
    elif not _tunes_backbone(recipe):
        backbone = saved.model.pipeline.backbone
    setup = set_up(recipe, table, saved.record.decoding, seed, device, earlier_split, backbone=backbone)
    table = replace(setup.data.scan.table, splits=setup.data.table.splits)
    learnable = np.flatnonzero(_learnable(table)).tolist()
    probabilities = out_of_fold(recipe, setup.build(recipe)[0], setup.ctx, learnable)
    return table, probabilities.numpy(), setup.data.scan.fingerprints


def _fold_score(saved: Saved, table: ImageTable, probabilities: Floats) -> float | None:
    rows, evidence = _learnable(table), saved.evidence
    score = headline(table.task, table.targets[rows], probabilities[rows])
    own = headline(table.task, evidence.targets.numpy(), evidence.scores.numpy())
    falls_short = score is not None and own is not None and score < own - _MOST_SHORTFALL
    if falls_short and _tunes_backbone(saved.record.recipe):
        log.warning(
            f"The folds, whose backbone is frozen, reach {table.task.headline} {score:.2f}, and the model "
            f"reached {own:.2f}, so expect false alarms. A model of the recipe 'fast' may rank better."
        )
    return score


def _read(saved: Saved, runner: Runner, table: ImageTable) -> Candidates:
    output, _ = run_over(table, saved.record.decoding, runner, runner.runtime.batch_size)
    return Candidates(table, output.probabilities, output.novelty, output.embedding)


def _write(findings: Findings, run: Run | None, folder: Path) -> dict[str, Any]:
    _require_empty(folder)  # again, because the folds took a while
    rows, command = write_table(findings, folder / TABLE), _train_command(findings, run, folder / TABLE)
    write_review_page(findings, rows, command, folder / PAGE)
    return {
        "table": str(folder / TABLE),
        "page": str(folder / PAGE),
        "train": command,
        "model": findings.record.marked_id,
        "synthetic": findings.synthetic,
        "images": len(findings.labelled),
        "out_of_fold": {findings.record.task.headline: findings.fold_score},
        "suspects": [
            {"image": str(one.path), "labels": one.labels, "suggested": one.suggested}
            | {"split": one.split, "doubt": one.doubt}
            for one in findings.suspects
        ],
        "proposals": [
            {"image": str(one.path), "labels": one.labels, "reason": one.reason or None}
            for one in findings.proposals
        ],
        "left_out": dict(findings.left_out),
        "unreadable": {str(path): cause for path, cause in findings.unreadable.items()},
    }


def _train_command(findings: Findings, run: Run | None, table: Path) -> str:
    record = findings.record
    words = [
        "farzoo",
        "train",
        run.request.reference if run else record.recipe.name,
        "--data",
        table.as_posix(),
    ]
    words += [f"--set={key}={value}" for key, value in run.request.settings.items()] if run else []
    # A table cannot state its task, and one label on each image reads as single-label.
    if not record.task.exclusive and all(len(one.labels) == 1 for one in findings.labelled):
        words += ["--set", f"data.task={record.task}"]
    return shlex.join(words)
