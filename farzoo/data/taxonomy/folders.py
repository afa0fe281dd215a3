"""Nested class folders as a taxonomy, read as training reads them."""

from pathlib import Path

from farzoo.data.readers.folders.reader import read_class_folders
from farzoo.data.readers.reading import Source
from farzoo.data.taxonomy.ontology import Concept
from farzoo.data.walk import IMAGE_SUFFIXES, walk
from farzoo.errors import FarzooError


def read_folders(root: Path) -> dict[str, Concept]:

    edges = read_class_folders(list(walk(root, IMAGE_SUFFIXES)), Source(root)).edges
    if not edges:
        raise FarzooError(
            f"The class folders in {root} are not nested, so they make no taxonomy.\n"
            "Give an ontology, or a table with the columns child and parent."
        )
    concepts = {name: Concept(labels=[name]) for edge in edges for name in edge if name}
    for child, parent in edges:
        if parent:
            concepts[child].parents.add(parent)
    return concepts
