"""Conv and MatMul weights in one layout, and min-max calibration of activations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from farzoo.exporting.graph import Graph, attribute
from farzoo.inference.exported import INPUT, Session

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Range:
    """A tensor's least, greatest and mean value in each channel, over the calibration images."""

    low: Floats
    high: Floats
    mean: Floats
    positions: int
    """Values in one channel of one image."""

    def __truediv__(self, factors: Floats) -> Self:
        return type(self)(self.low / factors, self.high / factors, self.mean / factors, self.positions)


def grouped_weight(graph: Graph, layer: NodeProto) -> Floats:
    """A layer's weights as groups x outputs x inputs x kernel positions."""
    weight = graph.constants[layer.input[1]]
    if layer.op_type == "MatMul":
        return weight.T[None, :, :, None]
    groups = attribute(layer, "group", 1)
    return weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)


def ungrouped(graph: Graph, layer: NodeProto, weight: NDArray[np.generic]) -> NDArray[np.generic]:
    """The reverse of `grouped_weight`."""
    shape = graph.constants[layer.input[1]].shape
    return weight[0, :, :, 0].T if layer.op_type == "MatMul" else weight.reshape(shape)


def observe(graph: Graph, axes: dict[str, int], images: NDArray[np.uint8]) -> dict[str, Range]:
    """Each tensor's range over the images. `axes` maps its name to its channel axis."""
    runtime = Session(graph.model(list(axes)).SerializeToString()).runtime
    ranges: dict[str, Range] = {}
    for image in images:
        for (name, axis), tensor in zip(axes.items(), runtime.run(None, {INPUT: image[None]}), strict=True):
            values = np.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)
            low, high, mean = values.min(axis=1), values.max(axis=1), values.mean(axis=1) / len(images)
            if before := ranges.get(name):
                low, high = np.minimum(low, before.low), np.maximum(high, before.high)
                mean += before.mean
            ranges[name] = Range(low, high, mean, values.shape[1])
    return ranges
