"""Detects the format of a file or folder, and calls its reader."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from farzoo.data.names import fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.outputs import is_own_table
from farzoo.data.readers.cells import IsName
from farzoo.data.readers.coco import looks_like_coco, read_coco
from farzoo.data.readers.folders import read_class_folders
from farzoo.data.readers.grid import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from farzoo.data.readers.json_file import read_json
from farzoo.data.readers.label_studio import looks_like_label_studio, read_label_studio
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, split_named_in
from farzoo.data.readers.sheet import looks_like_labels
from farzoo.data.readers.tables import read_labels_table
from farzoo.data.readers.voc import read_voc, voc_files
from farzoo.data.readers.yolo import looks_like_yolo, read_yolo
from farzoo.data.walk import is_file, is_folder, list_folder, subfolders, suffix_of, walk
from farzoo.errors import FarzooError

_TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
_YAML_SUFFIXES = (".yaml", ".yml")
_LABEL_SUFFIXES = (*_TABLE_SUFFIXES, *_YAML_SUFFIXES, ".json")


def read_labels(data: Path, options: DataOptions, is_name: IsName) -> Reading:
    if not data.is_dir():
        return _read_file(data, options, is_name)
    if options.folders is not None:
        return read_class_folders(data, options, is_name)
    candidates = _candidates(data, options, is_name)
    if len(candidates) > 1:
        raise FarzooError(
            f"{data} has several files that may hold the labels: {listing(candidates)}.\n"
            "Give the path of the one to use, or name it labels.csv, labels.xlsx or labels.json."
        )
    return next(iter(candidates.values()))() if candidates else read_class_folders(data, options, is_name)


def _read_file(path: Path, options: DataOptions, is_name: IsName) -> Reading:
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        return read_labels_table(path, options, is_name)
    if suffix in _YAML_SUFFIXES:
        return read_yolo(path, options)
    if suffix == ".xml":
        return read_voc(path.parent, [path], options)
    if suffix != ".json":
        raise FarzooError(
            f"{path} is not a labels file.\nGive a folder, a table (CSV, TSV, xlsx), "
            "COCO or Label Studio JSON, or YOLO's data.yaml. Unpack an archive first."
        )
    content = read_json(path)
    if looks_like_label_studio(content):
        return read_label_studio(path, content, options)
    if looks_like_coco(content):
        root = path.parent.parent if fold(path.parent.name) == "annotations" else path.parent
        return read_coco(root, {path: content}, options)
    raise FarzooError(
        f"{path} is neither COCO (with images, annotations and categories) nor a Label Studio export.\n"
        "Export it as one of those, or as a table with the columns image and labels."
    )


def _candidates(folder: Path, options: DataOptions, is_name: IsName) -> dict[str, Callable[[], Reading]]:
    """Each set of labels in the folder, by name, with the call that reads it."""
    other_uses = {Path(os.path.realpath(path)) for path in (options.taxonomy, options.map) if path}
    files = [path for path in _files(folder, _LABEL_SUFFIXES) if path not in other_uses]
    if named := [path for path in files if fold(path.stem) == "labels" and path.suffix.lower() != ".txt"]:
        return {path.name: partial(_read_file, path, options, is_name) for path in named}

    inner = [path for path in subfolders(folder) if fold(path.name) in (*SPLIT_WORDS, "annotations")]
    files += [path for subfolder in inner for path in _files(subfolder, (".json",))]
    files = [path for path in files if is_file(path) and not is_own_table(path)]
    found = [path for path in files if fold(path.stem) != "taxonomy" and _holds_labels(path, options)]
    candidates: dict[str, Callable[[], Reading]] = {
        path.relative_to(folder).as_posix(): partial(_read_file, path, options, is_name) for path in found
    }
    # COCO keeps each split in a file of its own.
    splits = {split_named_in(reversed(path.relative_to(folder).parts)) for path in found}
    if found and len(splits - {""}) == len(found) and all(path.suffix.lower() == ".json" for path in found):
        contents = {path: read_json(path) for path in found}
        if all(map(looks_like_coco, contents.values())):
            candidates = {" + ".join(candidates): partial(read_coco, folder, contents, options)}
    if voc := voc_files([path for path in walk(folder, (".xml",)) if path not in other_uses]):
        candidates[f"{voc[0].relative_to(folder).as_posix()} (Pascal VOC)"] = partial(
            read_voc, folder, voc, options
        )
    return candidates


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """With broken links, so that a labels.csv that is one is reported."""
    return [
        folder / e.name for e in list_folder(folder) if suffix_of(e.name) in suffixes and not is_folder(e)
    ]


def _holds_labels(path: Path, options: DataOptions) -> bool:
    suffix = path.suffix.lower()
    if suffix in _YAML_SUFFIXES:
        return looks_like_yolo(path)
    if suffix == ".json":
        content = read_json(path)
        return looks_like_coco(content) or looks_like_label_studio(content)
    # Most .txt files are licences, notes or YOLO's lists.
    return (suffix != ".txt" or fold(path.stem) == "labels") and looks_like_labels(path, options)
