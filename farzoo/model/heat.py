"""Where in an image a model finds each label."""

import torch
from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.model.pipeline import Pipeline
from farzoo.parts.maps import join_maps


def heat_maps(pipeline: Pipeline, images: Tensor) -> Tensor:
    """Each label's evidence, N x C x h x w: the head's own maps, or else features times their gradient."""
    with torch.no_grad():
        maps = [one.float() for one in pipeline.run(["backbone"], images)]
        if (own := pipeline.head.maps(maps)) is not None:
            return own.float()
    with torch.enable_grad():
        maps = [one.requires_grad_() for one in maps]
        scores = pipeline.run(list(pipeline.parts)[1:], maps)
        if not scores.requires_grad:
            raise FarzooError(
                f"The classifier '{pipeline.classifier.origin.name}' cannot say where it looks."
            )
        evidence = []
        for score in scores.sum(dim=0):
            gradients = torch.autograd.grad(score, maps, retain_graph=True)
            shares = [
                (one.detach() * slope).sum(1, keepdim=True)
                for one, slope in zip(maps, gradients, strict=True)
            ]
            evidence.append(join_maps(shares).sum(dim=1))
    return torch.stack(evidence, dim=1)
