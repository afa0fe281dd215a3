"""Average pooling of each label's features into its logit, which is also FAR-Net's last step."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from farzoo.parts import Classifier, Context, Shapes
from farzoo_standard import LabelPoolOptions


class LabelPool(Classifier):
    """FAR-Net's paper has no scale or bias, but its features are never negative, so no logit could be."""

    def __init__(self, options: LabelPoolOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.scale = nn.Parameter(torch.full((len(context.labels),), options.scale))
        self.bias = nn.Parameter(torch.full((len(context.labels),), options.bias))

    def forward(self, features: Tensor) -> Tensor:
        return features.mean(dim=2) * self.scale + self.bias  # N x C

    def loss(
        self, features: Tensor, targets: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        # With one loss on the mean, the member that trains fastest would leave the others its residuals.
        alone = features.split(1, dim=2) if self.options.apart else [features]
        return torch.stack([criterion(self(one), targets) for one in alone]).mean()
