"""Pascal VOC: one XML file for each image, whose objects' names are its labels."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.files import expecting, parse_xml, read_each, read_start
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.readers.annotations.voc_image_sets import apply_image_sets, is_tag_list
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.regions import Size
from farzoo.data.sample import Sample
from farzoo.data.walk import suffix_of
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    if suffix_of(path.name) == ".txt":
        return path != source.data and is_tag_list(path)
    return bool(re.search(r"<annotation[\s>]", read_start(path), re.IGNORECASE))


def read(files: list[Path], source: Source) -> Reading:
    nearby = NearbyImages(source)

    def parse(path: Path, text: str) -> Sample:
        root = parse_xml(path, text)
        objects = _objects(path, root)
        frame = shapes.frame_of(_text(root, "size/width"), _text(root, "size/height"))
        clear = {label for label, item in objects if _text(item, "difficult").lower() not in ("1", "true")}
        with expecting(path, "Pascal VOC"):
            annotations = [
                _annotation(label, item, frame) if source.options.regions else label
                for label, item in objects
                if label in clear
            ]
            sample = shapes.sample_of(nearby.image_of(path, _text(root, "filename")), annotations)
        sample.unknown = tuple(label for label, _ in objects if label not in clear)
        return sample

    xml_files = [path for path in files if suffix_of(path.name) == ".xml"]
    by_file = read_each(xml_files, parse, source.options.encoding)
    return nearby.reading(by_file, "Pascal VOC", apply_image_sets(files, by_file, nearby))


def _objects(path: Path, root: Element) -> list[tuple[str, Element]]:
    if not root.tag.endswith("annotation"):
        raise FarzooError(f"{path} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>.")
    objects = [(_text(item, "name"), item) for item in root.iterfind("{*}object")]
    for number, (label, _) in enumerate(objects, start=1):
        if not label:
            raise FarzooError(f"{path}: object number {number} has no name.\nName it, or remove it.")
    return [(label, item) for label, item in objects if _text(item, "deleted") != "1"]


def _annotation(label: str, item: Element, frame: Size | None) -> Annotation:
    def numbers(parent: str, *names: str) -> list[float]:
        return [float(_text(item, f"{parent}/{name}").replace(",", ".")) for name in names]

    # Roboflow writes <x1>, <y1> and so on, and LabelMe's XML a <pt> with <x> and <y> for each point.
    outline = [one for one in item.iterfind("{*}polygon//*") if re.fullmatch(r"[xy]\d*", one.tag)]
    if outline:
        return shapes.polygon(label, [[float(one.text or "") for one in outline]], frame)
    if _text(item, "robndbox/cx"):  # roLabelImg's
        x, y, width, height, angle = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return shapes.box(label, corners, frame, math.degrees(angle))
    if _text(item, "bndbox/xmin"):
        degrees = float(item.findtext("attributes/attribute[name='rotation']/value") or 0)  # CVAT's
        return shapes.box(label, numbers("bndbox", "xmin", "ymin", "xmax", "ymax"), frame, degrees)
    return label


def _text(element: Element, path: str) -> str:
    """In any namespace."""
    return (element.findtext("{*}" + path.replace("/", "/{*}")) or "").strip()
