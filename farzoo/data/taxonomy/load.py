"""Algorithm 1 of the ontological bagging paper: keep the data's classes and their ancestors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from farzoo.data.taxonomy.formats import read_ontology
from farzoo.data.taxonomy.graph import Taxonomy
from farzoo.data.taxonomy.mapping import concepts_of_classes
from farzoo.data.taxonomy.ontology import Ontology, distinct_names, unused_name

TOP = "all"


def load_taxonomy(path: Path | str, classes: Sequence[str], map_file: Path | str | None = None) -> Taxonomy:
    """The classes and their ancestors in `path`. Each class is a node, named exactly as the class is.

    Where a class matches no concept or several, this writes a table of candidates in the working folder
    and raises `FarzooError`. `map_file` is that table, filled in.
    """
    ontology = read_ontology(Path(path))
    concept_of = concepts_of_classes(ontology, classes, None if map_file is None else Path(map_file))
    return _prune(ontology, concept_of)


def _prune(ontology: Ontology, concept_of: Mapping[str, str]) -> Taxonomy:
    kept = sorted(ontology.with_ancestors(concept_of.values()))
    # A class takes the place of its concept. Classes that share a concept become its children.
    claims = Counter(concept_of.values())
    names = {id_: name for name, id_ in concept_of.items() if claims[id_] == 1}
    names |= distinct_names(
        {id_: ontology.concepts[id_] for id_ in kept if id_ not in names}, taken=concept_of
    )
    edges = [(names[id_], names[parent]) for id_ in kept for parent in ontology.concepts[id_].parents]
    edges += [(name, names[id_]) for name, id_ in concept_of.items() if claims[id_] > 1]

    # Edges cannot hold a class with no relative. One node above all the roots does, and changes no distance.
    if not set(concept_of) <= {node for edge in edges for node in edge}:
        top = unused_name(TOP, {*names.values(), *concept_of})
        edges += [(names[id_], top) for id_ in kept if not ontology.concepts[id_].parents]
    return Taxonomy(tuple(edges))
