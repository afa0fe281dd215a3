"""A model's labels for images that nobody has labelled, the most useful to check first."""

from dataclasses import dataclass

import numpy as np

from farzoo.data.table import ImageTable
from farzoo.inference.decision import Decision
from farzoo.labelling.findings import Finding
from farzoo.tasks.thresholds import Flags, Floats

_SPREAD_PICKS = 500
_WORTH_WHEN_SURE = 0.05


@dataclass(frozen=True, eq=False)
class Candidates:
    table: ImageTable
    """Rows that it marks as proposed keep their labels, which a person may have begun to edit."""
    probabilities: Floats
    novelty: Floats
    embeddings: Floats


def propose(batches: list[Candidates], decision: Decision, known: Floats) -> list[Finding]:
    """`known` holds the embeddings of labelled images."""
    if not batches:
        return []
    findings = [finding for batch in batches for finding in _findings(batch, decision)]
    order = most_useful_first(
        np.concatenate([decision.task.uncertainty(batch.probabilities) for batch in batches]),
        np.concatenate([batch.novelty > 1 for batch in batches]),
        np.concatenate([batch.embeddings for batch in batches]),
        known,
    )
    return [findings[place] for place in order]


def most_useful_first(unsure: Floats, novel: Flags, embeddings: Floats, known: Floats) -> list[int]:
    """Greedy k-centre selection, weighted by uncertainty: unsure images far from known and picked ones.

    The embeddings of the images and of the `known` ones are unit vectors.
    """
    worth = np.where(novel, 1, unsure) + _WORTH_WHEN_SURE  # confidence in a novel image means nothing
    likeness = (embeddings @ known.T).max(axis=1)
    picked: list[int] = []
    while True:
        value = worth * np.sqrt(np.maximum(1 - likeness, 0))
        value[picked] = -1
        if len(picked) == min(len(value), _SPREAD_PICKS):
            return picked + np.argsort(-value, kind="stable")[: len(value) - len(picked)].tolist()
        picked.append(int(value.argmax()))
        likeness = np.maximum(likeness, embeddings @ embeddings[picked[-1]])


def _findings(batch: Candidates, decision: Decision) -> list[Finding]:
    table, labels = batch.table, np.array(batch.table.labels, dtype=object)
    predicted = decision.predicted(batch.probabilities)
    if decision.normal is not None:  # there, no label at all is no answer, and must not be learnt as one
        empty = np.flatnonzero(~predicted.any(axis=1))
        predicted[empty, batch.probabilities[empty].argmax(axis=1)] = True
    suggested = [labels[flags].tolist() for flags in predicted]
    reasons = np.select([batch.novelty > 1, decision.unsure(batch.probabilities)], ["novel", "unsure"], "")
    return [
        Finding(
            name=table.names[row],
            path=table.paths[row],
            labels=table.labels_of(row) if table.proposed is not None else suggested[row],
            suggested=suggested[row],
            scores=dict(zip(table.labels, batch.probabilities[row].tolist(), strict=True)),
            group=table.groups[row],
            reason=str(reasons[row]),
        )
        for row in range(len(table))
    ]
