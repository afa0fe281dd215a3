"""Out-of-distribution detection: the distance to the nearest training image's embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_USUAL_SHARE = 0.99
_HEADROOM = 1.1
_FEWEST_DISTANCES = 5


def embed(maps: list[Tensor]) -> Tensor:
    """Each map's average at unit length, joined into one unit vector: N x D."""
    return (
        torch.cat([functional.normalize(one.float().mean((2, 3))) for one in maps], dim=1) / len(maps) ** 0.5
    )


class Novelty(nn.Module):
    """The distance to the nearest of some training images, over the most that is usual. Above 1 is novel."""

    examples: Tensor
    limit: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("examples", torch.zeros(1, width))
        self.register_buffer("limit", torch.tensor(torch.inf))

    def forward(self, embeddings: Tensor) -> Tensor:
        return self._distances(embeddings).amin(dim=1) / self.limit

    def _distances(self, embeddings: Tensor) -> Tensor:
        return (2 - 2 * embeddings @ self.examples.T).clamp(min=0).sqrt()

    def fit(self, embeddings: Tensor, groups: Tensor, examples: int) -> None:
        """Keeps the first `examples` rows, and learns from all rows the usual distance to another object."""
        self.examples = embeddings[:examples].clone().to(self.limit.device)
        distances = self._distances(embeddings.to(self.limit.device)).cpu()
        nearest = distances.masked_fill(groups[:, None] == groups[:examples], torch.inf).amin(dim=1)
        nearest = nearest[nearest.isfinite()]
        if len(nearest) >= _FEWEST_DISTANCES:
            self.limit.fill_(max(1e-3, _HEADROOM * nearest.quantile(_USUAL_SHARE).item()))
