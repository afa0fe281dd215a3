"""Learns one child's weak attributes from bags of windows (section 5.2).

The paper gives only the objective. The steps follow max-margin multiple-instance dictionary learning
(Wang et al., 2013), with one-against-all SVMs in place of the joint (K + 1)-class one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import LinearSvm

SHARPNESS = 2.0
"""Turns a window's margin into its chance of being drawn."""
TOLERANCE = 3e-2
"""Loose, since the next round changes the assignments anyway."""


def learn_attributes(bags: Tensor, negatives: Tensor, attributes: int, rounds: int, c: float) -> Tensor:
    """Each attribute's margin over the background, w_k - w_0 in equation 3: K x (D + 1), the bias last.

    `bags` is images x windows x D, and `negatives` is windows x D. An unused attribute is all zeros.
    """
    windows = bags.flatten(0, 1)
    svm = LinearSvm(torch.cat([windows, negatives]), c)
    assigned = _k_means(windows, attributes)  # b_ij - 1
    drawn = torch.ones(bags.shape[:2])
    for _ in range(rounds):
        # The background is class 0, and every negative window belongs to it (equation 4).
        members = functional.one_hot(functional.pad(assigned + 1, (0, len(negatives))), attributes + 1)
        weights = functional.pad(drawn.flatten(), (0, len(negatives)), value=1)[:, None]
        solution = svm.solve(2 * members - 1, weights, TOLERANCE)
        used = (members * weights)[:, 1:].any(0)
        solution = (solution[:, 1:] - solution[:, :1]) * used

        lead, assigned = svm.scores(solution)[: len(windows)].masked_fill(~used, -torch.inf).max(1)
        lead = lead.view(bags.shape[:2])
        # A window that looks like background is seldom drawn, but each bag keeps its best (equation 4).
        drawn = (SHARPNESS * lead).sigmoid().bernoulli().scatter(1, lead.argmax(1, keepdim=True), 1)
    weight, bias = svm.layer(solution)
    return torch.cat([weight, bias[:, None]], dim=1)


def _k_means(points: Tensor, clusters: int) -> Tensor:
    """Each point's cluster, after a few of Lloyd's steps from random points."""
    centres = points[torch.randperm(len(points))[:clusters]]
    for _ in range(10):
        nearest = torch.cdist(points, centres).argmin(1)
        members = functional.one_hot(nearest, len(centres)).T.float()
        sizes = members.sum(1, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes.clamp(min=1), centres)
    return nearest
