"""SmoothQuant (Xiao et al., 2023): evens out a dense layer's input channels, which in int8 share one scale.

Each channel is divided by a factor, and the weights that read it are multiplied by that factor, so the float
outputs stay the same.
"""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper

from farzoo.exporting.graph import Graph, with_inputs
from farzoo.exporting.layers import Floats, Range

_LARGEST_RATIO = 100
"""A channel that is near zero in calibration may be active later, so its enlargement is bounded."""


def equalise(
    graph: Graph, layers: Sequence[NodeProto], ranges: dict[str, Range]
) -> tuple[Graph, dict[str, Range]]:
    """The new graph and its ranges. Each layer keeps the name of its output."""
    dense = {layer.output[0] for layer in layers if layer.op_type == "MatMul"}
    graph, ranges, nodes = graph.changed(graph.nodes, {}), dict(ranges), []
    for node in graph.nodes:
        if node.output[0] in dense:
            (tensor, weight), even = node.input, f"{node.output[0]}.even"
            factors = _factors(graph.constants[weight], ranges[tensor])
            graph.constants[weight] = graph.constants[weight] * factors[:, None]
            graph.constants[f"{even}.factors"], ranges[even] = 1 / factors, ranges[tensor] / factors
            nodes.append(helper.make_node("Mul", [tensor, f"{even}.factors"], [even]))
            node = with_inputs(node, [even, weight])
        nodes.append(node)
    return graph.changed(nodes, {}), ranges


def _factors(weight: Floats, values: Range) -> Floats:
    """At alpha = 0.5: the root of each input channel's range over that of its weights."""
    # Each output channel has its own scale, so only a weight's size within that channel counts.
    shares = np.abs(weight) / np.abs(weight).max(axis=0).clip(min=1e-30)
    return np.sqrt(_relative(np.maximum(values.high, -values.low)) / _relative(shares.max(axis=1)))


def _relative(sizes: Floats) -> Floats:
    return (sizes / (sizes.max() or 1)).clip(min=1 / _LARGEST_RATIO)
