"""The labelled images that a trained model is measured or calibrated on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import hex_digest
from farzoo.data.input_spec import InputSpec
from farzoo.data.options import DataOptions
from farzoo.data.read import read_table
from farzoo.data.scan import Scan, scan
from farzoo.data.splits import recorded_splits
from farzoo.data.table import ImageTable
from farzoo.data.threads import map_in_threads
from farzoo.errors import FarzooError
from farzoo.inference.exported import is_exported
from farzoo.inference.output import Output, Score, concatenate
from farzoo.progress import log
from farzoo.runs.folder import SPLIT, Run
from farzoo.runs.models import Found, exported_from
from farzoo.runs.request import data_of, data_options, data_path


def read_as_trained(
    found: Found, data: str | Path | None, changes: Mapping[str, Any]
) -> tuple[ImageTable, DataOptions, Run | None]:
    """The whole table, how it was read, and the run if this is its own data, whose options then apply."""
    run, path = exported_from(found.file) if is_exported(found.file) else found.run, data_path(data)
    if run and path in (None, run.request.data):
        path = data_of(run.request)
        changes = {**run.request.options.model_dump(), **changes}
    elif path is None:
        raise FarzooError(f"{found.file} is not in a run folder, so its data is unknown. Give --data PATH.")
    else:
        run = None
    options = data_options(changes)
    return read_table(path, options, with_taxonomy=False), options, run


def read_for(
    found: Found, data: str | Path | None, changes: Mapping[str, Any]
) -> tuple[ImageTable, Run | None]:
    """The confirmed rows, and the run if they are its own data, which is split as it was in training."""
    table, _, run = read_as_trained(found, data, changes)
    if run:
        digests = np.fromiter(map_in_threads(hex_digest, table.paths), object)
        recorded = recorded_splits(table.names, digests, run.folder / SPLIT)
        table = replace(table, splits=np.where(recorded != "", recorded, table.splits))
    return _confirmed(table), run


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
    table: ImageTable, spec: InputSpec, score: Score, batch_size: int, *, keypoints: bool = False
) -> tuple[Output, Scan]:
    """A model's output for every row of the scan's table, and that scan, from one decoding."""
    outputs: list[Output] = []
    waiting: list[NDArray[np.uint8]] = []

    def keep(row: int, pixels: NDArray[np.uint8]) -> None:
        if len(waiting) == batch_size:
            outputs.append(score(np.stack(waiting)))
            waiting.clear()
        waiting.append(pixels)

    scanned = scan(table, spec, keep, keypoints=keypoints)
    scanned.require_readable()
    if not waiting:
        raise FarzooError(f"All of these {len(table)} images are mostly nodata.")
    for note in scanned.table.notes[len(table.notes) :]:
        log.info(note)
    return concatenate([*outputs, score(np.stack(waiting))]), scanned
