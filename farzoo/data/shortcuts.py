"""Warns of shortcut learning: labels that an image's size or camera predicts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from farzoo.data.names import listing
from farzoo.data.problems import Problem
from farzoo.data.scan import Scan
from farzoo.data.table import ImageTable

_MIN_IMAGES = 5
_MIN_BALANCED_ACCURACY = 0.9


def shortcuts(table: ImageTable, scan: Scan) -> Iterator[Problem]:
    rows = scan.readable
    targets = table.targets[rows]
    # With many kinds of defect, the camera may give away only that there is one.
    columns = {label: targets[:, index] for index, label in enumerate(table.labels)}
    columns["any label"] = (targets == 1).any(axis=1).astype(np.int8)
    sides = np.sort(scan.sizes[rows].astype(np.int64), axis=1)
    traits = [
        ("Image size", sides[:, 0] << 32 | sides[:, 1]),
        ("Image size", np.log2(sides.prod(axis=1)).round()),  # for crops, no two of which are equal
        ("The camera", scan.cameras[rows].astype(str)),
    ]
    found: dict[str, dict[str, None]] = {}
    for trait, values in traits:
        kinds, kind_of = np.unique(values, return_inverse=True)
        for name, column in columns.items():
            if len(kinds) > 1 and _predicts(kind_of, len(kinds), column):
                found.setdefault(trait, {})[name] = None
    for trait, names in found.items():
        yield Problem(
            "shortcut",
            f"{trait} predicts the label: {listing(names)}. A model may learn that "
            "instead of what the images show. Photograph every class with the same cameras and settings.",
        )


def _predicts(kind_of: NDArray[np.int64], kinds: int, column: NDArray[np.int8]) -> bool:
    """By leave-one-out balanced accuracy, so that a value that only one image has predicts nothing."""
    present, absent = (np.bincount(kind_of[column == value], minlength=kinds) for value in (1, 0))
    positives, negatives = present.sum(), absent.sum()
    if min(positives, negatives) < _MIN_IMAGES:
        return False
    sensitivity = present[(present - 1) / positives > absent / negatives].sum() / positives
    specificity = absent[(absent - 1) / negatives > present / positives].sum() / negatives
    return bool((sensitivity + specificity) / 2 >= _MIN_BALANCED_ACCURACY)
