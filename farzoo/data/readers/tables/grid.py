"""A text table or a workbook as rows of text, before any column has a meaning."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from farzoo.data.limits import MAX_ROWS
from farzoo.data.readers.reading import read_bytes
from farzoo.data.spreadsheet import unescape
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError
from farzoo.text import decode_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
TOP_ROWS = 60

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_END = "\0"

Row = tuple[int, list[str]]
"""The number that an editor shows, and the cells."""


@dataclass(frozen=True)
class Grid:
    """One way to see a file: a sheet of a workbook, or text cut at one delimiter."""

    path: Path
    sheet: str | None
    description: str
    top: list[Row]
    """The first rows that are not empty, in which to look for the header."""
    rows: Callable[[], Iterator[Row]]
    """All rows that are not empty."""

    @property
    def title(self) -> str:
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)


def read_grids(path: Path, encoding: str | None = None) -> list[Grid]:
    """The caller keeps the one in which it finds its header."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _sheets(path)
    text, encoding = read_text(path, encoding)
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        return [_json_lines(path, text)]
    declared = re.match(r'"?sep=(.)"?[ \t,;]*(?=[\r\n])', text, re.IGNORECASE)
    body = text[declared.end() :] if declared else text
    return [_delimited(path, body, mark, encoding) for mark in (declared[1] if declared else _DELIMITERS)]


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text and the name of its encoding."""
    if (decoded := decode_text(read_bytes(path), encoding)) is None:
        raise FarzooError(
            f"{path} is not text in {encoding or 'a usual encoding'}.\n"
            "Save it as UTF-8, or name its encoding with --set data.encoding=NAME."
        )
    return decoded


def _delimited(path: Path, text: str, delimiter: str, encoding: str) -> Grid:
    def parse(part: str, strict: bool) -> Iterator[Row]:
        # The last line is a marker, which only a cell with an open quotation mark can swallow.
        lines = chain(io.StringIO(part, newline=""), [_END])
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                if strict and reader.line_num > start and _swallows_rows(cells, delimiter):
                    raise csv.Error
                if cells != [_END]:
                    yield start, [unescape(cell.strip()) for cell in cells]
                start = reader.line_num + 1
        except csv.Error:
            if strict:
                raise FarzooError(
                    f"{path}, row {start}: a quotation mark is not closed, or a cell is far too long.\n"
                    "Close or remove the mark."
                ) from None

    top = list(islice(filled(path, parse(text[:1_000_000], strict=False)), TOP_ROWS))
    description = f"{encoding}, with {_DELIMITERS.get(delimiter, repr(delimiter))} between columns"
    return Grid(path, None, description, top, lambda: filled(path, parse(text, strict=True)))


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds what look like further rows of the table."""
    rows = (line for cell in cells for line in cell.splitlines()[1:] if delimiter in line)
    return cells[-1].endswith(_END) or any(
        is_image_name(cell) for row in rows for cell in row.split(delimiter)
    )


def _json_lines(path: Path, text: str) -> Grid:
    """The keys are the header, and a value that is not text stays JSON."""
    records = {}
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                records[number] = {**json.loads(line)}
        except (ValueError, TypeError, RecursionError):
            raise FarzooError(f"{path}, row {number}: this is not a JSON object.\nExport it again.") from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))

    def cell(value: object) -> str:
        return value.strip() if isinstance(value, str) else "" if value is None else json.dumps(value)

    def rows() -> Iterator[Row]:
        body = ((number, [cell(record.get(key)) for key in keys]) for number, record in records.items())
        return filled(path, chain([(0, keys)], body))

    return Grid(path, None, "a JSON object on each line", list(islice(rows(), TOP_ROWS)), rows)


def _sheets(path: Path) -> list[Grid]:
    from farzoo.data.readers.tables.workbook import read_workbook

    def grid(name: str, cells: list[list[str]]) -> Grid:
        def rows() -> Iterator[Row]:
            return filled(path, enumerate(cells, start=1))

        return Grid(path, name, f"sheet '{name}'", list(islice(rows(), TOP_ROWS)), rows)

    return [grid(name, cells) for name, cells in read_workbook(path).items()]


def filled(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    for count, row in enumerate(row for row in rows if any(row[1])):
        if count > MAX_ROWS:
            raise FarzooError(
                f"{path} has more than {MAX_ROWS:,} rows, which is the limit.\nUse a part of it."
            )
        yield row
