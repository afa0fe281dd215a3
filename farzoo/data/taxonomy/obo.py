"""The OBO flat format: a [Term] stanza of `tag: value` lines for each concept."""

import re
from pathlib import Path

from farzoo.data.taxonomy.ontology import Concept, check_count, one_line
from farzoo.data.taxonomy.rdf import unreadable, warn_of_imports
from farzoo.errors import FarzooError

QUOTED = re.compile(r'"((?:\\.|[^"\\])*)"\s*(\w*)')
# Qualifiers in braces and a comment after "!" may end any line.
PLAIN = re.compile(r"(?:\\.|[^\\!{])*")


def read_obo(path: Path) -> dict[str, Concept]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise unreadable(path, "OBO", error) from error
    warn_of_imports(path, sum(line.startswith("import:") for line in lines))

    concepts: dict[str, Concept] = {}

    def concept(id_: str) -> Concept:
        return concepts.setdefault(id_, Concept(local_name=id_.replace(":", "_"), notations=[id_]))

    in_term, term = False, None
    for number, line in enumerate(map(str.strip, lines), 1):
        tag, _, value = (part.strip() for part in line.partition(":"))
        if line.startswith("["):
            in_term, term = line.startswith("[Term]"), None
            check_count(path, len(concepts))
        elif not in_term or not _plain(value) or line.startswith("!"):
            continue
        elif tag == "id":
            term = concept(_plain(value))
        elif term is None:
            raise FarzooError(
                f"{path}, line {number}: this [Term] does not begin with its id.\nAdd an id: line."
            )
        elif tag == "name":
            term.labels.append(_plain(value))
        elif tag == "is_a" or (tag == "intersection_of" and " " not in _plain(value)):
            concept(_plain(value))
            term.parents.add(_plain(value))
        elif tag == "is_obsolete":
            term.obsolete = _plain(value) == "true"
        elif tag in ("synonym", "def") and (quoted := QUOTED.match(value)):
            (term.synonyms if quoted[2] == "EXACT" else term.hints).append(_unescaped(quoted[1]))
    return concepts


def _plain(value: str) -> str:
    return _unescaped(PLAIN.findall(value)[0])


def _unescaped(text: str) -> str:
    return one_line(re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text))
