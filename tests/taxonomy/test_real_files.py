"""Ontologies as their authors saved them. They are not part of the repository."""

from pathlib import Path

import pytest

from farzoo.api.taxonomy import show_taxonomy
from farzoo.data.taxonomy import load_taxonomy
from farzoo.errors import FarzooError

REAL = Path(__file__).resolve().parents[3] / "shared" / "ontologies"
pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason="the real ontologies in ../shared are absent")


@pytest.mark.parametrize(
    ("name", "edges", "example"),
    [
        ("bco-bfo-imports.owl", 3, ("site", "immaterial entity")),
        ("corine-clc.ttl", 64, ("Pastures (2.3.1)", "Pastures (2.3)")),
        ("crossforest-cos.rdf", 159, ("Urban fabric", "Artificial areas")),
        ("envo-biome-hierarchy.owl", 168, ("marine biome", "aquatic biome")),
        ("sweet-realmBiolBiome.ttl", 35, ("boreal forest", "taiga")),
    ],
)
def test_every_link_is_read(name, edges, example):
    found = show_taxonomy(REAL / name).taxonomy.edges
    assert len(found) == edges
    assert example in found


def test_obo_and_owl_agree():
    assert show_taxonomy(REAL / "envo-biome-hierarchy.obo") == show_taxonomy(
        REAL / "envo-biome-hierarchy.owl"
    )


def test_functional_syntax_is_named():
    with pytest.raises(FarzooError, match="functional syntax"):
        show_taxonomy(REAL / "agro-edit.owl")


def test_codes_and_other_languages_match():
    assert load_taxonomy(REAL / "corine-clc.ttl", ["311", "3.1.2"]).children("Forests") == ("3.1.2", "311")
    taxonomy = load_taxonomy(REAL / "crossforest-cos.rdf", ["tecido_edificado"])
    assert taxonomy.parents("tecido_edificado") == ("Artificial areas",)


@pytest.mark.parametrize(
    ("name", "label"), [("corine-clc.ttl", "Pastures"), ("crossforest-cos.rdf", "Orchards")]
)
def test_a_repeated_label_stops(name, label):
    with pytest.raises(FarzooError, match=rf"{label}: \d concepts have this name"):
        load_taxonomy(REAL / name, [label])
