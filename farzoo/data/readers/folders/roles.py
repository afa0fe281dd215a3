"""What each folder above a photo is: a split, a class, or only packaging."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

from farzoo.data.names import fold, listing, tidy
from farzoo.data.readers.reading import IMAGE_WORDS, Source, shared_depth, split_folders, words_of
from farzoo.errors import FarzooError

Trail = tuple[str, ...]
"""Folders, from the top down."""

_PACKAGING = {"images", "imgs", "img", "jpegimages", "data", "dataset"}
_TO_PREDICT = {"pred", "predict", "prediction", "predictions", "inference", "unlabeled", "unlabelled"}


class Place(NamedTuple):
    split: str
    trail: Trail
    """The classes alone. Empty for a photo that has none."""


def places_of(folders: Collection[Trail], source: Source) -> dict[Trail, Place]:
    """For each folder of photos. The split's folder may be above the class's or inside it."""
    below: defaultdict[Trail, set[str]] = defaultdict(set)
    for parts in folders:
        for depth, name in enumerate(parts):
            below[parts[:depth]].add(name)

    def is_flat(folder: Trail) -> bool:
        names = below.get(folder, ())
        return all((_is_packaging(name) or name == folder[-1]) and is_flat((*folder, name)) for name in names)

    places: dict[Trail, Place] = {(): Place("", ())}
    wrappers = _wrappers([parts for parts in folders if parts], below)
    for parent, names in sorted(below.items()):
        split, trail = places[parent]
        splits = split_folders(names)
        classes = {name for name in names if name not in splits and not _is_packaging(name)}
        flat = {name for name in names if is_flat((*parent, name))}
        # `train` is a class where it holds only photos, beside other classes or inside another split.
        in_other_split = bool(split) and len(splits) == 1 and split not in splits.values()
        if splits.keys() <= flat and (in_other_split or (classes and (split or len(splits) == 1))):
            if not split and not source.options.folders and set(splits.values()) - {"train"}:
                raise FarzooError(
                    f"{source.root.joinpath(*parent)}: {listing(splits)} may be a class, like "
                    f"{listing(sorted(classes), 3)}, or hold images that have no label.\n"
                    "If it is a class, add --set data.folders=leaf. Otherwise move it out of the data."
                )
            classes, splits = classes | splits.keys(), {}
        elif splits:
            classes -= {name for name in flat if _TO_PREDICT.intersection(words_of(name))}
        if classes:  # beside `drawing`, `photo` is a class too
            classes |= {name for name in flat - splits.keys() if fold(name) in IMAGE_WORDS - _PACKAGING}
        for name in names:
            is_repeat = bool(parent) and name == parent[-1] and not trail and len(names) == 1
            is_class = name in classes and len(parent) >= wrappers and not is_repeat
            places[(*parent, name)] = Place(split or splits.get(name, ""), trail + (tidy(name),) * is_class)
    return {parts: places[parts] for parts in folders}


def _is_packaging(name: str) -> bool:
    words = words_of(name)
    return fold(name) in _PACKAGING or (bool(words) and IMAGE_WORDS.issuperset(words))


def _wrappers(folders: list[Trail], below: dict[Trail, set[str]]) -> int:
    """How many folders lie above train and test, as unpacking an archive makes."""
    shared = folders[0][: shared_depth(folders)] if folders else ()
    depths = range(len(shared) + 1)
    above = len(list(takewhile(lambda depth: not split_folders(below.get(shared[:depth], ())), depths)))
    return above if above < len(depths) and shared[:above] not in folders else 0
