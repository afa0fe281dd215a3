"""Detects an ontology's syntax from its content, since editors save five syntaxes as .owl."""

import re
from pathlib import Path
from xml.parsers import expat

from farzoo.data.taxonomy.folders import read_folders
from farzoo.data.taxonomy.obo import read_obo
from farzoo.data.taxonomy.ontology import MAX_MEGABYTES, USE_A_PART, Concept, Ontology, checked_ontology
from farzoo.data.taxonomy.rdf import BASE, OWL, RDF, read_owl_xml, read_rdf, unreadable
from farzoo.data.taxonomy.tables import TABLE_SUFFIXES, read_child_parent
from farzoo.errors import FarzooError

CONVERT = (
    "Save it as RDF/XML or Turtle: in Protégé with File > Save as, "
    "or with `robot convert --input FILE --output converted.owl`."
)
# How a file begins, what it then is, and what to do.
NOT_READ = (
    (
        rb"(?i)<!doctype\s+html|<(html|head|body)\b",
        "an HTML page",
        "Download the raw file, not the page about it.",
    ),
    (rb"(Prefix|Ontology)\s*\(", "in OWL functional syntax", CONVERT),
    (rb"(Prefix|Ontology):\s", "in OWL Manchester syntax", CONVERT),
    (rb'\{|\[\s*[{\["]', "JSON or JSON-LD", CONVERT),
    (rb"PK\x03\x04|\x1f\x8b", "a compressed archive", "Unpack it, and give the ontology in it."),
    (rb"version \S+git-lfs", "a Git LFS pointer", "Get the file itself with `git lfs pull`."),
    (rb'(?i)"?(child|parent)"?\s*[,;\t]', "a table", "Rename it so that it ends in .csv."),
)
PREAMBLE = re.compile(rb"(?:[\s\xef\xbb\xbf\xfe\xff]|[#!][^\n]*|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)
XML = re.compile(rb"<!|<[\w:.-]+\s|<[\w.-]+/?>\s*(?!\s|<\w+:)")
OBO = re.compile(rb"format-version:|ontology: |\[(Term|Typedef)\]")


def read_ontology(path: Path) -> Ontology:
    """All the concepts of an ontology file, a `child,parent` table or nested folders."""
    if not path.exists():
        raise FarzooError(f"The taxonomy {path} does not exist.\nCheck the path.")
    try:
        return checked_ontology(path, read_folders(path) if path.is_dir() else _read_file(path))
    except OSError as error:
        raise FarzooError(
            f"Cannot read {path}: {error.strerror or error}.\nCheck its permissions."
        ) from error


def _read_file(path: Path) -> dict[str, Concept]:
    size = path.stat().st_size
    if size > MAX_MEGABYTES * 1e6:
        raise FarzooError(
            f"{path} is {size / 1e6:,.0f} MB, and the limit is {MAX_MEGABYTES} MB.\n{USE_A_PART}"
        )
    if size == 0:
        raise FarzooError(f"{path} is empty.\nSave or download it again.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_child_parent(path)

    with path.open("rb") as file:
        head = file.read(65536).replace(b"\0", b"")  # XML may be UTF-16.
    start = PREAMBLE.sub(b"", head, count=1)
    for pattern, what, advice in NOT_READ:
        if re.match(pattern, start):
            raise FarzooError(f"{path} is {what}, which farzoo does not read as an ontology.\n{advice}")
    if OBO.match(start):
        return read_obo(path)
    return _read_xml(path) if XML.match(start) else read_rdf(path, "Turtle")


def _read_xml(path: Path) -> dict[str, Concept]:
    tag, attributes = _root_element(path)
    # RDF/XML may also begin with owl:Ontology, but then names it with rdf:about.
    if tag != OWL + "Ontology" or RDF + "about" in attributes:
        return read_rdf(path, "RDF/XML")
    if "ontologyIRI" not in attributes:
        raise FarzooError(f"{path} is OWL/XML with no ontologyIRI, which is needed to read it.\n{CONVERT}")
    return read_owl_xml(path, attributes.get("http://www.w3.org/XML/1998/namespacebase", BASE))


def _root_element(path: Path) -> tuple[str, dict[str, str]]:
    """Goes through the whole file, as this finds damage or runaway entities far sooner than rdflib would."""
    parser = expat.ParserCreate(namespace_separator="")
    roots = []

    def note_root(tag: str, attributes: dict[str, str]) -> None:
        roots.append((tag, attributes))
        parser.StartElementHandler = None

    parser.StartElementHandler = note_root
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise unreadable(path, "XML", error) from error
    return roots[0]
