"""Masks that no labels file lists: as their photos' regions, and as labels where nothing else gives any."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from farzoo.data.formats import ImageError, colour_bands, open_image
from farzoo.data.names import counted, listing, means_no_defect
from farzoo.data.options import DataOptions
from farzoo.data.readers.folders.find_masks import MOST_VALUES, Masks, find_masks, mask_words
from farzoo.data.readers.locate import unlabelled_note
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.regions import Region, read_mask
from farzoo.data.sample import Sample
from farzoo.data.walk import IMAGE_SUFFIXES, is_folder, is_image_name, list_folder, subfolders, walk
from farzoo.errors import FarzooError

DEFECT = "defect"
_PROBES = 15

Marked = dict[Path, list[Path]]
"""The masks that are not empty, for each photo that has any mask."""


def with_masks(reading: Reading, source: Source) -> Reading:
    """Adds the masks near any reader's photos to those that have no regions yet."""
    if reading.masks_found:
        return reading
    photos = dict.fromkeys(sample.path for sample in reading.samples)
    masks = find_masks([*photos, *_images_near(photos, source)])
    # YOLO takes every image in its folders for a photo.
    listed = {mask for photo in photos for mask in masks.of.get(photo, ())}
    samples, notes = [sample for sample in reading.samples if sample.path not in listed], []
    if source.options.regions:
        drawn = {sample.path for sample in samples if sample.regions}
        bare = [photo for photo in photos if photo not in drawn]
        notes = add_regions(samples, marked_masks(masks, bare, source.options))
        notes += [] if drawn else unmatched_note(masks)
    return replace(reading, samples=samples, notes=reading.notes + notes)


def _images_near(photos: Iterable[Path], source: Source) -> Iterator[Path]:
    """In the photos' folders, and in masks' folders beside or above them, within the data."""
    tops = [source.root, *([source.options.images.parent] if source.options.images else [])]
    folders = set(filter(is_folder, {photo.parent for photo in photos}))
    for folder in sorted(folders):
        yield from (folder / entry.name for entry in list_folder(folder) if is_image_name(entry.name))
    around = {above for folder in folders for above in (folder, *folder.parents)}
    for folder in sorted(one for one in around if any(map(one.is_relative_to, tops))):
        for inside in subfolders(folder):
            if mask_words(inside.name) and inside not in around:
                yield from walk(inside, IMAGE_SUFFIXES)


def marked_masks(masks: Masks, photos: Iterable[Path], options: DataOptions) -> Marked:
    marked: Marked = {photo: [] for photo in photos if photo in masks.of}
    refuse_light_masks([mask for photo in marked for mask in masks.of[photo]], options)
    damaged = {}
    for photo, found in marked.items():
        for mask in masks.of[photo]:
            try:
                found += [mask] if is_marked(mask, options) else []
            except ImageError as error:
                damaged[mask] = error
    if damaged:
        first, cause = next(iter(damaged.items()))
        raise FarzooError(
            f"{counted(len(damaged), 'mask')} cannot be read, such as {first}: {cause}.\n"
            "Replace them, or take them and their photos out of the data."
        )
    return marked


def is_marked(mask: Path, options: DataOptions) -> bool:
    """Raises ImageError."""
    return bool((read_mask(mask) ^ (options.masks == "dark")).any())


