"""Pre-processes a float graph for quantisation, without changing what it computes."""

import math

import numpy as np
from onnx import NodeProto, TensorProto, helper

from farzoo.exporting.graph import Graph, attribute, with_inputs


def prepare(graph: Graph) -> tuple[Graph, list[NodeProto]]:
    """The new graph, and its backbone's 2-D convolutions and dense layers.

    A layer whose output is X has weights of its own, `X.weight` and `X.bias`: the exporter merges equal ones.
    """
    graph = graph.changed(graph.nodes, {})  # a copy, which gains constants below
    nodes = {node.output[0]: node for node in graph.nodes}
    # The rounding of `as_stored` marks where the backbone ends. After int8, it is pointless.
    ends = [
        one for one in graph.nodes if one.op_type == "Cast" and attribute(one, "to") == TensorProto.BFLOAT16
    ]
    nodes |= {end.output[0]: helper.make_node("Identity", end.input, end.output) for end in ends}
    layers = []
    for node in graph.upstream([end.input[0] for end in ends]):
        name = node.output[0]
        if node.op_type in ("Sub", "Div"):
            nodes[name] = _with_whole_rows(graph, node)
        elif node.op_type == "AveragePool":
            node = _as_convolution(graph, node)
        if _is_layer(graph, node) and not _embeds_patches(graph, node):
            nodes |= _with_own_weights(graph, node)
            layers.append(nodes[name])
    return graph.changed(list(nodes.values()), {}), layers


def _is_layer(graph: Graph, node: NodeProto) -> bool:
    rank = {"Conv": 4, "MatMul": 2}.get(node.op_type)
    fixed = all(name in graph.constants for name in node.input[1:])
    return rank is not None and fixed and graph.constants[node.input[1]].ndim == rank


def _embeds_patches(graph: Graph, layer: NodeProto) -> bool:
    """A patch embedding is a hundredth of a transformer's work, yet in int8 as harmful as all the rest."""
    _, inputs, *kernel = graph.constants[layer.input[1]].shape
    takes_image = inputs == graph.image_channels and attribute(layer, "group", 1) == 1
    return takes_image and kernel == attribute(layer, "strides") != [1, 1]


def _with_own_weights(graph: Graph, layer: NodeProto) -> dict[str, NodeProto]:
    name, constants = layer.output[0], graph.constants
    weight, bias = f"{name}.weight", f"{name}.bias"
    constants[weight] = constants[layer.input[1]]
    if layer.op_type == "Conv":
        constants[bias] = (
            constants[layer.input[2]] if layer.input[2:] else np.zeros(len(constants[weight]), "f")
        )
        return {name: with_inputs(layer, [layer.input[0], weight, bias])}
    own, adder = {name: with_inputs(layer, [layer.input[0], weight])}, graph.consumers[name][0]
    if graph.after(layer, "Add") != name and adder.input[1] in constants:
        constants[bias] = constants[adder.input[1]]
        own[adder.output[0]] = with_inputs(adder, [name, bias])
    return own


def _with_whole_rows(graph: Graph, node: NodeProto) -> NodeProto:
    """Tiles a mean or deviation along a row: channels-last, ONNX Runtime would broadcast pixel by pixel."""
    constant, shape = graph.constants.get(node.input[1]), graph.shapes.get(node.input[0])
    if constant is None or constant.shape != (graph.image_channels, 1, 1) or not shape or not shape[-1]:
        return node
    graph.constants[rows := f"{node.output[0]}.rows"] = constant.repeat(shape[-1], axis=2)
    return with_inputs(node, [node.input[0], rows])


def _as_convolution(graph: Graph, pool: NodeProto) -> NodeProto:
    """In int8, ONNX Runtime's depthwise convolution is many times faster than its average pool."""
    kernel, shape = attribute(pool, "kernel_shape"), graph.shapes.get(pool.input[0])
    uneven = attribute(pool, "ceil_mode") or (
        any(attribute(pool, "pads", ())) and not attribute(pool, "count_include_pad")
    )
    if uneven or len(kernel) != 2 or not shape or not shape[1]:
        return pool
    weight = f"{pool.output[0]}.weight"
    graph.constants[weight] = np.full((shape[1], 1, *kernel), 1 / math.prod(kernel), np.float32)
    convolution = helper.make_node("Conv", [pool.input[0], weight], pool.output, group=shape[1])
    convolution.attribute.extend(
        one for one in pool.attribute if one.name not in ("ceil_mode", "count_include_pad")
    )
    return convolution
