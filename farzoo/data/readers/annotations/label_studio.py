"""A Label Studio export, as JSON or JSON-MIN: an image's labels are its choices and its regions' classes."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from farzoo.data.names import counted, fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.annotations.files import expecting
from farzoo.data.readers.annotations.json_file import read_json
from farzoo.data.readers.annotations.label_studio_answers import Answers
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.annotations.shapes import Annotation, label_of, sample_of
from farzoo.data.readers.locate import ImageFinder
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.sample import Sample
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def recognises(path: Path, source: Source) -> bool:
    content = read_json(path, source)
    tasks = [task for task in content if isinstance(task, dict)] if isinstance(content, list) else []
    return any({"data", "annotations"} <= task.keys() or "annotation_id" in task for task in tasks)


def read(files: list[Path], source: Source) -> Reading:
    nearby, options = NearbyImages(source), source.options
    with expecting(source.data, "Label Studio JSON"):
        answers = Answers([task for path in files for task in read_json(path, source)], source)
    # JSON-MIN has a record for each annotation, so an image may come several times.
    by_image: defaultdict[tuple[Path, str], list[list[Annotation]]] = defaultdict(list)
    for path in files:
        finder, split = nearby.finder(path), nearby.split_of(path, files)
        with expecting(path, "Label Studio JSON"):
            for number, task in enumerate(read_json(path, source), start=1):
                image = _image(path, number, task.get("data", task), finder, options, split)
                by_image[image, split] += answers.of(task)
    samples = [agreed_sample(image, split, given) for (image, split), given in by_image.items() if given]
    notes = [f"Read the Label Studio export {nearby.names(files)}."]
    if len(answers.controls) > 1:
        notes.append(
            f"Labels are from the fields {listing(answers.controls)}; --set data.label_column=NAME picks one."
        )
    if undone := len(by_image) - len(samples):
        notes.append(f"Not labelled, and left out: {counted(undone, 'task')} skipped or not done.")
    if disputed := sum(bool(sample.unknown) for sample in samples):
        notes.append(
            f"The annotations of {counted(disputed, 'image')} disagree; those labels count as unknown."
        )
    return Reading(samples, notes, listed={image for image, _ in by_image})


def agreed_sample(image: Path, split: str, answers: list[list[Annotation]]) -> Sample:
    """What only some of the people who saw an image marked is unknown. The regions are the first one's."""
    agreed = set.intersection(*({fold(label_of(one)) for one in answer} for answer in answers))
    sample = sample_of(image, [one for one in answers[0] if fold(label_of(one)) in agreed], split)
    marked = dict.fromkeys(label_of(one) for answer in answers for one in answer)
    sample.unknown = tuple(label for label in marked if fold(label) not in agreed)
    return sample


def _image(
    path: Path, number: int, data: dict[str, Any], finder: ImageFinder, options: DataOptions, split: str
) -> Path:
    names = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    keys = [key for key, name in names.items() if is_image_name(name)]
    key = options.image_column or (keys[0] if len(keys) == 1 else "image")
    if key not in names:
        raise FarzooError(
            f"{path}, task number {number}: cannot tell which of {listing(data)} is the image.\n"
            "Say so with --set data.image_column=NAME."
        )
    return finder.find(image_name(data[key], finder), split)


def image_name(address: str, finder: ImageFinder) -> str:
    """Without the prefix that an upload gets, unless the file on disk has it too."""
    name = _file_name(address)
    if "/upload/" in name and not finder.candidates(name):
        return _UPLOAD_PREFIX.sub("", name.rpartition("/")[2])
    return name


def _file_name(address: str) -> str:
    """The path in an upload's, a local file's or a bucket's address. Nothing is fetched."""
    if not (address.startswith("/data/") or "://" in address):
        return address.strip()
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
