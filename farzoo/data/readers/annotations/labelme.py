"""LabelMe and AnyLabeling: a JSON file for each image, whose shapes and flags are its labels."""

import base64
import math
import re
from pathlib import Path
from typing import Any

from farzoo.data.formats import ImageError
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.files import expecting, read_each, read_start
from farzoo.data.readers.annotations.json_file import parse_json
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.regions import Size, read_mask
from farzoo.data.sample import Sample
from farzoo.data.walk import is_file

# LabelMe's examples start their lists of labels with these.
_NOT_LABELS = ("__ignore__", "_background_")


def recognises(path: Path, source: Source) -> bool:
    start = read_start(path)
    return start.startswith("{") and bool(re.search(r'"(shapes|imageData)"\s*:', start))


def read(files: list[Path], source: Source) -> Reading:
    nearby = NearbyImages(source)

    def parse(path: Path, text: str) -> Sample | None:
        content = parse_json(path, text)
        with expecting(path, "LabelMe JSON"):
            if "shapes" not in content and not is_file(nearby.image_of(path, "")):
                return None  # another program's file
            frame = shapes.frame_of(content.get("imageWidth"), content.get("imageHeight"))
            annotations: list[Annotation] = [name for name, on in (content.get("flags") or {}).items() if on]
            for shape in content["shapes"] or ():
                if not (label := str(shape["label"] or "").strip()):
                    raise KeyError("label")
                annotations.append(_annotation(label, shape, frame) if source.options.regions else label)
            kept = [one for one in annotations if shapes.label_of(one) not in _NOT_LABELS]
            return shapes.sample_of(nearby.image_of(path, content.get("imagePath") or ""), kept)

    parsed = read_each(files, parse, source.options.encoding)
    return nearby.reading({path: sample for path, sample in parsed.items() if sample}, "LabelMe")


def _annotation(label: str, shape: dict[str, Any], frame: Size | None) -> Annotation:
    if not (points := shape.get("points")):
        return label
    match shape.get("shape_type") or "polygon":
        case "rectangle" if len(points) == 2:
            return shapes.box(label, [*points[0], *points[1]], frame)
        case "polygon" | "rectangle" | "rotation" | "oriented_rectangle" | "quadrilateral":
            return shapes.polygon(label, [points], frame)
        case "circle":
            return shapes.ellipse(label, points[0], math.dist(*points), frame)
        case "line" | "linestrip":
            return shapes.line(label, points, frame)
        case "mask":
            try:
                pixels = read_mask(base64.b64decode(shape["mask"]))
            except ImageError as error:
                raise ValueError(f"a mask: {error}") from error
            return shapes.bitmap(label, pixels, int(points[0][0]), int(points[0][1]), frame)
    return label
