"""Heat maps: a head's own, or else features times gradient (HiResCAM, a form of Grad-CAM)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.model.model import Runner
from farzoo.model.pipeline import Pipeline, full_precision
from farzoo.parts.maps import join_maps


class NoHeatMaps(FarzooError):
    """The model cannot say where it looks."""


def heat_maps(pipeline: Pipeline, images: Tensor) -> Tensor:
    """Every label's evidence, N x C x h x w."""
    with torch.no_grad():
        maps = pipeline.run(["backbone"], images)
    labels = torch.arange(len(pipeline.context.labels), device=images.device)
    return _evidence(pipeline, maps, labels.expand(len(images), -1))


def _evidence(pipeline: Pipeline, maps: list[Tensor], labels: Tensor) -> Tensor:
    """N x K x h x w for K labels of each image: the head's own maps, or else features times gradient."""
    maps = [one.detach().float() for one in maps]
    with torch.no_grad():
        if (own := pipeline.head.maps(maps)) is not None:
            return own.float().take_along_dim(labels[:, :, None, None], dim=1)
    # Autocast would also round the classifier's backward pass, and no loss scaling guards fp16 here.
    with torch.enable_grad(), full_precision(maps[0]):
        logits = pipeline.logits([one.requires_grad_() for one in maps])
        if not logits.requires_grad:
            raise NoHeatMaps(
                f"The classifier '{pipeline.classifier.origin.name}' has no heat maps: "
                "its scores cannot be traced back to places in the image."
            )
        evidence = []
        for logit in logits.gather(1, labels).sum(dim=0):
            gradients = torch.autograd.grad(logit, maps, retain_graph=True, materialize_grads=True)
            shares = [
                (one.detach() * slope).sum(1, keepdim=True)
                for one, slope in zip(maps, gradients, strict=True)
            ]
            evidence.append(join_maps(shares).sum(dim=1))
    return torch.stack(evidence, dim=1)


class Explainer:
    """What a trained model makes of a batch, N x H x W x bands. The backbone runs once for all questions."""

    def __init__(self, runner: Runner, images: NDArray[np.uint8]) -> None:
        self._model, self._runtime, self._maps = runner.model, runner.runtime, runner.feature_maps(images)
        self.output = runner.from_features(self._maps)

    def heat(self, labels: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        """For each image, the maps of the labels named for it, at least one: K x h x w. Raises NoHeatMaps."""
        most = max(map(len, labels))
        padded = torch.tensor([[*own, *[own[0]] * (most - len(own))] for own in labels])
        with self._runtime.autocast():
            heat = _evidence(self._model.pipeline, self._maps, self._runtime.send(padded)).cpu().numpy()
        if heat[0, 0].size == 1:
            raise NoHeatMaps(
                "The model has no heat maps: its backbone gives one position for the whole image. "
                "A larger image_size gives more."
            )
        return [maps[: len(own)] for maps, own in zip(heat, labels, strict=True)]

    @torch.no_grad()
    def label_weights(self) -> NDArray[np.float32] | None:
        """How much each label draws on each other, N x C x C, if the model's relation can say."""
        pipeline = self._model.pipeline
        if "relation" not in pipeline.parts:
            return None
        with self._runtime.autocast():
            features = pipeline.run(["head"], self._maps)
        weights = pipeline.parts["relation"].label_weights(features)
        return None if weights is None else weights.cpu().numpy()
