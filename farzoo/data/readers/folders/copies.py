"""One photo that was copied into the folder of each of its labels."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path

from farzoo.data.fingerprints import hex_digest
from farzoo.data.names import counted, listing, means_no_defect
from farzoo.data.sample import Sample


def join_copies(samples: list[Sample]) -> list[str]:
    """Gives the first one's path to files of one name and content, so that they merge. Returns the notes."""
    namesakes = defaultdict(list)
    for sample in samples:
        # A photo that is both good and faulty is a mistake, which `check` reports.
        if sample.labels and not any(map(means_no_defect, sample.labels)):
            namesakes[sample.split, sample.path.name].append(sample)
    sets = list(namesakes.values())
    for key in (_size, _middle, hex_digest):  # the cheapest first
        sets = [part for one in sets if _differ(one) for part in _divided(one, key)]
    sets = list(filter(_differ, sets))
    for first, *others in sets:
        for sample in others:
            sample.path = first.path
    if not sets:
        return []
    names = listing((one[0].path.name for one in sets), 3)
    return [
        f"In several class folders, and given all their labels: {counted(len(sets), 'image')} ({names}). "
        "To keep the copies apart, add --set data.task=single-label."
    ]


def _differ(samples: list[Sample]) -> bool:
    return len({sample.labels for sample in samples}) > 1


def _divided(samples: list[Sample], key: Callable[[Path], Hashable]) -> list[list[Sample]]:
    parts = defaultdict(list)
    for sample in samples:
        with suppress(OSError):  # the scan reports it, and an empty file too
            if value := key(sample.path):
                parts[value].append(sample)
    return list(parts.values())


def _size(path: Path) -> int:
    return path.stat().st_size


def _middle(path: Path) -> bytes:
    """Uncompressed photos all have one size."""
    with path.open("rb") as file:
        file.seek(_size(path) // 2)
        return file.read(256)
