"""A model's labels for images that nobody has labelled, the most useful to check first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farzoo.data.table import ImageTable
from farzoo.inference.decision import Decision
from farzoo.labelling.findings import Finding
from farzoo.labelling.ranking import Floats, most_useful_first, unsureness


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
        np.concatenate([unsureness(decision.task, batch.probabilities) for batch in batches]),
        np.concatenate([batch.novelty > 1 for batch in batches]),
        np.concatenate([batch.embeddings for batch in batches]),
        known,
    )
    return [findings[place] for place in order]


def _findings(batch: Candidates, decision: Decision) -> list[Finding]:
    table, labels = batch.table, np.array(batch.table.labels, dtype=object)
    suggested = [labels[given].tolist() for given in _verdicts(decision, batch.probabilities)]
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


def _verdicts(decision: Decision, probabilities: Floats) -> NDArray[np.bool_]:
    given = decision.given(probabilities)
    if decision.normal is not None:  # there, no label at all is no answer, and must not be learnt as one
        empty = np.flatnonzero(~given.any(axis=1))
        given[empty, probabilities[empty].argmax(axis=1)] = True
    return given
