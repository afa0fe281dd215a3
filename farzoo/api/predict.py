"""`predict`: from image files to rows, written as they come."""

import csv
import json
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from farzoo.data.images import find_images
from farzoo.data.spreadsheet import ENCODING, csv_writer
from farzoo.errors import FarzooError
from farzoo.files import OutputFile
from farzoo.inference import rows
from farzoo.inference.predictor import Prediction, Predictor
from farzoo.inference.record import Record
from farzoo.runs.models import find_model, open_model
from farzoo.runs.outputs import require_replaceable, require_suffix

_JSON_START = re.compile(r'\[\{"image": .*"labels": .*"scores": ')
_MAP_SUFFIXES = (".geojson", ".png", ".tif", ".tiff", ".gpkg", ".shp", ".kml")


@dataclass(frozen=True)
class Predictions:
    """Predictions that are made as they are asked for, once. `close` gives up the rest."""

    record: Record
    count: int
    stream: Generator[Prediction, None, None]

    def __iter__(self) -> Iterator[Prediction]:
        return self.stream

    def close(self) -> None:
        self.stream.close()


def load(model: str | Path, *, device: str = "auto") -> Predictor:
    """Opens a model file, an ONNX export, a run folder, or a recipe's latest run under ./runs."""
    return open_model(find_model(model).file, device)


def predict_files(model: str | Path, paths: Sequence[Path], device: str) -> Predictions:
    files = image_files(paths)
    predictor = load(model, device=device)
    return Predictions(predictor.record, len(files), predictor.stream(files))


def image_files(paths: Sequence[Path]) -> list[Path]:
    return list(each_image_file(paths))


def each_image_file(paths: Sequence[Path]) -> Iterator[Path]:
    files = find_images(paths)
    if (first := next(files, None)) is None:
        raise FarzooError(f"There are no images in {', '.join(map(str, paths))}.")
    yield first
    yield from files


@contextmanager
def output_file(output: OutputFile, *, as_json: bool) -> Iterator[TextIO]:
    """Opens a file that appears once it is whole. It takes the place of nothing but earlier predictions."""
    _require_fitting_name(output.path, as_json)
    require_replaceable(output.path, "a file of predictions", _holds_predictions)
    encoding = "utf-8" if as_json else ENCODING
    with (
        output.writing() as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        yield file


def _require_fitting_name(path: Path, as_json: bool) -> None:
    advice = {
        ".csv": ", or leave out --json.",
        ".json": ", or add --json.",
        **dict.fromkeys(
            _MAP_SUFFIXES, " for the rows. --tile N writes a map beside them, as GeoJSON and PNG."
        ),
    }
    content, suffix = ("JSON", ".json") if as_json else ("CSV", ".csv")
    require_suffix(path, content, suffix, ".txt", otherwise=advice.get(path.suffix.lower(), ""))


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding=ENCODING, errors="replace", newline="") as file:
        line = file.readline(100_000)
    if not line or _JSON_START.match(line):
        return True
    return rows.is_header(next(csv.reader([line])))


def write_csv_rows(
    predictions: Iterable[Prediction], record: Record, file: TextIO, *, tiled: bool = False
) -> None:
    writer = csv_writer(file)
    writer.writerow(rows.header(record, tiled=tiled))
    for prediction in predictions:
        writer.writerow(rows.row(prediction, record))


def write_json_rows(predictions: Iterable[Prediction], file: TextIO) -> None:
    file.write("[")
    for place, prediction in enumerate(predictions):
        file.write((",\n" if place else "") + json.dumps(prediction.to_json()))
    file.write("]\n")
