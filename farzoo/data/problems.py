"""What would stop training on a table, or make its scores misleading."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farzoo.data.groups import Matches
from farzoo.data.names import by_cause, counted, listing, means_no_defect
from farzoo.data.scan import Scan
from farzoo.data.table import SPLITS, ImageTable
from farzoo.data.walk import is_file

RARE = 10


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    blocks: bool = False
    """Training cannot go ahead."""
    images: tuple[str, ...] = ()
    """All the images that it concerns. The message may name only the first."""


def unreadable_files(table: ImageTable, scan: Scan) -> Iterator[Problem]:
    if not scan.unreadable:
        return
    lines = by_cause({table.names[row]: cause for row, cause in scan.unreadable.items()})
    advice = "Replace them, or take them out of the data. `check --json` lists them all."
    if not any(is_file(table.paths[row]) for row in scan.unreadable):
        advice += " If they are in another folder, give it with --images."
    heading = f"{counted(len(scan.unreadable), 'image')} of {len(table):,} cannot be read:"
    names = tuple(table.names[list(scan.unreadable)])
    yield Problem("unreadable", "\n".join([heading, *lines, advice]), blocks=True, images=names)


def thin_splits(table: ImageTable) -> Iterator[Problem]:
    """Splits and labels with too few images to learn from or to measure."""
    if misread := _misread_labels(table):
        yield misread  # the cause of whatever else is thin
        return
    labels = np.array(table.labels, dtype=object)
    counts = {split: (table.targets[table.splits == split] == 1).sum(axis=0) for split in SPLITS}
    total = sum(counts.values())
    if "train" not in table.splits:
        message = "No image is in the train split. Add some, or remove the given splits."
        yield Problem("empty-split", message, blocks=True)
    elif not counts["train"].any():
        message = "No training image has a label, so there is nothing to learn."
        yield Problem("no-labels", message, blocks=True)
    elif (absent := labels[counts["train"] == 0]).size:
        yield Problem("label-not-in-train", f"No training image has {listing(absent)}: it cannot be learnt.")
    for split in ("val", "test"):
        if split not in table.splits:
            message = f"There are too few images or groups for a {split} split, so it measures nothing."
            yield Problem("empty-split", message)
        elif (absent := labels[(counts[split] == 0) & (total > 0)]).size:
            message = f"No {split} image has {listing(absent)}, which cannot be measured there."
            yield Problem("label-not-in-split", message)
    if (rare := labels[(total > 0) & (total < RARE)]).size:
        yield Problem("rare-label", f"Fewer than {RARE} images have {listing(rare)}: expect noisy scores.")
    if (constant := labels[(total > 0) & ~(table.targets == 0).any(axis=0)]).size:
        message = f"Every image has {listing(constant)}, so telling it apart cannot be learnt or measured."
        yield Problem("constant-label", message)


def _misread_labels(table: ImageTable) -> Problem | None:
    """The same labels on every image, or a class for each. A handful of images may be so by chance."""
    if len(table) < RARE:
        return None
    positive, labels = table.targets == 1, np.array(table.labels, dtype=object)
    counts = positive.sum(axis=0)
    used, single = labels[counts > 0], labels[counts == 1]
    alone = int(positive[:, counts == 1].any(axis=1).sum())
    if not (table.targets[:, counts > 0] == 0).any() and not all(map(means_no_defect, used)):
        kind, what = "constant-label", f"Every image has {listing(used)}"
        advice = "Add images without it, or if all are good parts, name their folder or label 'good'."
    elif 4 * alone >= 3 * len(table):
        kind = "label-for-each-image"
        what = f"{alone:,} of {counted(len(table), 'image')} have a label of their own ({listing(single, 3)})"
        advice = "Put the images of each class in one folder, or give them one label."
    else:
        return None
    lines = [f"{what}, so there is nothing to learn. The labels may have been misread:"]
    lines += [f"  {note}" for note in table.notes]
    lines.append(f"{advice} If a table has the labels in another column, add --set data.label_column=NAME.")
    return Problem(kind, "\n".join(lines), blocks=True)


def repeated_images(table: ImageTable, copies: NDArray[np.int64]) -> Iterator[Problem]:
    """Copies of one photo, and those among them that disagree or leak."""
    if sets := _sets_of_rows(copies):
        extra = sum(len(rows) - 1 for rows in sets)
        yield _about_sets("copies", table, sets, f"Found {counted(extra, 'repeated image')}", "")
    if conflicting := [rows for rows in sets if _disagree(table.targets[rows])]:
        what = f"Copies have different labels in {counted(len(conflicting), 'set')}"
        yield _about_sets("conflicting-copies", table, conflicting, what, " Give each photo one answer.")
    if crossing := _crossing(table, sets):
        what = f"Copies lie in different given splits in {counted(len(crossing), 'set')}"
        yield _about_sets("copies-cross-splits", table, crossing, what, " Scores on them will be too high.")


def leaking_groups(table: ImageTable, groups: NDArray[np.int64]) -> Iterator[Problem]:
    if crossing := _crossing(table, _sets_of_rows(groups)):
        names = listing(table.groups[rows[0]] for rows in crossing)
        message = (
            f"The given splits divide {counted(len(crossing), 'group')} ({names}), "
            "so scores will be too high. Move each group to one split, or remove the given splits."
        )
        yield Problem("groups-cross-splits", message, images=tuple(table.names[np.concatenate(crossing)]))


def leaking_shots(table: ImageTable, matches: Matches) -> Iterator[Problem]:
    near = matches.shots_of(table.splits == "train") & (table.splits == "val")
    near |= matches.shots_of(table.splits != "test")
    if near.any():
        message = (
            f"Other shots of an object in an earlier split seem to be in val or test: "
            f"{counted(int(near.sum()), 'image')} ({listing(table.names[near], 3)}). Scores on them may be "
            "too high. Put each object in one split, or remove any given splits."
        )
        yield Problem("shots-cross-splits", message, images=tuple(table.names[near]))


def _sets_of_rows(numbers: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """The rows of each number that occurs more than once."""
    rows = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1) if len(rows) else []


def _crossing(table: ImageTable, sets: list[NDArray[np.int64]]) -> list[NDArray[np.int64]]:
    return [rows for rows in sets if len(set(table.splits[rows])) > 1]


def _disagree(targets: NDArray[np.int8]) -> bool:
    return bool(((targets == 1).any(axis=0) & (targets == 0).any(axis=0)).any())


def _about_sets(
    kind: str, table: ImageTable, sets: list[NDArray[np.int64]], what: str, advice: str
) -> Problem:
    examples = "; ".join(listing(table.names[rows], 3) for rows in sets[:3])
    message = f"{what} ({examples}{'; ...' if len(sets) > 3 else ''}).{advice}"
    return Problem(kind, message, images=tuple(table.names[np.concatenate(sets)]))
