"""What a review found. The table, the page and the summary all show this."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from farzoo.data.sample import UNKNOWN
from farzoo.data.table import ImageTable
from farzoo.inference.record import Record
from farzoo.tasks.thresholds import Floats

_DOUBTFUL = 0.8  # a milder disagreement is far more often the model's mistake than the label's


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One image."""

    name: str
    path: Path
    labels: list[str]
    """Those that training will read."""
    suggested: list[str]
    scores: dict[str, float]
    group: str = ""
    reason: str = ""
    """Why a person should look, if there is cause."""


@dataclass(frozen=True, kw_only=True)
class Labelled(Finding):
    split: str
    unknown: list[str]
    doubt: float


@dataclass(frozen=True)
class Findings:
    record: Record
    labelled: list[Labelled]
    """The most doubtful first."""
    proposals: list[Finding]
    """Model-labelled images, the most useful to label first."""
    fold_score: float | None
    """The headline metric of the out-of-fold scores, without the test split."""
    synthetic: bool
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of unlabelled images that are not in the table, by cause."""
    unreadable: dict[Path, str] = field(default_factory=dict)

    @property
    def suspects(self) -> list[Labelled]:
        return [finding for finding in self.labelled if finding.reason]


def rank_labelled(table: ImageTable, probabilities: Floats) -> list[Labelled]:
    """`probabilities` are out of fold."""
    labels = np.array(table.labels, dtype=object)
    doubts, suggested = table.task.doubt(table.targets, probabilities)
    return [
        Labelled(
            name=table.names[row],
            path=table.paths[row],
            labels=table.labels_of(row),
            suggested=labels[suggested[row]].tolist(),
            scores=dict(zip(table.labels, probabilities[row].tolist(), strict=True)),
            group=table.groups[row],
            reason="doubtful" if doubts[row] > _DOUBTFUL else "",
            split=table.splits[row],
            unknown=labels[table.targets[row] == UNKNOWN].tolist(),
            doubt=float(doubts[row]),
        )
        for row in np.argsort(-doubts, kind="stable").tolist()
    ]
