"""The one detection step: which files of a folder hold its labels, and which reader takes them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from farzoo.data.names import counted, fold
from farzoo.data.outputs import without_own_files
from farzoo.data.readers.folders.reader import class_folders, read_class_folders
from farzoo.data.readers.reading import Reading, Source, UnclearLabels, split_named_in
from farzoo.data.readers.tables.boxes_file import is_boxes_file, repeats_folders
from farzoo.data.readers.tables.grid import JSON_LINES_SUFFIXES, TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from farzoo.data.readers.unread import DATA_SUFFIXES, lists_classes, refuse_unread
from farzoo.data.walk import IMAGE_SUFFIXES, is_file, suffix_of, walk
from farzoo.errors import FarzooError
from farzoo.registry.catalog import catalog
from farzoo.registry.specs import ReaderSpec


def _built_in(name: str, module: str, *suffixes: str, per_image: bool = False) -> ReaderSpec:
    target = f"farzoo.data.readers.{module}"
    return ReaderSpec(name=name, summary="", target=target, suffixes=suffixes, per_image=per_image)


# The first that recognises a file takes it.
READERS = (
    _built_in("Pascal VOC", "annotations.voc", ".xml", ".txt", per_image=True),
    _built_in("CVAT", "annotations.cvat", ".xml"),
    _built_in("YOLO", "annotations.yolo", ".yaml", ".yml", ".txt", ".data", ".names", per_image=True),
    _built_in("LabelMe", "annotations.labelme", ".json", per_image=True),
    _built_in("COCO", "annotations.coco", ".json"),
    _built_in("Label Studio", "annotations.label_studio", ".json"),
    _built_in("a table", "tables.reader", *TEXT_SUFFIXES, *JSON_LINES_SUFFIXES, *WORKBOOK_SUFFIXES),
)
_MOST_IN_A_FOLDER = 50
"""More files of one kind in a folder each belong to one image, so none holds a whole set's labels."""


@dataclass(frozen=True)
class _Reader:
    spec: ReaderSpec
    load: Any

    def takes(self, path: Path, source: Source) -> bool:
        return suffix_of(path.name) in self.spec.suffixes and self.load().recognises(path, source)


def _readers() -> list[_Reader]:
    """Plugins' come first, since a table reader would take many a file of theirs."""
    offered = [_Reader(entry.value, entry.load) for entry in catalog().of_kind("reader").values()]
    return offered + [_Reader(spec, lambda spec=spec: resolve_name(spec.target)) for spec in READERS]


def read_labels(source: Source) -> Reading:
    data, readers = source.data, _readers()
    if not data.is_dir():
        return _read_file(data, readers, source)
    suffixes = DATA_SUFFIXES.union(*(reader.spec.suffixes for reader in readers))
    listed = list(walk(data, suffixes | IMAGE_SUFFIXES))
    images = [path for path in listed if suffix_of(path.name) in IMAGE_SUFFIXES]
    if source.options.folders is not None:
        return read_class_folders(images, source)
    other_uses = {
        Path(os.path.realpath(path)) for path in (source.options.taxonomy, source.options.map) if path
    }
    files = [path for path in listed if suffix_of(path.name) in suffixes and path not in other_uses]
    named = [path for path in files if path.parent == data and fold(path.stem) == "labels"]
    if len(named := [path for path in named if suffix_of(path.name) != ".txt"]) == 1:
        return _read_file(named[0], readers, source)

    files = [path for path in named or files if is_file(path) and fold(path.stem) != "taxonomy"]
    boxes = [path for path in files if is_boxes_file(path, source)]
    files = [path for path in without_own_files(files) if path not in boxes and not _is_submission(path)]
    sets = list(_sets(_recognised(files, readers, source), data))
    if not sets and boxes and not repeats_folders(boxes, images, source):
        sets = list(_sets(_recognised(boxes, readers, source), data))
    # What lies deeper is taken only if the folder itself has no labels file.
    if any(paths[0].parent == data for _, paths in sets):
        sets = [(reader, paths) for reader, paths in sets if reader.spec.per_image or paths[0].parent == data]
    classes = class_folders(images, source)
    sets = [(one, paths) for one, paths in sets if paths[1:] or not lists_classes(paths[0], images, classes)]
    if len({path.parent for _, paths in sets for path in paths}) == 1:
        sets = [(reader, paths) for reader, paths in sets if fold(paths[0].stem) == "labels"] or sets
    or_folders = "\nIf the folders' names are the labels, add --set data.folders=leaf." if classes else ""
    if not sets:
        refuse_unread(data, files, images, or_folders)
        return read_class_folders(images, source)
    if len(sets) > 1:
        names = (_described(reader, paths, data) for reader, paths in sets)
        raise FarzooError(
            f"{data} has several files that may hold the labels: {', '.join(names)}.\n"
            "Give the path of the one to use, or name it labels.csv, labels.xlsx or labels.json." + or_folders
        )
    ((reader, paths),) = sets
    try:
        reading: Reading = reader.load().read(paths, source)
        if reading.guess and classes and not _follows_folders(reading):
            raise reading.guess
    except UnclearLabels as doubt:
        raise FarzooError(f"{doubt}{or_folders}") from None
    return reading


