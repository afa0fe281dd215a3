"""Normalises names for comparison, and lists them in messages."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_NO_DEFECT = re.compile(
    r"(ok|okay|normal|nominal|good|healthy|pass|flawless|(defect)?free|non?defect(s|ive)?|nofinding|正常|良品)"
    r"(parts?|images?|samples?)?"
)


def tidy(name: str) -> str:
    """The name in one Unicode form, without stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).strip("\ufeff\u200b").split())


def fold(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return tidy(name).casefold()


def means_no_defect(name: str) -> bool:
    return _NO_DEFECT.fullmatch(re.sub(r"[\W_]", "", fold(name))) is not None


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [f"'{name}'" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    """'1 image', '2,000 images'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_cause(causes: Mapping[str, str]) -> list[str]:
    """An indented line for each cause, from each image's. Details in brackets do not make another cause."""
    names: dict[str, list[str]] = {}
    for name, cause in causes.items():
        names.setdefault(cause.partition(" (")[0], []).append(name)
    lines = [
        f"  {its[0]}: {causes[its[0]]}"
        if len(its) == 1
        else f"  {cause}: {counted(len(its), 'image')} ({listing(its)})"
        for cause, its in names.items()
    ]
    return lines[:20] + [f"  and {len(lines) - 20:,} more causes"] * (len(lines) > 20)
