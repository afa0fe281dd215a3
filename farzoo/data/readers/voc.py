"""Pascal VOC: one XML file for each image, whose objects' names are its labels."""

from pathlib import Path
from xml.etree import ElementTree

from farzoo.data.names import counted, fold
from farzoo.data.readers.grid import read_text
from farzoo.data.readers.locate import AmbiguousImage, ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source, read_bytes
from farzoo.data.sample import Sample
from farzoo.data.walk import subfolders, walk
from farzoo.errors import FarzooError
from farzoo.text import detect_encoding

_XML_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")


def recognises(path: Path, source: Source) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(2048).replace(b"\0", b"").lower()
    except OSError as error:
        raise FarzooError(f"Cannot read {path}: {error.strerror}.") from error
    return b"<annotation>" in start or b"<annotation " in start


def read(files: list[Path], source: Source) -> Reading:
    root, options = source.root, source.options
    homes = {folder: _home(folder) for folder in dict.fromkeys(path.parent for path in files)}
    finders = {home: ImageFinder(home, options.images) for home in homes.values()}
    listed_splits = {home: _image_sets(home) for home in finders}
    encodings = _encodings(files)
    samples = []
    for path in files:
        home = homes[path.parent]
        folders = map(fold, path.relative_to(root).parts[:-1])
        split = next(
            filter(None, map(SPLIT_WORDS.get, folders)), listed_splits[home].get(fold(path.stem), "")
        )
        written, labels = _parse(path, options.encoding or encodings[path])
        try:
            # Renaming a pair of files leaves the old name inside the XML, so its own name comes first.
            names = [name for name in (path.stem, written) if len(finders[home].candidates(name, split)) == 1]
            image = finders[home].find(names[0] if names else written or path.stem, split)
        except AmbiguousImage as error:
            raise FarzooError(f"{path}: {error}") from None
        samples.append(Sample(image, labels, split=split))
    notes = [f"Read {counted(len(files), 'Pascal VOC file')}."]
    paths = {sample.path for sample in samples}
    notes += dict.fromkeys(note for finder in finders.values() for note in finder.unlisted_note(paths))
    return Reading(samples, notes)


def _home(folder: Path) -> Path:
    """The folder that holds both the annotations and the images."""
    if fold(folder.name) in SPLIT_WORDS and fold(folder.parent.name) in _XML_FOLDERS:
        folder = folder.parent
    while fold(folder.name) in _XML_FOLDERS:
        folder = folder.parent
    return folder


def _image_sets(home: Path) -> dict[str, str]:
    """Each image's split, from ImageSets/Main/train.txt and its like."""
    folders = [folder for folder in subfolders(home) if fold(folder.name) == "imagesets"]
    lists = [path for folder in folders for path in walk(folder, (".txt",)) if fold(path.stem) in SPLIT_WORDS]
    splits: dict[str, str] = {}
    for path in [path for path in lists if fold(path.parent.name) == "main"] or lists:
        split = SPLIT_WORDS[fold(path.stem)]
        for name in filter(None, map(fold, read_text(path)[0].splitlines())):
            if (other := splits.setdefault(name, split)) != split:
                raise FarzooError(f"{path} lists '{name}', which is in {other} too.\nKeep it in one split.")
    return splits


def _encodings(files: list[Path]) -> dict[Path, str]:
    """Files that are not Unicode are judged together: one label is too little to tell a code page."""
    alone = {path: detect_encoding(read_bytes(path)) for path in files}
    others = [path for path in files if not alone[path].lower().startswith("utf")]
    return alone | dict.fromkeys(others, detect_encoding(b"\n".join(map(read_bytes, others))))


def _parse(path: Path, encoding: str) -> tuple[str, tuple[str, ...]]:
    try:
        annotation = ElementTree.fromstring(read_text(path, encoding)[0].strip())
    except ElementTree.ParseError as error:
        raise FarzooError(
            f"{path} is not valid XML: {error}.\nSave it again from the labelling program."
        ) from error
    if not annotation.tag.endswith("annotation"):
        raise FarzooError(f"{path} is not Pascal VOC: it starts with <{annotation.tag}>, not <annotation>.")
    labels = tuple((item.findtext("{*}name") or "").strip() for item in annotation.iterfind("{*}object"))
    if "" in labels:
        raise FarzooError(
            f"{path}: object number {labels.index('') + 1} has no name.\nName it, or remove it."
        )
    return (annotation.findtext("{*}filename") or "").strip(), labels
