import csv
from pathlib import Path

import pytest

from farzoo.data.taxonomy import load_taxonomy
from farzoo.errors import FarzooError


@pytest.fixture
def land(turtle):
    return turtle("""
        :c2 skos:prefLabel "Ackerland"@de, "farmland"@en ; skos:broader :Land .
        :c21 skos:prefLabel "annual crop"@en, "culture annuelle"@fr ; skos:broader :c2 ;
            skos:altLabel "arable" ; oio:hasExactSynonym "tilled land" ; oio:hasBroadSynonym "field" .
        :c23 skos:prefLabel "Meadows"@en ; skos:notation "2.3" ; skos:broader :c2 .
        :c231 skos:prefLabel "Meadows"@en ; skos:notation "2.3.1" ; skos:broader :c23 .
        :c5 skos:prefLabel "water"@en ; skos:notation "1.11" ; skos:broader :Land ;
            skos:definition "Any river or lake" .
    """)


def rows(path):
    return {row[0]: row[1:] for row in csv.reader(Path(path).read_text("utf-8-sig").splitlines())}


@pytest.mark.parametrize(
    "name", ["annual crop", "AnnualCrop", "ANNUAL_CROP", "culture-annuelle", "arable", "Tilled Land", "c21"]
)
def test_a_class_matches_by_label_synonym_or_local_name(land, name):
    assert load_taxonomy(land, [name]).path(name) == ("Land", "farmland", name)


@pytest.mark.parametrize("name", ["231", "2.3.1"])
def test_a_class_matches_by_notation(land, name):
    assert load_taxonomy(land, [name]).path(name) == ("Land", "farmland", "Meadows", name)


@pytest.mark.parametrize("name", ["field", "annual crops", "water+", "11.1", "111", "2-31"])
def test_a_near_name_is_never_guessed(land, name):
    with pytest.raises(FarzooError, match="no concept has this name"):
        load_taxonomy(land, [name])


def test_an_exact_label_decides_between_spellings(write):
    path = write("t.csv", "child,parent\nturkey,bird\nTurkey,country\n")
    assert load_taxonomy(path, ["Turkey"]).edges == (("Turkey", "country"),)
    with pytest.raises(FarzooError, match="2 concepts have this name"):
        load_taxonomy(path, ["TURKEY"])


def test_candidates_are_offered_and_taken_back(land, write):
    classes = ["AnnualCrop", "Meadows", "River"]
    with pytest.raises(
        FarzooError, match=r"(?s)2 of 3 classes.*Meadows: 2 concepts.*River: no.*--map plants-map.csv"
    ):
        load_taxonomy(land, classes)
    table = rows("plants-map.csv")
    assert table["class"][:2] == ["concept", "candidate 1"]
    assert table["AnnualCrop"][0] == "farmland > annual crop"
    assert table["Meadows"][:3] == ["", "farmland > Meadows (2.3)", "Meadows (2.3) > Meadows (2.3.1)"]
    assert table["River"][:2] == ["", "Land > water"]

    with pytest.raises(FarzooError, match=r"cells in plants-map\.csv are blank"):
        load_taxonomy(land, classes, "plants-map.csv")

    write("map.csv", f"class,concept\nMeadows,{table['Meadows'][2]}\nRiver,{table['River'][1]}\n")
    taxonomy = load_taxonomy(land, classes, "map.csv")
    assert taxonomy.path("Meadows") == ("Land", "farmland", "Meadows (2.3)", "Meadows")
    assert taxonomy.path("River") == ("Land", "River")


def test_an_edited_table_is_never_overwritten(land, write):
    edited = write("plants-map.csv", "class,concept\nMeadows,2.3\n")
    for _ in range(2):
        with pytest.raises(FarzooError, match=r"--map plants-map-2\.csv"):
            load_taxonomy(land, ["Meadows", "River"], edited)
    assert edited.read_text() == "class,concept\nMeadows,2.3\n"
    assert rows("plants-map-2.csv")["Meadows"][0] == "farmland > Meadows (2.3)"
    assert len(list(Path().glob("*.csv"))) == 2


@pytest.mark.parametrize("concept", ["Meadows (2.3.1)", "231", "c231", "http://example.org/plants#c231"])
def test_the_map_outranks_a_name(land, write, concept):
    taxonomy = load_taxonomy(land, ["water"], write("map.csv", f"class,concept\nWater,{concept}\n"))
    assert taxonomy.parents("water") == ("Meadows",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("class,concept\nRiver,waters\n", "row 2: 'waters' names none.*\n.*such as: water"),
        (
            "class,concept\nRiver,Meadows\n",
            r"row 2: 'Meadows' names 2.*\n.*Meadows \(2.3\); Meadows \(2.3.1\)",
        ),
        ("class,concept\nRiver,water\nRiver,arable\n", "row 3: an earlier row"),
        ("River,water\n", "columns class and concept"),
    ],
)
def test_a_mistake_in_the_map_is_named(land, write, text, cause):
    with pytest.raises(FarzooError, match=cause):
        load_taxonomy(land, ["River"], write("map.csv", text))


def test_a_map_row_for_no_class_is_reported(land, write, caplog):
    taxonomy = load_taxonomy(land, ["water"], write("map.csv", "class,concept\nwatr,arable\n"))
    assert taxonomy.edges == (("water", "Land"),)
    assert "row 2: the data has no class 'watr'" in caplog.text


def test_a_name_like_a_formula_stays_text_in_the_table(land):
    with pytest.raises(FarzooError, match="=1"):
        load_taxonomy(land, ["=1+1"])
    table = Path("plants-map.csv")
    header, row = table.read_text("utf-8-sig").splitlines()
    assert not row.lstrip('"').startswith("=")
    table.write_text(f"{header}\n{row}water\n")
    assert load_taxonomy(land, ["=1+1"], table).edges == (("=1+1", "Land"),)


def test_classes_that_share_a_concept_become_its_children(land, write):
    taxonomy = load_taxonomy(
        land, ["lake", "river"], write("map.csv", "class,concept\nlake,water\nriver,water\n")
    )
    assert taxonomy.edges == (("lake", "water"), ("river", "water"), ("water", "Land"))


def test_a_class_may_be_an_inner_node_or_have_several_parents(write):
    path = write("t.csv", "child,parent\ntomato,fruit\ntomato,salad\nfruit,food\nsalad,food\npear,fruit\n")
    taxonomy = load_taxonomy(path, ["Fruit", "tomato"])
    assert taxonomy.edges == (("Fruit", "food"), ("salad", "food"), ("tomato", "Fruit"), ("tomato", "salad"))


def test_a_class_with_no_relative_gets_a_common_root(write):
    taxonomy = load_taxonomy(write("t.csv", "child,parent\noak,tree\nall,\n"), ["all", "oak"])
    assert taxonomy.edges == (("all", "all (2)"), ("oak", "tree"), ("tree", "all (2)"))
