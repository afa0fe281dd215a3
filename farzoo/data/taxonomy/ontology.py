"""What every reader gives: a file's concepts, checked against the limits and given distinct names."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError
from pathlib import Path

from farzoo.data.names import tidy
from farzoo.data.taxonomy.graph import depths
from farzoo.errors import FarzooError

MAX_MEGABYTES = 64
MAX_CONCEPTS = 100_000
MAX_DEPTH = 64
USE_A_PART = "Use the part of it that holds your classes and their ancestors."


@dataclass
class Concept:
    """A class of an OWL file, a concept of a SKOS file, or a name in a table."""

    labels: list[str] = field(default_factory=list)
    """The one to show comes first."""
    local_name: str = ""
    """The end of its IRI."""
    synonyms: list[str] = field(default_factory=list)
    notations: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    """Definitions and loose synonyms: good enough to suggest the concept, never to match it."""
    parents: set[str] = field(default_factory=set)
    """Their ids."""
    obsolete: bool = False

    @property
    def title(self) -> str:
        return self.labels[0] if self.labels else self.local_name


@dataclass(frozen=True)
class Ontology:
    path: Path
    concepts: Mapping[str, Concept]
    """By id, in sorted order. The id is an IRI, or in a table the name itself."""
    names: Mapping[str, str]
    """By id. No two are the same."""

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        found = set(ids)
        queue = list(found)
        while queue:
            new = self.concepts[queue.pop()].parents - found
            found |= new
            queue += new
        return found


def one_line(text: str) -> str:
    """A name as it is shown: composed, with single spaces and no control characters."""
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)
    return tidy(text)


def checked_ontology(path: Path, found: Mapping[str, Concept]) -> Ontology:
    """Drops obsolete leaves, and refuses what is empty, circular or past the limits."""
    inner = {parent for concept in found.values() for parent in concept.parents}
    concepts = {id_: found[id_] for id_ in sorted(found) if id_ in inner or not found[id_].obsolete}
    if not concepts:
        raise FarzooError(
            f"{path} has no classes or concepts.\n"
            "Give an OWL, SKOS or OBO file, or a table with the columns child and parent."
        )
    check_count(path, len(concepts))
    names = distinct_names(concepts)
    try:
        depth = max(depths({id_: sorted(concept.parents) for id_, concept in concepts.items()}).values())
    except CycleError as error:
        loop = [names[id_] for id_ in error.args[1]]
        shown = loop if len(loop) <= 12 else [*loop[:6], "...", *loop[-5:]]
        raise FarzooError(
            f"{path} has a cycle: {' > '.join(shown)}.\n"
            "Nothing can lie below itself: remove one of these links."
        ) from None
    if depth > MAX_DEPTH:
        raise FarzooError(
            f"{path} is {depth:,} levels deep, and the limit is {MAX_DEPTH}.\n"
            "Remove levels that you do not need."
        )
    return Ontology(path, concepts, names)


def check_count(path: Path, concepts: int) -> None:
    if concepts > MAX_CONCEPTS:
        raise FarzooError(
            f"{path} has more than {MAX_CONCEPTS:,} concepts, which is the limit.\n{USE_A_PART}"
        )


def distinct_names(concepts: Mapping[str, Concept], taken: Iterable[str] = ()) -> dict[str, str]:
    """Each concept's title, with its code in brackets where another concept or `taken` has that title."""
    used = set(taken)
    titles = Counter(concept.title for concept in concepts.values())
    names = {
        id_: concept.title
        for id_, concept in concepts.items()
        if titles[concept.title] == 1 and concept.title not in used
    }
    used.update(names.values())
    for id_, concept in concepts.items():
        if id_ not in names:
            code = concept.notations[0] if concept.notations else concept.local_name
            qualified = f"{concept.title} ({code})" if code and code != concept.title else concept.title
            names[id_] = unused_name(qualified, used)
            used.add(names[id_])
    return names


def unused_name(name: str, used: set[str]) -> str:
    candidate, number = name, 1
    while candidate in used:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
