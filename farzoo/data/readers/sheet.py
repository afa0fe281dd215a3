"""Finding the table of labels in a file: its sheet or delimiter, its header, and its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from farzoo.data.names import fold, listing, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.cell_errors import error_message, is_error
from farzoo.data.readers.grid import Grid, Row, read_grids
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError

# The most telling come first. See `header_key` for the spelling.
IMAGE_HEADERS = (
    *("image", "imagepath", "filepath", "imagefile", "imagefilename", "filename", "imagename"),
    *("path", "file"),
    *("img", "imgpath", "imgname", "fname", "photo", "picture", "images", "imageid", "imgid", "id", "name"),
)


def header_key(header: str) -> str:
    """The same for `File name`, `file_name` and `FileName`."""
    return re.sub(r"[\W_]+", "", fold(header))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Sequence[str]

    @property
    def key(self) -> str:
        return header_key(self.name)

    @cached_property
    def values(self) -> Counter[str]:
        """The cells that are neither blank nor an error, from which the column's role is told."""
        return Counter({cell: n for cell, n in Counter(self.cells).items() if cell and not is_error(cell)})

    @property
    def has_only_errors(self) -> bool:
        return not self.values and any(self.cells)


@dataclass(frozen=True)
class Sheet:
    title: str
    """The file, and its sheet if it has one."""
    description: str
    columns: list[Column]
    numbers: list[int]
    """Each row's number in the file."""
    header_number: int

    def error(self, index: int, message: str) -> FarzooError:
        return FarzooError(f"{self.title}, row {self.numbers[index]}: {message}")

    def refuse_errors(self, columns: Sequence[Column], image: Column) -> None:
        """Stops at a spreadsheet error in these columns, unless its row is about no image."""
        for column in columns:
            if is_error(column.name):
                place = f"number {self.columns.index(column) + 1}"
                raise FarzooError(
                    f"{self.title}, row {self.header_number}: {error_message(place, column.name)}"
                )
            for index, cell in enumerate(column.cells):
                if cell and cell not in column.values and image.cells[index]:
                    raise self.error(index, error_message(column.name, cell))


def is_from_model(headers: Sequence[str]) -> bool:
    """Whether this is the header of what `predict` or `review` wrote."""
    has_scores = any(name.lower().startswith("p:") for name in headers)
    return has_scores or {"review", "model"} <= set(map(fold, headers))


def looks_like_labels(path: Path, options: DataOptions) -> bool:
    """Whether it has a header for labels, and is not a table of predictions."""
    headers = (_header(grid, options) for grid in read_grids(path, options.encoding))
    return any(header and not is_from_model(header.row[1]) for header in headers)


def read_sheet(path: Path, options: DataOptions) -> Sheet:
    grids = read_grids(path, options.encoding)
    sheets = [grid.sheet for grid in grids if grid.sheet]
    if options.sheet is not None:
        grids = [grid for grid in grids if fold(grid.sheet or "") == fold(options.sheet)]
        if not grids:
            raise FarzooError(
                f"{path} has no sheet '{options.sheet}'. Its sheets: {listing(sheets) or 'none'}."
            )
    found = [(header, grid) for grid in grids if (header := _header(grid, options))]
    if not found:
        raise _no_header(path, grids, options)
    if sheets:
        found = [pair for pair in found if pair[0].names_files] or found
        if len(found) > 1:
            raise FarzooError(
                f"{path} has several sheets that list images: {listing(grid.sheet for _, grid in found)}.\n"
                "Choose one with --set data.sheet=NAME."
            )
    header, grid = max(found, key=lambda pair: pair[0].rank)
    others = f" (not {listing(name for name in sheets if name != grid.sheet)})" if len(sheets) > 1 else ""
    return _under(header.row, grid, grid.description + others)


@dataclass(frozen=True)
class _Header:
    row: Row
    is_known: bool
    names_files: bool

    @property
    def rank(self) -> tuple[bool, bool, int]:
        return self.is_known, self.names_files, _width(self.row)


def _width(row: Row) -> int:
    return sum(map(bool, row[1]))


def _header(grid: Grid, options: DataOptions) -> _Header | None:
    """The widest row above the file names that has a usual header for them, or else the widest of all."""
    keys = {header_key(options.image_column)} if options.image_column else set(IMAGE_HEADERS)
    first_file = next((at for at, (_, cells) in enumerate(grid.top) if any(map(is_image_name, cells))), None)
    above = [row for row in grid.top[:first_file] if _width(row) > 1]
    known = [row for row in above if keys & set(map(header_key, row[1]))]
    if known:
        return _Header(max(known, key=_width), True, first_file is not None)
    if above and first_file is not None and not options.image_column:
        return _Header(max(reversed(above), key=_width), False, True)
    return None


def _no_header(path: Path, grids: list[Grid], options: DataOptions) -> FarzooError:
    top = next((grid.top for grid in grids if grid.top), None)
    if top is None:
        return FarzooError(f"{path} is empty.")
    wanted = f"the column '{options.image_column}'" if options.image_column else "a column of images"
    return FarzooError(
        f"{path} has no header row with {wanted} and a column of labels. "
        f"Row {top[0][0]} has {listing(cell[:60] for cell in top[0][1])}.\n"
        "Put a header such as image,labels above the rows, "
        "or name the column with --set data.image_column=NAME."
    )


def _under(header: Row, grid: Grid, description: str) -> Sheet:
    header_number, names = header
    width = max(at for at, name in enumerate(names) if name) + 1
    numbers, rows = [], []
    for number, cells in grid.rows():
        is_comment = cells[0].startswith(("# ", "```")) and not any(map(is_image_name, cells))
        # A header comes again where two files were joined.
        if number <= header_number or cells[:width] == names[:width] or is_comment:
            continue
        if beyond := [cell for cell in cells[width:] if cell and not is_error(cell)]:
            raise FarzooError(
                f"{grid.title}, row {number}: {listing(beyond)} is in a column with no "
                "header.\nGive the column a header. "
                "If these are labels, put them all in one cell, as in rust|scab."
            )
        numbers.append(number)
        rows.append(cells[:width] + [""] * (width - len(cells)))
    if not rows:
        raise FarzooError(f"{grid.title} has a header and no rows.")
    columns = [Column(tidy(name), cells) for name, cells in zip(names, zip(*rows, strict=True), strict=False)]
    return Sheet(grid.title, description, columns, numbers, header_number)