def _follows_folders(reading: Reading) -> bool:
    """Whether each folder's images have the same labels, so that the two readings agree."""
    pairs = {(sample.path.parent, sample.labels) for sample in reading.samples}
    return len(pairs) == len(dict(pairs))


def _is_submission(path: Path) -> bool:
    """A competition's example of an answer has made-up labels."""
    return "submission" in fold(path.stem)


def _read_file(path: Path, readers: list[_Reader], source: Source) -> Reading:
    fitting = [reader for reader in readers if suffix_of(path.name) in reader.spec.suffixes]
    reader = next((reader for reader in fitting if reader.takes(path, source)), None)
    if reader is None and fitting and suffix_of(path.name) != ".json":
        reader = fitting[-1]  # the most general one can say what is wrong with the file
    if reader is None:
        known = ", ".join(reader.spec.name for reader in fitting or readers)
        raise FarzooError(
            f"{path} is not a labels file that farzoo reads: {known}.\n"
            "Give a folder, or export the labels as one of those. Unpack an archive first."
        )
    return reader.load().read([path], source)


def _recognised(files: list[Path], readers: list[_Reader], source: Source) -> dict[_Reader, list[Path]]:
    kinds = Counter((path.parent, path.suffix) for path in files)
    found: defaultdict[_Reader, list[Path]] = defaultdict(list)
    by_kind: dict[tuple[Path, str], _Reader] = {}
    others: dict[Path, FarzooError | None] = {}
    for path in files:
        kind = path.parent, path.suffix
        tried = (one for one in readers if one.spec.per_image or kinds[kind] <= _MOST_IN_A_FOLDER)
        try:
            reader = next((one for one in tried if one.takes(path, source)), None)
        except FarzooError as error:
            others[path] = error
            continue
        if reader:
            found[reader].append(path)
            by_kind.setdefault(kind, reader)
        else:
            others[path] = None
    # A damaged file among labels must be reported, and not passed over.
    for path, failure in others.items():
        beside = by_kind.get((path.parent, path.suffix))
        if beside and beside.spec.per_image and not path.name.lower().endswith(".aux.xml"):
            found[beside].append(path)
        elif failure and (beside or path.parent == source.root or split_named_in([path.parent.name])):
            raise failure
    return found


def _sets(found: dict[_Reader, list[Path]], root: Path) -> Iterator[tuple[_Reader, list[Path]]]:
    """Files are one set if each is for another image, another split, or the images of its own folder."""
    for reader, paths in found.items():
        splits = {split_named_in(reversed(path.relative_to(root).parts)) for path in paths} - {""}
        is_for_its_folder = len({path.name for path in paths}) == 1 and all(
            path.parent != root for path in paths
        )
        if reader.spec.per_image or len(splits) == len(paths) or is_for_its_folder:
            yield reader, sorted(paths)
        else:
            yield from ((reader, [path]) for path in paths)


def _described(reader: _Reader, paths: list[Path], root: Path) -> str:
    more = f" and {counted(len(paths) - 1, 'more file')} ({reader.spec.name})" if paths[1:] else ""
    return f"'{paths[0].relative_to(root).as_posix()}'{more}"
