"""YOLO: `data.yaml` names the classes and the splits, and each image has a text file of boxes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farzoo.data.names import counted, fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.grid import read_text
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source
from farzoo.data.sample import Sample
from farzoo.data.walk import IMAGE_SUFFIXES, is_file, is_folder, walk
from farzoo.errors import FarzooError


def recognises(path: Path, source: Source) -> bool:
    return "names" in _settings(path)


def read(files: list[Path], source: Source) -> Reading:
    path, options = files[0], source.options
    settings = _settings(path, options.encoding)
    classes = _classes(path, settings)
    notes = [f"Read YOLO labels, as {path.name} describes them."]
    splits: dict[Path, str] = {}
    repeated = False
    for split in ("train", "test", "val"):
        places = [value for key, value in settings.items() if SPLIT_WORDS.get(key) == split and value]
        for image in _images(path, settings, places, split, options):
            repeated |= splits.setdefault(image, split) != split
    if repeated:
        notes.append("Images that it lists in two splits are kept in the first of train, test and val.")
    if not splits:
        splits = dict.fromkeys(walk(options.images or path.parent, IMAGE_SUFFIXES), "")

    # A broken link is a file of boxes that cannot be read, and does not say that the image has no defect.
    boxes = {image: next(filter(os.path.lexists, _box_files(image, path.parent)), None) for image in splits}
    if splits and not any(boxes.values()):
        example = _box_files(next(iter(splits)), path.parent)[0]
        raise FarzooError(
            f"{path}: no image has a file of boxes, such as {example}.\nPut labels/ beside images/."
        )
    # Public sets often withhold the labels of a whole split.
    withheld = set(splits.values()) - {splits[image] for image, file in boxes.items() if file}
    samples, counts = [], Counter[str]()
    for image, split in splits.items():
        if file := boxes[image]:
            samples.append(Sample(image, _labels(file, classes), split=split))
        elif options.blank == "unlabelled":
            counts["left out"] += 1
        elif options.blank is None and split in withheld:
            counts[f"left out, since no {split} image has one"] += 1
        else:
            counts["read as having no defect, as YOLO does"] += 1
            samples.append(Sample(image, split=split))
    notes += [
        f"With no file of boxes, and {meaning}: {counted(n, 'image')}." for meaning, n in counts.items()
    ]
    return Reading(samples, notes)


def _settings(path: Path, encoding: str | None = None) -> dict[str, Any]:
    import yaml

    try:
        # The base loader keeps the names `no` and `01` as text.
        content = yaml.load(read_text(path, encoding)[0], Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise FarzooError(f"{path} is not valid YAML: {error}\nCorrect that line.") from error
    return {fold(key): value for key, value in content.items()} if isinstance(content, dict) else {}


def _classes(path: Path, settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names")
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) and name.strip() for key, name in names.items()
    ):
        raise FarzooError(f"{path} does not list YOLO's classes.\nAdd a line such as names: [rust, scab]")
    return {int(key): name for key, name in names.items()}


def _images(
    path: Path, settings: dict[str, Any], places: list[Any], split: str, options: DataOptions
) -> Iterator[Path]:
    for written in (
        str(item) for place in places for item in (place if isinstance(place, list) else [place])
    ):
        if written in ("null", "~", "None"):
            continue
        place = _existing(
            written, [options.images or path.parent, path.parent / str(settings.get("path", ""))]
        )
        if place is None and split != "test":  # Exports name a test folder whether or not they have one.
            raise FarzooError(f"{path}: the {split} images, '{written}', are not there.\nCorrect the path.")
        if place is not None and is_folder(place):
            yield from walk(place, IMAGE_SUFFIXES)
        elif place is not None:
            for line in filter(None, map(str.strip, read_text(place)[0].splitlines())):
                yield _existing(line, [place.parent, path.parent]) or place.parent / line


def _existing(written: str, bases: list[Path]) -> Path | None:
    """Drops leading folders until the rest is found, since exports keep another computer's paths."""
    whole = Path(written.strip().replace("\\", "/"))
    parts = [part for part in whole.parts if part not in ("..", whole.anchor)]
    tails = [Path(*parts[start:]) for start in range(max(1, len(parts) - 1))]
    tries = [bases[0] / tails[0], *(base / tail for tail in (whole, *tails) for base in bases)]
    found = next((place for place in tries if is_file(place) or is_folder(place)), None)
    return found.resolve() if found and ".." in found.parts else found


def _box_files(image: Path, root: Path) -> list[Path]:
    """In the `labels` twin of the nearest `images` folder, or beside the image."""
    parts = image.with_suffix(".txt").parts
    twins = [
        Path(*parts[:at], "labels", *parts[at + 1 :])
        for at, part in enumerate(parts)
        if fold(part) == "images"
    ]
    files = [*twins[-1:], Path(*parts), root / "labels" / parts[-1]]
    return [file.with_suffix(suffix) for suffix in (".txt", ".TXT") for file in files]


def _labels(path: Path, classes: dict[int, str]) -> tuple[str, ...]:
    labels = []
    for number, line in enumerate(read_text(path)[0].splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = re.match(r"\s*(\d{1,9})(\.0*)?(\s|$)", line)
        if match is None or int(match[1]) not in classes:
            known = listing(f"{key}: {name}" for key, name in classes.items())
            raise FarzooError(
                f"{path}, row {number}: '{line.split()[0]}' is not the number of a class. They are {known}.\n"
                "Correct the row, or the list of names."
            )
        labels.append(classes[int(match[1])])
    return tuple(labels)
