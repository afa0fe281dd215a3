"""What a model gives for a batch of images."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Output(NamedTuple):
    """Tensors inside torch, and NumPy arrays outside it. An ONNX export gives the first two."""

    probabilities: Any
    """N x C, calibrated."""
    novelty: Any
    """N. Above 1, the image is unlike those of training."""
    logits: Any = None
    """N x C, before calibration."""
    embedding: Any = None
    """N x D, of unit length."""

    def map(self, change: Callable[[Any], Any]) -> "Output":
        return Output(*(None if values is None else change(values) for values in self))


Score = Callable[[NDArray[np.uint8]], Output]
"""Runs a model on a batch, N x H x W x bands."""


def concatenate(outputs: Sequence[Output]) -> Output:
    return Output(*(None if one[0] is None else np.concatenate(one) for one in zip(*outputs, strict=True)))
