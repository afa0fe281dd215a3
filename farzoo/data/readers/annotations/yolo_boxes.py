"""YOLO's text files of boxes: which one is an image's, and what its rows say."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from farzoo.data.names import fold, listing
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.files import read_start
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.regions import FRACTIONS
from farzoo.data.walk import is_file, is_image_name
from farzoo.errors import FarzooError

_ROW = re.compile(r"\d+(\.0*)?([ \t]+-?(0?[.,]\d+|[01](\.\d*)?|\d\.?\d*e-\d+)(?!\S)){4}")


def has_boxes(path: Path) -> bool:
    return is_file(path) and bool(_ROW.match(read_start(path)))


def pair_files(
    images: Collection[Path], texts: list[Path], root: Path
) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's file, and the files of boxes that belong to no image."""
    # A broken link is a file of boxes that cannot be read, and does not say that the image has no defect.
    usual = {image: next(filter(os.path.lexists, usual_files(image, root)), None) for image in images}
    files = {image: file for image, file in usual.items() if file}
    taken = {str(file).lower() for file in files.values()}
    spare: defaultdict[str, list[Path]] = defaultdict(list)
    for path in texts:
        if str(path).lower() not in taken and is_file(path) and (has_boxes(path) or not read_start(path)):
            spare[_key(path)].append(path)
    lacking: defaultdict[str, list[Path]] = defaultdict(list)
    for image in images:
        if image not in files:
            lacking[_key(image)].append(image)
    paired, strays = set(map(_key, files)), []
    for key, paths in spare.items():
        for image in lacking[key]:
            same_folders = [path for path in paths if _is_nearest(path, image, paths, lacking[key])]
            if same_folders:
                files[image] = same_folders[0]
        if key not in paired or lacking[key]:  # else they are copies of a file that is used
            used = {files.get(image) for image in lacking[key]}
            strays += [path for path in paths if path not in used and has_boxes(path)]
    return files, strays


def _is_nearest(text: Path, image: Path, texts: list[Path], images: list[Path]) -> bool:
    """Whether the two have more folders' names in common than either has with another file of that name."""

    def shared(one: Path, other: Path) -> int:
        return len(set(one.parent.parts) & set(other.parent.parts))

    rivals = [shared(one, image) for one in texts if one != text]
    rivals += [shared(text, one) for one in images if one != image]
    return shared(text, image) > max(rivals, default=-1)


def usual_files(image: Path, root: Path) -> list[Path]:
    """In the `labels` twin of the nearest `images` folder, or beside the image."""
    parts = image.with_suffix(".txt").parts
    twins = [
        Path(*parts[:at], "labels", *parts[at + 1 :])
        for at, part in enumerate(parts)
        if fold(part) == "images"
    ]
    files = [*twins[-1:], Path(*parts), root / "labels" / parts[-1]]
    return [file.with_suffix(suffix) for suffix in (".txt", ".TXT") for file in files]


def _key(path: Path) -> str:
    """The same for `pièce.jpg`, `pi%C3%A8ce.txt` and `pièce.jpg.txt`."""
    stem = fold(unquote(path.stem))
    return stem.rpartition(".")[0] if is_image_name(stem) else stem


def parse_rows(
    path: Path, text: str, classes: dict[int, str], is_pose: bool, with_regions: bool
) -> list[Annotation]:
    annotations = []
    for number, line in enumerate(text.splitlines(), start=1):
        if not (words := line.partition("#")[0].split()):
            continue
        match = re.fullmatch(r"(\d{1,9})(\.0*)?", words[0])
        if match is None or int(match[1]) not in classes:
            known = listing(f"{key}: {name}" for key, name in classes.items())
            raise FarzooError(
                f"{path}, row {number}: '{words[0]}' is not the number of a class.\n"
                f"They are {known}. Correct the row, or the list of names."
            )
        label = classes[int(match[1])]
        try:
            annotations.append(
                _annotation(label, words[1:], is_pose) if with_regions and words[1:] else label
            )
        except ValueError:
            raise FarzooError(
                f"{path}, row {number} is not a box or a polygon in fractions of the image.\n"
                "Correct the row, or read only the labels with --set data.regions=false."
            ) from None
    return annotations


def _annotation(label: str, words: list[str], is_pose: bool) -> Annotation:
    numbers = [float(word.replace(",", ".")) for word in words]
    # A box may be followed by a score, or by keypoints, each with a visibility of 0, 1 or 2.
    has_keypoints = len(numbers) % 3 == 1 and set(numbers[6::3]) <= {0, 1, 2}
    if is_pose or has_keypoints or len(numbers) < 6:
        x, y, width, height = numbers[:4]
        numbers = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if max(map(abs, numbers)) > 2:
        raise ValueError("pixels")
    if len(numbers) == 4:
        return shapes.box(label, numbers, FRACTIONS)
    return shapes.polygon(label, [numbers[: len(numbers) // 2 * 2]], FRACTIONS)
