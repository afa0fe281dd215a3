"""An SVM with a Gaussian kernel: scikit-learn's `SVC` fits it, and tensors predict."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from farzoo.parts import IMPOSSIBLE, Classifier, Context, Rows, Shapes, grouped_folds, log, softmax_weights
from farzoo_baselines import RbfSvmOptions

KERNEL_ROWS = 10_000
"""The most rows whose kernel is computed beforehand, which is far faster than libsvm's own."""
CHUNK = 256


class OneVsOne(NamedTuple):
    """libsvm's one SVM for each pair of classes, with each class's support vectors padded to S."""

    support: Tensor
    """C x S: columns of the kernel."""
    coefficients: Tensor
    """C x S x C: each vector's dual coefficient against each other class."""
    offsets: Tensor
    """C x C: the bias for the row's class against the column's."""


class RbfSvm(Classifier):
    """A class's logit is its least one-vs-one margin, times a scale fitted to held-out margins.

    `SVC.predict` counts one-vs-one votes instead. The two differ only if no class beats every other, and
    then the winner of the vote is lifted just above the rest.
    """

    centre: Tensor
    vectors: Tensor
    gamma: Tensor
    scale: Tensor
    support: Tensor
    coefficients: Tensor
    offsets: Tensor

    def __init__(self, options: RbfSvmOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.register_buffer("centre", torch.zeros(shapes[0]))
        self.register_buffer("vectors", torch.zeros(1, *shapes[0]))
        self.register_buffer("gamma", torch.ones(1))
        self.register_buffer("scale", torch.ones(1))
        for name, tensor in _undecided(torch.ones(len(context.labels), dtype=torch.bool))._asdict().items():
            self.register_buffer(name, tensor)

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        x = features[torch.arange(len(features))].cpu()
        gamma = self.options.gamma / (x.shape[1] * float(x.var(correction=0)) or 1)
        centre = x.mean(0)  # centring changes no distance, and keeps them exact enough in fp32
        x = x - centre
        sample = torch.randperm(len(x))[:KERNEL_ROWS].sort().values
        kernel = _kernel(x[sample], x[sample], gamma)
        scale = self._calibrate(kernel, targets[sample], groups[sample])
        if len(sample) == len(x):
            pairs = self._fit_pairs(kernel, targets, kernel="precomputed")
        else:
            log.warning("rbf-svm is slow on more than %d images. linear-svm is much faster.", KERNEL_ROWS)
            pairs = self._fit_pairs(x, targets, kernel="rbf", gamma=gamma)

        kept, support = pairs.support.unique(return_inverse=True)
        fitted = {"centre": centre, "vectors": x[kept], "gamma": torch.tensor([gamma]), "scale": scale}
        for name, tensor in (fitted | pairs._replace(support=support)._asdict()).items():
            setattr(self, name, tensor.to(self.get_buffer(name)))

    def forward(self, features: Tensor) -> Tensor:
        kernel = _kernel(features - self.centre, self.vectors, self.gamma)
        return self.scale * _margins(kernel, OneVsOne(self.support, self.coefficients, self.offsets))

    def _calibrate(self, kernel: Tensor, targets: Tensor, groups: Tensor) -> Tensor:
        fold = grouped_folds(targets, groups, self.options.folds)
        margins, classes = [], []
        for number in fold.unique():
            train = fold != number
            held = ~train & (targets[train] == 1).any(0)[targets.argmax(1)]
            pairs = self._fit_pairs(kernel[train][:, train], targets[train], kernel="precomputed")
            margins += [_margins(chunk, pairs) for chunk in kernel[held][:, train].split(CHUNK)]
            classes.append(targets[held].argmax(1))
        return softmax_weights(torch.cat(margins)[..., None], torch.cat(classes))

    def _fit_pairs(self, x: Tensor, targets: Tensor, **settings: Any) -> OneVsOne:
        from sklearn.svm import SVC

        pairs = _undecided((targets == 1).any(0))
        present = (targets == 1).any(0).nonzero()[:, 0]
        if len(present) < 2:
            return pairs
        model = SVC(C=self.options.c, **settings).fit(x.numpy(), targets.argmax(1).numpy())
        sizes = model.n_support_.tolist()
        support = pairs.support.repeat(1, max(sizes))
        coefficients = pairs.coefficients.repeat(1, max(sizes), 1)
        # A vector's column of `dual_coef_` lists the other classes in order; its size is all that is needed.
        strengths = torch.tensor(model.dual_coef_.T).abs().float().split(sizes)
        for own, rows, strength in zip(
            present, torch.tensor(model.support_).split(sizes), strengths, strict=True
        ):
            support[own, : len(rows)] = rows
            coefficients[own, : len(rows), present[present != own]] = strength
        # With two classes, scikit-learn flips libsvm's sign.
        intercepts = torch.tensor(model.intercept_).float() * (-1 if len(present) == 2 else 1)
        first, second = present[torch.triu_indices(len(present), len(present), 1)]
        pairs.offsets[first, second], pairs.offsets[second, first] = intercepts, -intercepts
        return OneVsOne(support, coefficients, pairs.offsets)


def _undecided(present: Tensor) -> OneVsOne:
    """No support vectors yet: a class with images beats each class with none."""
    classes = len(present)
    offsets = IMPOSSIBLE * (present[None].float() - present[:, None].float())
    return OneVsOne(torch.zeros(classes, 1, dtype=torch.long), torch.zeros(classes, 1, classes), offsets)


def _kernel(a: Tensor, b: Tensor, gamma: float | Tensor) -> Tensor:
    distances = torch.addmm(b.square().sum(1), a, b.T, alpha=-2).add_(a.square().sum(1, keepdim=True))
    return (distances.clamp(min=0) * -gamma).exp()


def _margins(kernel: Tensor, pairs: OneVsOne) -> Tensor:
    pull = torch.einsum("ncs,csk->nck", kernel[:, pairs.support], pairs.coefficients)  # N x C x C
    margins = pull - pull.transpose(1, 2) + pairs.offsets
    order = torch.arange(margins.shape[1], device=margins.device)
    # libsvm gives a tied pair to the later class, and a tied vote to the earlier.
    wins = ((margins > 0) | ((margins == 0) & (order[:, None] > order))).sum(2)
    winner = wins.argmax(1, keepdim=True) == order
    worst = margins.masked_fill(order[:, None] == order, -IMPOSSIBLE).amin(2)
    return torch.where(winner, worst.amax(1, keepdim=True) + 0.01, worst)
