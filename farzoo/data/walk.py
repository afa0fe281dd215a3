"""Which files in a folder are images."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from farzoo.errors import FarzooError

# Formats that we cannot decode are listed too, so that they get a message and are not passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".jxl", ".gtif"}
    | {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef"}
    | {".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw"}
    | {".x3f"}
)
_JUNK = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__", "$recycle.bin"})


def suffix_of(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return dot + ending.lower() if dot else ""


def is_image_name(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


def list_folder(folder: Path) -> list[os.DirEntry[str]]:
    """The folder's entries by name, without what operating systems and editors leave behind."""
    try:
        with os.scandir(folder) as entries:
            kept = [e for e in entries if not e.name.startswith((".", "~$")) and e.name.lower() not in _JUNK]
    except OSError as error:
        raise FarzooError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)


def walk(folder: Path, suffixes: Collection[str], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files with these suffixes at every depth, in sorted order. Follows links, but not in a loop."""
    real = folder.resolve()
    if real in above:
        return
    for entry in list_folder(folder):
        if entry.is_dir():
            yield from walk(folder / entry.name, suffixes, (*above, real))
        elif suffix_of(entry.name) in suffixes:
            yield folder / entry.name


def find_images(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file as it is given, even a missing one, and the images under each folder."""
    for path in paths:
        if path.is_dir():
            yield from walk(path, IMAGE_SUFFIXES)
        else:
            yield path
