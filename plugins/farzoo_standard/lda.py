"""Linear discriminant analysis, which needs few images of each class and no search for its settings."""

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import IMPOSSIBLE, Classifier, Context, Rows, Shapes
from farzoo_standard import LdaOptions

_SPREAD_OF_LOGITS = 3.0


class Lda(Classifier):
    """Each class is a Gaussian, and all share one covariance.

    The covariance is shrunk towards the identity. Augmentation improves its estimate.
    """

    weight: Tensor
    bias: Tensor

    def __init__(self, options: LdaOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.register_buffer("weight", torch.zeros(len(context.labels), shapes[0][0]))
        self.register_buffer("bias", torch.zeros(len(context.labels)))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        x, members = features[torch.arange(len(features))].cpu().double(), (targets == 1).double()
        centre, present = x.mean(0), members.sum(0) > 0
        x = x - centre
        means = members.T @ x / members.sum(0).clamp(min=1)[:, None]  # C x D
        residuals = x - members @ means
        covariance = residuals.T @ residuals / len(x)
        # With one image of each class nothing varies within a class, hence the second term.
        variance = covariance.diagonal().mean() + 1e-3 * x.square().mean() + 1e-12
        covariance.diagonal().add_(self.options.shrinkage * variance)

        means = self._towards_kin(present) @ means
        weight = torch.cholesky_solve(means.T, torch.linalg.cholesky(covariance)).T
        bias = -(weight * means).sum(1) / 2
        # In many dimensions the Gaussians are overconfident. Calibration finds the exact scale from here.
        logits = (x @ weight.T + bias)[:, present]
        scale = _SPREAD_OF_LOGITS / float(
            (logits - logits.mean(1, keepdim=True)).square().mean().sqrt() + 1e-9
        )
        self.weight.copy_(weight * scale * present[:, None])
        self.bias.copy_(((bias - weight @ centre) * scale).masked_fill(~present, IMPOSSIBLE))

    def _towards_kin(self, present: Tensor) -> Tensor:
        """C x C weights that move each class's mean toward that of its nearest relatives in the taxonomy."""
        taxonomy, labels = self.context.taxonomy, self.context.labels
        alone = torch.eye(len(labels), dtype=torch.double)
        if taxonomy is None:
            return alone
        covers = dict(zip(taxonomy.nodes, torch.from_numpy(taxonomy.covers(labels)) & present, strict=True))
        kin = alone.clone()
        for row, label in enumerate(labels):
            families = (covers[node] for node in reversed(taxonomy.path(label)))
            kin[row] = next((family / family.sum() for family in families if family.sum() > 1), alone[row])
        own = torch.tensor(self.context.counts, dtype=torch.double).clamp(min=1)[:, None]
        return (own * alone + self.options.kin * kin) / (own + self.options.kin)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.weight, self.bias)
