"""Saving a taxonomy as OWL, in RDF/XML."""

import re
from pathlib import Path
from urllib.parse import quote

from farzoo.data.taxonomy.graph import Taxonomy
from farzoo.errors import FarzooError
from farzoo.files import atomic_write

ONTOLOGY_IRI = "http://taxonomy.invalid/farzoo"
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_owl(taxonomy: Taxonomy, path: Path) -> None:
    """One class for each node: its name is the `rdfs:label`, and, escaped, the end of the IRI."""
    from rdflib import OWL, RDF, RDFS, Graph, Literal, URIRef

    for node in filter(NOT_IN_XML.search, taxonomy.nodes):
        raise FarzooError(
            f"The name {node!r} has a character that OWL files cannot hold.\nRename that class."
        )

    iris = {node: URIRef(f"{ONTOLOGY_IRI}#{quote(node, safe='')}") for node in taxonomy.nodes}
    graph = Graph(store="SimpleMemory")  # Keeps the order of insertion, so that the bytes are repeatable.
    graph.add((URIRef(ONTOLOGY_IRI), RDF.type, OWL.Ontology))
    for node, iri in iris.items():
        graph.add((iri, RDF.type, OWL.Class))
        graph.add((iri, RDFS.label, Literal(node)))
        for parent in taxonomy.parents(node):
            graph.add((iri, RDFS.subClassOf, iris[parent]))
    with atomic_write(path) as draft:
        draft.write_bytes(graph.serialize(format="xml", encoding="utf-8"))
