"""CVAT for images: one XML file, in which an image's labels are those of its tags and shapes."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from farzoo.data.limits import MAX_PIXELS
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.files import expecting, parse_xml, read_each, read_start
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.readers.reading import Reading, Source, split_named_in
from farzoo.data.regions import Size
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    return bool(re.search(r"<annotations[\s>].*<(version|meta|image)[\s>]", read_start(path), re.DOTALL))


def read(files: list[Path], source: Source) -> Reading:
    nearby, samples = NearbyImages(source), []
    for path, root in read_each(files, _parse, source.options.encoding).items():
        finder = nearby.finder(path)
        with expecting(path, "CVAT XML"):
            for image in root.iterfind("image"):
                name, subset = image.attrib["name"], image.get("subset", "")
                split = split_named_in([subset]) or nearby.split_of(path, files)
                if subset and finder.candidates(f"{subset}/{name}"):  # a project has a folder for each
                    name = f"{subset}/{name}"
                frame = shapes.frame_of(image.get("width"), image.get("height"))
                annotations = [
                    _annotation(item, frame) if source.options.regions else item.attrib["label"]
                    for item in image
                    if item.get("outside") != "1"
                ]
                samples.append(shapes.sample_of(finder.find(name, split), annotations, split))
    notes = [f"Read CVAT annotations from {nearby.names(files)}."]
    return Reading(samples, notes, listed={sample.path for sample in samples})


def _parse(path: Path, text: str) -> Element:
    root = parse_xml(path, text)
    if root.find("track") is not None:
        raise FarzooError(f"{path} holds the tracks of a video.\nExport it as 'CVAT for images'.")
    if root.tag != "annotations" or root.find("image") is None:
        raise FarzooError(
            f"{path} is neither Pascal VOC nor CVAT for images: it starts with <{root.tag}>, and has no "
            "<image> in <annotations>.\nExport the labels as one of those."
        )
    return root


def _annotation(item: Element, frame: Size | None) -> Annotation:
    def numbers(*names: str) -> list[float]:
        return [float(number) for name in names for number in re.split("[,;]", item.attrib[name])]

    label, degrees = item.attrib["label"], float(item.get("rotation", 0))
    match item.tag:
        case "box":
            return shapes.box(label, numbers("xtl", "ytl", "xbr", "ybr"), frame, degrees)
        case "polygon":
            return shapes.polygon(label, [numbers("points")], frame)
        case "polyline":
            return shapes.line(label, numbers("points"), frame)
        case "ellipse":
            return shapes.ellipse(label, numbers("cx", "cy"), numbers("rx", "ry"), frame, degrees)
        case "mask":
            left, top, width, *runs = map(int, numbers("left", "top", "width", "rle"))
            if sum(runs) > MAX_PIXELS:
                raise ValueError("a mask does not fit its image")
            pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs)  # along the rows of its own box
            return shapes.bitmap(label, pixels.reshape(-1, width), left, top, frame)
    return label
