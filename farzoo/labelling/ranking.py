"""How doubtful a label is, and how useful it would be to label an image."""

import numpy as np
from numpy.typing import NDArray

from farzoo.data.sample import UNKNOWN
from farzoo.registry.specs import Task

Floats = NDArray[np.float32]

_SPREAD_PICKS = 500
_WORTH_WHEN_SURE = 0.05


def doubt(task: Task, targets: NDArray[np.int8], probabilities: Floats) -> Floats:
    """From 0 to 1. Above one half, the probabilities favour another answer than the given one."""
    if task == "multi-label":
        return np.where(targets == UNKNOWN, 0, np.abs(targets - probabilities)).max(axis=1)
    given, rival = (np.where(targets == value, probabilities, 0).max(axis=1) for value in (1, 0))
    return rival / (rival + given)


def likeliest(task: Task, targets: NDArray[np.int8], probabilities: Floats) -> NDArray[np.bool_]:
    """The labels that the probabilities favour, but for those whose answer is unknown."""
    if task == "multi-label":
        return (probabilities > 0.5) & (targets != UNKNOWN)
    return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])


def unsureness(task: Task, probabilities: Floats) -> Floats:
    """From 0, for a certain answer, to 1 where two answers are equally likely."""
    if task == "multi-label":
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    ranked = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)
    return 1 - (ranked[:, -1] - ranked[:, -2])


def most_useful_first(
    unsure: Floats, novel: NDArray[np.bool_], embeddings: Floats, known: Floats
) -> list[int]:
    """Picks, again and again, the image that is most unsure and farthest from all known and picked ones.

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
