import sys
from pathlib import Path

import pytest

from farzoo.data.taxonomy import Taxonomy, load_taxonomy, ontology, read_ontology
from farzoo.errors import FarzooError

EDGES = (("tree", "plant"), ("oak", "tree"), ("pine", "tree"), ("épicéa", "tree"), ("moss", "plant"))
NAMES = ["plant", *(child for child, _ in EDGES)]
ID = {name: f"P{number}" for number, name in enumerate(NAMES)}
CLASSES = ["moss", "oak", "épicéa"]
EXPECTED = Taxonomy(tuple(edge for edge in EDGES if edge[0] != "pine"))
IRI = "http://example.org/plants"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
PYTHON_MODULE = "http://www.lesfleursdunormal.fr/static/_downloads/owlready_ontology.owl#"


def each(node, edge):
    nodes = [node.format(id=ID[name], name=name) for name in NAMES]
    return (
        "\n".join([*nodes, *(edge.format(child=ID[child], parent=ID[parent]) for child, parent in EDGES)])
        + "\n"
    )


def rdf_xml(header=""):
    body = each(
        '<owl:Class rdf:about="#{id}"><rdfs:label>{name}</rdfs:label></owl:Class>',
        '<owl:Class rdf:about="#{child}"><rdfs:subClassOf rdf:resource="#{parent}"/></owl:Class>',
    )
    return (
        f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        f'xmlns:rdfs="{RDFS}" xmlns:owl="{OWL}" '
        f'xml:base="{IRI}"><owl:Ontology rdf:about="{IRI}">{header}</owl:Ontology>{body}</rdf:RDF>'
    )


def owl_xml(header="", base=IRI, mark="#"):
    body = each(
        f'<Declaration><Class IRI="{mark}{{id}}"/></Declaration><AnnotationAssertion>'
        f'<AnnotationProperty IRI="{RDFS}label"/><IRI>{mark}{{id}}</IRI>'
        '<Literal xml:lang="en">{name}</Literal></AnnotationAssertion>',
        f'<SubClassOf><Class IRI="{mark}{{child}}"/><Class IRI="{mark}{{parent}}"/></SubClassOf>',
    )
    return (
        f'<?xml version="1.0"?>\n<!-- plants -->\n'
        f'<Ontology xmlns="{OWL}" xml:base="{base}" ontologyIRI="{base}">'
        f'<Prefix name="" IRI="{base}"/>{header}{body}</Ontology>'
    )


