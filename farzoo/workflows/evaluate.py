"""`eval`: a model's metrics on labelled images that it has not learnt from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from farzoo.data.prepare import prepare
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, unknown_name
from farzoo.evaluation.results import Results, unseen
from farzoo.inference.record import read_fingerprints
from farzoo.progress import log
from farzoo.registry.tables import recipe_table
from farzoo.workflows.labelled import read_for, run_over
from farzoo.workflows.models import NotTrainedYet, find_model, open_model
from farzoo.workflows.requests import only_tables
from farzoo.workflows.train import train


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    split: str = "test",
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """What `metrics.json` would hold for this split, or for "all". `settings` takes `data.` keys."""
    if split not in (*SPLITS, "all"):
        raise unknown_name("split", split, (*SPLITS, "all"))
    (changes,) = only_tables(settings or {}, "data")
    try:
        found = find_model(model)
    except NotTrainedYet:
        if data or "sample" not in recipe_table(model):
            raise
        log.info(f"'{model}' has no run yet, so it is trained first.")
        trained = train(model, device=device)
        if split == "test":
            return trained.metrics
        found = find_model(trained.folder)

    table, is_own = read_for(found, data, changes)
    table, split = _choose_split(table, split)
    predictor = open_model(found.file, device)
    record = predictor.record
    table = table.with_labels(record.labels, record.task)
    (probabilities, novelty), surveyed = run_over(
        table, record.decoding, predictor.score, predictor.batch_size
    )
    table = replace(
        table, groups=prepare(table, surveyed).table.groups
    )  # copies count as one in the intervals
    if is_own and split in ("train", "val"):
        log.warning(f"The model learnt from the {split} split, so these are not test scores.")
        new = np.ones(len(table), bool)
    elif not (new := unseen(surveyed.fingerprints, read_fingerprints(found.file))).any():
        raise FarzooError(f"The model learnt from all of these {len(table)} images, so none can test it.")
    results = Results(record, split, table.take(new), probabilities[new], novelty[new], int((~new).sum()))
    return results.summary()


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