def refuse_light_masks(files: list[Path], options: DataOptions) -> None:
    """Mostly light masks show small dark defects, or large light regions. Nothing in them says which."""
    are_light = []
    for file in () if options.masks else files[:: len(files) // _PROBES + 1]:
        with suppress(ImageError):  # reading them all reports it
            are_light.append(read_mask(file).mean() > 0.5)
    if 4 * sum(are_light) > 3 * len(are_light):
        raise FarzooError(
            f"The masks in {files[0].parent} are mostly light, so either part may be the defect.\n"
            "If it is dark on white, add --set data.masks=dark. "
            "If it is light on black, add --set data.masks=light."
        )


def add_regions(samples: list[Sample], marked: Marked) -> list[str]:
    """Gives the notes. Several samples may be about one photo, and the first gets its regions."""
    by_photo = defaultdict(list)
    for sample in samples:
        if marked.get(sample.path):
            by_photo[sample.path].append(sample)
    flawless = []
    for photo, rows in by_photo.items():
        labels = {label for row in rows for label in row.labels if not means_no_defect(label)}
        if labels:
            label = labels.pop() if len(labels) == 1 else ""
            rows[0].regions = tuple(Region(label, mask_file=mask) for mask in marked[photo])
        else:
            flawless.append(photo.name)
    notes = []
    if count := len(by_photo) - len(flawless):
        notes.append(f"Masks found by name give the regions of {counted(count, 'image')}.")
    if flawless:
        which = f"{counted(len(flawless), 'image')} with no defect label ({listing(flawless, 3)})"
        notes.append(f"Not used, though they are not empty: the masks of {which}.")
    return notes


def unmatched_note(masks: Masks) -> list[str]:
    return [f"Left out: {_unmatched(masks)}."] if masks.unmatched else []


def _unmatched(masks: Masks) -> str:
    names = listing((f"{mask.parent.name}/{mask.name}" for mask in masks.unmatched), 3)
    return f"{counted(len(masks.unmatched), 'mask')} whose name fits no photo, or several ({names})"


def masks_are_labels(folders: dict[Path, str], marked: Marked, source: Source) -> bool:
    """Whether the photos' folders hold items, faulty in some views only, and are not classes."""
    names = set(folders.values())
    faulty = {name for photo, name in folders.items() if marked.get(photo)}
    inside = [photo for photo, name in folders.items() if name in faulty]
    empty, absent = sum(marked.get(p) == [] for p in inside), sum(p not in marked for p in inside)
    if 4 * empty > len(inside) or (len(names) == 1 and empty):
        return True
    are_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    if not faulty or not (4 * absent > len(inside) or (are_numbered and faulty != names)):
        return False
    if source.options.blank is None:
        raise FarzooError(
            f"{source.root}: masks mark {len(inside) - empty - absent:,} of {counted(len(folders), 'image')} "
            f"in {listing(sorted(names), 3)}, so either the folders or the masks may give the labels.\n"
            "If the folders are classes, add --set data.folders=leaf. "
            "If an image that no mask marks has no defect, add --set data.blank=negative."
        )
    return True


def label_by_masks(samples: list[Sample], masks: Masks, marked: Marked, source: Source) -> Reading:
    blank = source.options.blank
    if masks.unmatched and any(sample.path not in marked for sample in samples):
        raise FarzooError(
            f"{source.root} has no labels but its masks, and has {_unmatched(masks)}.\n"
            "Name each mask as its photo, or add a labels.csv with the columns image, labels and mask."
        )
    if len(values := _mask_values(mask for found in marked.values() for mask in found)) > 1:
        raise FarzooError(
            f"{source.root} has no labels but its masks, whose values {listing(sorted(values), 4)} may each "
            "be a class.\nAdd a labels.csv with the columns image and labels, or save the masks in black "
            "and white."
        )
    # A competition's test split has no masks, since they are the answers.
    masked_splits = {"", "train", *(sample.split for sample in samples if sample.path in marked)}

    def is_labelled(sample: Sample) -> bool:
        return sample.path in marked or (blank == "negative" if blank else sample.split in masked_splits)

    kept = [
        replace(one, labels=(DEFECT,) * bool(marked.get(one.path))) for one in filter(is_labelled, samples)
    ]
    add_regions(kept, marked)
    notes = [f"Read masks: an image whose mask marks anything has the label '{DEFECT}'."]
    notes += unlabelled_note([sample.path.name for sample in samples if not is_labelled(sample)])
    return Reading(kept, notes + unmatched_note(masks), declared=[DEFECT], masks_found=True)


def _mask_values(masks: Iterable[Path]) -> set[str]:
    """The colours or values in them, without black. Where edges are soft, only hues are told apart."""
    exact, hues, is_soft = set(), set(), False
    for mask in masks:
        with open_image(mask) as opened:
            pixels = colour_bands(opened.samples()).astype(np.float32)
        pixels = pixels[pixels.any(axis=2)]
        colours, counts = np.unique(pixels[:: len(pixels) // 10_000 + 1], axis=0, return_counts=True)
        colours = np.broadcast_to(colours, (len(colours), 3))
        is_soft |= len(colours) > MOST_VALUES or mask.suffix.lower() in (".jpg", ".jpeg")
        exact |= set(map(tuple, colours.tolist()))
        if len(colours):
            commonest = colours[(counts * (colours.max(axis=1) > colours.max() / 2)).argmax()]
            hues.add(tuple((255 * (commonest > commonest.max() / 2)).tolist()))
    values = (colour[:1] if len(set(colour)) == 1 else colour for colour in (hues if is_soft else exact))
    return {" ".join(f"{band:g}" for band in value) for value in values}
