"""A flat linear SVM: one-vs-rest, with a calibration of its margins."""

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import (
    IMPOSSIBLE,
    Classifier,
    Context,
    Rows,
    Shapes,
    fit_svms,
    sigmoid_weights,
    softmax_weights,
)
from farzoo_baselines import LinearSvmOptions


class FlatSvm(Classifier):
    """The calibration is linear in the margins, so it is folded into the SVMs' one layer."""

    weight: Tensor
    bias: Tensor

    def __init__(self, options: LinearSvmOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.register_buffer("weight", torch.zeros(len(context.labels), shapes[0][0]))
        self.register_buffer("bias", torch.zeros(len(context.labels)))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        x = features[torch.arange(len(features))]
        svms = fit_svms(x, targets, groups, self.options.c, self.options.folds)
        positive = targets == 1
        present = positive.any(0)
        if not self.context.task.exclusive:
            scale, offset = sigmoid_weights(svms.held_out, positive, svms.usable).T
        else:
            rows = (svms.usable & positive).any(1)
            margins = svms.held_out[rows].masked_fill(~present, IMPOSSIBLE)
            scale = softmax_weights(margins[..., None], positive[rows].int().argmax(1)) * present
            offset = IMPOSSIBLE * ~present
        self.weight = (scale[:, None] * svms.weight).to(x.device)
        self.bias = (scale * svms.bias + offset).to(x.device)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.weight, self.bias)
