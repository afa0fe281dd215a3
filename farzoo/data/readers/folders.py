"""Class folders, perhaps nested, perhaps under train, val and test."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise, takewhile
from pathlib import Path

from farzoo.data.names import fold, listing, tidy
from farzoo.data.options import DataOptions
from farzoo.data.outputs import holds_outputs
from farzoo.data.readers.cells import IsName, pieces, stated_separator
from farzoo.data.readers.locate import unlabelled_note
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source
from farzoo.data.sample import Sample
from farzoo.data.walk import subfolders
from farzoo.errors import FarzooError

Trail = tuple[str, ...]
"""The folders from a split down to an image."""


def read_class_folders(images: list[Path], source: Source) -> Reading:
    root, options, is_name = source.root, source.options, source.is_name
    folders = {path: path.parts[len(root.parts) : -1] for path in images}
    wrappers = _wrappers(set(folders.values()) - {()})
    places = {parts: _split_and_trail(parts[len(wrappers) :]) for parts in set(folders.values())}
    classed = {parts: place for parts, place in places.items() if place[1]}
    if not classed:
        found = f"{len(images):,} images that are in no class folder" if images else "no images"
        raise FarzooError(
            f"{root} has no labels file, and {found}.\n"
            "Add a labels.csv with the columns image and labels, or put each class in a folder of its own."
        )
    _refuse_strays(root, classed.values())

    trails = sorted({trail for _, trail in classed.values()})
    names = _class_names(root, trails, options)
    separator = "+" if options.separator is None else stated_separator(options.separator)
    labels = {trail: _labels(name, separator, is_name) for trail, name in names.items()}
    samples = [
        Sample(path, labels[classed[parts][1]], split=classed[parts][0])
        for path, parts in folders.items()
        if parts in classed
    ]
    notes = ["Read class folders."]
    notes += unlabelled_note([path.name for path, parts in folders.items() if parts not in classed])
    if empty := _empty_classes(root.joinpath(*wrappers), trails):
        notes.append(f"Left out, since they hold no images: the folders {listing(empty)}.")
    edges = [] if options.folders == "top" else _edges(trails, labels, options)
    return Reading(samples, notes, edges=edges)


def _wrappers(folders: set[Trail]) -> Trail:
    """The folders above train and test, as unpacking an archive makes."""
    above = {tuple(takewhile(lambda part: fold(part) not in SPLIT_WORDS, parts)) for parts in folders}
    return above.pop() if len(above) == 1 and not above & folders else ()


def _split_and_trail(parts: Trail) -> tuple[str, Trail]:
    """The split's folder may be above the class's or inside it."""
    splits = [SPLIT_WORDS[fold(part)] for part in parts if fold(part) in SPLIT_WORDS]
    trail = tuple(tidy(part) for part in parts if fold(part) not in SPLIT_WORDS and fold(part) != "images")
    return splits[0] if splits else "", trail


def _refuse_strays(root: Path, places: Collection[tuple[str, Trail]]) -> None:
    split = {name for name, _ in places if name}
    strays = {trail[0] for name, trail in places if not name}
    if split and strays:
        raise FarzooError(
            f"{root} has folders for {listing(sorted(split))}, and beside them {listing(sorted(strays))}.\n"
            "Move those into a split or out of the data. If a split's name is a class, rename its folder."
        )


def _class_names(root: Path, trails: list[Trail], options: DataOptions) -> dict[Trail, str]:
    if options.folders == "top":
        return {trail: trail[0] for trail in trails}
    if options.folders == "path":
        return {trail: "/".join(trail) for trail in trails}
    if options.folders is None:
        by_leaf: defaultdict[str, set[str]] = defaultdict(set)
        for trail in trails:
            by_leaf[fold(trail[-1])].add(fold("/".join(trail)))
        if twins := next((paths for paths in by_leaf.values() if len(paths) > 1), None):
            raise FarzooError(
                f"{root}: the folders {listing(sorted(twins), 3)} have the same name.\n"
                "If they are one class, add --set data.folders=leaf. If they are different classes, add "
                "--set data.folders=path. If only the first folder is the class, add --set data.folders=top."
            )
    return {trail: trail[-1] for trail in trails}


def _labels(name: str, separator: str, is_name: IsName) -> tuple[str, ...]:
    if separator and not all(part.strip() for part in name.split(separator)):
        return (name,)  # such as "A+"
    return pieces(name, separator, is_name)


def _edges(
    trails: list[Trail], labels: dict[Trail, tuple[str, ...]], options: DataOptions
) -> list[tuple[str, str]]:
    if all(len(trail) == 1 for trail in trails):
        return []
    edges = []
    for trail in trails:
        above = [
            "/".join(trail[:end]) if options.folders == "path" else trail[end - 1]
            for end in range(1, len(trail))
        ]
        for label in labels[trail]:
            # A folder inside one of its own name, as in Avocado/Avocado, is one node.
            edges += [
                (child, parent)
                for parent, child in pairwise(["", *above, label])
                if fold(child) != fold(parent)
            ]
    return edges


def _empty_classes(root: Path, trails: list[Trail]) -> list[str]:
    tops = subfolders(root)
    splits = [top for top in tops if fold(top.name) in SPLIT_WORDS]
    folders = [folder for split in splits for folder in subfolders(split)] if splits else tops
    filled = {fold(trail[0]) for trail in trails} | {"images"}
    return sorted({f.name for f in folders if fold(f.name) not in filled and not holds_outputs(f)})
