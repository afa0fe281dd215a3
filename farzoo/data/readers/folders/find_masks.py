"""Which image files are masks, and of which photos. Names propose them, and a few files confirm it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median_low

import numpy as np

from farzoo.data.formats import ImageError, colour_bands, open_image
from farzoo.data.names import fold, means_no_defect
from farzoo.data.readers.reading import IMAGE_WORDS, SPLIT_WORDS, shared_depth, words_of

_MASK = r"masks?|labels?|lab|gts?|ground[_ -]?truths?|ann(?:ot?|otations?)?|seg(?:s|mentations?)?|targets?"
_FOLDER_WORD = re.compile(rf"{_MASK}|ground|truths?|masken?")
_STEM_MARK = re.compile(rf"[_. -]({_MASK})(?:[_ -]?\d\d?)?$|^({_MASK})(?:[_. -]|(?=\d))")
_PHOTO_MARK = re.compile(r"[_. -](?:im(?:g|age)|sat|rgb)$|^im(?:g|age)(?:[_. -]|(?=\d))")
MOST_VALUES = 16
"""A mask with more has soft edges."""
_PROBES = 5
_PHOTO, _NEARLY_BINARY, _FEW_VALUES = range(3)

Place = frozenset[str]
"""What a file's folders say, other than that they hold photos or masks."""


@dataclass
class Masks:
    of: dict[Path, list[Path]] = field(default_factory=dict)
    """By photo."""
    unmatched: list[Path] = field(default_factory=list)
    """Those whose names fit no photo, or several."""

    def files(self) -> set[Path]:
        return {*self.unmatched, *(mask for masks in self.of.values() for mask in masks)}


def find_masks(images: Iterable[Path]) -> Masks:
    paths = list(dict.fromkeys(images))
    kinds = _kinds(paths)
    named = [kind for kind in kinds if any(kind[1:])]

    @cache
    def likeness(kind: tuple[str, ...]) -> int:
        files = kinds[kind]
        return median_low(map(_mask_likeness, files[:: -(-len(files) // _PROBES)]))

    if not any(map(likeness, named)):
        return Masks()
    # Drawings and dark-field photos are nearly binary too, so a mask must be more so than they are.
    usual = min(map(likeness, kinds))
    confirmed = [kind for kind in named if likeness(kind) > usual]
    candidates = {path for kind in confirmed for path in kinds[kind]}
    photos, masks = _Photos([path for path in paths if path not in candidates]), Masks()
    for kind in confirmed:
        pairs = {mask: photos.marked_by(mask) for mask in kinds[kind]}
        any_pair = any(pairs.values())
        for mask, found in pairs.items():
            if len(found) == 1:
                masks.of.setdefault(found[0], []).append(mask)
            elif found or (_mask_likeness(mask) > usual if any_pair else likeness(kind) == _FEW_VALUES):
                masks.unmatched.append(mask)
    return masks


def mask_words(folder: str) -> list[str]:
    words = words_of(folder)
    is_class = bool({"no", "with", "without"}.intersection(words))
    return [] if is_class else [word for word in words if _FOLDER_WORD.fullmatch(word)]


def _kinds(paths: Sequence[Path]) -> dict[tuple[str, ...], list[Path]]:
    """By format and by each sign of a mask: in the folders' names, in the file's name, or a namesake."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parts[:-1]].append(path)
    shared = shared_depth(by_folder)
    kinds: defaultdict[tuple[str, ...], list[Path]] = defaultdict(list)
    for folders, files in by_folder.items():
        in_folders = " ".join(word for folder in folders[shared:] for word in mask_words(folder))
        stems = Counter(path.stem for path in files)
        formats = Counter(path.suffix for path in files)
        twins = Counter(path.suffix for path in files if stems[path.stem] > 1)
        for path in files:
            mark = _STEM_MARK.search(path.stem.lower())
            is_twin = stems[path.stem] > 1 or 2 * twins[path.suffix] > formats[path.suffix]
            in_name = mark[1] or mark[2] if mark else ""
            kinds[path.suffix.lower(), in_folders, in_name, "twin" if is_twin else ""].append(path)
    return kinds


def _mask_likeness(path: Path) -> int:
    try:
        with open_image(path) as opened:
            if opened.image:
                opened.image.draft(None, (1024, 1024))
            samples = np.atleast_3d(opened.samples())
    except ImageError:
        return _PHOTO  # the scan reports it
    samples = samples[:: len(samples) // 256 + 1, :: samples.shape[1] // 256 + 1]
    values = colour_bands(samples).max(axis=2).astype(np.float32)
    if samples.shape[2] in (2, 4):
        values *= samples[..., -1] > 0
    distinct = np.unique(values)
    if len(distinct) <= MOST_VALUES and distinct[0] in (0, 1, 255):
        return _FEW_VALUES
    # JPEG and resizing soften a mask's edges.
    is_black, is_full = values <= 0.08 * distinct[-1], values >= 0.9 * distinct[-1]
    return _NEARLY_BINARY if is_black.any() and np.mean(is_black | is_full) >= 0.85 else _PHOTO


class _Photos:
    """Photos by the names that their masks may have."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_stem: defaultdict[str, defaultdict[Place, list[Path]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._place_of = cache(self._place)
        places = {
            folder: frozenset(map(_meaning, folder.parts)) - {""} for folder in {p.parent for p in paths}
        }
        self._known = frozenset[str]().union(*places.values())
        for path in paths:
            self._by_stem[_PHOTO_MARK.sub("", fold(path.stem))][places[path.parent]].append(path)

    def marked_by(self, mask: Path) -> list[Path]:
        """The photos that fit it best."""
        stem = fold(mask.stem)
        tries = [(name, mask.parent) for name in (_STEM_MARK.sub("", stem), stem, Path(stem).stem)]
        tries.append((fold(mask.parent.name), mask.parent.parent))  # a folder of masks for each photo
        for name, folder in tries:
            place, namesakes = self._place_of(folder), self._by_stem.get(_PHOTO_MARK.sub("", name))
            if namesakes and (
                fitting := [place] if place in namesakes else [*filter(place.issubset, namesakes)]
            ):
                found = [path for one in fitting for path in namesakes[one]]
                found = [path for path in found if path.parent == folder] or found
                found = [path for path in found if path.parent.name == folder.name] or found
                # Each class is often numbered from 0, and only defects have masks.
                return [path for path in found if not means_no_defect(path.parent.name)] or found
        return []

    def _place(self, folder: Path) -> Place:
        """`crack_masks` is for the photos in `crack`, and `binary_masks` for any."""
        parts = (part for part in folder.parts if not mask_words(part) or _meaning(part) in self._known)
        return frozenset(map(_meaning, parts)) - {""}


def _meaning(folder: str) -> str:
    words = (
        word for word in words_of(folder) if word not in IMAGE_WORDS and not _FOLDER_WORD.fullmatch(word)
    )
    return " ".join(SPLIT_WORDS.get(word, word) for word in words)
