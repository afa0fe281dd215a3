"""COCO JSON: an image's labels are the categories of its annotations."""

from pathlib import Path
from typing import Any

from farzoo.data.names import fold, listing
from farzoo.data.readers.json_file import expecting, read_json
from farzoo.data.readers.locate import ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source, split_named_in
from farzoo.data.sample import Sample
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    content = read_json(path)
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read(files: list[Path], source: Source) -> Reading:
    """Where there are several files, each one's name or folder says its split."""
    contents, options = {path: read_json(path) for path in files}, source.options
    root = source.root.parent if fold(source.root.name) == "annotations" else source.root
    samples = []
    finders: dict[Path, ImageFinder] = {}
    for path, content in contents.items():
        split = split_named_in(reversed(path.relative_to(root).parts))
        home = path.parent if fold(path.parent.name) in SPLIT_WORDS else root
        if home not in finders:
            finders[home] = ImageFinder(home, options.images)
        with expecting(path, "COCO"):
            for name, labels in _labelled_images(path, content):
                image = finders[home].find(name, split)
                samples.append(Sample(image, tuple(labels), split=split if len(contents) > 1 else ""))
    notes = [f"Read COCO annotations from {listing(path.relative_to(root).as_posix() for path in contents)}."]
    for home, finder in finders.items():
        if options.images is None or home == next(iter(finders)):
            notes += finder.unlisted_note(sample.path for sample in samples)
    return Reading(samples, notes)


def _labelled_images(path: Path, content: Any) -> list[tuple[str, list[str]]]:
    categories = _by_id(path, content, "categories", "name")
    images = _by_id(path, content, "images", "file_name")
    labels: dict[str, list[str]] = {key: [] for key in images}
    for number, annotation in enumerate(content["annotations"], start=1):
        image, category = _key(annotation["image_id"]), _key(annotation["category_id"])
        if image not in images or category not in categories:
            lacking = f"category {category}" if image in images else f"image {image}"
            raise FarzooError(
                f"{path}: annotation number {number} refers to {lacking}, which the file does not list.\n"
                "Export it again, or remove the annotation."
            )
        labels[image].append(categories[category])
    return [(name, labels[key]) for key, name in images.items()]


def _by_id(path: Path, content: Any, section: str, field: str) -> dict[str, str]:
    names: dict[str, str] = {}
    for record in content[section]:
        name = "" if record[field] is None else str(record[field]).strip()
        if not name:
            raise KeyError(field)
        if (other := names.setdefault(_key(record["id"]), name)) != name:
            raise FarzooError(
                f"{path}: the {section} '{other}' and '{name}' have the same id, {record['id']}.\n"
                "Give each an id of its own."
            )
    return names


def _key(identifier: Any) -> str:
    """The same for 1, 1.0 and "1"."""
    return str(identifier).strip().removesuffix(".0")
