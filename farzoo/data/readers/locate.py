"""Finding the image on disk that a name in a labels file means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from farzoo.data.names import counted, fold, listing
from farzoo.data.outputs import is_own_picture
from farzoo.data.readers.folders.find_masks import find_masks
from farzoo.data.readers.reading import split_named_in
from farzoo.data.walk import IMAGE_SUFFIXES, is_file, is_folder, is_image_name, list_folder, walk
from farzoo.errors import FarzooError

IMAGE_FOLDERS = ("images", "jpegimages")


class AmbiguousImage(FarzooError):
    """A name fits two files, or two names fit one."""


class _Names:
    """Files by every name that may stand for them, from the most exact to the least."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: defaultdict[str, list[Path]] = defaultdict(list)
        for path in paths:
            name = fold(path.name)
            self._paths[name].append(path)
            if is_image_name(name):
                stem = name.rpartition(".")[0]
                self._paths[f"/{stem}"].append(path)
                if stem.startswith("0") and stem.isdecimal():
                    self._paths[f"//{stem.lstrip('0')}"].append(path)

    def matching(self, name: str) -> list[Path]:
        key = fold(name)
        found = self._paths.get(key) or self._paths.get(f"/{key}", [])
        if not found and (number := re.fullmatch(r"0*(\d*)(\.0+)?", key)):
            # A spreadsheet turns the id 007 into 7, and pandas into 7.0.
            found = self._paths.get(f"/{number[1]}", []) + self._paths.get(f"//{number[1]}", [])
        return [path for path in found if path.name == name] or found


class ImageFinder:
    """Looks under `images` if it is given, and otherwise in `folder` and the images folder in it."""

    def __init__(self, folder: Path, images: Path | None) -> None:
        self._listings: dict[Path, tuple[_Names, _Names]] = {}
        self._claims: dict[Path, str] = {}
        self._folder = folder
        self.tries_working_folder = False
        inside = [path for name in IMAGE_FOLDERS for path in self._listing(folder)[0].matching(name)]
        self._home = images or next(iter(inside), folder)
        self._bases = [images] if images else list(dict.fromkeys([folder, self._home]))

    def find(self, name: str, split: str = "") -> Path:
        """The file, or where it would be if it is missing."""
        parts = _parts(name)
        found = self.candidates(name, split)
        if len(found) > 1:
            raise AmbiguousImage(
                f"'{name}' may be {found[0]} or {found[1]}.\nWrite the full path, or remove one of the files."
            )
        if not found:
            return self._home.joinpath(*parts) if len(parts) == 1 else self._bases[0] / "/".join(parts)
        earlier = self._claims.setdefault(found[0], name)
        if earlier != name and not _one_ends_the_other(_outline(earlier), _outline(name)):
            raise AmbiguousImage(
                f"'{name}' and '{earlier}' both lead to {found[0]}.\n"
                "Keep the images under the names and in the folders that the labels give."
            )
        return found[0]

    def candidates(self, name: str, split: str = "") -> list[Path]:
        parts = _parts(name)
        if not parts:
            return []
        found = [path for base in self._bases for path in self._follow(base, parts)]
        if not found:
            starts = [self._folder, Path.cwd()] if self.tries_working_folder else [self._folder]
            written = Path(name.replace("\\", "/"))
            if written.is_absolute() or ".." in parts or self.tries_working_folder:
                tries = (Path(os.path.normpath(start / written)) for start in starts)
                found = [path for path in tries if is_file(path)][:1]
        found = list(dict.fromkeys(found))
        if len(found) > 1:  # The id `scene` means scene.tif, and not the map scene.png that was made from it.
            found = [path for path in found if not is_own_picture(path)] or found
        found = found or self._anywhere(parts, split)
        if not found and len(parts) > 1 and is_file(above := self._folder.parent.joinpath(*parts)):
            return [above]  # a table in a folder of its own gives paths from the data's top
        if len(found) > 1:
            found = [path for path in found if path not in self._masks] or found
        return found

    def _follow(self, base: Path, parts: Sequence[str]) -> list[Path]:
        folders = [base]
        for part in parts[:-1]:
            folders = [path for folder in folders for path in self._listing(folder)[0].matching(part)]
        return [path for folder in folders for path in self._listing(folder)[1].matching(parts[-1])]

    def _anywhere(self, parts: Sequence[str], split: str) -> list[Path]:
        """For a bare name in a subfolder, or a path from the computer that the labels were made on."""
        if len(parts) > 1 and (beside := self._follow(self._folder, parts)):
            return beside
        written = tuple(map(fold, parts[:-1]))
        depth = len(self._home.parts)
        found = {
            path: tuple(map(fold, path.parts[depth:-1])) for path in self._everything.matching(parts[-1])
        }
        fitting = [path for path, folders in found.items() if _one_ends_the_other(folders, written)]
        in_split = [path for path in fitting if split and split == split_named_in(found[path])]
        return in_split or fitting

    @cached_property
    def _everything(self) -> _Names:
        return _Names(walk(self._home, IMAGE_SUFFIXES))

    @cached_property
    def _masks(self) -> set[Path]:
        return find_masks(walk(self._home, IMAGE_SUFFIXES)).files()

    def _listing(self, folder: Path) -> tuple[_Names, _Names]:
        """Its subfolders and its images."""
        if folder not in self._listings:
            entries = list_folder(folder)
            files = (entry for entry in entries if is_image_name(entry.name) or "." not in entry.name)
            self._listings[folder] = (
                _Names(folder / entry.name for entry in entries if is_folder(entry)),
                _Names(folder / entry.name for entry in files if not is_folder(entry)),
            )
        return self._listings[folder]


def unlabelled_note(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [f"Not labelled, and left out: {counted(len(names), 'image')} on disk ({listing(names, 3)})."]


def _parts(name: str) -> list[str]:
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]


def _outline(name: str) -> tuple[str, ...]:
    """Its folders and its stem."""
    *folders, file = (fold(part) for part in _parts(name) if part != "..")
    return *folders, file.rpartition(".")[0] if is_image_name(file) else file


def _one_ends_the_other(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))
