"""Photos on disk that the labels do not list: counted, and on request taken for good parts."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from farzoo.data.names import counted, listing, means_no_defect
from farzoo.data.readers.folders.find_masks import find_masks
from farzoo.data.readers.locate import unlabelled_note
from farzoo.data.readers.reading import Reading, Source, split_named_in
from farzoo.data.sample import Sample
from farzoo.data.walk import IMAGE_SUFFIXES, is_folder, walk
from farzoo.errors import FarzooError

_IF_GOOD = "If they have no defect, add --set data.unlisted=negative."
_USUAL_SHARE = 0.1
"""A list of defects that lacks more of the photos than this probably leaves out the good ones."""


def with_unlisted(reading: Reading, source: Source) -> Reading:
    if reading.listed is None or not (photos := _unlisted(reading.listed, source)):
        return reading
    splits = defaultdict(set)
    for sample in reading.samples:
        splits[sample.path.parent].add(sample.split)

    def split_of(folder: Path) -> str:
        return split_named_in(Path(os.path.relpath(folder, source.options.images or source.root)).parts)

    # A competition's test photos are unlisted because their labels are secret.
    named = {folder: split_of(folder) for folder in {*splits, *(photo.parent for photo in photos)}}
    labelled = {"", *(named[folder] for folder in splits)}
    secret = [photo for photo in photos if named[photo.parent] not in labelled]
    photos = [photo for photo in photos if named[photo.parent] in labelled]
    notes, samples = unlabelled_note([photo.name for photo in secret]), reading.samples
    which = f"{counted(len(photos), 'image')} on disk ({listing((photo.name for photo in photos), 3)})"

    choice = source.options.unlisted
    if reading.lists_defects_only and len(photos) > _USUAL_SHARE * len(reading.listed):
        choice = choice or source.options.blank
        if choice is None:
            raise FarzooError(
                f"{reading.file} has a row for each defect, and no row for {which}.\n"
                f"{_IF_GOOD} If nobody has looked at them, add --set data.unlisted=unlabelled."
            )
    if photos and choice == "negative":
        good = sorted(filter(means_no_defect, {label for sample in samples for label in sample.labels}))
        given = {folder: found.pop() for folder, found in splits.items() if len(found) == 1}
        samples = samples + [Sample(one, tuple(good[:1]), split=given.get(one.parent, "")) for one in photos]
        notes.append(f"Not listed, and read as having no defect: {which}.")
    elif photos:
        notes.append(f"Not labelled, and left out: {which}.{'' if choice else ' ' + _IF_GOOD}")
    return replace(reading, samples=samples, notes=reading.notes + notes)


def _unlisted(listed: set[Path], source: Source) -> list[Path]:
    folders = sorted(filter(is_folder, {path.parent for path in listed}))
    if source.options.images or source.data.is_dir():
        tops = [source.options.images or source.data]
    else:  # A labels file may lie among anything, so only its images' folders count.
        tops = folders
    if folders and (common := Path(os.path.commonpath(folders))).is_relative_to(source.root):
        inside = (one for one in (common, *common.parents) if one.is_relative_to(source.root))
        tops = [one for one in inside if one.name.lower() in ("images", "jpegimages")][:1] or tops
    on_disk = list(dict.fromkeys(path for top in tops for path in walk(top, IMAGE_SUFFIXES)))
    others = [path for path in on_disk if path not in listed]
    masks = find_masks(on_disk).files() if others else set()
    return [path for path in others if path not in masks]
