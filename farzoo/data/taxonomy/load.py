"""From a user's file and the data's classes to a taxonomy."""

import csv
from collections.abc import Sequence
from pathlib import Path

from farzoo.data.taxonomy.graph import Taxonomy
from farzoo.errors import FarzooError


def load_taxonomy(path: Path, classes: Sequence[str], map_file: Path | None = None) -> Taxonomy:
    """The classes and their ancestors in `path`. Each class is a node, named exactly as the class is."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        whole = Taxonomy(
            tuple((row["child"], row["parent"]) for row in csv.DictReader(file) if row["parent"])
        )
    if missing := [name for name in classes if name not in whole.nodes]:
        raise FarzooError(f"{path} lacks these classes: {', '.join(missing)}.\nAdd a row for each.")
    kept = {node for name in classes for node in (name, *whole.ancestors(name))}
    return Taxonomy(tuple(edge for edge in whole.edges if edge[0] in kept))
