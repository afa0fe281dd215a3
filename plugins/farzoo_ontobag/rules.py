"""Three ways to merge the hyponym and hypernym SVMs.

A rule takes the margins, N x M with the C classes first, and the `covers` and `competes` of a `Hierarchy`.
It gives terms, N x C x K, whose weighted sum is the logits. The first term alone is a classifier.
"""

import torch
from torch import Tensor

from farzoo.parts import IMPOSSIBLE


def soft(margins: Tensor, covers: Tensor, competes: Tensor) -> Tensor:
    """Each class's margin, the sum of its ancestors' margins, and their number.

    The number lets calibration move the hypernyms' zero, so that no depth of the tree is favoured.
    """
    classes = covers.shape[1]
    ancestors = covers[classes:].float()  # hypernyms x C
    evidence = margins[:, classes:] @ ancestors  # N x C
    return torch.stack([margins[:, :classes], evidence, ancestors.sum(0).expand_as(evidence)], dim=2)


def hyponym(margins: Tensor, covers: Tensor, competes: Tensor) -> Tensor:
    """Section 6.3: the best hyponym always wins, and gains the best hypernym's confidence if under it."""
    own = margins[:, : covers.shape[1]]
    parent = _best_parent(margins, covers, competes)
    agree = (own == own.amax(1, keepdim=True)) & (parent == parent.amax(1, keepdim=True))
    return torch.stack([own, agree * parent.sigmoid()], dim=2)


def hypernym(margins: Tensor, covers: Tensor, competes: Tensor) -> Tensor:
    """Section 8: the best hyponym under the best hypernym wins.

    Any other class is held to the winner's margin, less the lead of that hypernym over its own.
    """
    own = margins[:, : covers.shape[1]]
    parent = _best_parent(margins, covers, competes)
    lead = parent.amax(1, keepdim=True) - parent  # N x C, zero under the best hypernym
    winner = own.masked_fill(lead > 0, IMPOSSIBLE).amax(1, keepdim=True)
    return (torch.minimum(own, winner) - lead)[..., None]


def _best_parent(margins: Tensor, covers: Tensor, competes: Tensor) -> Tensor:
    """The best margin among the competing hypernyms above each class, N x C."""
    return torch.where(covers & competes[:, None], margins[..., None], IMPOSSIBLE).amax(1)


RULES = {"soft": soft, "hyponym": hyponym, "hypernym": hypernym}
