"""Normalises names for comparison, and lists them in messages."""

import unicodedata
from collections.abc import Iterable


def tidy(name: str) -> str:
    """The name in one Unicode form, without stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).strip("\ufeff\u200b").split())


def fold(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return tidy(name).casefold()


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [f"'{name}'" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    """'1 image', '2,000 images'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
