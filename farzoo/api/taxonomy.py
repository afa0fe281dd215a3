"""Looking at an ontology, and building a small one for a data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farzoo.data.options import DataOptions
from farzoo.data.read import read_table
from farzoo.data.taxonomy import Taxonomy, load_taxonomy, read_ontology, write_owl
from farzoo.data.taxonomy.graph import alphabetical
from farzoo.errors import FarzooError
from farzoo.registry.validation import validate
from farzoo.runs.request import only_tables


@dataclass(frozen=True)
class Outline:
    """All that a file holds, under the names that a map's `concept` column takes."""

    taxonomy: Taxonomy
    unlinked: tuple[str, ...] = ()
    """Concepts with no parent and no child, which edges cannot hold."""


def show_taxonomy(path: str | Path) -> Outline:
    """Reads an ontology, a child,parent table or nested folders."""
    ontology = read_ontology(Path(path))
    names = ontology.names
    taxonomy = Taxonomy(
        tuple(
            (names[id_], names[parent])
            for id_, concept in ontology.concepts.items()
            for parent in concept.parents
        )
    )
    return Outline(taxonomy, tuple(sorted(set(names.values()) - set(taxonomy.nodes), key=alphabetical)))


def build_taxonomy(
    data: str | Path,
    source: str | Path,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
) -> Taxonomy:
    """Writes to `out`, as OWL, the classes of `data` and their ancestors in the ontology `source`."""
    (changes,) = only_tables(settings or {}, "data")
    source, out = Path(source), Path(out)
    if out.suffix.lower() not in (".owl", ".rdf"):
        raise FarzooError(f"The taxonomy is written as OWL, so {out} is the wrong name.\nEnd it with .owl.")
    if out.exists():
        raise FarzooError(f"{out} exists, and is never overwritten.\nDelete it, or give --out another name.")
    # Knowing the ontology, the reader does not cut a label such as "Beaches, dunes, sands" at its commas.
    options = validate(DataOptions, {**changes, "taxonomy": source}, "data")
    classes = read_table(Path(data), options, with_taxonomy=False).labels
    taxonomy = load_taxonomy(source, classes, options.map)
    write_owl(taxonomy, out)
    return taxonomy
