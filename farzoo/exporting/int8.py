"""The images that calibrate and validate an int8 export. Test images do neither."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from farzoo.data.fingerprints import Digests
from farzoo.data.groups import find_matches
from farzoo.data.images import decode
from farzoo.data.scan import scan
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.exporting.search import Figures, Validator, to_int8
from farzoo.inference.exported import BATCH_SIZE, Session
from farzoo.inference.output import Output
from farzoo.inference.record import Record
from farzoo.model.storage import Saved
from farzoo.progress import log
from farzoo.runs.labelled import read_for, run_over
from farzoo.runs.models import Found
from farzoo.runs.seen import with_run_images

_CALIBRATION_IMAGES = 64
_FEW_IMAGES = 200
"""Among fewer, one image is more than the half point that int8 may lose."""


@dataclass(frozen=True, eq=False)
class Splits:
    calibration: NDArray[np.uint8]
    validation: ImageTable
    digests: Digests
    """Of both, so that neither is later taken for a test image."""

    def quantise(self, graph: onnx.ModelProto, record: Record) -> tuple[onnx.ModelProto, Figures]:
        def score(session: Session) -> Output:
            return run_over(self.validation, record.decoding, session, BATCH_SIZE)[0]

        log.info(
            f"Calibrating int8 on {len(self.calibration)} images, and measuring it on {len(self.validation)}."
        )
        if len(self.validation) < _FEW_IMAGES:
            log.warning("So few validation images measure the loss only roughly.")
        return to_int8(graph, self.calibration, Validator(record, self.validation.targets, score))


def choose_images(found: Found, saved: Saved, data: str | Path | None, changes: Mapping[str, Any]) -> Splits:
    """The model's digests tell its splits apart even where the data does not state them."""
    record, evidence = saved.record, saved.evidence
    table, _ = read_for(found, data, changes)
    table = table.take(table.splits != "test").with_labels(record.labels, record.task)
    (scanned := scan(table, record.decoding, keypoints=False)).require_readable()
    table, (fingerprints, _) = scanned.table, with_run_images(found, scanned)
    matches = find_matches(fingerprints.without_keypoints(), record.decoding)
    trained, held_out, tested = (
        matches.copies_of(np.isin(fingerprints.digests, known))[: len(table)]
        for known in (evidence.trained_digests, evidence.held_out_digests, evidence.test_digests)
    )
    for_training = trained | ((table.splits == "train") & ~held_out)
    validation, training = np.flatnonzero(~for_training & ~tested), np.flatnonzero(for_training & ~tested)
    if not len(validation):
        raise FarzooError(
            f"{table.source} has no validation images, and --int8 needs them to measure its loss.\n"
            "With --data PATH, give labelled images that neither trained nor test the model."
        )
    rows = _balanced_sample(table, training if len(training) else validation)
    calibration = np.stack([decode(path, record.decoding) for path in table.paths[rows]])
    return Splits(calibration, table.take(validation), fingerprints.digests[np.union1d(rows, validation)])


def _balanced_sample(table: ImageTable, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """A class-balanced sample, since activations beyond the calibrated range are clipped."""
    present = table.targets[rows] == 1
    kinds = np.column_stack([present, ~present.any(axis=1)])
    chances = (kinds / kinds.sum(axis=0).clip(min=1)).sum(axis=1)
    count = min(len(rows), _CALIBRATION_IMAGES)
    return np.random.default_rng(0).choice(rows, count, replace=False, p=chances / chances.sum())
