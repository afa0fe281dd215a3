"""A workbook's sheets as cells of text."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError

from farzoo.data.readers.reading import read_bytes
from farzoo.data.readers.tables.cell_errors import UNCALCULATED, is_error
from farzoo.data.spreadsheet import unescape
from farzoo.errors import FarzooError

Cells = list[list[str]]

_FORMULA_TAG = re.compile(rb"[<:]f[\s/>]")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(path: Path) -> dict[str, Cells]:
    """By the sheet's name. An error is kept as its text, and a formula with no value as UNCALCULATED."""
    data = read_bytes(path)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        parts = archive.namelist() if archive else []
        sheets = {}
        merges = {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells="content.xml" not in parts)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[name] = [list(map(_text, row)) for row in rows]
            merges[name] = [] if "content.xml" in parts else sheet.merged_cell_ranges
        # calamine does not tell a formula with no value from an empty cell, so the XML is read for those.
        if archive and "content.xml" in parts:
            _complete_ods(archive, sheets)
        elif archive and "xl/workbook.xml" in parts:
            _complete_xlsx(archive, sheets)
    except (CalamineError, BadZipFile, ParseError, KeyError, ValueError) as error:
        raise FarzooError(
            f"Cannot read the workbook {path}: {error}.\nSave it again, as xlsx or CSV."
        ) from error
    for name, ranges in merges.items():
        for (top, left), (bottom, _) in ranges:
            _fill_down(sheets[name], top, bottom, left)
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value if is_error(cell.value) else "#ERROR!"
    # A workbook stores the id 7 and the label 352 as floats.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else unescape(str(cell).strip())


def _fill_down(cells: Cells, top: int, bottom: int, column: int) -> None:
    """A cell merged downwards, such as a fruit's number, holds for each of its rows."""
    if top < len(cells) and column < len(cells[top]):
        for row in range(top + 1, min(bottom + 1, len(cells))):
            _put(cells, row, column, cells[top][column])


def _put(cells: Cells, row: int, column: int, text: str) -> None:
    cells.extend([] for _ in range(row + 1 - len(cells)))
    cells[row].extend([""] * (column + 1 - len(cells[row])))
    cells[row][column] = text


def _complete_xlsx(archive: ZipFile, sheets: dict[str, Cells]) -> None:
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {name.lower(): name for name in archive.namelist()}
    is_stale = any(calc.get("fullCalcOnLoad") in ("1", "true") for calc in book.iterfind("{*}calcPr"))
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        target = targets[next((value for key, value in sheet.items() if key.endswith("}id")), "")]
        xml = archive.read(parts["xl/" + target.lower().removeprefix("/").removeprefix("xl/")])
        formulas = list(_xlsx_formulas(xml)) if _FORMULA_TAG.search(xml) else []
        # XlsxWriter stores 0 for every formula, and asks the program that opens the file to calculate.
        has_placeholders = is_stale and all(value in (None, "0") for _, _, value in formulas)
        for row, column, value in formulas:
            if value is None or has_placeholders:
                _put(sheets[sheet.attrib["name"]], row, column, UNCALCULATED)


def _xlsx_formulas(xml: bytes) -> Iterator[tuple[int, int, str | None]]:
    """Each formula's row and column, from 0, and its stored value."""
    row = -1
    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = _column_number(cell.attrib["r"]) if "r" in cell.attrib else column + 1
            if cell.find("{*}f") is not None:
                value = cell.findtext("{*}v", cell.findtext("{*}is"))
                # Only a formula that gives text can have an empty value.
                yield row, column, value if value or cell.get("t") in ("str", "inlineStr") else None
        element.clear()


def _column_number(reference: str) -> int:
    """0 for A1, and 27 for AB1."""
    number = 0
    for letter in reference.rstrip("0123456789").upper()[:3]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _complete_ods(archive: ZipFile, sheets: dict[str, Cells]) -> None:
    """Also fills merged cells, which calamine gives for every format but this."""
    with archive.open("content.xml") as content:
        cells: Cells = []
        row = 0
        for event, element in iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                cells, row = sheets.get(element.get(f"{_TABLE}name", ""), []), 0
            elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
                column = 0
                for cell in element:
                    width = _count(cell, "columns-repeated")
                    if error := _ods_error(cell):
                        for at in range(column, column + width):
                            _put(cells, row, at, error)
                    _fill_down(cells, row, row + _count(cell, "rows-spanned") - 1, column)
                    column += width
                row += _count(element, "rows-repeated")
                element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _ods_error(cell: Element) -> str | None:
    if f"{_TABLE}formula" not in cell.attrib:
        return None
    shown = cell.findtext("{*}p")
    if shown is None:
        return None if any(key.endswith("}value-type") for key in cell.attrib) else UNCALCULATED
    # OpenOffice stores an error as the number 0, and only shows its name.
    return shown if is_error(shown) else None
