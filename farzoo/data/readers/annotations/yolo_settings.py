"""YOLO's classes and splits: from data.yaml, Darknet's obj.data, or classes.txt and train.txt."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farzoo.data.names import fold, listing
from farzoo.data.readers.annotations.files import expecting
from farzoo.data.readers.annotations.json_file import read_json
from farzoo.data.readers.locate import ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Source
from farzoo.data.readers.tables.grid import read_text
from farzoo.data.walk import IMAGE_SUFFIXES, is_file, is_folder, suffix_of, walk
from farzoo.errors import FarzooError

SETTINGS_SUFFIXES = (".yaml", ".yml", ".data")
_CLASS_LIST = re.compile(r"(classes|labels)\.txt|.*\.names|_darknet\.labels|notes\.json")


def read_settings(path: Path, encoding: str | None = None) -> dict[str, Any]:
    import yaml

    text = read_text(path, encoding)[0]
    if suffix_of(path.name) == ".data":
        return dict(re.findall(r"^\s*(\w+)\s*=\s*(.*\S)", text, re.MULTILINE))
    try:
        # The base loader keeps the names `no` and `01` as text.
        content = yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise FarzooError(f"{path} is not valid YAML: {error}\nCorrect that line.") from error
    return {fold(key): value for key, value in content.items()} if isinstance(content, dict) else {}


def is_class_list(path: Path) -> bool:
    return bool(_CLASS_LIST.fullmatch(path.name.lower()))


def stated_classes(path: Path, settings: dict[str, Any], source: Source) -> dict[int, str]:
    names = settings.get("names")
    if isinstance(names, str) and (file := _existing(names, [path.parent])):
        return _listed_classes(file, source)
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) and name.strip() for key, name in names.items()
    ):
        raise FarzooError(f"{path} does not list YOLO's classes.\nAdd a line such as names: [rust, scab]")
    return {int(key): name for key, name in names.items()}


def nearest_classes(folder: Path, lists: list[Path], source: Source) -> dict[int, str]:
    """labelImg leaves a list in each folder, and each may have another order."""
    for above in (folder, *folder.parents):
        if nearest := [path for path in lists if path.parent == above]:
            lists = nearest
            break
    if not lists:
        raise FarzooError(
            f"{folder} has YOLO's files of boxes, but nothing names their classes.\nGive the folder that "
            "has data.yaml, or add a classes.txt with one name on each line, starting with class 0."
        )
    first, *others = (_listed_classes(path, source) for path in lists)
    if any(other != first for other in others):
        raise FarzooError(f"{listing(lists)} list different classes.\nKeep the one that the boxes use.")
    return first


def _listed_classes(path: Path, source: Source) -> dict[int, str]:
    if suffix_of(path.name) == ".json":
        with expecting(path, "as a list of YOLO's classes"):
            return {int(one["id"]): str(one["name"]) for one in read_json(path, source)["categories"]}
    lines = [line.strip() for line in read_text(path, source.options.encoding)[0].strip().splitlines()]
    numbered = [re.fullmatch(rf"{number}[\s:]+(.+)", line) for number, line in enumerate(lines)]
    names = [match[1] for match in numbered if match] if all(numbered) else lines
    return {number: name for number, name in enumerate(names) if name}


def listed_images(path: Path, settings: dict[str, Any], images: Path | None) -> Iterator[tuple[Path, str]]:
    """Each image and its split: train first, then test, then val."""
    finder = ImageFinder(path.parent, images)
    bases = [images or path.parent, path.parent / str(settings.get("path", "")), path.parent]
    for split in ("train", "test", "val"):
        values = [value for key, value in settings.items() if SPLIT_WORDS.get(key) == split and value]
        for written in (
            str(one) for value in values for one in (value if isinstance(value, list) else [value])
        ):
            if written in ("null", "~", "None"):
                continue
            place = _existing(written, bases)
            if place is None and split != "test":  # Exports name a test folder whether or not they have one.
                raise FarzooError(
                    f"{path}: the {split} images, '{written}', are not there.\nCorrect the path."
                )
            if place is not None and is_folder(place):
                yield from ((image, split) for image in walk(place, IMAGE_SUFFIXES))
            elif place is not None:
                with expecting(place, "as a list of images"):
                    for line in filter(None, map(str.strip, read_text(place)[0].splitlines())):
                        yield _existing(line, [place.parent, path.parent]) or finder.find(line, split), split


def _existing(written: str, bases: list[Path]) -> Path | None:
    """Drops leading folders until the rest is found, since exports keep another computer's paths."""
    whole = Path(written.strip().replace("\\", "/"))
    parts = [part for part in whole.parts if part not in ("..", whole.anchor)]
    fewest = 1 if whole.suffix in (".txt", ".names") else 2  # a lone `images` may be any split's
    tails = [Path(*parts[start:]) for start in range(max(1, len(parts) - fewest + 1))]
    tries = [bases[0] / tails[0], *(base / tail for tail in (whole, *tails) for base in bases)]
    found = next((place for place in tries if is_file(place) or is_folder(place)), None)
    return found.resolve() if found and ".." in found.parts else found
