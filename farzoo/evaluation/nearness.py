"""A second look for leaks, in the model's own features: keypoints miss shots from another angle."""

import numpy as np
from numpy.typing import NDArray

FEWEST_SHOTS = 20
"""Pairs of known shots. With fewer, the data does not say how near two shots lie."""
_SHARE_OF_SHOTS = 0.9
_RATIO, _RANK = 0.7, 24


def as_near_as_shots(
    tested: NDArray[np.float32], learnt: NDArray[np.float32], shots: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Which test embeddings lie as near to one of `learnt` as its known `shots` lie to each other.

    That one must also stand out from the crowd, which it does not under a fixed camera.
    """
    to_own_shot = np.full(len(learnt), np.inf)
    apart = [np.linalg.norm(learnt[one] - learnt[other]) for one, other in shots]
    np.minimum.at(to_own_shot, shots.T, [apart, apart])
    usual = np.quantile(to_own_shot[np.isfinite(to_own_shot)], _SHARE_OF_SHOTS)
    rank, near = min(_RANK, len(learnt) // 3), []
    for chunk in np.array_split(tested, 1 + len(tested) // 500):
        distances = np.sqrt(np.maximum(2 - 2 * chunk @ learnt.T, 0))
        nearest, crowd = np.partition(distances, (0, rank))[:, (0, rank)].T
        near.append((nearest <= usual) & (nearest < _RATIO * crowd))
    return np.concatenate(near)
