"""Static post-training quantisation of a backbone to int8, in the QDQ form that a runtime fuses.

Every scale is fixed by calibration, so an image's output does not depend on the others in its batch.
"""

from collections.abc import Collection

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper

from farzoo.exporting.equalise import equalise
from farzoo.exporting.graph import Graph, with_inputs
from farzoo.exporting.layers import Range, grouped_weight, observe, ungrouped
from farzoo.exporting.preparing import prepare

_LARGEST_WEIGHT = 63
"""7 bits. A CPU without VNNI adds two products in 16 bits, which 2 x 255 x 127 would overflow."""
_JOINS = ("Add", "AveragePool", "Concat", "MaxPool")
"""Between convolutions these run in int8 too: going to float and back costs more than they do."""
_ACTIVATIONS = ("Clip", "Relu")


class Quantiser:
    """Calibrates once, and then makes the graph for any choice of layers."""

    def __init__(self, model: onnx.ModelProto, images: NDArray[np.uint8]) -> None:
        graph, layers = prepare(Graph.of(model))
        axes = {layer.input[0]: 1 if layer.op_type == "Conv" else -1 for layer in layers}
        axes |= dict.fromkeys(_int8_outputs(graph, {layer.output[0] for layer in layers}).values(), 1)
        self.graph, self.ranges = equalise(graph, layers, observe(graph, axes, images) if layers else {})
        self.macs = {layer.output[0]: self._macs(graph, layer) for layer in layers}
        """Each layer's multiply-accumulates for one image, by the name of its output."""

    def _macs(self, graph: Graph, layer: NodeProto) -> int:
        tensor = graph.after(layer, *_ACTIVATIONS) if layer.op_type == "Conv" else layer.input[0]
        return graph.constants[layer.input[1]].size * self.ranges[tensor].positions

    def model(self, layers: Collection[str]) -> onnx.ModelProto:
        """The graph with these layers in int8."""
        return _Rewrite(self.graph, self.ranges, set(layers)).run().model()


