"""Evens out a tensor's channels, which in int8 must share one scale. The float answers stay the same.

Each channel is divided by a factor, and the weights that read it are multiplied by that factor, as in
cross-layer equalisation (Nagel et al., 2019) and SmoothQuant (Xiao et al., 2023).
"""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper

from farzoo.exporting.graph import Graph, with_inputs
from farzoo.exporting.layers import Floats, Range, grouped_weight, ungrouped

_WIDEST_SPREAD = 100
"""A channel that calibration found all but dead may wake in use, so it is not enlarged without end."""


def equalise(
    graph: Graph, layers: Sequence[NodeProto], ranges: dict[str, Range]
) -> tuple[Graph, dict[str, Range]]:
    """The new graph and its ranges. Each layer keeps the name of its output."""
    names = {layer.output[0] for layer in layers}
    ranges, nodes = dict(ranges), []
    graph = graph.changed(graph.nodes, {})
    for node in graph.nodes:
        if node.output[0] in names and node.op_type == "MatMul":
            factors = _factors(graph, [node], ranges[node.input[0]])
            _absorb(graph, node, factors)
            even = f"{node.output[0]}.even"
            graph.constants[f"{even}.factors"], ranges[even] = 1 / factors, ranges[node.input[0]] / factors
            nodes.append(helper.make_node("Mul", [node.input[0], f"{even}.factors"], [even]))
            node = with_inputs(node, [even, node.input[1]])
        elif node.output[0] in names:
            # A convolution can divide its own output for free, since ReLU lets a positive factor through.
            tensor = graph.after(node, "Relu")
            readers = graph.readers[tensor]
            if readers and all(one.op_type == "Conv" and one.output[0] in names for one in readers):
                factors = _factors(graph, readers, ranges[tensor])
                ranges[tensor] /= factors
                for name in node.input[1:]:
                    graph.constants[name] = (graph.constants[name].T / factors).T
                for reader in readers:
                    _absorb(graph, reader, factors)
        nodes.append(node)
    return graph.changed(nodes, {}), ranges


def _factors(graph: Graph, readers: Sequence[NodeProto], values: Range) -> Floats:
    """Gives the values and the weights equal shares of the unevenness."""
    weights = [np.abs(grouped_weight(graph, reader)) for reader in readers]
    # Each output has a scale of its own, so only a weight's size within that output counts.
    shares = [
        (one / one.max(axis=(2, 3), keepdims=True).clip(min=1e-30)).max(axis=(1, 3)).ravel()
        for one in weights
    ]
    return np.sqrt(_evened(np.maximum(values.high, -values.low)) / _evened(np.max(shares, axis=0)))


def _evened(sizes: Floats) -> Floats:
    return (sizes / (sizes.max() or 1)).clip(min=1 / _WIDEST_SPREAD)


def _absorb(graph: Graph, layer: NodeProto, factors: Floats) -> None:
    weight = grouped_weight(graph, layer)
    graph.constants[layer.input[1]] = ungrouped(graph, layer, weight * factors.reshape(len(weight), 1, -1, 1))
