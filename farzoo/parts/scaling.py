"""Turns an SVM's margins into logits, by a few weights fitted to held-out scores."""

import torch
from torch import Tensor
from torch.nn import functional

TYPICAL_SCALE = 4.0
"""Logits for each unit of margin, where there are too few held-out scores to say."""
LEAST_SCALE = 0.1
"""A scale stays positive, so that it never changes the order of the scores."""
IMPOSSIBLE = -1e4
"""The score of a class with no training image. It is finite, and its probability is zero."""


def softmax_weights(terms: Tensor, classes: Tensor) -> Tensor:
    """The K weights that make `softmax(terms @ weights)` likeliest, for N x C x K terms.

    The first term is the margin, and the weights of any others start from zero.
    """
    prior = functional.pad(torch.tensor([TYPICAL_SCALE]), (0, terms.shape[2] - 1))
    return _most_likely(terms, classes, prior, firmness=0.1)


def sigmoid_weights(margins: Tensor, positive: Tensor, usable: Tensor) -> Tensor:
    """Platt's scale and offset for each label, C x 2. A rare label stays near those of all the labels."""

    def fit(chosen: Tensor, truth: Tensor, prior: Tensor, firmness: float) -> Tensor:
        yes = torch.stack([chosen, torch.ones_like(chosen)], dim=1)
        return _most_likely(torch.stack([torch.zeros_like(yes), yes], dim=1), truth.long(), prior, firmness)

    shared = fit(margins[usable], positive[usable], torch.tensor([TYPICAL_SCALE, 0]), 0.1)
    columns = enumerate(usable.T)
    return torch.stack([fit(margins[rows, c], positive[rows, c], shared, 0.5) for c, rows in columns])


def _most_likely(terms: Tensor, classes: Tensor, prior: Tensor, firmness: float) -> Tensor:
    """Newton's method on the log loss. The Gaussian prior keeps the weights finite on separable scores."""
    terms, prior = terms.double(), prior.double()
    observed = terms[torch.arange(len(terms)), classes].sum(0)

    def loss(weights: Tensor) -> Tensor:
        penalty = firmness / 2 * (weights - prior).square().sum()
        return (terms @ weights).logsumexp(1).sum() - observed @ weights + penalty

    weights = prior
    for _ in range(50):
        weighted = (terms @ weights).softmax(1)[..., None] * terms
        expected = weighted.sum(1)
        gradient = expected.sum(0) - observed + firmness * (weights - prior)
        hessian = weighted.flatten(0, 1).T @ terms.flatten(0, 1) - expected.T @ expected
        step = torch.linalg.solve(hessian + firmness * torch.eye(len(prior)), gradient)
        current = loss(weights)
        while step.norm() > 1e-4 and loss(weights - step) > current:
            step = step / 2
        weights = weights - step
        if not step.norm() > 1e-4:
            break
    weights[0] = weights[0].clamp(min=LEAST_SCALE)
    return weights.float()
