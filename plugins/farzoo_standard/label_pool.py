"""FAR-Net's last step: the average of each label's features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from farzoo.parts import Classifier, Context, Shapes
from farzoo_standard import LabelPoolOptions


class LabelPool(Classifier):
    """The paper has no scale or bias, but LFA's maps are never negative, so it could never say "absent"."""

    def __init__(self, options: LabelPoolOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.scale = nn.Parameter(torch.full((len(context.labels),), options.scale))
        self.bias = nn.Parameter(torch.full((len(context.labels),), options.bias))

    def forward(self, features: Tensor) -> Tensor:
        return features.mean(dim=2) * self.scale + self.bias  # N x C

    def loss(
        self, features: Tensor, targets: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        # Trained on their mean, the quickest to learn would leave the others only its mistakes.
        alone = features.split(1, dim=2) if self.options.apart else [features]
        return torch.stack([criterion(self(one), targets) for one in alone]).mean()
