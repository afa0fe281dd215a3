"""Linear SVMs, many at once: the objective of scikit-learn's `LinearSVC`, solved by matrix products."""

from dataclasses import dataclass

import torch
from torch import Tensor

from farzoo.parts.resampling import bootstrap, grouped_folds
from farzoo.progress import progress

MAX_STEPS = 300
PRECONDITIONED = 64
"""The rank of the preconditioner: how many of the features' singular directions it scales."""
BLOCK = 2**22
"""The most rows times columns solved together, which bounds memory."""


class LinearSvm:
    """Minimises `|w|^2 / 2 + c * sum(weight * max(0, 1 - sign * w.x)^2)` for each column of signs.

    The features are centred and scaled to a mean squared length of 1, so `c` means the same for any
    backbone. The bias is the weight of one more, constant feature.
    """

    def __init__(self, features: Tensor, c: float) -> None:
        self.c = c
        # MPS lacks the decompositions.
        features = features if features.is_cuda else features.cpu()
        self.centre = features.mean(0)
        x = torch.cat([features, features.new_ones(len(features), 1)], dim=1)
        x[:, :-1] -= self.centre
        length = float(x[:, :-1].norm(dim=1).square().mean().sqrt())
        # Identical rows differ from their mean by rounding alone, which must not be magnified.
        self.scale = 1 / length if length > 1e-5 * float(self.centre.norm()) else 0.0
        x[:, :-1] *= self.scale
        self.span: Tensor | None = None
        if len(x) < x.shape[1]:
            # The solution lies in the rows' span, so rotating onto it is exact.
            self.span, triangle = torch.linalg.qr(x.T)
            x = triangle.T.contiguous()
        self.x = x
        _, singular, self.directions = torch.svd_lowrank(x, q=min(PRECONDITIONED, *x.shape), niter=1)
        self.energy = singular.square()[:, None] / len(x)

    def solve(self, signs: Tensor, weights: Tensor, tolerance: float = 3e-3) -> Tensor:
        """One solution in each column, by preconditioned conjugate gradients.

        `signs` is N x M: 1, -1, or 0 to leave the row out. `weights` is N x M or N x 1.
        """
        signs = signs.to(self.x)
        costs = 2 * self.c * weights.to(self.x) * signs.abs()
        solution = self.x.new_zeros(self.x.shape[1], signs.shape[1])
        columns = torch.arange(signs.shape[1], device=signs.device)
        w, direction, last_gradient = (torch.zeros_like(solution) for _ in range(3))
        last_size = torch.ones_like(solution[0])
        slack = torch.ones_like(signs)  # 1 - sign * margin
        for _ in range(MAX_STEPS):
            active = costs * (slack > 0)
            # Transposed twice, because `x.T @` a few columns is many times slower.
            gradient = w - ((active * slack * signs).T @ self.x).T
            descent = self._precondition(gradient, active.sum(0))
            size = (gradient * descent).sum(0)
            momentum = (size - (last_gradient * descent).sum(0)) / last_size  # Polak and Ribiere
            direction = momentum.clamp(min=0) * direction - descent
            last_gradient, last_size = gradient, size.clamp(min=1e-30)
            unsolved = size > tolerance**2 * w.square().sum(0).clamp(min=1)
            if not unsolved.any():
                break
            if unsolved.float().mean() < 0.75:
                state = (columns, signs, costs, slack, active, w, direction, last_gradient, last_size)
                columns, signs, costs, slack, active, w, direction, last_gradient, last_size = (
                    tensor[..., unsolved] for tensor in state
                )
            gain = signs * (self.x @ direction)
            step = _line_search(w, direction, slack, gain, costs, active)
            w = w + step * direction
            slack = slack - step * gain
            solution[:, columns] = w
        return solution

    def scores(self, solution: Tensor) -> Tensor:
        """The training rows' margins, N x M."""
        return self.x @ solution

    def layer(self, solution: Tensor) -> tuple[Tensor, Tensor]:
        """The weight, M x D, and the bias that give the margins from the original features."""
        full = solution if self.span is None else self.span @ solution
        weight = (full[:-1].T * self.scale).contiguous()
        return weight, full[-1] - weight @ self.centre

    def _precondition(self, gradient: Tensor, active_cost: Tensor) -> Tensor:
        """Divides by a low-rank Hessian that takes the support vectors' covariance to be all the rows'."""
        curvature = self.energy * active_cost
        return gradient - self.directions @ (self.directions.T @ gradient * curvature / (1 + curvature))


def _line_search(
    w: Tensor, direction: Tensor, slack: Tensor, gain: Tensor, costs: Tensor, active: Tensor
) -> Tensor:
    """Newton's method along each direction, where the objective is piecewise quadratic."""
    along, length = (w * direction).sum(0), direction.square().sum(0).clamp(min=1e-30)
    pull, stiffness = slack * gain, gain.square()

    def minimum(active: Tensor) -> Tensor:
        return ((active * pull).sum(0) - along) / ((active * stiffness).sum(0) + length)

    step = minimum(active)
    for _ in range(10):
        step, before = minimum(costs * (slack > step * gain)), step
        if ((step - before).abs() <= 0.1 * step.abs()).all():
            break
    return step


@dataclass(frozen=True)
class Svms:
    """One linear SVM for each of M columns, on the CPU."""

    weight: Tensor
    """M x D."""
    bias: Tensor
    held_out: Tensor
    """N x M: each row's out-of-fold margins, from SVMs that never saw its group."""
    usable: Tensor
    """N x M: false where the row's target is unknown, or those SVMs had no example of it."""


def fit_svms(features: Tensor, targets: Tensor, groups: Tensor, c: float, folds: int, bags: int = 0) -> Svms:
    """Fits each column of `targets` (1, 0, or -1 for unknown) one-vs-rest, and cross-validates it.

    With `bags`, it is bagging: the mean of that many SVMs on bootstrap samples, which is again linear.
    The held-out margins come from plain SVMs either way.
    """
    svm = LinearSvm(features, c)
    signs = (targets == 1).float() - (targets == 0).float()
    fold = grouped_folds(targets, groups, folds)
    samples = [(fold != number).float() for number in range(folds)]
    samples += [bootstrap(targets, groups) for _ in range(bags)] or [torch.ones(len(signs))]

    weights, width = torch.stack(samples, dim=1), signs.shape[1]
    blocks = []
    with progress("Fitting SVMs", len(samples) * width) as advance:
        for block in torch.arange(len(samples) * width).split(max(1, BLOCK // len(signs))):
            blocks.append(svm.solve(signs[:, block % width], weights[:, block // width]))
            advance(len(block))
    solutions = torch.cat(blocks, dim=1).split(width, dim=1)

    held_out, usable = torch.zeros_like(signs), torch.zeros_like(signs, dtype=torch.bool)
    for number in range(folds):
        rows = fold == number
        held_out[rows] = svm.scores(solutions[number]).cpu()[rows]
        for sign in (1, -1):
            usable[rows] |= (signs[rows] == sign) & (signs[~rows] == sign).any(0)
    weight, bias = svm.layer(torch.stack(solutions[folds:]).mean(0))
    return Svms(weight.cpu(), bias.cpu(), held_out, usable)
