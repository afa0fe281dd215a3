"""`predict`: from image files to rows, written as they come."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from farzoo.data.images import find_images
from farzoo.data.spreadsheet import ENCODING, csv_writer
from farzoo.errors import FarzooError
from farzoo.files import atomic_write
from farzoo.inference import rows
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record


def image_files(paths: Sequence[Path]) -> list[Path]:
    files = list(find_images(paths))
    if not files:
        raise FarzooError(f"There are no images in {', '.join(map(str, paths))}.")
    return files


@contextmanager
def output_file(path: Path, *, as_json: bool) -> Iterator[TextIO]:
    """Opens a file that appears once it is whole. It replaces nothing but earlier predictions."""
    if path.exists() and (path.is_dir() or not _holds_predictions(path)):
        raise FarzooError(f"{path} exists, and is not a file of predictions. Choose another --out.")
    with (
        atomic_write(path) as draft,
        draft.open("w", encoding="utf-8" if as_json else ENCODING, newline="") as file,
    ):
        yield file


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding=ENCODING, errors="replace", newline="") as file:
        line = file.readline(100_000)
    if not line or line.startswith('[{"image"'):
        return True
    columns = next(csv.reader([line]))
    return [column for column in columns if not column.startswith("p:")] in (
        list(rows.COLUMNS),
        [*rows.COLUMNS, rows.SURE_OF],
    )


def write_csv_rows(predictions: Iterable[Prediction], record: Record, file: TextIO) -> None:
    writer = csv_writer(file)
    writer.writerow(rows.header(record))
    for prediction in predictions:
        writer.writerow(rows.row(prediction, record))


def write_json_rows(predictions: Iterable[Prediction], file: TextIO) -> None:
    file.write("[")
    for place, prediction in enumerate(predictions):
        file.write((",\n" if place else "") + json.dumps(prediction.to_json()))
    file.write("]\n")
