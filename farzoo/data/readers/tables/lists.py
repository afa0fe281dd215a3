"""Lists of images with no header, such as Caffe's `path number`, and the names of their classes."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from farzoo.data.names import fold, tidy
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.grid import TOP_ROWS, Grid, Row, filled, read_text
from farzoo.data.sample import Sample
from farzoo.data.walk import IMAGE_SUFFIXES, is_file, list_folder
from farzoo.errors import FarzooError

_PATH_AND_REST = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))}))\s+(.+)", re.I)
_NAMES_FILE = re.compile(r"(synset_words|synsets|classes|class_?names|label_?list|labels)\.(txt|names)")


def spaced_grid(path: Path, encoding: str | None) -> Grid:
    """The text with spaces between columns. A path or a label may hold single spaces too."""
    text, encoding = read_text(path, encoding)

    def cells(line: str) -> list[str]:
        if (match := _PATH_AND_REST.fullmatch(line)) is None:
            return [line] if line.lower().endswith(tuple(IMAGE_SUFFIXES)) else line.split()
        return [match[1], *re.split(r"\s+" if re.match(r"-?\d[\d.]*\s", match[2]) else r"\s\s+", match[2])]

    def rows() -> Iterator[Row]:
        lines = io.StringIO(text, newline=None)
        return filled(path, enumerate((cells(line.strip()) for line in lines), start=1))

    return Grid(path, None, f"{encoding}, with spaces between columns", list(islice(rows(), TOP_ROWS)), rows)


def class_names(path: Path, source: Source) -> tuple[Path, list[str]] | None:
    """The file beside a list that has a line for each class, and those lines."""
    for folder in dict.fromkeys([path.parent, source.root]):
        files = [folder / e.name for e in list_folder(folder) if _NAMES_FILE.fullmatch(fold(e.name))]
        for file in files:
            if file != path and is_file(file):
                lines = read_text(file, source.options.encoding)[0].splitlines()
                return file, [tidy(line) for line in lines if line.strip()]
    return None


def name_numbers(samples: list[Sample], path: Path, source: Source) -> list[str]:
    """Replaces class numbers by the names in a file, or by the folders that they repeat. Gives the notes."""
    numbers = {label for sample in samples for label in sample.labels}
    if not numbers or not all(map(str.isdecimal, numbers)):
        return []
    if found := class_names(path, source):
        names, origin = _by_number(*found, numbers), found[0].name
    else:
        pairs = {(label, sample.path.parent.name) for sample in samples for label in sample.labels}
        names, origin = dict(pairs), "the images' folders"
        if not 1 < len(pairs) == len(names) == len(set(names.values())):
            return []
    for sample in samples:
        sample.labels = tuple(names[label] for label in sample.labels)
    return [f"The class numbers are named by {origin}."]


def _by_number(file: Path, lines: list[str], numbers: set[str]) -> dict[str, str]:
    used = set(map(int, numbers))
    stated = [match for line in lines if (match := re.fullmatch(r"(\d+)[ :,]+(.+)", line))]
    if len(stated) == len(lines):
        names = {int(match[1]): match[2] for match in stated}
    else:
        names = dict(enumerate(lines, start=int(0 not in used and max(used) == len(lines))))
    if lacking := used - names.keys():
        raise FarzooError(
            f"{file} names {len(names):,} classes, and none has the number {min(lacking)}.\n"
            "Give it a line for each class, in the order of their numbers."
        )
    return {number: names[int(number)] for number in numbers}
