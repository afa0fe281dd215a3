"""A run's record of which image was in which split."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.scan import Scan
from farzoo.data.spreadsheet import ENCODING, unescape, write_csv
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError


def write_split(table: ImageTable, scan: Scan, path: Path, near: Iterable[str] = ()) -> None:
    """`near` names the test images that seem to show an object that the model was trained on."""
    labels = (";".join(table.labels_of(row)) for row in range(len(table)))
    flags = map(set(near).__contains__, table.names)
    rows = zip(table.names, labels, table.splits, table.groups, scan.digests, flags, strict=True)
    write_csv(path, ("image", "labels", "split", "group", "digest", "near"), rows)


def recorded_as_near(path: Path) -> list[str]:
    """The digests of the images that `write_split` marked as `near`."""
    return [record["digest"] for record in _read(path) if record.get("near") == "true"]


def recorded_splits(
    names: NDArray[np.object_], digests: NDArray[np.object_], path: Path
) -> NDArray[np.object_]:
    """Each image's split in that record, or "". Its content decides, since files are renamed and moved.

    A name counts only for a file that was edited: one whose content is new, and whose old content has gone.
    """
    records = [(unescape(one["image"]), one.get("digest"), one["split"]) for one in _read(path)]
    present = set(digests)
    by_both = {(name, digest): split for name, digest, split in records}
    by_digest = {digest: split for _, digest, split in records if digest}
    by_name = {name: split for name, digest, split in records if not digest or digest not in present}
    files = zip(names, digests, strict=True)
    found = (by_both.get(file) or by_digest.get(file[1]) or by_name.get(file[0], "") for file in files)
    return np.fromiter(found, object, len(names))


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
