"""A trained pipeline with all that turns its scores into an answer."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from farzoo.model.calibration import Calibration
from farzoo.model.novelty import Novelty, embed
from farzoo.model.pipeline import Pipeline, full_precision
from farzoo.model.runtime import Runtime


class Model(nn.Module):
    """Turns uint8 images, N x 3 x H x W, into probabilities, N x C, and novelty, N."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.calibration = Calibration(pipeline.context.task, len(pipeline.context.labels))
        self.novelty = Novelty()

    def read(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The classifier's scores and the image's embedding, from the backbone's maps."""
        return self.pipeline.run(list(self.pipeline.parts)[1:], maps), embed(maps)

    def answer(self, scores: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        with full_precision(scores):
            return self.calibration(scores), self.novelty(embeddings)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.answer(*self.read(self.pipeline.run(["backbone"], images)))


@dataclass(frozen=True)
class Runner:
    """Runs a model on NumPy batches, N x H x W x 3, on a device."""

    model: Model
    runtime: Runtime

    def send(self, images: NDArray[np.uint8]) -> Tensor:
        return self.runtime.send(torch.from_numpy(images).permute(0, 3, 1, 2))

    @torch.no_grad()
    def __call__(self, images: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        with self.runtime.autocast():
            probabilities, novelty = self.model(self.send(images))
        return probabilities.cpu().numpy(), novelty.cpu().numpy()
