"""Gaussian naive Bayes: scikit-learn fits it, and tensors predict."""

import torch
from torch import Tensor

from farzoo.parts import IMPOSSIBLE, Classifier, Context, Rows, Shapes
from farzoo_baselines import NaiveBayesOptions

LEAST_VARIANCE = 1e-20
"""Smoothing adds nothing when all the training rows are the same."""


class NaiveBayes(Classifier):
    means: Tensor
    precisions: Tensor
    offsets: Tensor

    def __init__(self, options: NaiveBayesOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        classes = len(context.labels)
        self.register_buffer("means", torch.zeros(classes, *shapes[0]))
        self.register_buffer("precisions", torch.zeros(classes, *shapes[0]))
        self.register_buffer("offsets", torch.zeros(classes))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        from sklearn.naive_bayes import GaussianNB

        x = features[torch.arange(len(features))].cpu()
        model = GaussianNB(var_smoothing=self.options.smoothing).fit(x.numpy(), targets.argmax(1).numpy())
        variances = torch.from_numpy(model.var_).double().clamp(min=LEAST_VARIANCE)
        offsets = torch.from_numpy(model.class_prior_).log() - variances.log().sum(1) / 2
        present = torch.from_numpy(model.classes_)
        self.means[present] = torch.from_numpy(model.theta_).to(self.means)
        self.precisions[present] = variances.reciprocal().to(self.precisions)
        # Log likelihoods have no lower bound, so no finite offset would keep an absent class last.
        self.offsets.fill_(torch.finfo(torch.float32).min)
        self.offsets[present] = offsets.to(self.offsets)

    def forward(self, features: Tensor) -> Tensor:
        # One class at a time: N x C x D is too large, and expanding the square loses a small variance.
        distances = [
            ((features - mean).square() * precision).sum(1)
            for mean, precision in zip(self.means, self.precisions, strict=True)
        ]
        return (self.offsets - torch.stack(distances, dim=1) / 2).log_softmax(1).clamp(min=IMPOSSIBLE)
