"""Reading labelled images, in any of the formats, into one table."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from farzoo.data.names import fold, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.assemble import assemble
from farzoo.data.readers.cells import IsName
from farzoo.data.readers.discover import read_labels
from farzoo.data.readers.folders.masks import with_masks
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.boxes_file import with_boxes
from farzoo.data.readers.unlisted import with_unlisted
from farzoo.data.table import ImageTable
from farzoo.data.taxonomy import Taxonomy, load_taxonomy, read_ontology
from farzoo.data.taxonomy.matching import Matcher
from farzoo.data.walk import list_folder
from farzoo.errors import FarzooError

SYNTHETIC_MARKER = "SYNTHETIC"
_ROOT = "all"
_DEFAULTS = DataOptions()


def read_table(data: Path, options: DataOptions = _DEFAULTS, *, with_taxonomy: bool = True) -> ImageTable:
    """Decodes no image. One that is missing keeps its row, for the scan to report."""
    if not data.exists():
        raise FarzooError(f"{data} does not exist.\nGive a labels file, or a folder of labelled images.")
    if options.images is not None:
        if not options.images.is_dir():
            raise FarzooError(f"--images {options.images} is not a folder.")
        options = options.model_copy(update={"images": options.images.resolve()})
    folder = (data if data.is_dir() else data.parent).resolve()
    beside = (folder / entry.name for entry in list_folder(folder) if fold(entry.name) == "taxonomy.csv")
    taxonomy_file = options.taxonomy or next(beside, None)

    source = Source(folder if data.is_dir() else folder / data.name, options, _names_in(taxonomy_file))
    reading = read_labels(source)
    for step in (with_boxes, with_unlisted, with_masks):
        reading = step(reading, source)
    table = assemble(data, folder, reading, options)
    table = replace(table, synthetic=(folder / SYNTHETIC_MARKER).is_file())
    if not with_taxonomy:
        return table
    if taxonomy_file is not None:
        taxonomy, origin = load_taxonomy(taxonomy_file, table.labels, options.map), taxonomy_file.name
    elif options.map is not None:
        raise FarzooError("--map matches classes to a taxonomy, so it needs --taxonomy too.")
    elif reading.edges:
        taxonomy, origin = _from_folders(reading.edges, table.labels), "the nested folders"
    else:
        return table
    return replace(table, taxonomy=taxonomy, notes=(*table.notes, f"The taxonomy is from {origin}."))


def _names_in(taxonomy_file: Path | None) -> IsName:
    """Reads the taxonomy only if a cell might be cut inside one of its names."""

    @cache
    def matcher(path: Path) -> Matcher:
        return Matcher(read_ontology(path))

    @cache
    def is_name(text: str) -> bool:
        return taxonomy_file is not None and bool(matcher(taxonomy_file).matches(tidy(text)))

    return is_name


def _from_folders(edges: list[tuple[str, str]], labels: tuple[str, ...]) -> Taxonomy:
    """In `edges`, "" is the folder that holds everything."""
    spelling = {fold(name): name for name in (*(name for edge in edges for name in edge), *labels)}
    spelt = {(spelling[fold(child)], spelling[fold(parent)]) for child, parent in edges}
    inner = {edge for edge in spelt if edge[1]}
    if set(labels) <= {name for edge in inner for name in edge}:
        return Taxonomy(edges=tuple(inner))
    # Edges cannot hold a class that has no relative, unless one node is above them all.
    root = _ROOT
    while fold(root) in spelling:
        root += "*"
    return Taxonomy(edges=tuple((child, parent or root) for child, parent in spelt))
