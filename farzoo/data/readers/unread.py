"""Notices labels in a format that no reader knows, so that folders' names are not taken in their place."""

import re
from pathlib import Path

from farzoo.data.names import counted, fold, listing
from farzoo.data.walk import is_image_name, suffix_of
from farzoo.errors import FarzooError

_TEXT = frozenset({".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".arff"})
_BINARY = frozenset({".parquet", ".arrow", ".tfrecord", ".tfrecords", ".tfrec", ".record", ".mat"})
DATA_SUFFIXES = _TEXT | _BINARY
_BYTES_READ = 1_000_000
_FEWEST = 3
_WORD = re.compile(r"[^\s\"',;:|<>=/\\{}[\]]+")
_ENDING = re.compile(r"\.[a-z]\w{1,3}$")
_CHECKSUM = re.compile(r"^[0-9a-f]{32,} [ *]", re.MULTILINE)
_COUNT = re.compile(r"(?<=[a-z:] )\d+(?=[\s,.;]\s|\s)")
"""A number in a sentence or a setting, which would pass for the name of 7.jpg."""


def refuse_unread(root: Path, files: list[Path], images: list[Path], advice: str) -> None:
    """Stops at files that are named after images, that say something of many, or that may hold a table."""
    stems = {fold(image.stem) for image in images}
    beside = [path for path in files if _subject(path) in stems]
    unread = beside if len(beside) >= min(_FEWEST, len(stems)) else []
    folders = {fold(name) for folder in {image.parent for image in images} for name in folder.parts}
    unread += [
        path
        for path in files
        if _subject(path) not in stems
        and (suffix_of(path.name) in _BINARY or _tells_of(path, stems, folders))
    ]
    if unread:
        names = listing((path.relative_to(root).as_posix() for path in unread), 3)
        raise FarzooError(
            f"{root} has {counted(len(unread), 'file')} that may hold the labels, in a format that farzoo "
            f"does not read: {names}.\n"
            f"Convert the labels to a table with the columns image and labels.{advice}"
        )


def lists_classes(path: Path, images: list[Path], classes: set[str]) -> bool:
    """Whether it only describes the class folders, as a table of their numbers or sizes does."""
    if not classes or suffix_of(path.name) not in _TEXT or path.stat().st_size > _BYTES_READ:
        return False
    text = _start(path)
    if not all(name in text for name in classes) or any(map(is_image_name, _WORD.findall(text))):
        return False
    stems = {fold(image.stem) for image in images}
    return 2 * len(stems.intersection(_WORD.findall(text))) < min(len(stems), 4 * len(classes))


def _subject(path: Path) -> str:
    """`a` for a.json and for a.jpg.json."""
    return fold(Path(path.stem).stem if is_image_name(path.stem) else path.stem)


def _start(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_BYTES_READ).replace(b"\0", b"").decode(errors="replace").casefold()


def _tells_of(path: Path, stems: set[str], folders: set[str]) -> bool:
    """Whether it names many of the images, with more than a list of their paths would hold."""
    if suffix_of(path.name) not in _TEXT:
        return False
    text = _CHECKSUM.sub("", _start(path))
    words = [_ENDING.sub("", word) for word in _WORD.findall(text)]
    named = stems.intersection(_ENDING.sub("", word) for word in _WORD.findall(_COUNT.sub("", text)))
    others = sum(word not in named and word not in folders for word in words)
    return len(named) >= max(_FEWEST, min(len(stems) // 2, 20)) and 2 * others >= len(named)
