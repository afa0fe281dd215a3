"""Maps each class to a concept, by the user's map or by name. Else it writes a table of candidates."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from farzoo.data.spreadsheet import ENCODING, CsvWriter
from farzoo.data.taxonomy.matching import SUGGESTIONS, Matcher, spelling_key, suggestions
from farzoo.data.taxonomy.ontology import Ontology, one_line
from farzoo.data.taxonomy.tables import Pair, read_pairs
from farzoo.errors import FarzooError
from farzoo.files import numbered
from farzoo.progress import log

CLASSES_IN_MESSAGE = 10


def concepts_of_classes(ontology: Ontology, classes: Sequence[str], map_file: Path | None) -> dict[str, str]:
    """Each class's concept id. Never a guess: a class that fits no concept, or two, stops here."""
    matcher = Matcher(ontology)
    rows = _rows_of_classes(map_file, classes) if map_file else {}
    chosen = _chosen_in_map(map_file, rows, ontology, matcher) if map_file else {}
    matches = {name: [chosen[name]] if name in chosen else matcher.matches(name) for name in classes}
    undecided = [name for name, ids in matches.items() if len(ids) != 1]
    if not undecided:
        return {name: ids[0] for name, ids in matches.items()}

    shown = [f"  {name}: {_why(ontology, matches[name])}" for name in undecided[:CLASSES_IN_MESSAGE]]
    if len(undecided) > len(shown):
        shown.append(f"  and {len(undecided) - len(shown)} more")
    if all(name in rows for name in undecided):
        advice = f"Their concept cells in {map_file} are blank: fill them in."
    else:
        advice = _offer_candidates(ontology, matches)
    headline = f"Cannot place {len(undecided)} of {len(matches)} classes in {ontology.path}:"
    raise FarzooError("\n".join([headline, *shown, advice]))


def _why(ontology: Ontology, ids: Sequence[str]) -> str:
    if not ids:
        return "no concept has this name"
    return f"{len(ids)} concepts have this name: {'; '.join(_in_context(ontology, id_) for id_ in ids[:3])}"


def _in_context(ontology: Ontology, id_: str) -> str:
    """A concept's name after a parent's, which tells namesakes apart."""
    parents = ontology.concepts[id_].parents
    return f"{ontology.names[min(parents)]} > {ontology.names[id_]}" if parents else ontology.names[id_]


def _rows_of_classes(map_file: Path, classes: Sequence[str]) -> dict[str, list[Pair]]:
    if not map_file.is_file():
        raise FarzooError(
            f"The map {map_file} is not a file.\nCheck the path, or leave out --map to get a new one."
        )
    exactly = {one_line(name): [name] for name in classes}
    loosely = defaultdict(list)
    for name in classes:
        loosely[spelling_key(name)].append(name)
    rows: defaultdict[str, list[Pair]] = defaultdict(list)
    for pair in read_pairs(map_file, "class", "concept"):
        meant = exactly.get(pair.key) or loosely[spelling_key(pair.key)]
        if len(meant) == 1:
            rows[meant[0]].append(pair)
        else:
            log.warning(
                f"{map_file.name}, row {pair.row}: the data has no class '{pair.key}'. The row is not used."
            )
    return rows


def _chosen_in_map(
    map_file: Path, rows: Mapping[str, list[Pair]], ontology: Ontology, matcher: Matcher
) -> dict[str, str]:
    references = {id_: id_ for id_ in ontology.concepts}
    references |= {_in_context(ontology, id_): id_ for id_ in ontology.concepts}
    references |= {name: id_ for id_, name in ontology.names.items()}
    chosen: dict[str, str] = {}
    for name, pairs in rows.items():
        for row, _, cell in (pair for pair in pairs if pair.value):
            ids = [references[cell]] if cell in references else matcher.matches(cell)
            where = f"{map_file}, row {row}"
            if len(ids) != 1:
                near = [ontology.names[id_] for id_ in ids or suggestions(ontology, [cell])[0]][:SUGGESTIONS]
                examples = f", such as: {'; '.join(near)}" if near else "."
                raise FarzooError(
                    f"{where}: '{cell}' names {len(ids) or 'none'} of the concepts in {ontology.path}.\n"
                    f"Write a name as `farzoo taxonomy show` prints it{examples}"
                )
            if chosen.setdefault(name, ids[0]) != ids[0]:
                raise FarzooError(
                    f"{where}: an earlier row gives '{name}' another concept.\nKeep one of them."
                )
    return chosen


def _offer_candidates(ontology: Ontology, matches: Mapping[str, list[str]]) -> str:
    """Writes the table, and says what to do with it. An undecided class's concept is left blank."""
    unmatched = [name for name, ids in matches.items() if not ids]
    suggested = dict(zip(unmatched, suggestions(ontology, unmatched), strict=True)) if unmatched else {}
    rows = []
    for name, ids in matches.items():
        cells = [_in_context(ontology, id_) for id_ in ids or suggested[name]]
        rows.append([name, *cells] if len(ids) == 1 else [name, "", *cells])
    width = max(map(len, rows))
    header = ["class", "concept", *(f"candidate {number}" for number in range(1, width - 1))]
    try:
        table = _save_as_new(ontology.path, header, [row + [""] * (width - len(row)) for row in rows])
    except OSError as error:
        return (
            f"A table of candidates cannot be written here ({error.strerror}). Run this from another folder."
        )
    return (
        f"Wrote {table}. In each blank concept cell, put one of the row's candidates or any name from "
        f"`farzoo taxonomy show`.\nThen run this again with --map {table}"
    )


def _save_as_new(source: Path, header: list[str], rows: list[list[str]]) -> Path:
    """Under the first free name, or that of an unedited copy: a user's edits are never overwritten."""
    text = io.StringIO()
    writer = CsvWriter(text)
    for row in (header, *rows):
        writer.writerow(row)
    content = text.getvalue().encode(ENCODING, "backslashreplace")
    for path in numbered(Path(f"{source.stem}-map.csv")):
        try:
            with path.open("xb") as file:
                file.write(content)
            break
        except FileExistsError:
            if path.is_file() and path.read_bytes() == content:
                break
    return path
