"""YOLO: each image has a text file of boxes, and another file names the classes and the splits."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from farzoo.data.names import counted, fold, listing
from farzoo.data.readers.annotations.files import read_each, read_start
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.shapes import Annotation, sample_of
from farzoo.data.readers.annotations.yolo_boxes import has_boxes, pair_files, parse_rows, usual_files
from farzoo.data.readers.annotations.yolo_settings import (
    SETTINGS_SUFFIXES,
    is_class_list,
    listed_images,
    nearest_classes,
    read_settings,
    stated_classes,
)
from farzoo.data.readers.locate import unlabelled_note
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source
from farzoo.data.readers.unread import refuse_unread
from farzoo.data.walk import IMAGE_SUFFIXES, is_image_name, suffix_of, walk
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    if suffix_of(path.name) in SETTINGS_SUFFIXES:
        return "names" in read_start(path) and "names" in read_settings(path, source.options.encoding)
    if path == source.data:  # Other formats have a classes.txt too, so in a folder only boxes count.
        return is_class_list(path) and path.name.lower() != "labels.txt"
    return has_boxes(path)


def read(files: list[Path], source: Source) -> Reading:
    found = [path for path in files if suffix_of(path.name) in SETTINGS_SUFFIXES]
    found = [path for path in found if path == source.data or recognises(path, source)]
    found = [path for path in found if path.suffix != ".data"] or found
    found = [path for path in found if not any(other.parent in path.parent.parents for other in found)]
    if len({path.parent for path in found}) < len(found):
        raise FarzooError(
            f"{source.data} has several files that may hold the labels: "
            f"{listing(path.relative_to(source.root).as_posix() for path in found)}.\n"
            "Give the path of the one to use."
        )
    readings = [_read_set(path, Source(path, source.options)) for path in found] or [_read_set(None, source)]
    return Reading(
        [sample for one in readings for sample in one.samples],
        [note for one in readings for note in one.notes],
    )


def _read_set(path: Path | None, source: Source) -> Reading:
    """`path` is the file of settings, if there is one."""
    options, nearby = source.options, NearbyImages(source)
    files = list(walk(nearby.top, (".txt", ".names", ".labels", ".json")))
    texts = [file for file in files if suffix_of(file.name) == ".txt"]
    settings = read_settings(path, options.encoding) if path else _split_lists(texts)
    stated = stated_classes(path, settings, source) if path else None
    lists = [source.data] if is_class_list(source.data) else list(filter(is_class_list, files))
    classes_in = cache(lambda folder: stated or nearest_classes(folder, lists, source))
    notes = [f"Read YOLO labels, as {path.name if path else nearby.names(lists)} describes them."]

    splits: dict[Path, str] = {}
    listed = listed_images(path or nearby.top / "train.txt", settings, options.images)
    if sum(splits.setdefault(image, split) != split for image, split in listed):
        notes.append("Images that it lists in two splits are kept in the first of train, test and val.")
    on_disk = dict.fromkeys([*splits, *walk(options.images or nearby.top, IMAGE_SUFFIXES)])
    boxes, strays = pair_files(on_disk, texts, nearby.top)
    # A file in another format does not say that its image has no defect.
    lacking = {image.stem: image for image in on_disk if image not in boxes}
    others = [file for file in {*texts} - {*boxes.values()} if file.stem in lacking and not has_boxes(file)]
    refuse_unread(nearby.top, sorted(filter(read_start, others)), list(lacking.values()), "")
    splits = splits or nearby.folder_splits(nearby.photos(boxes))
    notes += unlabelled_note([image.name for image in boxes if image not in splits])
    boxes = {image: boxes[image] for image in splits if image in boxes}
    if not boxes:
        example = usual_files(next(iter(splits), nearby.top / "images/a.jpg"), nearby.top)[0]
        raise FarzooError(
            f"{source.data}: no image has a file of boxes, such as {example}.\n"
            "Put labels/ beside images/, or give the images' folder with --images."
        )

    def parse(file: Path, text: str) -> list[Annotation]:
        return parse_rows(file, text, classes_in(file.parent), "kpt_shape" in settings, options.regions)

    for file in boxes.values():
        classes_in(file.parent)  # a fault here is not that of each file
    rows = read_each(list(boxes.values()), parse, None)
    samples = [sample_of(image, rows[file], splits[image]) for image, file in boxes.items()]
    blank = _without_boxes(splits, boxes, options.blank)
    if strays:
        unmatched = f"{counted(len(strays), 'file')} of boxes ({listing((file.name for file in strays), 3)})"
        if blank.samples and options.blank is None:
            bare = listing((sample.path.name for sample in blank.samples), 3)
            raise FarzooError(
                f"{source.data}: no image has the name of {unmatched}, and no file has the name of "
                f"{counted(len(blank.samples), 'image')} ({bare})."
                "\nGive each file its image's name. If those images have no defect, add "
                "--set data.blank=negative; to leave them out, --set data.blank=unlabelled."
            )
        notes.append(f"With no image, and left out: {unmatched}.")
    return Reading(samples + blank.samples, notes + blank.notes)


def _split_lists(texts: list[Path]) -> dict[str, Any]:
    """The settings that train.txt and its like stand for."""
    settings: dict[str, Any] = {}
    for path in texts:
        if fold(path.stem) in SPLIT_WORDS and is_image_name(read_start(path).partition("\n")[0].strip()):
            settings.setdefault(fold(path.stem), []).append(str(path))
    return settings


def _without_boxes(splits: dict[Path, str], boxes: dict[Path, Path], blank: str | None) -> Reading:
    # Public sets often withhold the labels of a whole split.
    withheld = set(splits.values()) - {splits[image] for image in boxes}
    samples, counts = [], Counter[str]()
    for image, split in splits.items():
        if image in boxes:
            continue
        if blank == "unlabelled":
            counts["left out"] += 1
        elif blank is None and split in withheld:
            counts[f"left out, since no {split or 'other'} image has one"] += 1
        else:
            counts["read as having no defect, as YOLO does"] += 1
            samples.append(sample_of(image, [], split))
    notes = [f"With no file of boxes, and {meaning}: {counted(n, 'image')}." for meaning, n in counts.items()]
    return Reading(samples, notes)
