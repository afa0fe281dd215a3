"""A trained pipeline with its calibration and novelty: the one forward pass."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from farzoo.inference.output import Output
from farzoo.model.calibration import Calibration
from farzoo.model.novelty import Novelty, embed
from farzoo.model.pipeline import Pipeline, full_precision
from farzoo.model.runtime import Runtime


class Model(nn.Module):
    """Takes uint8 images, N x bands x H x W."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.calibration = Calibration(pipeline.context.task, len(pipeline.context.labels))
        self.novelty = Novelty(sum(shape[0] for shape in pipeline.backbone.output))

    def forward(self, images: Tensor) -> Output:
        return self.from_features(self.pipeline.run(["backbone"], images))

    def from_features(self, feature_maps: list[Tensor]) -> Output:
        """All that follows the backbone, whose output may come from the cache."""
        logits, embedding = self.pipeline.logits(feature_maps), embed(feature_maps)
        with full_precision(logits):
            return Output(self.calibration(logits), self.novelty(embedding), logits, embedding)


@dataclass(frozen=True)
class Runner:
    """Runs a model on a device, from NumPy batches, N x H x W x bands, to NumPy arrays."""

    model: Model
    runtime: Runtime

    def __call__(self, images: NDArray[np.uint8]) -> Output:
        return self.from_features(self.feature_maps(images))

    @torch.no_grad()
    def feature_maps(self, images: NDArray[np.uint8]) -> list[Tensor]:
        batch = self.runtime.send(torch.from_numpy(images).permute(0, 3, 1, 2))
        with self.runtime.autocast():
            return self.model.pipeline.run(["backbone"], batch)

    @torch.no_grad()
    def from_features(self, feature_maps: list[Tensor]) -> Output:
        with self.runtime.autocast():
            return self.model.from_features(feature_maps).map(lambda tensor: tensor.cpu().numpy())
