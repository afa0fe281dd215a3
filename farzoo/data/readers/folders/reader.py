"""Class folders, perhaps nested, perhaps under train, val and test."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from farzoo.data.names import counted, fold, listing, means_no_defect
from farzoo.data.options import DataOptions
from farzoo.data.outputs import holds_outputs
from farzoo.data.readers.cells import IsName, pieces, stated_separator
from farzoo.data.readers.folders.copies import join_copies
from farzoo.data.readers.folders.find_masks import Masks, find_masks
from farzoo.data.readers.folders.masks import (
    add_regions,
    label_by_masks,
    marked_masks,
    masks_are_labels,
    unmatched_note,
)
from farzoo.data.readers.folders.roles import Place, Trail, places_of
from farzoo.data.readers.locate import unlabelled_note
from farzoo.data.readers.reading import Reading, Source, shared_depth
from farzoo.data.sample import Sample
from farzoo.data.walk import subfolders
from farzoo.errors import FarzooError
from farzoo.tasks import Task

_NO_LABEL = "no_label"
"""Where CVAT and Datumaro put the images that have none."""


def read_class_folders(images: list[Path], source: Source) -> Reading:
    root, masks = source.root, find_masks(images)
    mask_files = masks.files()
    folders = {path: path.parts[len(root.parts) : -1] for path in images if path not in mask_files}
    by_folder = places_of(set(folders.values()), source)
    places = {path: by_folder[parts] for path, parts in folders.items()}
    classed = {path: place for path, place in places.items() if place.trail}
    if mask_files and (reading := _read_items(places, masks, source)):
        return reading
    if not classed:
        found = f"{counted(len(images), 'image')} in no class folder" if images else "no images"
        lacks = "" if source.options.folders else "no labels file, and "  # the option skips the search
        raise FarzooError(
            f"{root} has {lacks}{found}.\n"
            "Add a labels.csv with the columns image and labels, or put each class in a folder of its own."
        )
    reading = _read_classes(classed, source)
    reading.notes += unlabelled_note([path.name for path in places if path not in classed])
    if empty := _empty_classes(root, by_folder, images):
        reading.notes.append(f"Left out, since they hold no images: the folders {listing(empty)}.")
    if source.options.regions:
        reading.notes += add_regions(
            reading.samples, marked_masks(masks, classed, source.options)
        ) + unmatched_note(masks)
    if not (source.options.task and Task(source.options.task).exclusive):
        reading.notes += join_copies(reading.samples)
    return reading


def class_folders(images: list[Path], source: Source) -> set[str]:
    """The classes that the folders would give, folded. None unless there are several."""
    folders = {folder.parts[len(source.root.parts) :] for folder in {path.parent for path in images}}
    places = places_of(folders, Source(source.data, DataOptions(folders="leaf")))
    names = {fold(trail[-1]) for _, trail in places.values() if trail}
    return names if len(names) > 1 else set()


def _read_items(places: dict[Path, Place], masks: Masks, source: Source) -> Reading | None:
    """The labels that the masks give, or None where the folders are classes."""
    names = {path: "/".join(trail) for path, (_, trail) in places.items() if trail}
    good = {path for path in names if means_no_defect(places[path].trail[-1])}
    # Where only loose photos have masks, other folders hold figures or results.
    is_loose = not names or (bool(masks.of) and masks.of.keys().isdisjoint(names))
    if not is_loose and (good or source.options.folders):
        return None
    marked = marked_masks(masks, places, source.options)
    if not is_loose and not masks_are_labels(names, marked, source):
        return None
    marked = {path: [] for path in good} | marked
    others = names.keys() - good if is_loose else set()
    distinct = set(places.values())
    # A folder that the given splits divide is a product, and no item.
    are_groups = not is_loose and 1 < len({trail for _, trail in distinct}) == len(distinct)
    samples = [
        Sample(path, split=split, group=names.get(path, "") if are_groups else "")
        for path, (split, _) in places.items()
        if path not in others
    ]
    reading = label_by_masks(samples, masks, marked, source)
    reading.notes += unlabelled_note(sorted(path.name for path in others))
    return reading


def _read_classes(places: dict[Path, Place], source: Source) -> Reading:
    options = source.options
    _refuse_strays(source.root, set(places.values()))
    trails = sorted({trail for _, trail in places.values()})
    wrappers = shared_depth(trail[:-1] for trail in trails)  # as unpacking an archive makes
    names = _class_names(source.root, trails, wrappers, options)
    separator = "+" if options.separator is None else stated_separator(options.separator)
    labels = {trail: _labels(name, separator, source.is_name) for trail, name in names.items()}
    samples = [Sample(path, labels[trail], split=split) for path, (split, trail) in places.items()]
    is_nested = options.folders != "top" and any(len(trail) > wrappers + 1 for trail in trails)
    edges = _edges(trails, labels, options) if is_nested else []
    return Reading(samples, ["Read class folders."], edges=edges, masks_found=True)


def _refuse_strays(root: Path, places: Collection[Place]) -> None:
    split = {name for name, _ in places if name}
    strays = {trail[0] for name, trail in places if not name}
    if split and strays:
        raise FarzooError(
            f"{root} has folders for {listing(sorted(split))}, and beside them {listing(sorted(strays))}.\n"
            "Move those into a split or out of the data. If a split's name is a class, rename its folder."
        )


def _class_names(root: Path, trails: list[Trail], wrappers: int, options: DataOptions) -> dict[Trail, str]:
    if options.folders == "top":
        return {trail: trail[wrappers] for trail in trails}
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
                "--set data.folders=path. If only the first folder is the class, add --set data.folders=top. "
                "If each product needs a model of its own, give one product's folder."
            )
    return {trail: trail[-1] for trail in trails}


def _labels(name: str, separator: str, is_name: IsName) -> tuple[str, ...]:
    if fold(name.rpartition("/")[2]) == _NO_LABEL:
        return ()
    if separator and not all(part.strip() for part in name.split(separator)):
        return (name,)  # such as "A+"
    return pieces(name, separator, is_name)


def _edges(
    trails: list[Trail], labels: dict[Trail, tuple[str, ...]], options: DataOptions
) -> list[tuple[str, str]]:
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


def _empty_classes(root: Path, places: dict[Trail, Place], images: list[Path]) -> list[str]:
    """Folders beside the classes' that have no image in any split."""
    filled = {fold(name) for folder in {image.parent for image in images} for name in folder.parts}
    homes = {
        root.joinpath(*parts[: list(map(fold, parts)).index(fold(trail[0]))])
        for parts, (_, trail) in places.items()
        if trail
    }
    beside = (folder for home in homes for folder in subfolders(home))
    return sorted({f.name for f in beside if fold(f.name) not in filled and not holds_outputs(f)})
