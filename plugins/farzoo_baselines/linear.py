"""A linear classifier, trained by gradient."""

import torch
from torch import Tensor, nn

from farzoo.parts import Classifier, Context, Shapes
from farzoo_baselines import LinearOptions


class Linear(Classifier):
    """Starts at the labels' prior, so that the first steps are not spent on fitting their frequencies."""

    def __init__(self, options: LinearOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.dropout = nn.Dropout(options.dropout)
        self.layer = nn.Linear(shapes[0][0], len(context.labels))
        with torch.no_grad():
            self.layer.weight.mul_(0.1)
            self.layer.bias.copy_(_prior(context))

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(self.dropout(features))


def _prior(context: Context) -> Tensor:
    counts = torch.tensor(context.counts) + 1.0
    shares = counts / counts.sum()
    if context.task.exclusive:
        return shares.log()
    # A share of all labels stands in for a share of images. It overstates a lone label, hence the cap.
    return shares.clamp(max=0.5).logit()
