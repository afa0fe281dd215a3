"""Which files in a folder are images."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from farzoo.data.outputs import own_pictures
from farzoo.errors import FarzooError

# Formats that we cannot decode are listed too, so that they get a message and are not passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".jxl", ".gtif"}
    | {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef"}
    | {".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw"}
    | {".x3f"}
)
_JUNK = frozenset(
    {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__", "$recycle.bin"}
    | {"lost+found", "system volume information"}
)
# Ultralytics leaves its plots in runs/TASK, in the folder that it was started from.
_TRAINER_FOLDERS = frozenset(("runs", task) for task in ("classify", "detect", "segment", "pose", "obb"))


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


def is_folder(entry: Path | os.DirEntry[str]) -> bool:
    """False also for a link that cannot be followed."""
    try:
        return entry.is_dir()
    except OSError:
        return False


def is_file(entry: Path | os.DirEntry[str]) -> bool:
    """False also for a link that cannot be followed."""
    try:
        return entry.is_file()
    except OSError:
        return False


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in list_folder(folder) if is_folder(entry)]


def walk(folder: Path, suffixes: Collection[str], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The user's files with these suffixes at every depth, in sorted order, and not farzoo's own pictures.

    Follows links, but none back to a folder above. A broken link counts as a file, which cannot be read.
    """
    real = Path(os.path.realpath(folder))
    if any(visited.is_relative_to(real) for visited in above):
        return
    entries = list_folder(folder)
    own = own_pictures(folder, (entry.name for entry in entries)) if ".png" in suffixes else ()
    for entry in entries:
        if is_folder(entry):
            if (real.name, entry.name) not in _TRAINER_FOLDERS:
                yield from walk(folder / entry.name, suffixes, (*above, real))
        elif suffix_of(entry.name) in suffixes and entry.name not in own:
            yield folder / entry.name


def find_images(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file as it is given, even a missing one, and the images under each folder."""
    for path in paths:
        if is_folder(path):
            yield from walk(path, IMAGE_SUFFIXES)
        else:
            yield path


def require_images(paths: Sequence[Path]) -> Iterator[Path]:
    """Like `find_images`, but finding none is an error."""
    files = find_images(paths)
    if (first := next(files, None)) is None:
        raise FarzooError(f"There are no images in {', '.join(map(str, paths))}.")
    yield first
    yield from files
