"""A run's record of which image was in which split."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.spreadsheet import ENCODING, unescape, write_csv
from farzoo.data.survey import Survey
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError


def write_split(table: ImageTable, survey: Survey, path: Path) -> None:
    labels = (";".join(table.labels_of(row)) for row in range(len(table)))
    rows = zip(table.names, labels, table.splits, table.groups, survey.digests, strict=True)
    write_csv(path, ("image", "labels", "split", "group", "digest"), rows)


def recorded_splits(table: ImageTable, path: Path, survey: Survey | None = None) -> NDArray[np.object_]:
    """Each image's split in that record, or "". With a survey, renamed images are found by their content."""
    records = _read(path)
    by_name = {unescape(record["image"]): record["split"] for record in records}
    splits = np.array([by_name.get(name, "") for name in table.names], dtype=object)
    if survey is not None:
        by_digest = {record.get("digest"): record["split"] for record in records}
        for row in np.flatnonzero(survey.readable):
            moved = by_digest.get(survey.digests[row], "")
            splits[row] = splits[row] or moved
    return splits


def _read(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(encoding=ENCODING, newline="") as file:
            records = list(csv.DictReader(file))
    except (OSError, ValueError, csv.Error) as error:
        raise FarzooError(f"Cannot read the earlier split {path}: {error}.") from error
    for number, record in enumerate(records, start=2):
        if not record.get("image") or record.get("split") not in SPLITS:
            raise FarzooError(
                f"{path}, row {number}: expected an image and its split, as a run writes them.\n"
                "Restore the file, or delete it to split the data anew."
            )
    return records