def _rounded_by_kernel(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Largest-remainder rounding, so that each kernel, along the last axis, keeps its sum.

    Neighbouring pixels are alike, so a kernel's errors would add up: an edge filter would respond to colour.
    """
    floors = np.floor(values)
    remainders = values - floors
    ranks = (-remainders).argsort(axis=-1, kind="stable").argsort(axis=-1)
    return floors + (ranks < np.rint(remainders.sum(axis=-1, keepdims=True)))


def _int8_outputs(graph: Graph, layers: Collection[str], measured: Collection[str] = ()) -> dict[str, str]:
    """For each node that gives int8, the tensor that is quantised: its output, or its activation's.

    A join may take a `measured` tensor that is in float, if a layer in int8 reads its result anyway.
    """
    outputs: dict[str, str] = {}
    quantised: set[str] = set()
    for node in graph.nodes:
        name, tensor = node.output[0], graph.after(node, *_ACTIVATIONS)
        if node.op_type in _JOINS and quantised.intersection(node.input):
            wanted = tensor in measured and any(one.output[0] in layers for one in graph.consumers[tensor])
            if not all(one in quantised or (wanted and one in measured) for one in node.input):
                continue
        elif node.op_type != "Conv" or name not in layers:
            continue
        outputs[name] = tensor
        quantised.add(tensor)
    return outputs


class _Rewrite:
    def __init__(self, graph: Graph, ranges: dict[str, Range], layers: set[str]) -> None:
        self.graph, self.ranges, self.layers = graph, ranges, layers
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[np.generic]] = {}
        self.outputs = _int8_outputs(graph, layers, ranges)
        self.quantised = set(self.outputs.values())
        # Concat and MaxPool are plain copies if both sides have one scale.
        self.scaled_like: dict[str, str] = {}
        for node in graph.nodes:
            tensor = self.outputs.get(node.output[0])
            if tensor and node.op_type == "MaxPool":
                self.scaled_like[tensor] = node.input[0]
            elif tensor and node.op_type == "Concat":
                lone = (one for one in node.input if len(graph.consumers[one]) == 1)
                self.scaled_like = dict.fromkeys(lone, tensor) | self.scaled_like

    def run(self) -> Graph:
        for node in self.graph.nodes:
            if node.output[0] in self.layers:
                self._layer(node)
            else:
                self.nodes.append(with_inputs(node, [self._input_of(node, one) for one in node.input]))
        return self.graph.changed(self.nodes, self.constants)

    def _input_of(self, node: NodeProto, tensor: str) -> str:
        """A tensor's name as the input of a join or a float node: after its QDQ pair, if it has one."""
        if tensor not in self.quantised and node.output[0] not in self.outputs:
            return tensor
        quantised = self._qdq(tensor)
        if node.op_type != "Conv":
            return quantised
        # ONNX Runtime would itself quantise a convolution that follows DequantizeLinear, so spell that out.
        whole, centred, plain = (f"{node.output[0]}.{part}" for part in ("whole", "centred", "plain"))
        self.constants[f"{centred}.zero_point"] = self.constants[f"{tensor}.zero_point"].astype(np.float32)
        self.nodes += [
            helper.make_node("Cast", [f"{tensor}.q"], [whole], to=onnx.TensorProto.FLOAT),
            helper.make_node("Sub", [whole, f"{centred}.zero_point"], [centred]),
            helper.make_node("Mul", [centred, f"{tensor}.scale"], [plain]),
        ]
        return plain

    def _parameters(self, tensor: str) -> tuple[np.float32, np.uint8]:
        """A tensor's scale and zero point in uint8."""
        while tensor in self.scaled_like:
            tensor = self.scaled_like[tensor]
        low, high = min(self.ranges[tensor].low.min(), 0), max(self.ranges[tensor].high.max(), 0)
        scale = np.float32((high - low) / 255 or 1)
        return scale, np.uint8(np.rint(-low / scale))

    def _qdq(self, tensor: str) -> str:
        """The output of a tensor's QuantizeLinear and DequantizeLinear pair, which is added on first use."""
        scale, zero_point, levels, result = (f"{tensor}.{end}" for end in ("scale", "zero_point", "q", "dq"))
        if scale not in self.constants:
            self.constants[scale], self.constants[zero_point] = map(np.array, self._parameters(tensor))
            self.nodes.append(helper.make_node("QuantizeLinear", [tensor, scale, zero_point], [levels]))
            self.nodes.append(helper.make_node("DequantizeLinear", [levels, scale, zero_point], [result]))
        return result

    def _constant(
        self, name: str, levels: NDArray[np.generic], scales: NDArray[np.float32], axis: int
    ) -> str:
        inputs = {
            f"{name}.q": levels,
            f"{name}.scale": scales,
            f"{name}.zero_point": np.zeros(scales.shape, levels.dtype),
        }
        self.constants |= inputs
        self.nodes.append(helper.make_node("DequantizeLinear", list(inputs), [f"{name}.dq"], axis=axis))
        return f"{name}.dq"

    def _layer(self, layer: NodeProto) -> None:
        graph, is_conv = self.graph, layer.op_type == "Conv"
        weight, input_scale = grouped_weight(graph, layer), self._parameters(layer.input[0])[0]
        scales = np.abs(weight).max(axis=(2, 3)) / _LARGEST_WEIGHT
        if is_conv:  # the bias's scale is the product of the two, and it must fit int32
            bias = graph.constants[layer.input[2]]
            scales = np.maximum(scales, np.abs(bias).reshape(scales.shape) / (input_scale * 2**30))
        scales = scales.clip(min=1e-20)[:, :, None, None]
        levels = _rounded_by_kernel(weight / scales)
        # Bias correction (Nagel et al., 2019): rounding the weights shifts each output's mean.
        means = self.ranges[layer.input[0]].mean.reshape(len(weight), -1)
        shift = np.einsum("goik,gi->go", levels * scales - weight, means).ravel()

        scales, stored = scales.ravel(), ungrouped(graph, layer, levels.astype(np.int8))
        inputs = [
            self._qdq(layer.input[0]),
            self._constant(layer.input[1], stored, scales, 0 if is_conv else 1),
        ]
        if is_conv:
            bias_levels = np.rint((bias - shift) / (input_scale * scales)).astype(np.int32)
            inputs.append(self._constant(layer.input[2], bias_levels, input_scale * scales, 0))
        elif (bias_name := f"{layer.output[0]}.bias") in graph.constants:
            self.constants[bias_name] = graph.constants[bias_name] - shift
        self.nodes.append(with_inputs(layer, inputs))
