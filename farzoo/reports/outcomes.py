"""What the verdicts would mean on a production line: escapes, false rejects, and reviews."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from farzoo.evaluation.intervals import Interval, share_interval
from farzoo.evaluation.metrics import mistaken
from farzoo.evaluation.results import Results
from farzoo.tasks.thresholds import Flags


@dataclass(frozen=True)
class Rate:
    count: int
    total: int
    interval: Interval | None

    @classmethod
    def of(cls, results: Results, flags: Flags, among: Flags | slice = slice(None)) -> Self:
        flags = flags[among]
        return cls(int(flags.sum()), len(flags), share_interval(flags, results.table.groups[among]))

    @property
    def share(self) -> float | None:
        return self.count / self.total if self.total else None


@dataclass(frozen=True)
class Inspection:
    escapes: Rate
    """Defective images with no predicted defect."""
    unreviewed_escapes: int
    false_rejects: Rate
    prevalence: float
    """The share of defective parts in production."""

    @property
    def own_prevalence(self) -> float:
        return self.escapes.total / (self.escapes.total + self.false_rejects.total)

    def precision(self, prevalence: float) -> float | None:
        """The share of rejected parts that are defective, where this share of all parts is."""
        if self.escapes.share is None or self.false_rejects.share is None:
            return None
        return _precision(prevalence, self.escapes.share, self.false_rejects.share)

    @property
    def precision_range(self) -> Interval | None:
        """In production, with both rates at the bad end of their intervals, and at the good end."""
        if not self.escapes.interval or not self.false_rejects.interval:
            return None
        ends = zip(self.escapes.interval, self.false_rejects.interval, strict=True)
        high, low = (_precision(self.prevalence, *rates) for rates in ends)
        return None if low is None or high is None else (low, high)


def _precision(prevalence: float, escapes: float, false_rejects: float) -> float | None:
    caught = prevalence * (1 - escapes)
    rejected = caught + (1 - prevalence) * false_rejects
    return caught / rejected if rejected else None


def inspection(results: Results) -> Inspection | None:
    """None for classes of which none means "no defect". An image that may be either is left out."""
    record, targets = results.record, results.table.targets
    normal = record.decision.normal
    if record.task.exclusive and normal is None:
        return None
    defects = np.arange(len(record.labels)) != normal
    faulty, good = (targets[:, defects] == 1).sum(axis=1) > 0, (targets[:, defects] != 0).sum(axis=1) == 0
    if normal is not None:
        good |= (targets[:, normal] == 1) & ~faulty
    if not (faulty | good).any():
        return None
    rejected = results.predicted[:, defects].sum(axis=1) > 0
    return Inspection(
        Rate.of(results, ~rejected, faulty),
        int((faulty & ~rejected & ~results.needs_review).sum()),
        Rate.of(results, rejected, good),
        record.recipe.decision.prevalence,
    )


@dataclass(frozen=True)
class Review:
    sent: Rate
    novel: int
    wrong_if_sent: Rate
    wrong_otherwise: Rate

    @property
    def times_as_often(self) -> float | None:
        sent, otherwise = self.wrong_if_sent.share, self.wrong_otherwise.share
        return sent / otherwise if sent is not None and otherwise else None


def review(results: Results) -> Review:
    sent, wrong = results.needs_review, mistaken(results.table.targets, results.predicted)
    rate = partial(Rate.of, results)
    return Review(rate(sent), int((results.novelty > 1).sum()), rate(wrong, sent), rate(wrong, ~sent))
