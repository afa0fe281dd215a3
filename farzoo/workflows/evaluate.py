"""`eval`: a model's metrics on labelled images that it has not learnt from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.read import read_table
from farzoo.data.splits import recorded_splits
from farzoo.data.survey import survey
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, unknown_name
from farzoo.evaluation.results import Results, unseen
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import read_fingerprints
from farzoo.progress import log
from farzoo.registry.tables import nest, recipe_table
from farzoo.workflows.models import Found, NotTrainedYet, find_model, open_model
from farzoo.workflows.requests import data_options
from farzoo.workflows.runs import SPLIT
from farzoo.workflows.samples import sample_folder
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
    changes = nest(settings or {})
    if set(changes) - {"data"}:
        raise FarzooError(
            "eval changes nothing in a model, so --set takes only keys that start with 'data.'."
        )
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

    table, is_own = _read(found, Path(data).resolve() if data else None, changes.get("data", {}))
    table, split = _choose_split(table, split)
    predictor = open_model(found.file, device)
    table = table.with_labels(predictor.labels, predictor.record.task)
    probabilities, fingerprints = _score(predictor, table)
    if is_own and split in ("train", "val"):
        log.warning(f"The model learnt from the {split} split, so these are not test scores.")
        return Results(predictor.record, split, table, probabilities).summary()
    new = unseen(fingerprints, read_fingerprints(found.file))
    if not new.any():
        raise FarzooError(f"The model learnt from all of these {len(table)} images, so none can test it.")
    return Results(predictor.record, split, table.take(new), probabilities[new], int((~new).sum())).summary()


def _read(found: Found, data: Path | None, changes: Mapping[str, Any]) -> tuple[ImageTable, bool]:
    """The table, and whether it is the run's own data, which is read and split as it was in training."""
    run = found.run
    if run and data in (None, run.request.data):
        options = data_options({**run.request.options.model_dump(), **changes})
        table = read_table(
            run.request.data or sample_folder(run.request.recipe), options, with_taxonomy=False
        )
        recorded = recorded_splits(table, run.folder / SPLIT)
        return replace(table, splits=np.where(recorded != "", recorded, table.splits)), True
    if data is None:
        raise FarzooError(f"{found.file} is not in a run folder, so its data is unknown. Give --data PATH.")
    return read_table(data, data_options(changes), with_taxonomy=False), False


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


def _score(predictor: Predictor, table: ImageTable) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Each image's probabilities and fingerprint, from one decoding."""
    probabilities = np.zeros((len(table), len(predictor.labels)), np.float32)
    waiting: dict[int, NDArray[np.uint8]] = {}

    def keep(row: int, pixels: NDArray[np.uint8]) -> None:
        waiting[row] = pixels
        if len(waiting) == predictor.batch_size or row == len(table) - 1:
            probabilities[list(waiting)] = predictor.probabilities(np.stack(list(waiting.values())))
            waiting.clear()

    surveyed = survey(table, predictor.record.decoding, keep)
    if surveyed.unreadable:
        lines = [f"  {table.names[row]}: {cause}" for row, cause in list(surveyed.unreadable.items())[:20]]
        raise FarzooError(
            "\n".join([f"{len(surveyed.unreadable)} images cannot be read. Mend or remove them:", *lines])
        )
    return probabilities, surveyed.fingerprints
