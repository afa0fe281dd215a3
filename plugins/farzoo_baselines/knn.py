"""k nearest neighbours, as scikit-learn's `KNeighborsClassifier` predicts."""

import torch
from torch import Tensor

from farzoo.parts import Classifier, Context, Rows, Shapes
from farzoo_baselines import KnnOptions
from farzoo_baselines.votes import log_shares


class NearestNeighbours(Classifier):
    """Fitting is only remembering, so the model holds every training image's vector."""

    centre: Tensor
    examples: Tensor
    lengths: Tensor
    targets: Tensor

    def __init__(self, options: KnnOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.register_buffer("centre", torch.zeros(shapes[0]))
        self.register_buffer("examples", torch.zeros(1, *shapes[0]))
        self.register_buffer("lengths", torch.zeros(1))
        self.register_buffer("targets", torch.zeros(1, len(context.labels), dtype=torch.uint8))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        x = features[torch.arange(len(features))]
        # Centring changes no distance, and keeps fp32 exact enough to rank them.
        self.centre = x.mean(0)
        self.examples = x - self.centre
        self.lengths = self.examples.norm(dim=1).square()
        self.targets = targets.to(x.device, torch.uint8)

    def forward(self, features: Tensor) -> Tensor:
        closeness = 2 * (features - self.centre) @ self.examples.T - self.lengths  # N x examples
        nearest = closeness.topk(min(self.options.neighbours, len(self.examples)), dim=1).indices
        return log_shares(self.targets[nearest].float().mean(1))
