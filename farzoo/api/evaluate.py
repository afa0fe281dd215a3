"""`eval`: a model's metrics on labelled images that it has not learnt from."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from farzoo.api.train import train
from farzoo.data.groups import find_matches, hold_out
from farzoo.data.problems import repeated_images
from farzoo.data.splits import recorded_as_near
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, unknown_name
from farzoo.evaluation.results import Results
from farzoo.files import write_text
from farzoo.progress import log
from farzoo.registry.tables import recipe_table
from farzoo.reports.drawing import report_run
from farzoo.runs.folder import METRICS, RUNS, SPLIT, new_folder, require_unused
from farzoo.runs.labelled import read_for, run_over
from farzoo.runs.models import NotTrainedYet, find_model, open_model
from farzoo.runs.request import only_tables
from farzoo.runs.seen import with_run_images


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    split: str = "test",
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    out: str | Path | None = None,
    report: bool = True,
) -> dict[str, Any]:
    """What `metrics.json` would hold for this split, or for "all". `settings` takes `data.` keys.

    That file and the report go to `out`, by default a new folder under runs/eval. With neither `out` nor
    `report`, nothing is written.
    """
    if split not in (*SPLITS, "all"):
        raise unknown_name("split", split, (*SPLITS, "all"))
    (changes,) = only_tables(settings or {}, "data")
    if out:
        require_unused(Path(out))
    try:
        found = find_model(model)
    except NotTrainedYet:
        if data or "sample" not in recipe_table(model):
            raise
        log.info(f"'{model}' has no run yet, so it is trained first.")
        trained = train(model, device=device, report=report)
        if split == "test" and not out:
            log.info(f"The results are in {trained.folder}.")
            return trained.metrics
        found = find_model(trained.folder)

    whole, run = read_for(found, data, changes)
    table, split = _choose_split(whole, split)
    predictor = open_model(found.file, device)
    record = predictor.record
    output, scanned = run_over(
        table.with_labels(record.labels, record.task),
        record.decoding,
        predictor.score,
        predictor.batch_size,
        keypoints=True,
    )
    table, rows = scanned.table, np.arange(len(scanned.table))
    fingerprints, is_complete = with_run_images(found, scanned)
    matches = find_matches(fingerprints, record.decoding)
    is_test = not (run and split in ("train", "val"))
    if not is_test:
        log.warning(f"The model learnt from the {split} split, so these are not test scores.")
    learnt = np.isin(fingerprints.digests, found.learnt_digests()) & is_test
    learnt_groups = whole.groups[np.isin(whole.splits, ("train", "val")) & bool(run) & is_test]
    held_out = hold_out(table, rows, matches, learnt, learnt_groups)
    if not held_out.kept.any():
        raise FarzooError(f"The model learnt from all of these {len(table)} images, so none can test it.")
    kept = held_out.kept
    if run:
        held_out = held_out.also_near(np.isin(scanned.digests[kept], recorded_as_near(run.folder / SPLIT)))
    results = Results.of(record, split, held_out, output.probabilities[kept], output.novelty[kept])
    if not is_complete:
        results = replace(results, near=None)
    summary = results.summary()
    if (out or report) and (folder := Path(out) if out else _default_folder()):
        write_text(folder / METRICS, json.dumps(summary, indent=2))
        if report:
            # Copies of training images are left out above, so they raise no score here.
            repeated = repeated_images(table, matches.copies[rows])
            problems = [one.message for one in repeated if one.kind != "copies-cross-splits"]
            report_run(folder, results, predictor.score, problems)
        log.info(f"The results are in {folder}.")
    return summary


def _default_folder() -> Path | None:
    try:
        return new_folder("eval")
    except OSError as error:  # the metrics are still worth printing in a folder that is read-only
        log.warning(f"No report is written, because {RUNS} cannot be: {error.strerror}. Give --out DIR.")
        return None


def _choose_split(table: ImageTable, split: str) -> tuple[ImageTable, str]:
    present = [name for name in SPLITS if (table.splits == name).any()]
    if split == "all" or not present:
        return table, "all"
    if split not in present:
        raise FarzooError(
            f"{table.source} has no {split} images. Choose --split from: {', '.join(present)}, all."
        )
    if unplaced := int((table.splits == "").sum()):
        log.warning(f"{unplaced} images are in no split, and are not scored. --split all scores them too.")
    return table.take(table.splits == split), split
