"""The two tables that users write: `child,parent`, and the `class,concept` map."""

from pathlib import Path
from typing import NamedTuple

from farzoo.data.names import fold, listing
from farzoo.data.readers.tables.cell_errors import error_message, is_error
from farzoo.data.readers.tables.grid import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Grid, read_grids
from farzoo.data.taxonomy.matching import spelling_key
from farzoo.data.taxonomy.ontology import Concept, check_count, one_line
from farzoo.errors import FarzooError
from farzoo.progress import log

TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)


class Pair(NamedTuple):
    row: int
    key: str
    value: str


def read_pairs(path: Path, key: str, value: str) -> list[Pair]:
    """The cells of two columns, which are found by their headers. Only the value may be blank."""
    grid, header_row, headers = _find_header(path, key, value)
    width = max(column for column, header in enumerate(headers) if header) + 1
    columns = headers.index(key), headers.index(value)
    pairs = []
    for row, cells in grid.rows():
        pair = Pair(row, *(one_line(cells[column]) if column < len(cells) else "" for column in columns))
        is_header = (fold(pair.key), fold(pair.value)) == (key, value)  # again, where two files were joined
        if row < header_row or is_header or cells[0].startswith("# "):
            continue
        for column, cell in ((key, pair.key), (value, pair.value)):
            if pair.key and is_error(cell):
                raise FarzooError(f"{grid.title}, row {row}: {error_message(column, cell)}")
        if beyond := [cell for cell in cells[width:] if cell and not is_error(cell)]:
            raise FarzooError(
                f"{grid.title}, row {row}: {listing(beyond)} has no header above it.\n"
                f"Give each row one {key} and one {value}, and put a name with a comma in quotation marks."
            )
        if pair.key:
            pairs.append(pair)
        elif pair.value and not is_error(pair.value):
            raise FarzooError(f"{grid.title}, row {row}: the {key} of '{pair.value}' is blank.\nFill it in.")
    return pairs


def _find_header(path: Path, key: str, value: str) -> tuple[Grid, int, list[str]]:
    found = [
        (grid, row, headers)
        for grid in read_grids(path)
        for row, cells in grid.top
        if {key, value} <= set(headers := [fold(cell) for cell in cells])
    ]
    if not found:
        raise FarzooError(
            f"{path} has no header row with the columns {key} and {value}.\n"
            f"Make this its first row: {key},{value}"
        )
    if len(sheets := dict.fromkeys(grid.sheet for grid, _, _ in found)) > 1:
        raise FarzooError(f"{path} has several sheets with a {key} column: {listing(sheets)}.\nKeep one.")
    grid, row, headers = found[0]
    if repeated := [name for name in (key, value) if headers.count(name) > 1]:
        raise FarzooError(
            f"{grid.title}, row {row}: two columns are headed {repeated[0]}.\n"
            f"Keep one, and give each pair of {key} and {value} a row of its own."
        )
    return grid, row, headers


def read_child_parent(path: Path) -> dict[str, Concept]:
    pairs = read_pairs(path, "child", "parent")
    concepts = {pair.key: Concept(labels=[pair.key]) for pair in pairs}
    check_count(path, len(concepts))
    links = {(child, parent) for _, child, parent in pairs}
    spelt = {spelling_key(name): name for name in reversed(concepts)}
    respelt: dict[str, str] = {}
    for row, child, parent in pairs:
        if child == parent:
            raise FarzooError(
                f"{path}, row {row}: '{child}' is its own parent, which is a cycle.\n"
                "Remove the row, or leave the parent blank."
            )
        if parent and parent not in concepts:
            # "fruit" as a parent is the "Fruit" that has a row, unless a row puts one under the other.
            twin = spelt.setdefault(spelling_key(parent), parent)
            if twin != parent and (twin, parent) not in links:
                respelt[parent] = twin
                parent = twin
            concepts.setdefault(parent, Concept(labels=[parent]))
        if parent:
            concepts[child].parents.add(parent)
    for variant, name in respelt.items():
        log.warning(f"{path.name}: the parent '{variant}' is read as '{name}'.")
    return concepts
