"""Writes CSV that Excel reads as UTF-8, with cells escaped against formula injection."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from farzoo.files import OutputFile

# Without the byte-order mark, Excel reads UTF-8 in the system's code page.
ENCODING = "utf-8-sig"

# Text that already starts with apostrophes gets one more, so that reading undoes writing exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return escape(str(value)) if isinstance(value, str | Path) else value


class CsvWriter:
    """Writes None as an empty cell, and booleans as `true` and `false`."""

    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")

    def writerow(self, row: Iterable[object]) -> None:
        self._writer.writerow(map(_cell, row))


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> Path:
    """Writes the whole file or none of it, and gives the path that was written."""
    output = OutputFile(path)
    with (
        output.writing() as draft,
        draft.open("w", encoding=ENCODING, errors="backslashreplace", newline="") as file,
    ):
        writer = CsvWriter(file)
        writer.writerow(header)
        for row in rows:
            writer.writerow(row)
    return output.path
