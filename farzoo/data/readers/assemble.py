"""From any reader's samples to the table: one row for each image, one spelling for each label."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError, open_image
from farzoo.data.limits import MAX_LABELS, MAX_ROWS, MAX_TARGETS
from farzoo.data.names import counted, fold, listing, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.reading import Reading
from farzoo.data.regions import Region
from farzoo.data.sample import UNKNOWN, Sample
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.tasks import Task


def assemble(source: Path, folder: Path, reading: Reading, options: DataOptions) -> ImageTable:
    """Images are named from `folder`, or from the `images` option."""
    by_name = _merged(reading.file or source, reading.samples, [options.images or folder, folder])
    names = sorted(by_name)
    samples = [by_name[name] for name in names]
    spelling, notes = _spellings(reading)
    labels = sorted(set(spelling.values()), key=lambda label: (label.casefold(), label))
    _check_size(source, len(samples), len(labels))

    places = {label: place for place, label in enumerate(labels)}
    column = {written: places[label] for written, label in spelling.items()}
    targets = np.zeros((len(samples), len(labels)), np.int8)
    for row, sample in enumerate(samples):
        for label in sample.unknown:
            targets[row, column[label]] = UNKNOWN
        for label in sample.labels:
            targets[row, column[label]] = 1

    if clean := int((targets == 0).all(axis=1).sum()):
        notes.append(f"Kept as having no defect: {counted(clean, 'image')} with no label.")
    if unknown := int((targets == UNKNOWN).sum()):
        notes.append(f"Unknown, and left out of the loss and the metrics: {counted(unknown, 'answer')}.")
    groups = [sample.group for sample in samples]
    if options.group is not None and not reading.grouped:
        groups = groups_by_pattern(source, names, options.group)
    groups = _one_spelling(groups)
    if any(groups):
        ungrouped = f"; {counted(groups.count(''), 'image')} in none" if "" in groups else ""
        notes.append(f"The images are in {counted(len(set(groups) - {''}), 'group')}{ungrouped}.")

    table = ImageTable(
        source=source,
        task=Task("multi-label"),
        labels=tuple(labels),
        names=np.array(names, object),
        paths=np.array([sample.path for sample in samples], object),
        targets=targets,
        splits=np.array([sample.split for sample in samples], object),
        groups=np.array(groups, object),
        notes=(*reading.notes, *notes),
        proposed=np.array([sample.proposed for sample in samples]),
        regions=_regions(samples, spelling, options.masks == "dark") if options.regions else None,
    )
    one_each = len(labels) > 1 and not unknown and bool((targets.sum(axis=1) == 1).all())
    return table.with_task(Task(options.task or ("single-label" if one_each else "multi-label")))


def _merged(source: Path, samples: list[Sample], bases: Sequence[Path]) -> dict[str, Sample]:
    prefixes = [str(base).rstrip(os.sep) + os.sep for base in bases]
    merged: dict[str, Sample] = {}
    for sample in samples:
        text = str(sample.path)
        inside = next((text[len(prefix) :] for prefix in prefixes if text.startswith(prefix)), text)
        # A name that is not valid Unicode on disk must still fit in a CSV file and in JSON.
        name = inside.replace(os.sep, "/").encode(errors="backslashreplace").decode()
        first = merged.setdefault(name, sample)
        if first is sample or (sample.proposed and not first.proposed):
            continue
        if first.proposed and not sample.proposed:
            merged[name] = sample
            continue
        for field in ("split", "group"):
            one, other = getattr(first, field), getattr(sample, field)
            if one and other and fold(one) != fold(other):
                rows = f", rows {first.row} and {sample.row}" if sample.row else ""
                raise FarzooError(
                    f"{source}{rows}: '{name}' has the {field} '{one}' and also '{other}'.\nKeep one of them."
                )
            setattr(first, field, one or other)
        first.labels += sample.labels
        first.unknown += sample.unknown
        first.regions += sample.regions
    return merged


def _regions(samples: list[Sample], spelling: dict[str, str], inverted: bool) -> NDArray[np.object_] | None:
    """Upright, in each image's own pixels. That takes its header."""

    def upright(sample: Sample) -> tuple[Region, ...]:
        regions = [
            replace(one, label=spelling.get(one.label, one.label), inverted=inverted)
            for one in sample.regions
        ]
        if regions:
            with suppress(ImageError), open_image(sample.path) as image:  # the scan reports the file
                return tuple(region.upright(image) for region in regions)
        return tuple(regions)

    if not any(sample.regions for sample in samples):
        return None
    return np.fromiter(map(upright, samples), object, len(samples))


def _spellings(reading: Reading) -> tuple[dict[str, str], list[str]]:
    """Each label as written, to the commonest way of writing it."""
    counts = Counter(reading.declared)
    counts.update(label for sample in reading.samples for label in sample.labels + sample.unknown)
    variants: defaultdict[str, list[str]] = defaultdict(list)
    for written in sorted(counts, key=lambda written: (-counts[written], written.swapcase())):
        variants[fold(written)].append(written)
    spelling = {written: tidy(forms[0]) for forms in variants.values() for written in forms}
    merged = [forms for forms in variants.values() if len(forms) > 1]
    return spelling, [f"{listing(forms)} are read as one label, '{tidy(forms[0])}'." for forms in merged]


def _one_spelling(groups: list[str]) -> list[str]:
    first: dict[str, str] = {}
    spelling = {group: first.setdefault(fold(group), group) for group in dict.fromkeys(groups)}
    return [spelling[group] for group in groups]


def _check_size(source: Path, images: int, labels: int) -> None:
    if images == 0 or labels == 0:
        raise FarzooError(
            f"{source} has no {'labels' if images else 'labelled images'}.\n"
            "If they are in a column or field of an unusual name, add --set data.label_column=NAME."
        )
    if labels > MAX_LABELS:
        raise FarzooError(
            f"{source} has {labels:,} labels, and the limit is {MAX_LABELS:,}.\n"
            "If the wrong column was read as labels, name the right one with --set data.label_column=NAME."
        )
    if images > MAX_ROWS or images * labels > MAX_TARGETS:
        raise FarzooError(
            f"{source} has {images:,} images and {labels:,} labels. The limits are {MAX_ROWS:,} images, and "
            f"{MAX_TARGETS:,} for the two multiplied.\nUse a part of it."
        )


def groups_by_pattern(source: Path, names: list[str], pattern: str) -> list[str]:
    """The group is what the brackets match, or else all that the pattern matches."""
    advice = r"Give a column's name, or a regular expression such as '^(fruit\d+)_'."
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise FarzooError(
            f"--group '{pattern}' is not a column of {source}, nor a pattern: {error}.\n{advice}"
        ) from None
    matches = [compiled.search(name if "/" in pattern else name.rpartition("/")[2]) for name in names]
    groups = ["_".join(filter(None, match.groups() or [match[0]])) if match else "" for match in matches]
    if len(set(groups)) == 1:
        outcome = (
            "puts all images in one group" if groups[0] else f"matches no file name, such as '{names[0]}'"
        )
        raise FarzooError(
            f"--group '{pattern}' is not a column of {source}, and as a pattern it {outcome}.\n{advice}"
        )
    return groups
