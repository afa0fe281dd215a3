"""A model's scores on a set of labelled images, and the summary that is printed and saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from farzoo.data.groups import HeldOut
from farzoo.data.names import counted
from farzoo.data.table import ImageTable
from farzoo.evaluation.intervals import Scored
from farzoo.evaluation.metrics import calibration_error, measure
from farzoo.inference.record import Record
from farzoo.progress import log
from farzoo.tasks import Task

Summary = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Results:
    record: Record
    split: str
    table: ImageTable
    probabilities: NDArray[np.float32]
    novelty: NDArray[np.float32]
    left_out: int = 0
    """Images that were not scored, because the model learnt from them or from a copy."""
    near: NDArray[np.bool_] | None = None
    """The scored images that seem to show an object that the model learnt from, if that is known."""

    @classmethod
    def of(
        cls,
        record: Record,
        split: str,
        held_out: HeldOut,
        probabilities: NDArray[np.float32],
        novelty: NDArray[np.float32],
    ) -> Self:
        if left_out := int((~held_out.kept).sum()):
            log.warning(
                f"{left_out} of {len(held_out.kept)} images are left out: "
                "the model learnt from them, or from copies."
            )
        return cls(record, split, held_out.table, probabilities, novelty, left_out, held_out.near)

    @cached_property
    def predicted(self) -> NDArray[np.bool_]:
        return self.record.decision.predicted(self.probabilities)

    @cached_property
    def needs_review(self) -> NDArray[np.bool_]:
        return self.record.decision.needs_review(self.probabilities, self.novelty)

    def scored(self) -> Scored:
        table = self.table
        return Scored(table.names.astype(str), table.groups.astype(str), table.targets, self.probabilities)

    def summary(self) -> Summary:
        record, near = self.record, self.near

        def measured(rows: Any) -> tuple[Any, Any]:
            chosen = self.table.targets[rows], self.probabilities[rows], self.predicted[rows]
            return measure(record.task, record.labels, *chosen, record.tree)

        metrics, per_label = measured(slice(None))
        apart = None
        if near is not None and near.any():
            others, of_others = measured(~near)
            # A mean over fewer labels could be higher for that reason alone.
            if all(
                of_others[label]["ap"] is not None
                for label, row in per_label.items()
                if row["ap"] is not None
            ):
                apart = others
        if record.task.per_label:
            for row, threshold in zip(per_label.values(), record.decision.thresholds, strict=True):
                row["threshold"] = threshold
        return {
            "task": record.task.name,
            "split": self.split,
            "images": len(self.table),
            "left_out": self.left_out,
            "near_training": None if near is None else int(near.sum()),
            "synthetic": record.synthetic or self.table.synthetic,
            "model": record.marked_id,
            "labels": list(record.labels),
            "normal": record.normal_label,
            "recall_bounds": record.decision.recall_bounds,
            "review": int(self.needs_review.sum()),
            "calibration_error": calibration_error(self.table.targets, self.probabilities),
            "metrics": metrics,
            "metrics_apart": apart,
            "per_label": per_label,
        }


def leakage(summary: Summary) -> str | None:
    """Says why a summary's scores may be too good, if they may."""
    if (near := summary.get("near_training", 0)) is None:
        return (
            "The model's run folder is not at hand, so only identical files were recognised. "
            "Copies or other shots of its training images would make these scores too good."
        )
    if not near:
        return None
    name = Task(summary["task"]).headline
    apart = (summary["metrics_apart"] or {}).get(name)
    without = "" if apart is None else f" Without them, {name.replace('map', 'mAP')} is {apart:.3f}."
    return (
        f"The scores may be too good: {near} of {counted(summary['images'], 'image')} seem to show an object "
        f"that the model learnt from.{without}"
    )


def unmeasured(summary: Summary) -> str | None:
    """Says what a summary could not measure, if anything."""
    if not summary["images"]:
        return "No image was held out, so nothing could be measured. Label more images."
    lacking = [label for label, row in summary["per_label"].items() if row["ap"] is None]
    if not lacking:
        return None
    shown = ", ".join(lacking[:8]) + (f" and {len(lacking) - 8} more" if len(lacking) > 8 else "")
    return f"Not measured, because no {summary['split']} image has the label, or every one has: {shown}."
