"""Recognises farzoo's own output files, so that they are not read as data."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# The text chunks of a class map from `predict --tile` and of a heat map. They come before a PNG's pixels.
_SIGNATURE = re.compile(
    rb"tEXtSoftware\0farzoo |iTXtDescription\0+The heat map of '.*', by the farzoo model "
)
_SIGNATURE_WITHIN = 2048
_SERIAL_DIGITS = str.maketrans("123456789abcdef", "0" * 15)
_LONG_SERIES = 20
_PREDICTIONS = re.compile(rb'\[\{"image": .*"labels": .*"scores": |[^\n]*\breview\b[^\n]*[,;\t]"?p:')
_OF_A_RUN = frozenset({"run.json", "split.csv", "metrics.json", "history.csv"})
_RESULTS = frozenset({"run.json", "metrics.json", "review.html", "comparison.md"})


def is_own_picture(path: Path) -> bool:
    """Goes by content, since `--out` puts a picture anywhere, and `runs` may be a class."""
    try:
        if path.suffix != ".png" or not path.is_file():
            return False
        with path.open("rb", buffering=0) as file:
            return _SIGNATURE.search(file.read(_SIGNATURE_WITHIN)) is not None
    except OSError:
        return False


def own_pictures(folder: Path, names: Iterable[str]) -> set[str]:
    """The heat maps and class maps among these files of one folder.

    Opening every file would make listing slow. A long series of names that differ only in a serial number
    comes from one program, so it is the user's if its first, middle and last files are.
    """
    by_pattern: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        if name.endswith(".png"):
            by_pattern[name.translate(_SERIAL_DIGITS)].append(name)
    own: set[str] = set()
    for series in by_pattern.values():
        probes = series[0], series[len(series) // 2], series[-1]
        if len(series) < _LONG_SERIES or any(is_own_picture(folder / name) for name in probes):
            own.update(name for name in series if is_own_picture(folder / name))
    return own


def without_own_files(files: list[Path]) -> list[Path]:
    """A run's split, predictions and a review's table all list images, as labels do."""
    runs = {path.parent for path in files if path.name == "run.json"}
    counts = Counter(path.parent for path in files)

    def is_own(path: Path) -> bool:
        if path.parent in runs and path.name in _OF_A_RUN:
            return True
        if path.suffix not in (".csv", ".json", ".txt") or counts[path.parent] > 10 * _LONG_SERIES:
            return False
        with suppress(OSError), path.open("rb") as file:
            return _PREDICTIONS.match(file.read(_SIGNATURE_WITHIN)) is not None
        return False

    return [path for path in files if not is_own(path)]


def holds_outputs(folder: Path) -> bool:
    """Whether farzoo wrote a run, a review or a picture at any depth in it."""
    return any(_RESULTS & set(names) or own_pictures(Path(top), names) for top, _, names in os.walk(folder))
