import random
from pathlib import Path

import owlready2
import pytest
import rdflib

from farzoo.data.taxonomy import Taxonomy, load_taxonomy, write_owl
from farzoo.errors import FarzooError

NAMES = [
    "bare land",
    "bare_land",
    "C#",
    "é",
    "裂果",
    "<b>x</b>",
    "a/b",
    "50%",
    "%20",
    '"&"',
    "01",
    "Thing",
    "..",
]


@pytest.mark.parametrize("seed", range(8))
def test_owlready2_rdflib_and_farzoo_read_it_back_whole(seed, tmp_path):
    rng = random.Random(seed)
    names = rng.sample(NAMES, len(NAMES))
    edges = {
        (names[i], parent)
        for i in range(2, len(names))
        for parent in rng.sample(names[:i], rng.randint(1, 2))
    }
    taxonomy, path = Taxonomy(tuple(edges)), tmp_path / "out.owl"
    write_owl(taxonomy, path)

    classes = owlready2.World().get_ontology(str(path)).load().classes()
    assert {(c.label[0], p.label[0]) for c in classes for p in c.is_a if p is not owlready2.Thing} == edges

    graph = rdflib.Graph().parse(path, format="xml")
    label = {iri: str(text) for iri, text in graph.subject_objects(rdflib.RDFS.label)}
    assert {(label[c], label[p]) for c, p in graph.subject_objects(rdflib.RDFS.subClassOf)} == edges

    leaves = [node for node in taxonomy.nodes if not taxonomy.children(node)]
    assert load_taxonomy(path, leaves) == taxonomy


def test_a_name_that_xml_cannot_hold_is_refused():
    with pytest.raises(FarzooError, match="cannot hold"):
        write_owl(Taxonomy((("a\x07", "b"),)), Path("out.owl"))
    assert not Path("out.owl").exists()
