"""Tells the columns of a table by their cells, where it has no header or an unusual one."""

from itertools import zip_longest
from pathlib import Path

from farzoo.data.names import fold
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.cells import flag_of
from farzoo.data.readers.reading import SPLIT_WORDS, Source
from farzoo.data.readers.tables.grid import Grid
from farzoo.data.readers.tables.lists import class_names
from farzoo.errors import FarzooError

_ROWS_TRIED = 10


def bare_names(path: Path, rows: list[list[str]], source: Source) -> tuple[int, bool] | None:
    """The column that names images on disk without their endings, and whether the first row is a header."""
    for at, cells in enumerate(zip(*rows[1 : _ROWS_TRIED + 1], strict=False)):
        # Any table has numbers, and a number may be an image's name by chance.
        if at < len(rows[0]) and len(set(cells)) == len(cells) > 2 and not any(map(_is_number, cells)):
            finder = NearbyImages(source).finder(path)
            if 2 * sum(bool(finder.candidates(cell)) for cell in cells) > len(cells):
                return at, not finder.candidates(rows[0][at])
    return None


def made_up_header(grid: Grid, start: list[str], source: Source) -> list[str]:
    """`start` ends with the images' column. One that its cells do not explain is `column 3`."""
    rows = (cells for _, cells in grid.rows() if not cells[0].startswith("# "))
    columns = [set(cells) for cells in zip_longest(*rows, fillvalue="")]
    names = [f"column {at + 1}" for at in range(len(columns))]
    names[len(start) - 1] = start[-1]
    rest = []
    for at, cells in enumerate(columns):
        words = set(map(fold, cells)) - {""} if len(cells) < 10 else {""}
        if words and words <= {*SPLIT_WORDS, "unassigned"}:
            names[at] = "split"
        elif at != len(start) - 1 and any(cells):
            rest.append(at)
    found = class_names(grid.path, source)
    values = {cell for at in rest for cell in columns[at] if cell}
    is_ragged = all("" in columns[at] for at in rest[1:])
    if len(rest) == 1:
        names[rest[0]] = "labels"
    elif all(flag_of(cell) is not None for at in rest for cell in columns[at]):
        if not found or len(found[1]) != len(rest):
            raise FarzooError(
                f"{grid.title} has no header row to name its {len(rest)} columns of 0 and 1.\n"
                "Put one above the rows, or a classes.txt with a line for each beside the file."
            )
        for at, name in zip(rest, found[1], strict=True):
            names[at] = name
    elif is_ragged and all(
        cell[0].isalpha() or (found and cell.isdecimal()) for cell in values
    ):  # Rows of different lengths have a cell for each label.
        for at in rest:
            names[at] = f"label {at + 1}"
    return names


def _is_number(cell: str) -> bool:
    return cell.replace(".", "").lstrip("-").isdecimal()
