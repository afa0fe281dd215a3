"""A Label Studio export, as JSON or JSON-MIN: an image's labels are its choices and its regions' classes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from farzoo.data.names import counted, fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.json_file import expecting, read_json
from farzoo.data.readers.locate import ImageFinder
from farzoo.data.readers.reading import Reading, Source
from farzoo.data.sample import Sample
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_MIN_LABEL_FIELDS = ("choice", "choices", "label", "labels", "tag")


def recognises(path: Path, source: Source) -> bool:
    content = read_json(path)
    tasks = [task for task in content if isinstance(task, dict)] if isinstance(content, list) else []
    return any({"data", "annotations"} <= task.keys() or "annotation_id" in task for task in tasks)


def read(files: list[Path], source: Source) -> Reading:
    path, tasks, options = files[0], read_json(files[0]), source.options
    finder = ImageFinder(path.parent, options.images)
    samples, images, disputed = [], [], 0
    with expecting(path, "Label Studio JSON"):
        fields = _min_label_fields(tasks, options)
        for number, task in enumerate(tasks, start=1):
            images.append(_image(path, number, task.get("data", task), finder, options))
            answers = _answers(task) if "data" in task else _min_answers(task, fields)
            if answers:
                # What only some of the people who saw an image marked is unknown.
                agreed = set.intersection(*({fold(label) for label in answer} for answer in answers))
                marked = dict.fromkeys(label for answer in answers for label in answer)
                doubted = tuple(label for label in marked if fold(label) not in agreed)
                samples.append(
                    Sample(images[-1], tuple(label for label in marked if label not in doubted), doubted)
                )
                disputed += bool(doubted)
    notes = [f"Read the Label Studio export {path.name}."]
    if fields:
        notes.append(f"Labels are from the fields {listing(fields)}; --set data.label_column=NAME picks one.")
    if len(samples) < len(tasks):
        notes.append(
            f"Not labelled, and left out: {counted(len(tasks) - len(samples), 'task')} skipped or not done."
        )
    if disputed:
        notes.append(
            f"The annotations of {counted(disputed, 'image')} disagree; those labels count as unknown."
        )
    return Reading(samples, notes + finder.unlisted_note(images))


def _image(path: Path, number: int, data: dict[str, Any], finder: ImageFinder, options: DataOptions) -> Path:
    names = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    keys = [key for key, name in names.items() if is_image_name(name)]
    key = options.image_column or (keys[0] if len(keys) == 1 else "image")
    if key not in names:
        raise FarzooError(
            f"{path}, task number {number}: cannot tell which of {listing(data)} is the image.\n"
            "Say so with --set data.image_column=NAME."
        )
    name = names[key]
    if "/upload/" in name and not finder.candidates(name):
        name = _UPLOAD_PREFIX.sub("", name.rpartition("/")[2])
    return finder.find(name)


def _file_name(address: str) -> str:
    """The path in an upload's, a local file's or a bucket's address. Nothing is fetched."""
    if not (address.startswith("/data/") or "://" in address):
        return address.strip()
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]


def _answers(task: dict[str, Any]) -> list[list[str]]:
    """The labels of each finished annotation. A model's predictions are not among them."""
    done = [annotation for annotation in task.get("annotations") or [] if not annotation.get("was_cancelled")]
    done = [annotation for annotation in done if annotation.get("ground_truth")] or done
    return [
        [label for item in annotation["result"] for label in _labels(item.get("value"))]
        for annotation in done
    ]


def _min_label_fields(tasks: list[Any], options: DataOptions) -> list[str]:
    """JSON-MIN mixes answers with a task's data, and writes a single choice as bare text."""
    if options.label_column:
        return [options.label_column]
    fields = set()
    for field, value in (item for task in tasks if "data" not in task for item in task.items()):
        items = value if isinstance(value, list) else [value]
        if field in _MIN_LABEL_FIELDS or any(isinstance(item, dict) and any(_labels(item)) for item in items):
            fields.add(field)
    return sorted(fields)


def _min_answers(task: dict[str, Any], fields: list[str]) -> list[list[str]]:
    if not task.get("annotation_id"):
        return []
    values = [task[field] for field in fields if task.get(field) is not None]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [[label for item in items for label in (_labels(item) if isinstance(item, dict) else [str(item)])]]


def _labels(value: dict[str, Any] | None) -> Iterator[str]:
    for kind, items in (value or {}).items():
        if kind == "taxonomy":
            yield from (str(trail[-1]) for trail in items)
        elif kind == "choices" or kind.endswith("labels"):
            yield from map(str, items if isinstance(items, list) else [items])
