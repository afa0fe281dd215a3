"""The columns of a table that say where a label is: a box, a mask file, or Kaggle's run lengths."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farzoo.data.formats import ImageError, open_image
from farzoo.data.names import counted
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.locate import ImageFinder
from farzoo.data.readers.tables.sheet import Column, Sheet
from farzoo.data.regions import FRACTIONS, Region, Size
from farzoo.data.sample import Sample
from farzoo.data.walk import is_file, is_image_name

_SIZES = ("w h", "width height")
_BOXES = {
    **dict.fromkeys(
        ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"), "corners"
    ),
    "bboxx bboxy bboxwidth bboxheight": "size",
    **{f"{corner} {size}": "size" for corner in ("x y", "xmin ymin", "left top") for size in _SIZES},
    **{
        f"{centre} {size}": "centre"
        for centre in ("xcenter ycenter", "xcentre ycentre", "centerx centery", "cx cy", "xc yc")
        for size in _SIZES
    },
}
_FRAMES = ("imagewidth imageheight", "imgwidth imgheight", "width height")
_MASK = re.compile(r"(mask|segmentation|groundtruth|gt)s?(path|file|name|filename|image)?")
_RUN_LENGTHS = ("encodedpixels", "rle", "rlemask", "maskrle", "segmentation", "mask")
_NOTHING = ("", "-1", "nan", "NaN", "[]")
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e-?\d+)?")
_FEWEST_TO_TELL = 10
_IGNORE = "To read the labels alone, add --set data.regions=false."


@dataclass(frozen=True)
class Geometry:
    kind: str = ""
    """`mask`, `run lengths`, or how four numbers give a box. Empty if the table has none."""
    columns: tuple[Column, ...] = ()
    frame: tuple[Column, ...] = ()
    """The image's width and height."""

    def is_drawn(self, index: int) -> bool:
        return any(column.cells[index] not in _NOTHING for column in self.columns)


def find_geometry(columns: list[Column]) -> Geometry:
    by_key = {column.key: column for column in columns}

    def having(keys: str) -> tuple[Column, ...]:
        return tuple(map(by_key.__getitem__, keys.split())) if by_key.keys() >= set(keys.split()) else ()

    for column in columns:
        if _MASK.fullmatch(column.key) and any(map(is_image_name, column.values)):
            return Geometry("mask", (column,))
        has_runs = column.key in _RUN_LENGTHS and any(re.match(r"\d+ \d+", cell) for cell in column.values)
        if has_runs or column.key == _RUN_LENGTHS[0]:
            return Geometry("run lengths", (column,))
    for keys, kind in _BOXES.items():
        if box := having(keys):
            frames = (found for keys in _FRAMES if (found := having(keys)) and found[0] not in box)
            return Geometry(kind, box, next(frames, ()))
    if (box := having("bbox")) and all(len(_NUMBER.findall(cell)) in (0, 4) for cell in box[0].values):
        # One cell does not say what its last two numbers are. Sizes are seldom all beyond their corners.
        boxes = [list(map(float, four)) for cell in box[0].values if (four := _NUMBER.findall(cell))]
        are_corners = len(boxes) >= _FEWEST_TO_TELL and all(x < u and y < v for x, y, u, v in boxes)
        return Geometry("corners" if are_corners else "size", box, having("width height"))
    # Empty in a split of good parts.
    return Geometry("mask", mask) if (mask := having("mask")) and not mask[0].values else Geometry()


def lies_outside(geometry: Geometry, samples: dict[int, Sample]) -> bool:
    """Whether most boxes miss their images, as a tile's place in a scene or on a map does."""
    if len(geometry.columns) != 4 or geometry.frame:
        return False
    drawn, outside = [index for index in samples if geometry.is_drawn(index)], []
    for index in drawn[:: len(drawn) // _FEWEST_TO_TELL + 1]:
        with suppress(ValueError, ImageError), open_image(samples[index].path) as image:
            box = _box([column.cells[index] for column in geometry.columns], geometry.kind, None)
            if isinstance(box, Region):
                corners = box.upright(image).boxes(image.upright_size)[0]
                outside.append((corners[:2] >= corners[2:]).any())
    return 2 * sum(outside) > len(outside)


def regions_in(sheet: Sheet, geometry: Geometry, samples: dict[int, Sample]) -> dict[int, Region]:
    """By the row's index, with no label yet. All faulty rows make one message."""
    drawn = [index for index in samples if geometry.is_drawn(index)]
    regions, faults = {}, {}
    finder = ImageFinder(sheet.path.parent, None) if geometry.kind == "mask" else None
    values = (re.sub(r"^(\d+),(\d+)$", r"\1.\2", cell) for c in geometry.columns for cell in c.values)
    numbers = (number for cell in values for number in _NUMBER.findall(cell))
    in_fractions = all(float(number) < 1.1 for number in numbers)  # a box may overshoot a little
    for index in drawn:
        cells = [column.cells[index] for column in geometry.columns]
        try:
            if finder:
                region: shapes.Annotation = Region("", mask_file=_mask_file(cells[0], sheet.path, finder))
            elif geometry.kind == "run lengths":
                region = _run_lengths(cells[0], samples[index].path)
            else:
                size = shapes.frame_of(*(c.cells[index] for c in geometry.frame)) if geometry.frame else None
                region = _box(cells, geometry.kind, FRACTIONS if in_fractions else size)
        except ValueError as error:
            faults[index] = error
            continue
        if isinstance(region, Region):
            regions[index] = region
    if faults:
        index, cause = next(iter(faults.items()))
        doubt = f"{cause}. In all, {counted(len(faults), 'region')} cannot be read."
        raise sheet.error(index, f"{doubt}\nCorrect them. {_IGNORE}")
    return regions


def labelled(region: Region, labels: tuple[str, ...]) -> Iterator[Region]:
    """A box has each label of its row. A mask of several does not say which is where."""
    names = labels if region.is_box or len(labels) < 2 else ("",)
    return (replace(region, label=name) for name in names)


def _box(cells: list[str], kind: str, frame: Size | None) -> shapes.Annotation:
    cells = _NUMBER.findall(cells[0]) if len(cells) == 1 else cells
    try:
        x, y, u, v = np.asarray_chkfinite([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        raise ValueError(f"the box {cells} is not four numbers") from None
    if kind == "centre":
        x, y = x - u / 2, y - v / 2
    return shapes.box("", (x, y, u, v) if kind == "corners" else (x, y, x + u, y + v), frame)


def _mask_file(name: str, table: Path, finder: ImageFinder) -> Path:
    # A bare name is more likely the photo's too, so a folder of masks comes first.
    for path in (table.parent / "masks" / name, table.parent / name):
        if is_file(path):
            return path
    if len(found := finder.candidates(name)) > 1:
        raise ValueError(f"the mask '{name}' fits several files")
    return found[0] if found else table.parent / name  # `check` reports one that is missing


def _run_lengths(cell: str, image: Path) -> shapes.Annotation:
    """Pairs of start and length. Pixels count from 1, down each column."""
    if not re.fullmatch(r"[\d\s]+", cell) or len(words := cell.split()) % 2 or max(map(len, words)) > 12:
        raise ValueError("the run lengths are not pairs of start and length")
    starts, lengths = np.array(words, np.int64).reshape(-1, 2).T
    starts = starts - (starts[0] > 0)
    edges = np.column_stack([starts, starts + lengths]).ravel()
    try:
        with open_image(image) as opened:
            size = opened.size
    except ImageError:
        return ""  # the scan reports the file
    return shapes.run_lengths("", np.diff(edges, prepend=0), size)
