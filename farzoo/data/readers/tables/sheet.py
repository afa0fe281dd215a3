"""Finding the table of labels in a file: its sheet or delimiter, its header, and its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from farzoo.data.names import fold, listing, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.cell_errors import error_message, is_error
from farzoo.data.readers.tables.grid import TEXT_SUFFIXES, Grid, Row, read_grids
from farzoo.data.readers.tables.headerless import bare_names, made_up_header
from farzoo.data.readers.tables.lists import spaced_grid
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError

# The most telling come first. See `header_key` for the spelling.
IMAGE_HEADERS = (
    *("image", "imagepath", "filepath", "imagefile", "imagefilename", "filename", "imagename"),
    *("path", "file"),
    *("img", "imgpath", "imgname", "fname", "photo", "picture", "images", "imageid", "imgid", "id", "name"),
    *("imageurl", "imageidclassid", "imagelabel"),
)
LABEL_HEADERS = (
    {"labels", "label"},
    {"class", "classes", "classname", "labelname", "category", "categories", "tag", "tags", "target"}
    | {"targets", "defect", "defects", "defecttype", "disease", "diseases", "diagnosis", "species"}
    | {"choice", "choices"},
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
    def names_labels(self) -> bool:
        return any(self.key in headers for headers in LABEL_HEADERS)

    @property
    def has_only_errors(self) -> bool:
        return not self.values and any(self.cells)


@dataclass(frozen=True)
class Sheet:
    path: Path
    title: str
    """The file, and its sheet if it has one."""
    description: str
    columns: list[Column]
    numbers: list[int]
    """Each row's number in the file."""
    header_number: int
    has_header: bool = True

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


def looks_like_labels(path: Path, source: Source) -> bool:
    """Whether it has labels, and is not a table of predictions, a list of files or a note."""
    is_note = path.suffix.lower() in (".txt", ".jsonl") and fold(path.stem) not in ("labels", "metadata")
    try:
        found = _headers(path, read_grids(path, source.options.encoding), source)
    except FarzooError:
        if is_note:
            return False
        raise
    for header, grid in found:
        number, names = header.row
        says_more = set(map(header_key, names)) - {"", "index", "split", *IMAGE_HEADERS}
        body = [cell for at, cells in grid.top if at > number for cell in cells]
        if not header.is_known and all(map(is_image_name, body)):
            continue  # old names beside new ones
        if number < 0 or says_more or source.options.label_column:
            is_uneven = any(map(is_image_name, body)) or len({len(row) for _, row in grid.top}) > 1
            is_prose = is_note and not _lists_files(grid) and is_uneven
            if (
                not is_from_model(names)
                and not is_prose
                and (header.names_files or not is_note or grid.top[2:])
            ):
                return True
    return False


def read_sheet(path: Path, source: Source) -> Sheet:
    options = source.options
    grids = read_grids(path, options.encoding)
    sheets = [grid.sheet for grid in grids if grid.sheet]
    if options.sheet is not None:
        grids = [grid for grid in grids if fold(grid.sheet or "") == fold(options.sheet)]
        if not grids:
            raise FarzooError(
                f"{path} has no sheet '{options.sheet}'. Its sheets: {listing(sheets) or 'none'}."
            )
    found = _headers(path, grids, source)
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
    if header.row[0] < 0:
        names = made_up_header(grid, header.row[1], source)
        return replace(
            _under((0, names), grid, f"{grid.description}{others}, and no header"), has_header=False
        )
    return _apart(_under(header.row, grid, grid.description + others))


@dataclass(frozen=True)
class _Header:
    row: Row
    """In a list with no header, the number is -1 and only the images' column has a name."""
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


def _headers(path: Path, grids: list[Grid], source: Source) -> list[tuple[_Header, Grid]]:
    """The ways to see the file as a table. Less usual ones are tried only where the usual fail."""
    options = source.options
    if found := [(header, grid) for grid in grids if (header := _header(grid, options))]:
        return found
    if path.suffix.lower() in TEXT_SUFFIXES:
        spaced = spaced_grid(path, options.encoding)
        if (header := _header(spaced, options)) and header.is_known and _lists_files(spaced):
            return [(header, spaced)]
        grids = [*grids, spaced]
    for grid in grids:
        rows = [cells for _, cells in grid.top if len(cells) > 1 and not cells[0].startswith("#")]
        if not rows or 2 * len(rows) <= len(grid.top):
            continue
        if all(len(row) == 2 and row[0].isdecimal() for row in rows) and len({r[0] for r in rows}) == len(
            rows
        ):
            continue  # a numbered list of files
        for at, cell in enumerate(rows[0]):
            if is_image_name(cell) and _lists_files(grid) and not all(map(is_image_name, rows[0])):
                return [(_Header((-1, [""] * at + ["image"]), False, True), grid)]
        if grid is not grids[-1] and (place := bare_names(path, rows, source)):
            at, has_header = place
            row = (
                next(row for row in grid.top if row[1] is rows[0])
                if has_header
                else (-1, [""] * at + ["image"])
            )
            return [(_Header(row, False, True), grid)]
    return []


def _lists_files(grid: Grid) -> bool:
    return 2 * sum(any(map(is_image_name, cells)) for _, cells in grid.top) >= len(grid.top)


def _apart(sheet: Sheet) -> Sheet:
    """Makes two columns of Kaggle's `ImageId_ClassId`, whose cells are like `a.jpg_3`."""
    first, *others = sheet.columns
    if first.key not in IMAGE_HEADERS[-2:]:
        return sheet
    matches = [re.fullmatch(r"(.+\.\w{3,4}?)_(.+)", cell) for cell in first.cells]
    if not all(matches):
        return sheet
    images, labels = zip(*(match.groups() for match in matches if match), strict=True)
    return replace(sheet, columns=[Column("image", images), Column("label", labels), *others])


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
    return Sheet(grid.path, grid.title, description, columns, numbers, header_number)
