"""COCO JSON: an image's labels are the categories of its annotations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.files import expecting
from farzoo.data.readers.annotations.json_file import read_json
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.rle import coco_runs
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.regions import FRACTIONS, Size
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    content = read_json(path, source)
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read(files: list[Path], source: Source) -> Reading:
    nearby, samples = NearbyImages(source), []
    for path in files:
        finder, split = nearby.finder(path), nearby.split_of(path, files)
        with expecting(path, "COCO"):
            for name, annotations in _images(path, read_json(path, source), source.options.regions):
                samples.append(shapes.sample_of(finder.find(name, split), annotations, split))
        del source.parsed[path]
    notes = [f"Read COCO annotations from {nearby.names(files)}."]
    return Reading(samples, notes, listed={sample.path for sample in samples})


def _images(path: Path, content: Any, with_regions: bool) -> Iterator[tuple[str, list[Annotation]]]:
    categories = _by_id(path, content, "categories", "name")
    images = _by_id(path, content, "images", "file_name")
    frames = {
        _key(one["id"]): shapes.frame_of(one.get("width"), one.get("height")) for one in content["images"]
    }
    found: dict[str, list[Annotation]] = {key: [] for key in images}
    for number, record in enumerate(content["annotations"], start=1):
        image, category = _key(record["image_id"]), _key(record["category_id"])
        if image not in images or category not in categories:
            lacking = f"category {category}" if image in images else f"image {image}"
            raise FarzooError(
                f"{path}: annotation number {number} refers to {lacking}, which the file does not list.\n"
                "Export it again, or remove the annotation."
            )
        label = categories[category]
        found[image].append(_annotation(label, record, frames[image]) if with_regions else label)
        record.clear()  # so that a large file is not held twice
    return ((name, found[key]) for key, name in images.items())


def _annotation(label: str, record: dict[str, Any], frame: Size | None) -> Annotation:
    outline = record.get("segmentation")
    annotation: Annotation = label
    if isinstance(outline, dict) and outline:
        counts, (rows, columns) = outline["counts"], map(int, outline["size"])
        runs = coco_runs(counts) if isinstance(counts, str) else counts
        annotation = shapes.run_lengths(label, runs, (columns, rows))
    elif outline:
        annotation = shapes.polygon(label, outline, frame)
    if isinstance(annotation, str) and record.get("bbox"):
        x, y, width, height = map(float, record["bbox"][:4])
        if max(x, y) < 1 and max(width, height) < 1:  # some converters write fractions of the image
            frame = FRACTIONS
        attributes = record.get("attributes")  # CVAT's
        degrees = float(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
        return shapes.box(label, (x, y, x + width, y + height), frame, degrees)
    return annotation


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
