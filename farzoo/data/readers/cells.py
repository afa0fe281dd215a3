"""Parses a cell: yes or no, or a list of labels."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

from farzoo.data.names import fold, listing, tidy
from farzoo.data.sample import UNKNOWN

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "ja", "oui", "是"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "nein", "non", "否"), 0),
    "?": UNKNOWN,
}
_ALWAYS_SEPARATE = ";|"
_SOMETIMES_SEPARATE = ",+ "
_MOST_COMPARED = 500

IsName = Callable[[str], bool]


@lru_cache(maxsize=1024)
def flag_of(cell: str) -> int | None:
    """1, 0 or UNKNOWN, or None for any other text."""
    word = fold(unicodedata.normalize("NFKC", cell))
    if re.fullmatch(r"\+?\d+([.,]\d*)?(e[+-]?\d+)?", word):
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")))
    return _FLAGS.get(word)


class UnclearCell(Exception):
    def __init__(self, cell: str, doubt: str, advice: str) -> None:
        super().__init__(f"{doubt}.\n{advice}")
        self.cell = cell


def _option(separator: str) -> str:
    return "--set data.separator=" + ("space" if separator == " " else f"'{separator}'")


def _use_one(separator: str) -> str:
    return f"A file has one separator, so correct such cells. If it is one name, add {_option(separator)}."


def is_record(cell: str) -> bool:
    """Whether it is JSON that holds more than names."""
    return re.match(r"""\[?\s*\{\s*["'}]|\[\s*\[""", cell) is not None and _listed(cell) is None


def stated_separator(option: str) -> str:
    """Empty where cells are never cut."""
    return {"none": "", "space": " "}.get(option.lower(), option)


def pieces(cell: str, separator: str, is_name: IsName) -> tuple[str, ...]:
    """Cuts at the separator and at line breaks, but never inside a name that `is_name` knows."""
    if (listed := _listed(cell)) is not None:
        return listed
    if not separator:
        return (tidy(cell),) if tidy(cell) else ()
    found: list[str] = []
    for line in cell.splitlines():
        parts = tidy(line).split(separator)
        while parts:
            length = next((n for n in range(len(parts), 1, -1) if is_name(separator.join(parts[:n]))), 1)
            found.append(tidy(separator.join(parts[:length])))
            parts = parts[length:]
    return tuple(filter(None, found))


def _listed(cell: str) -> tuple[str, ...] | None:
    """The names in `['a', 'b']`, as pandas saves a list, or in `{"choices": ["a", "b"]}`."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    try:
        items = (
            json.loads(cell) if cell.startswith(('["', '{"')) and "'" not in cell else ast.literal_eval(cell)
        )
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    if isinstance(items, dict) and items.keys() == {"choices"}:
        items = items["choices"]
    is_flat = isinstance(items, list) and all(isinstance(item, str | int) for item in items)
    return tuple(filter(None, (tidy(str(item)) for item in items))) if is_flat else None


def find_separator(cells: Iterable[str], is_name: IsName, *, are_tags: bool = False) -> str:
    """The file's one separator. Raises UnclearCell where a mark may or may not be part of a name."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell and _listed(cell) is None]
    used = {
        mark: cell
        for mark in _ALWAYS_SEPARATE
        for cell in reversed(distinct)
        if mark in cell and not is_name(cell)
    }
    if len(used) > 1:
        raise UnclearCell(used["|"], f"'{used['|']}' has a | while '{used[';']}' has a ;", _use_one(";"))
    separator, is_used = next(iter(used), ";"), bool(used)
    for mark in _SOMETIMES_SEPARATE:
        names = {piece: cell for cell in reversed(distinct) for piece in pieces(cell, separator, is_name)}
        proof, doubtful = _joined_by(mark, names, is_name, are_tags and not is_used)
        if is_used and (joined := proof or doubtful):
            doubt = f"'{joined}' looks like several labels, but other cells join theirs with {separator}"
            raise UnclearCell(names[joined], doubt, _use_one(separator))
        if doubtful:
            raise UnclearCell(
                names[doubtful],
                f"'{doubtful}' may be one label, or {listing(pieces(doubtful, mark, is_name))}",
                f"If it joins labels, add {_option(mark)}. "
                "If each cell is one name, add --set data.separator=none.",
            )
        if proof:
            separator, is_used = mark, True
    return separator


def _joined_by(mark: str, names: Collection[str], is_name: IsName, are_tags: bool) -> tuple[str, str]:
    """A name that shows that this mark joins labels, and one that leaves it in doubt. Either may be empty."""
    cut = {name: parts for name in names if len(parts := pieces(name, mark, is_name)) > 1}
    alone = {fold(name) for name in names if name not in cut}
    known = {name: [fold(part) in alone or is_name(part) for part in parts] for name, parts in cut.items()}
    proof = next((name for name in cut if all(known[name])), "")
    if mark == " ":
        # "forest" beside "mixed forest" proves nothing: most names of two words are just names.
        doubtful = [name for name in cut if not all(known[name])] if proof else _combinations(cut, are_tags)
    elif proof:
        doubtful = [name for name in cut if not any(known[name])]
    else:
        shared = Counter(
            part for parts in {frozenset(map(fold, parts)) for parts in cut.values()} for part in parts
        )
        doubtful = [
            name for name in cut if any(known[name]) or any(shared[fold(part)] > 1 for part in cut[name])
        ]
    return proof, doubtful[-1] if doubtful else ""


def _combinations(cut: dict[str, tuple[str, ...]], are_tags: bool) -> list[str]:
    """Names that look put together: more names than words, names within names, or words in two orders."""
    sequences = {tuple(map(fold, parts)) for parts in cut.values()}
    words = Counter(word for sequence in sequences for word in set(sequence))
    orders = Counter(map(frozenset, sequences))
    some = list(orders)[:_MOST_COMPARED]
    nested = sum(any(one < other for one in some) for other in some)
    if (
        len(sequences) >= len(words) > 2
        or 2 * nested >= max(len(some), 3)
        or all(map(str.isdecimal, words))
        or (are_tags and max(words.values()) > 1)
    ):
        return list(cut)
    return [name for name, parts in cut.items() if orders[frozenset(map(fold, parts))] > 1]
