"""What training would see in a data set, without training."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from farzoo.data.choose_input import choose_input_spec
from farzoo.data.input_spec import InputSpec
from farzoo.data.options import DataOptions
from farzoo.data.prepare import prepare
from farzoo.data.problems import Problem
from farzoo.data.read import read_table
from farzoo.data.region_sizes import RegionSizes, measure_regions
from farzoo.data.scan import scan
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, unknown_name

USUAL_IMAGE_SIZE = 299
_PAIRS_SHOWN = 10
_MOST_FOR_SHOTS = 5000
"""Keypoints take ten times as long as all else that is checked."""


@dataclass(frozen=True, eq=False)
class CheckReport:
    table: ImageTable
    """The usable images, with their splits."""
    problems: tuple[Problem, ...]
    decoding: InputSpec
    usual_size: tuple[int, int]
    """The median height and width of the files."""
    regions: RegionSizes

    @property
    def trainable(self) -> bool:
        return not any(problem.blocks for problem in self.problems)

    @property
    def shrink(self) -> float:
        """How many times shorter a usual image's sides become."""
        return (self.usual_size[0] * self.usual_size[1] / (self.decoding.height * self.decoding.width)) ** 0.5

    def label_counts(self, split: str | None = None) -> dict[str, int]:
        targets = self.table.targets if split is None else self.table.targets[self.table.splits == split]
        return dict(zip(self.table.labels, (targets == 1).sum(axis=0).tolist(), strict=True))

    def split_counts(self) -> dict[str, int]:
        return {split: int((self.table.splits == split).sum()) for split in SPLITS}

    def together(self) -> list[tuple[str, str, int]]:
        """The pairs of labels that most often occur on one image, with their counts."""
        positive = self.table.targets == 1
        several = positive[positive.sum(axis=1) > 1].astype(np.float32)
        counts = np.triu(several.T @ several, k=1)
        first, second = np.nonzero(counts)
        top = np.argsort(-counts[first, second], kind="stable")[:_PAIRS_SHOWN]
        labels = self.table.labels
        return [
            (labels[a], labels[b], int(counts[a, b])) for a, b in zip(first[top], second[top], strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.table.task,
            "images": len(self.table),
            "labels": self.label_counts(),
            "splits": self.split_counts(),
            "problems": [asdict(problem) | {"images": list(problem.images)} for problem in self.problems],
            "trainable": self.trainable,
            "synthetic": self.table.synthetic,
            "notes": list(self.table.notes),
            "labels_by_split": {split: self.label_counts(split) for split in SPLITS},
            "together": [{"labels": [one, other], "images": count} for one, other, count in self.together()],
            "usual_size": list(self.usual_size),
            "input_size": [self.decoding.height, self.decoding.width],
            "regions": {
                "count": len(self.regions.pixels),
                "images": self.regions.images,
                "by_label": self.regions.by_label,
                "small_pixels": self.regions.small,
            },
        }


def check(data: Path | str, *, image_size: int = USUAL_IMAGE_SIZE, **data_options: Any) -> CheckReport:
    """Reads the labels and every image. `data_options` are the fields of `DataOptions`."""
    table = read_table(Path(data), _validated(data_options))
    spec = choose_input_spec(table, image_size, max_enlargement=1)
    if not (find_shots := len(table) <= _MOST_FOR_SHOTS):
        note = f"In over {_MOST_FOR_SHOTS:,} images, only `train` looks for shots of one object by content."
        table = replace(table, notes=(*table.notes, note))
    found = scan(table, spec, keypoints=find_shots)
    prepared = prepare(found)
    sizes = found.sizes[found.readable]
    height, width = np.median(sizes, axis=0) if len(sizes) else (0, 0)
    regions = measure_regions(found)
    problems = prepared.problems + regions.problems
    return CheckReport(
        prepared.table.take(found.readable), problems, spec, (int(height), int(width)), regions
    )


def _validated(data_options: dict[str, Any]) -> DataOptions:
    try:
        return DataOptions(**data_options)
    except ValidationError as error:
        fault = error.errors()[0]
        key = f"data.{fault['loc'][0]}"
        if fault["type"] == "extra_forbidden":
            raise unknown_name(
                "setting", key, (f"data.{name}" for name in DataOptions.model_fields)
            ) from None
        raise FarzooError(f"{key} cannot be '{fault['input']}'. {fault['msg']}.") from None
