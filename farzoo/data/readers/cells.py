"""Parses a cell: yes or no, or a list of labels."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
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

IsName = Callable[[str], bool]


@lru_cache(maxsize=1024)
def flag_of(cell: str) -> int | None:
    """1, 0 or UNKNOWN, or None for any other text."""
    word = fold(unicodedata.normalize("NFKC", cell))
    if re.fullmatch(r"\+?\d+([.,]\d*)?(e[+-]?\d+)?", word):
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")))
    return _FLAGS.get(word)


class UnclearCell(Exception):
    def __init__(self, cell: str, doubt: str, separator: str) -> None:
        option = "space" if separator == " " else f"'{separator}'"
        super().__init__(
            f"{doubt}.\nIf it joins labels, add --set data.separator={option}. "
            "If each cell is one name, add --set data.separator=none."
        )
        self.cell = cell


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
    """The names in `['a', 'b']`, as pandas saves a list."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    is_flat = isinstance(items, list) and all(isinstance(item, str | int) for item in items)
    return tuple(filter(None, (tidy(str(item)) for item in items))) if is_flat else None


def find_separator(cells: Iterable[str], is_name: IsName) -> str:
    """The file's one separator. Raises UnclearCell where a mark may or may not be part of a name."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell and _listed(cell) is None]
    used = {
        mark: cell
        for mark in _ALWAYS_SEPARATE
        for cell in reversed(distinct)
        if mark in cell and not is_name(cell)
    }
    if len(used) > 1:
        raise UnclearCell(used["|"], f"'{used['|']}' has a | while '{used[';']}' has a ;", ";")
    certain = next(iter(used), ";")
    names = {piece: cell for cell in reversed(distinct) for piece in pieces(cell, certain, is_name)}
    for mark in _SOMETIMES_SEPARATE:
        if joined := _joined_by(mark, names, is_name):
            if used:
                doubt = f"'{joined}' looks like several labels, but other cells join theirs with {certain}"
                raise UnclearCell(names[joined], doubt, certain)
            return mark
    return certain


def _joined_by(mark: str, names: dict[str, str], is_name: IsName) -> str | None:
    """A name that shows that this mark joins labels, if there is one."""
    cut = {name: parts for name in names if len(parts := pieces(name, mark, is_name)) > 1}
    alone = {fold(name) for name in names if name not in cut}
    known = {name: [fold(part) in alone or is_name(part) for part in parts] for name, parts in cut.items()}
    proof = next((name for name in cut if all(known[name])), None)
    if mark == " ":
        # "forest" beside "mixed forest" proves nothing: most names of two words are just names.
        doubtful = [name for name in cut if not all(known[name])] if proof else _combinations(cut)
    elif proof:
        doubtful = [name for name in cut if not any(known[name])]
    else:
        shared = Counter(
            part for parts in {frozenset(map(fold, parts)) for parts in cut.values()} for part in parts
        )
        doubtful = [
            name for name in cut if any(known[name]) or any(shared[fold(part)] > 1 for part in cut[name])
        ]
    if doubtful:
        name = doubtful[-1]
        raise UnclearCell(names[name], f"'{name}' may be one label, or {listing(cut[name])}", mark)
    return proof


def _combinations(cut: dict[str, tuple[str, ...]]) -> list[str]:
    """Names that look put together: the same words in two orders, or more names than words."""
    sequences = {tuple(map(fold, parts)) for parts in cut.values()}
    if len(sequences) >= len({word for sequence in sequences for word in sequence}) > 2:
        return list(cut)
    orders = Counter(map(frozenset, sequences))
    return [name for name, parts in cut.items() if orders[frozenset(map(fold, parts))] > 1]
