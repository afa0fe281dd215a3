"""The labelled images that a trained model is measured or calibrated on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.images import Decoding
from farzoo.data.options import DataOptions
from farzoo.data.read import read_table
from farzoo.data.splits import recorded_splits
from farzoo.data.survey import Survey, survey
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.inference.exported import is_exported
from farzoo.workflows.models import Found, exported_from
from farzoo.workflows.requests import data_options, data_path
from farzoo.workflows.runs import SPLIT, Run
from farzoo.workflows.samples import sample_folder


def read_as_trained(
    found: Found, data: str | Path | None, changes: Mapping[str, Any]
) -> tuple[ImageTable, DataOptions, Run | None]:
    """The whole table, how it was read, and the run if this is its own data, whose options then apply."""
    run, path = exported_from(found.file) if is_exported(found.file) else found.run, data_path(data)
    if run and path in (None, run.request.data):
        path = run.request.data or sample_folder(run.request.recipe)
        changes = {**run.request.options.model_dump(), **changes}
    elif path is None:
        raise FarzooError(f"{found.file} is not in a run folder, so its data is unknown. Give --data PATH.")
    else:
        run = None
    options = data_options(changes)
    return read_table(path, options, with_taxonomy=False), options, run


def read_for(found: Found, data: str | Path | None, changes: Mapping[str, Any]) -> tuple[ImageTable, bool]:
    """The confirmed rows, and whether they are the run's own data, which is split as it was in training."""
    table, _, run = read_as_trained(found, data, changes)
    if run:
        recorded = recorded_splits(table, run.folder / SPLIT)
        table = replace(table, splits=np.where(recorded != "", recorded, table.splits))
    return _confirmed(table), run is not None


def _confirmed(table: ImageTable) -> ImageTable:
    """A model's own proposals can neither measure nor calibrate a model."""
    if table.proposed is None:
        return table
    if table.proposed.all():
        raise FarzooError(
            f"All labels in {table.source} are a model's proposals. Mark those checked as `confirmed`."
        )
    return table.take(~table.proposed)


def run_over(
    table: ImageTable,
    decoding: Decoding,
    work: Callable[[NDArray[np.uint8]], tuple[Any, ...]],
    batch_size: int,
) -> tuple[list[NDArray[Any]], Survey]:
    """Each output of `work` for every image, and the images' survey, from one decoding."""
    outputs: list[tuple[Any, ...]] = []
    waiting: list[NDArray[np.uint8]] = []

    def keep(row: int, pixels: NDArray[np.uint8]) -> None:
        waiting.append(pixels)
        if len(waiting) == batch_size or row == len(table) - 1:
            outputs.append(work(np.stack(waiting)))
            waiting.clear()

    surveyed = survey(table, decoding, keep)
    if surveyed.unreadable:
        lines = [f"  {table.names[row]}: {cause}" for row, cause in list(surveyed.unreadable.items())[:20]]
        raise FarzooError(
            "\n".join([f"{len(surveyed.unreadable)} images cannot be read. Mend or remove them:", *lines])
        )
    return [np.concatenate(batches) for batches in zip(*outputs, strict=True)], surveyed
