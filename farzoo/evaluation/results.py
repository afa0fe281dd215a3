"""A model's scores on a set of labelled images, and the summary that is printed and saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.copies import seen_before
from farzoo.data.table import ImageTable
from farzoo.evaluation.intervals import Scored
from farzoo.evaluation.metrics import calibration_error, measure
from farzoo.inference.record import Record
from farzoo.progress import log


@dataclass(frozen=True, eq=False)
class Results:
    record: Record
    split: str
    table: ImageTable
    probabilities: NDArray[np.float32]
    novelty: NDArray[np.float32]
    left_out: int = 0
    """Images that were not scored, because the model learnt from them or from a copy."""

    @cached_property
    def given(self) -> NDArray[np.bool_]:
        return self.record.decision.given(self.probabilities)

    @cached_property
    def needs_review(self) -> NDArray[np.bool_]:
        return self.record.decision.needs_review(self.probabilities, self.novelty)

    def scored(self) -> Scored:
        table = self.table
        return Scored(table.names.astype(str), table.groups.astype(str), table.targets, self.probabilities)

    def summary(self) -> dict[str, Any]:
        record = self.record
        metrics, per_label = measure(
            record.task, record.labels, self.table.targets, self.probabilities, self.given, record.tree
        )
        if record.task == "multi-label":
            for row, threshold in zip(per_label.values(), record.decision.thresholds, strict=True):
                row["threshold"] = threshold
        return {
            "task": record.task,
            "split": self.split,
            "images": len(self.table),
            "left_out": self.left_out,
            "synthetic": record.synthetic or self.table.synthetic,
            "model": record.marked_id,
            "labels": list(record.labels),
            "normal": record.normal_label,
            "recall_bounds": record.decision.recall_bounds,
            "review": int(self.needs_review.sum()),
            "calibration_error": calibration_error(self.table.targets, self.probabilities),
            "metrics": metrics,
            "per_label": per_label,
        }


def unseen(fingerprints: NDArray[Any], learnt_from: NDArray[Any]) -> NDArray[np.bool_]:
    """Which images can test a model: those of which it has met no copy."""
    seen = seen_before(fingerprints, learnt_from)
    if seen.any():
        log.warning(
            f"{seen.sum()} of {len(seen)} images are left out: the model learnt from them, or from copies."
        )
    return ~seen


def unmeasured(summary: dict[str, Any]) -> str | None:
    """Says what a summary could not measure, if anything."""
    if not summary["images"]:
        return "No image was held out, so nothing could be measured. Label more images."
    lacking = [label for label, row in summary["per_label"].items() if row["ap"] is None]
    if not lacking:
        return None
    shown = ", ".join(lacking[:8]) + (f" and {len(lacking) - 8} more" if len(lacking) > 8 else "")
    return f"Not measured, because no {summary['split']} image has the label, or every one has: {shown}."
