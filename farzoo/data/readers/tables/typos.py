"""Rare labels that are one slip of the keyboard from a common one."""

import re
from collections import Counter, defaultdict

from farzoo.data.names import fold
from farzoo.data.readers.cells import IsName

_SHORTEST = 4
# `crack2` and `grade b` are members of a series.
_SERIES = re.compile(r"\d+|(?<![^\W_])(?:[^\W\d_]|[ivx]+)(?![^\W_])")


def find_typos(counts: Counter[str], is_name: IsName) -> dict[str, str]:
    """Each suspect label, to the one that was probably meant. `counts` has each label's rows."""
    folded: Counter[str] = Counter()
    for label, count in counts.items():
        folded[fold(label)] += count
    # Symmetric deletion: words one edit apart are equal once each has lost at most one letter.
    by_deletion = defaultdict(list)
    for label in counts:
        if len(label) >= _SHORTEST and folded[fold(label)] >= 4:
            for form in _deletions(fold(label)):
                by_deletion[form].append(label)
    typos = {}
    for label in counts:
        name = fold(label)
        if (rare := folded[name]) >= 10:
            continue
        meant = [
            common
            for form in _deletions(name)
            for common in by_deletion.get(form, ())
            if folded[fold(common)] >= rare * (4 if rare <= 2 else 20)
            and _SERIES.sub("", fold(common)) != _SERIES.sub("", name)
            # Few slips hit the first letter, and fewer do so twice: `dent` and `bent` are two words.
            and (rare == 1 or fold(common)[1:] != name[1:])
        ]
        if meant and not is_name(label):
            typos[label] = max(sorted(meant), key=counts.__getitem__)
    return typos


def _deletions(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}
