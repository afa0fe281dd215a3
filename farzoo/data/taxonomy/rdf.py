"""OWL and SKOS files. The parsers only hand over statements, so nothing is fetched or imported."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from farzoo.data.taxonomy.ontology import Concept, check_count, one_line
from farzoo.errors import FarzooError
from farzoo.progress import log

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"

CONCEPT_TYPES = {OWL + "Class", RDFS + "Class", SKOS + "Concept"}
EVERYTHING_OR_NOTHING = {OWL + "Thing", OWL + "Nothing", RDFS + "Resource"}
LABELS = (SKOS + "prefLabel", RDFS + "label")
SYNONYMS = (SKOS + "altLabel", SKOS + "hiddenLabel", OBO_IN_OWL + "hasExactSynonym")
NOTATIONS = (SKOS + "notation", OBO_IN_OWL + "id")
HINTS = (
    SKOS + "definition",
    RDFS + "comment",
    "http://purl.obolibrary.org/obo/IAO_0000115",  # the OBO Foundry's "definition"
    *(f"{OBO_IN_OWL}has{scope}Synonym" for scope in ("Related", "Broad", "Narrow")),
)

# Relative IRIs resolve against this, and not against the place of the file on the user's disk.
BASE = "http://taxonomy.invalid/"
BLANK = "_:"


class Value(NamedTuple):
    text: str
    language: str = ""


class Statements:
    """A file's statements, by predicate and then by subject."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.about: defaultdict[str, dict[str, list[Value]]] = defaultdict(dict)
        self.ids: set[str] = set()

    def add(self, subject: str, predicate: str, value: Value) -> None:
        self.about[predicate].setdefault(subject, []).append(value)
        if predicate in (RDFS + "subClassOf", SKOS + "broader", SKOS + "narrower"):
            self.ids.update(filter(_is_named, (subject, value.text)))
        elif predicate == RDF + "type" and value.text in CONCEPT_TYPES and _is_named(subject):
            self.ids.add(subject)
        check_count(self.path, len(self.ids))

    def texts(self, subject: str, *predicates: str) -> list[str]:
        """English comes first, then text with no language, then the other languages."""
        ranked = sorted(
            (not value.language.lower().startswith("en"), value.language, rank, value.text)
            for rank, predicate in enumerate(predicates)
            for value in self.about[predicate].get(subject, ())
        )
        return [text for *_, text in ranked]


def read_rdf(path: Path, syntax: str) -> dict[str, Concept]:
    """`syntax` is "RDF/XML" or "Turtle", of which N-Triples is a part."""
    import rdflib

    statements = Statements(path)

    def text(term: Any) -> str:
        return BLANK + str(term) if isinstance(term, rdflib.BNode) else str(term)

    class Sink(rdflib.Graph):
        def add(self, triple: Any) -> Any:
            subject, predicate, value = triple
            statements.add(
                text(subject), str(predicate), Value(text(value), getattr(value, "language", "") or "")
            )
            return self

    # rdflib logs a traceback for every ill-formed date or number, none of which is read here.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    try:
        with path.open("rb") as file:
            Sink().parse(file, format="xml" if syntax == "RDF/XML" else "turtle", publicID=BASE)
    except FarzooError:
        raise
    except Exception as error:  # The parsers raise all kinds, down to IndexError, on a damaged file.
        raise unreadable(path, syntax, error) from error
    return _concepts(statements)


def read_owl_xml(path: Path, base: str) -> dict[str, Concept]:
    # The parser alone: `Ontology.load` would download owl:imports and import any python_module.
    from owlready2 import OwlReadyOntologyParsingError
    from owlready2.owlxml_2_ntriples import parse

    statements = Statements(path)

    def absolute(iri: str) -> str:
        """The parser resolves a relative IRI in an axiom, but not in an annotation."""
        return iri if ":" in iri else urljoin(base, iri)

    def add_link(subject: str, predicate: str, target: str) -> None:
        statements.add(absolute(subject), predicate, Value(absolute(target)))

    def add_text(subject: str, predicate: str, text: object, kind: str) -> None:
        statements.add(
            absolute(subject), predicate, Value(str(text), kind[1:] if kind.startswith("@") else "")
        )

    try:
        with path.open("rb") as file:
            parse(file, add_link, add_text)
    except OwlReadyOntologyParsingError as error:
        if isinstance(error.__cause__, FarzooError):
            raise error.__cause__ from None
        raise unreadable(path, "OWL/XML", error) from error
    return _concepts(statements)


def unreadable(path: Path, syntax: str, error: Exception) -> FarzooError:
    return FarzooError(
        f"Cannot read {path} as {syntax}: {one_line(str(error))[:200]}\n"
        "If the file is cut short, get it again. Otherwise save it as RDF/XML from an ontology editor."
    )


def warn_of_imports(path: Path, count: int) -> None:
    if count:
        log.warning(
            f"{path.name} imports other ontologies ({count}). They are not fetched: only this file is read."
        )


def _concepts(statements: Statements) -> dict[str, Concept]:
    warn_of_imports(statements.path, sum(map(len, statements.about[OWL + "imports"].values())))
    links = [
        (child, parent) for child, parent in _links(statements) if _is_named(child) and _is_named(parent)
    ]
    concepts = {id_: _concept(id_, statements) for id_ in statements.ids.union(*links)}
    for child, parent in links:
        if child != parent:  # True of every class, and reasoners write it out.
            concepts[child].parents.add(parent)
    return concepts


def _concept(iri: str, statements: Statements) -> Concept:
    def lines(predicates: tuple[str, ...]) -> list[str]:
        return list(filter(None, map(one_line, statements.texts(iri, *predicates))))

    return Concept(
        labels=lines(LABELS),
        local_name=one_line(unquote(re.split("[#/:]", iri.rstrip("#/"))[-1])) or one_line(iri),
        synonyms=lines(SYNONYMS),
        notations=lines(NOTATIONS),
        hints=statements.texts(iri, *HINTS),
        obsolete=not {"true", "1"}.isdisjoint(statements.texts(iri, OWL + "deprecated")),
    )


def _links(statements: Statements) -> Iterator[tuple[str, str]]:
    """(child, parent). "A is a B that has C" is an intersection, and also puts A below B."""

    def pairs(predicate: str) -> Iterator[tuple[str, str]]:
        for subject, values in statements.about[predicate].items():
            yield from ((subject, value.text) for value in values)

    yield from pairs(RDFS + "subClassOf")
    yield from pairs(SKOS + "broader")
    yield from ((child, parent) for parent, child in pairs(SKOS + "narrower"))
    for child, expression in (*pairs(RDFS + "subClassOf"), *pairs(OWL + "equivalentClass")):
        if expression.startswith(BLANK):
            yield from ((child, member) for member in _intersected(expression, statements))


def _intersected(expression: str, statements: Statements) -> set[str]:
    """The members of an intersection, and of those within it."""
    seen, queue = {expression}, [expression]
    while queue:
        reached = set(statements.texts(queue.pop(), OWL + "intersectionOf", RDF + "first", RDF + "rest"))
        queue += [node for node in reached - seen if node.startswith(BLANK)]
        seen |= reached
    return seen - {RDF + "nil"}


def _is_named(term: str) -> bool:
    return bool(term) and not term.startswith(BLANK) and term not in EVERYTHING_OR_NOTHING
