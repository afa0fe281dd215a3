"""Nested class folders as a taxonomy, read as training reads them."""

from pathlib import Path

from farzoo.data.taxonomy.ontology import Concept
from farzoo.errors import FarzooError


def read_folders(root: Path) -> dict[str, Concept]:
    # Imported here, since loading a model needs this package but none of the readers of images' labels.
    from farzoo.data.options import DataOptions
    from farzoo.data.readers.folders import read_class_folders

    edges = read_class_folders(root, DataOptions(), is_name=lambda _: False).edges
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
