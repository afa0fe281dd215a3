"""Pascal VOC's ImageSets: SET.txt lists a split, and LABEL_SET.txt says which of its images have a label."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from farzoo.data.names import fold
from farzoo.data.readers.annotations.files import expecting, read_start
from farzoo.data.readers.annotations.nearby import NearbyImages, mirrored_name
from farzoo.data.readers.reading import SPLIT_WORDS
from farzoo.data.readers.tables.grid import read_text
from farzoo.data.sample import Sample
from farzoo.data.walk import is_image_name, subfolders, walk
from farzoo.errors import FarzooError

_TAG = re.compile(r"(.+?)\s+(-1|0|1)")


def is_tag_list(path: Path) -> bool:
    if "_" not in path.stem or [fold(name) for name in path.parts[-3:-1]] != ["imagesets", "main"]:
        return False
    return bool(_TAG.fullmatch(read_start(path).partition("\n")[0].strip()))


def apply_image_sets(files: list[Path], by_file: dict[Path, Sample], nearby: NearbyImages) -> list[Sample]:
    """Gives the samples their splits and tags. Returns those of tagged images that have no XML file."""
    below: defaultdict[Path, list[Path]] = defaultdict(list)
    for file in files:
        for folder in nearby.folders(file):
            below[folder].append(file)
    added = []
    for home, inside in below.items():
        folders = [folder for folder in subfolders(home) if fold(folder.name) == "imagesets"]
        if not (lists := [path for folder in folders for path in walk(folder, (".txt",))]):
            continue
        named: defaultdict[str, list[Sample]] = defaultdict(list)
        for file in filter(by_file.__contains__, inside):
            for name in {file.stem, mirrored_name(file, home)}:
                named[_key(name)].append(by_file[file])
        for path in filter(is_tag_list, lists):
            label = _label(path, lists)
            for name, answer in _tags(path):
                if not named[_key(name)]:
                    with expecting(path, "Pascal VOC"):
                        added.append(Sample(nearby.finder(path).find(name)))
                    named[_key(name)].append(added[-1])
                for sample in named[_key(name)]:
                    sample.labels += (label,) if answer == "1" else ()
                    sample.unknown += (label,) if answer == "0" else ()  # all its objects are difficult
        for name, split in _splits(lists).items():
            for sample in named[name]:
                sample.split = split
    return added


def _splits(lists: list[Path]) -> dict[str, str]:
    lists = [path for path in lists if fold(path.stem) in SPLIT_WORDS]
    splits: dict[str, str] = {}
    for path in [path for path in lists if fold(path.parent.name) == "main"] or lists:
        split = SPLIT_WORDS[fold(path.stem)]
        for name in filter(None, map(_key, read_text(path)[0].splitlines())):
            if (other := splits.setdefault(name, split)) != split:
                raise FarzooError(f"{path} lists '{name}', which is in {other} too.\nKeep it in one split.")
    return splits


def _label(path: Path, lists: list[Path]) -> str:
    """Both a label and a set may have an underscore, so the set is known by its own list."""
    sets = [one.stem for one in lists if path.stem.endswith(f"_{one.stem}") and not is_tag_list(one)]
    return path.stem.removesuffix("_" + max(sets, key=len, default=path.stem.rpartition("_")[2]))


def _tags(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path)[0].splitlines(), start=1):
        if match := _TAG.fullmatch(line.strip()):
            yield match[1].strip('"'), match[2]
        elif line.strip():
            raise FarzooError(f"{path}, row {number} does not end in 1, 0 or -1.\nCorrect the row.")


def _key(name: str) -> str:
    name = fold(name).strip('"').replace("\\", "/")
    return name.rpartition(".")[0] if is_image_name(name) else name
