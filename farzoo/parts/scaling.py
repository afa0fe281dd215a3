"""Platt scaling: a few weights, fitted to held-out images, that turn margins into calibrated logits."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

TYPICAL_SCALE = 4.0
"""Logits for each unit of margin, where there are too few held-out scores to say."""
LEAST_SCALE = 0.1
"""A scale stays positive, so that it never changes the order of the scores."""
IMPOSSIBLE = -1e4
"""The logit of a class with no training image. It is finite, and its probability is zero."""


def softmax_weights(terms: Tensor, classes: Tensor) -> Tensor:
    """The K weights that make `softmax(terms @ weights)` likeliest, for N x C x K terms.

    The first term is the margin, and the weights of any others start from zero.
    """
    prior = functional.pad(torch.tensor([TYPICAL_SCALE]), (0, terms.shape[2] - 1))
    return _most_likely(terms, classes, prior, precision=0.1)


def sigmoid_weights(margins: Tensor, positive: Tensor, usable: Tensor) -> Tensor:
    """Platt's scale and offset for each label, C x 2. A rare label stays near those of all the labels."""

    def fit(chosen: Tensor, truth: Tensor, prior: Tensor, precision: float) -> Tensor:
        yes = torch.stack([chosen, torch.ones_like(chosen)], dim=1)
        return _most_likely(torch.stack([torch.zeros_like(yes), yes], dim=1), truth.long(), prior, precision)

    shared = fit(margins[usable], positive[usable], torch.tensor([TYPICAL_SCALE, 0]), 0.1)
    columns = enumerate(usable.T)
    return torch.stack([fit(margins[rows, c], positive[rows, c], shared, 0.5) for c, rows in columns])


def _most_likely(terms: Tensor, classes: Tensor, prior: Tensor, precision: float) -> Tensor:
    """The maximum a posteriori weights. The Gaussian prior keeps them finite on separable margins."""
    terms, weights = terms.detach().double(), prior.double().requires_grad_()

    def loss() -> Tensor:
        penalty = precision / 2 * (weights - prior).square().sum()
        return functional.cross_entropy(terms @ weights, classes, reduction="sum") + penalty

    minimise(loss, weights)
    return torch.cat([weights[:1].clamp(min=LEAST_SCALE), weights[1:]]).detach().float()


def minimise(loss: Callable[[], Tensor], *weights: Tensor) -> None:
    """Changes the weights in place, by L-BFGS."""
    optimizer = torch.optim.LBFGS(weights, max_iter=100, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    optimizer.step(closure)