PREFIXES = (
    f"@prefix : <{IRI}#> .\n@prefix rdfs: <{RDFS}> .\nPREFIX skos: <http://www.w3.org/2004/02/skos/core#>\n"
)
TURTLE = PREFIXES + each(':{id} rdfs:label "{name}" .', ":{child} rdfs:subClassOf :{parent} .")
FILES = {
    "rdf-xml.owl": rdf_xml(),
    "owl-xml.owl": owl_xml(),
    "owl-xml-relative.owx": owl_xml(base=IRI + "/", mark=""),
    "turtle.owl": "# plants\n" + TURTLE,
    "broader.ttl": PREFIXES + each(':{id} skos:prefLabel "{name}"@en .', ":{child} skos:broader :{parent} ."),
    "narrower.ttl": PREFIXES
    + each(':{id} skos:prefLabel "{name}"@en .', ":{parent} skos:narrower :{child} ."),
    "triples.nt": each(
        f'<urn:{{id}}> <{RDFS}label> "{{name}}" .', f"<urn:{{child}}> <{RDFS}subClassOf> <urn:{{parent}}> ."
    ),
    "plants.obo": "format-version: 1.2\n"
    + each(
        "[Term]\nid: P:{id}\nname: {name}", '[Term]\nid: P:{child}\nis_a: P:{parent} {{by="me"}} ! a comment'
    )
    + "[Typedef]\nid: part_of\nname: moss\n",
    "plants.csv": "child,parent\n" + "".join(f"{child},{parent}\n" for child, parent in EDGES),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_taxonomy(write, name, windows):
    text = "\ufeff" + FILES[name].replace("\n", "\r\n") if windows else FILES[name]
    assert load_taxonomy(write(name, text), CLASSES) == EXPECTED


def test_xml_may_be_utf_16(write):
    assert load_taxonomy(write("plants.owl", rdf_xml(), "utf-16"), CLASSES) == EXPECTED


def photos_in(*folders):
    for folder in folders:
        Path("photos", folder).mkdir(parents=True)
        Path("photos", folder, "1.png").touch()
    return "photos"


@pytest.mark.parametrize("split", [".", "train"])
def test_nested_folders_give_it_too(split):
    folders = ("plant/moss", "plant/tree/oak", "plant/tree/épicéa", "rock/slate", "__MACOSX/oak")
    assert load_taxonomy(photos_in(*(f"{split}/{folder}" for folder in folders)), CLASSES) == EXPECTED


def test_flat_folders_are_no_taxonomy():
    with pytest.raises(FarzooError, match="not nested"):
        load_taxonomy(photos_in("oak", "moss"), ["oak", "moss"])


@pytest.mark.parametrize(
    "text",
    [
        rdf_xml(
            '<owl:imports rdf:resource="http://example.invalid/more.owl"/>'
            f'<python_module xmlns="{PYTHON_MODULE}">plant_methods</python_module>'
        ),
        owl_xml(
            "<Import>http://example.invalid/more.owl</Import><Annotation>"
            f'<AnnotationProperty IRI="{PYTHON_MODULE}python_module"/>'
            "<Literal>plant_methods</Literal></Annotation>"
        ),
    ],
    ids=["RDF/XML", "OWL/XML"],
)
def test_nothing_is_fetched_or_imported(write, text, tmp_path, monkeypatch, caplog):
    write("plant_methods.py", "")
    monkeypatch.syspath_prepend(tmp_path)
    assert load_taxonomy(write("plants.owl", text), CLASSES) == EXPECTED
    assert "plant_methods" not in sys.modules
    assert "not fetched" in caplog.text


def test_an_external_entity_is_not_read(write):
    private = write("notes.txt", "private").resolve().as_uri()
    text = f'<!DOCTYPE rdf:RDF [<!ENTITY notes SYSTEM "{private}">]>' + rdf_xml().replace(
        ">tree<", ">tree&notes;<"
    )
    assert load_taxonomy(write("plants.owl", text), CLASSES) == EXPECTED


def test_only_named_superclasses_are_parents(turtle):
    path = turtle("""
        :tree rdfs:subClassOf owl:Thing, :tree, :plant, [ owl:onProperty :has ; owl:someValuesFrom :bark ] .
        :oak owl:equivalentClass [ owl:intersectionOf ( :tree
            [ owl:onProperty :has ; owl:hasValue :acorn ] ) ] .
        :oak rdfs:subClassOf [ owl:unionOf ( :timber :firewood ) ] .
        :old_oak a owl:Class ; rdfs:label "oak" ; owl:deprecated true .
    """)
    assert load_taxonomy(path, ["oak"]).edges == (("oak", "tree"), ("tree", "plant"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.owl", "", "is empty"),
        ("a.csv", "", "is empty"),
        ("a.owl", " \n", "no classes"),
        ("a.csv", "child,parent\n", "no classes"),
        ("a.owl", "\n\n<!DOCTYPE html>\n<html><body>plants</body></html>", "HTML page"),
        ("a.owl", '<?xml version="1.0"?><!-- saved --><html lang="en"></html>', "HTML page"),
        ("a.owl", "Prefix(:=<urn:a>)\nOntology(SubClassOf(:a :b))", "functional syntax.*\n.*RDF/XML"),
        ("a.owl", "Prefix: : <urn:a>\nClass: a", "Manchester syntax.*\n.*RDF/XML"),
        ("a.owl", '{"@context": "http://example.invalid/context"}', "JSON-LD"),
        ("a.owl", FILES["plants.csv"], "a table.*\n.*csv"),
        ("a.owl", rdf_xml()[:-300], "as XML.*\n.*cut short"),
        ("a.owl", rdf_xml("<owl:imports><owl:A/><owl:B/></owl:imports>"), "as RDF/XML"),
        ("a.owl", owl_xml("<SubClassOf/>"), "as OWL/XML"),
        ("a.owl", owl_xml().replace("ontologyIRI", "versionIRI"), "no ontologyIRI"),
        ("a.ttl", TURTLE[:-12], "as Turtle"),
        ("a.obo", "[Term]\nname: oak\n", "line 2.*id"),
        ("a.ttl", TURTLE + ":P0 rdfs:subClassOf :P2 .", "a.ttl has a cycle: plant > tree > oak > plant"),
        ("a.csv", "child,parent\noak,tree\ntree,oak\n", "a.csv has a cycle: oak > tree > oak"),
        ("a.csv", "child,parent\noak,tree\ntree,tree\n", "row 3: 'tree' is its own parent"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_gets_its_cause(write, name, text, cause):
    with pytest.raises(FarzooError, match=cause):
        read_ontology(write(name, text))


def test_a_missing_file_is_named():
    with pytest.raises(FarzooError, match=r"nowhere\.owl does not exist"):
        load_taxonomy("nowhere.owl", CLASSES)


def test_a_file_past_the_size_limit_is_refused_unread():
    with Path("huge.owl").open("wb") as file:
        file.truncate(65_000_000)
    with pytest.raises(FarzooError, match="65 MB, and the limit is 64 MB"):
        read_ontology(Path("huge.owl"))


@pytest.mark.parametrize("name", FILES)
def test_too_many_concepts_are_refused(write, name, monkeypatch):
    monkeypatch.setattr(ontology, "MAX_CONCEPTS", len(NAMES))
    assert len(read_ontology(write(name, FILES[name])).concepts) == len(NAMES)
    monkeypatch.setattr(ontology, "MAX_CONCEPTS", 3)
    with pytest.raises(FarzooError, match=r"^\S+ has more than 3 concepts"):
        read_ontology(Path(name))


def test_the_depth_limit(write):
    def chain(depth):
        return write("chain.csv", "child,parent\n" + "".join(f"n{i + 1},n{i}\n" for i in range(depth)))

    assert load_taxonomy(chain(64), ["n64"]).distance("n64", "n0") == 64
    with pytest.raises(FarzooError, match="2,000 levels deep, and the limit is 64"):
        read_ontology(chain(2000))
