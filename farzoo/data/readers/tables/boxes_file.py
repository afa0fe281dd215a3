"""A `boxes.csv` beside the labels, which adds regions to what any reader gave."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from farzoo.data.names import counted, fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.readers.tables import reader as tables
from farzoo.data.readers.tables.geometry import find_geometry
from farzoo.data.readers.tables.sheet import read_sheet
from farzoo.data.walk import is_file, subfolders
from farzoo.errors import FarzooError

_NAME = "boxes.csv"


def is_boxes_file(path: Path, source: Source) -> bool:
    if path.name != _NAME or not is_file(path):
        return False
    try:
        return len(find_geometry(read_sheet(path, _plain(source)).columns).columns) == 4
    except FarzooError:
        return True  # reading it says what is wrong


def repeats_folders(boxes: list[Path], images: list[Path], source: Source) -> bool:
    """Whether the boxes' labels are the names of folders, which are then the classes."""
    folders = {fold(name) for folder in {image.parent for image in images} for name in folder.parts}
    named = {
        fold(cell) for path in boxes for c in read_sheet(path, _plain(source)).columns for cell in c.values
    }
    return any(name in folders and not name.isdecimal() for name in named)


def with_boxes(reading: Reading, source: Source) -> Reading:
    if not source.options.regions or (reading.file and reading.file.name == _NAME):
        return reading
    folders = [source.root, *(subfolders(source.data) if source.data.is_dir() else ())]
    files = [folder / _NAME for folder in folders if is_boxes_file(folder / _NAME, source)]
    if not files:
        return reading
    try:
        boxes = tables.read(files, _plain(source)).samples
    except FarzooError as error:
        if "data.regions" in str(error):
            raise
        cause = str(error).splitlines()[0]  # its options are about the labels file
        raise FarzooError(f"{cause}\nCorrect it, or leave it unread with --set data.regions=false.") from None
    rows = defaultdict(list)
    for sample in reading.samples:
        rows[sample.path].append(sample)
    kept, strays = 0, []
    for box in boxes:
        for region in box.regions:
            owners = (row for row in rows.get(box.path, ()) if fold(region.label) in map(fold, row.labels))
            if owner := next(owners, None):
                label = next(label for label in owner.labels if fold(label) == fold(region.label))
                owner.regions += (replace(region, label=label),)
                kept += 1
            else:
                strays.append(f"{region.label} in {box.path.name}")
    notes = [f"{_NAME} gives {counted(kept, 'region')}."]
    if strays:
        which = f"{counted(len(strays), 'region')} of {_NAME} ({listing(strays, 3)})"
        notes.append(f"Left out, since the labels do not give their image that label: {which}.")
    return replace(reading, notes=reading.notes + notes)


def _plain(source: Source) -> Source:
    """Without the options that describe the labels file."""
    given = source.options
    options = DataOptions(
        images=given.images, encoding=given.encoding, separator="none", blank="negative", typos="keep"
    )
    return replace(source, options=options)
