"""The result of plain, tiled and Ray prediction, and how it is written as CSV or JSON."""

import csv
import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from farzoo.data.spreadsheet import ENCODING, CsvWriter
from farzoo.files import OutputFile
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record
from farzoo.inference.rows import header, is_header, row

Stream = Generator[Prediction, None, None]
_JSON_START = re.compile(r'\[\{"image": .*"labels": .*"scores": ')


@dataclass(frozen=True)
class Predictions:
    """Predictions that are made as they are asked for, once. `close` gives up the rest."""

    record: Record = field(repr=False)
    count: int
    stream: Generator[Prediction, None, None] = field(compare=False)
    files: dict[str, OutputFile] = field(default_factory=dict)
    """Any of `rows`, `picture` and `geojson`. They appear once the stream is exhausted."""

    def __iter__(self) -> Iterator[Prediction]:
        return self.stream

    def close(self) -> None:
        self.stream.close()

    @property
    def rows(self) -> Path | None:
        return self.files["rows"].path if "rows" in self.files else None

    @property
    def picture(self) -> Path | None:
        return self.files["picture"].path if "picture" in self.files else None

    @property
    def geojson(self) -> Path | None:
        """None for an image that is not georeferenced."""
        return self.files["geojson"].path if "geojson" in self.files else None


def write_rows(predictions: Predictions, file: TextIO, as_json: bool) -> Stream:
    """Yields each prediction after writing its row."""
    if as_json:
        file.write("[")
        for index, prediction in enumerate(predictions):
            file.write((",\n" if index else "") + json.dumps(prediction.to_json()))
            yield prediction
        file.write("]\n")
    else:
        writer = CsvWriter(file)
        writer.writerow(header(predictions.record, tiled=predictions.picture is not None))
        for prediction in predictions:
            writer.writerow(row(prediction, predictions.record))
            yield prediction


def save_rows(predictions: Predictions, output: OutputFile, as_json: bool) -> Stream:
    encoding = "utf-8" if as_json else ENCODING
    with (
        output.writing() as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        closing(predictions),
    ):
        yield from write_rows(predictions, file, as_json)


def holds_predictions(path: Path) -> bool:
    with path.open(encoding=ENCODING, errors="replace", newline="") as file:
        line = file.readline(100_000)
    return not line or bool(_JSON_START.match(line)) or is_header(next(csv.reader([line])))
