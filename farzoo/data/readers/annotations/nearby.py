"""Finds the images of annotation files that may lie in a folder of any name."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from farzoo.data.names import counted, fold, listing
from farzoo.data.readers.locate import IMAGE_FOLDERS, ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source, split_named_in
from farzoo.data.sample import Sample
from farzoo.data.walk import IMAGE_SUFFIXES, walk
from farzoo.errors import FarzooError

_LABEL_FOLDERS = ("annotations", "annotation", "xml", "xmls", "label", "labels")


class NearbyImages:
    """Looks from a file's own folder upwards, as far as the data's."""

    def __init__(self, source: Source) -> None:
        self._options = source.options
        top = source.root
        if fold(top.name) in SPLIT_WORDS and fold(top.parent.name) in _LABEL_FOLDERS:
            top = top.parent
        while fold(top.name) in _LABEL_FOLDERS:
            top = top.parent
        self.top = top
        self._finder = cache(lambda folder: ImageFinder(folder, source.options.images))
        self._has_images = cache(lambda folder: any(walk(folder, IMAGE_SUFFIXES)))

    def folders(self, file: Path) -> Sequence[Path]:
        """Those above the file, nearest first."""
        return file.parents[: len(file.parts) - len(self.top.parts)]

    def finder(self, file: Path) -> ImageFinder:
        """For a file that lists many images: that of the nearest folder with any."""
        finder: ImageFinder = self._finder(self._homes(file)[0])
        return finder

    def split_of(self, file: Path, files: Collection[Path]) -> str:
        """Where several files list images, each one's name or folder says its split."""
        return split_named_in(reversed(file.relative_to(self.top).parts)) if len(files) > 1 else ""

    def names(self, files: Iterable[Path]) -> str:
        return listing(file.relative_to(self.top).as_posix() for file in files)

    def image_of(self, file: Path, written: str) -> Path:
        """For a file about one image. Renaming a pair leaves the old name inside, so its own comes first."""
        split = split_named_in(file.relative_to(self.top).parts[:-1])
        for home in self._homes(file):
            finder = self._finder(home)
            names = [mirrored_name(file, home), file.stem, unquote(file.stem), written]
            for name in names:
                if len(finder.candidates(name, split)) == 1:
                    return finder.find(name, split)
            if ambiguous := [name for name in names if finder.candidates(name, split)]:
                return finder.find(ambiguous[-1], split)
        return self.finder(file).find(written or file.stem, split)

    def photos(self, labelled: Collection[Path]) -> list[Path]:
        """All on disk, but for the masks and previews that exports put beside them."""

        def is_filed(path: Path) -> bool:
            return any(fold(name) in IMAGE_FOLDERS for name in path.parts[len(self.top.parts) : -1])

        photos = walk(self._options.images or self.top, IMAGE_SUFFIXES)
        stems, suffixes = {path.stem for path in labelled}, {path.suffix for path in labelled}
        kept = [path for path in photos if path.suffix in suffixes or path.stem not in stems]
        return list(filter(is_filed, kept)) if all(map(is_filed, labelled)) else kept

    def folder_splits(self, paths: Iterable[Path]) -> dict[Path, str]:
        """The split that each file's folders name. One folder such as `test rig` around all is none."""
        bases = [self._options.images or self.top, self.top]
        folders = {
            path: next((path.parts[len(base.parts) : -1] for base in bases if path.is_relative_to(base)), ())
            for path in paths
        }
        splits = {names: split_named_in(names) for names in set(folders.values())}
        if len(set(splits.values())) == 1:
            splits = {names: split_named_in(n for n in names if fold(n) in SPLIT_WORDS) for names in splits}
        return {path: splits[names] for path, names in folders.items()}

    def reading(self, by_file: dict[Path, Sample], format_name: str, more: Sequence[Sample] = ()) -> Reading:
        """Of a format with a file for each image, and `more` from other files. Sets the folders' splits."""
        files = _one_file_each(by_file)
        samples = [*(by_file[file] for file in files.values()), *more]
        labelled = {sample.path for sample in samples}
        others = [path for path in self.photos(labelled) if path not in labelled]
        notes = [f"Read {counted(len(by_file), f'{format_name} file')}."]
        which = f"{counted(len(others), 'image')} on disk ({listing((path.name for path in others), 3)})"
        if others and (self._options.unlisted or self._options.blank) == "negative":
            samples += map(Sample, others)
            notes.append(f"With no {format_name} file, and read as having no defect: {which}.")
        elif others:
            notes.append(
                f"Not labelled, and left out: {which}. "
                "If they have no defect, add --set data.unlisted=negative."
            )
        of_image, of_file = self.folder_splits(one.path for one in samples), self.folder_splits(by_file)
        for sample in samples:
            sample.split = (
                of_image[sample.path] or of_file.get(files.get(sample.path, sample.path)) or sample.split
            )
        return Reading(samples, notes)

    def _homes(self, file: Path) -> list[Path]:
        folders = [] if self._options.images else self.folders(file)
        # The images in a folder of labels are masks.
        folders = [folder for folder in folders if fold(folder.name) not in _LABEL_FOLDERS]
        return list(filter(self._has_images, folders)) or [self.top]


def mirrored_name(file: Path, home: Path) -> str:
    """`day1/a` for Annotations/day1/a.xml, whose image is JPEGImages/day1/a.jpg."""
    return "/".join([*file.relative_to(home).parts[1:-1], file.stem])


def _one_file_each(by_file: dict[Path, Sample]) -> dict[Path, Path]:
    """Each image's file. A second one that says the same is a copy."""
    files: dict[Path, Path] = {}
    clashes = {}
    for file, sample in by_file.items():
        first = files.setdefault(sample.path, file)
        if set(map(fold, by_file[first].labels)) != set(map(fold, sample.labels)):
            clashes[sample.path] = f"{first} and {file} both lead to {sample.path}"
    if clashes:
        raise FarzooError(
            f"Two files give different labels to {counted(len(clashes), 'image')}: "
            f"{next(iter(clashes.values()))}.\nKeep one file for each image."
        )
    return files
