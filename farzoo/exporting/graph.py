"""An ONNX graph in a form that is cheap to copy and to change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: Sequence[NodeProto]
    """In topological order."""
    constants: dict[str, NDArray[Any]]
    original: onnx.ModelProto
    """Gives the inputs, the outputs, the shapes and the versions."""

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        return cls(list(model.graph.node), constants, model)

    @cached_property
    def consumers(self) -> dict[str, list[NodeProto]]:
        """The nodes that take each tensor."""
        consumers = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                consumers[name].append(node)
        return consumers

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """From shape inference, with 0 for a dynamic size."""
        inferred = self.original.graph.value_info
        return {one.name: [size.dim_value for size in one.type.tensor_type.shape.dim] for one in inferred}

    @property
    def image_channels(self) -> int:
        return int(self.original.graph.input[0].type.tensor_type.shape.dim[-1].dim_value)

    def upstream(self, tensors: Sequence[str]) -> list[NodeProto]:
        """The nodes that these tensors need, in order."""
        needed, nodes = set(tensors), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                nodes.append(node)
        return nodes[::-1]

    def after(self, node: NodeProto, *operators: str) -> str:
        """A node's output, or that of its only consumer if that is one of these operators."""
        consumers = self.consumers[node.output[0]]
        return (consumers[0] if len(consumers) == 1 and consumers[0].op_type in operators else node).output[0]

    def changed(self, nodes: Sequence[NodeProto], constants: dict[str, NDArray[Any]]) -> Self:
        return replace(self, nodes=nodes, constants=self.constants | constants)

    def model(self, outputs: Sequence[str] = ()) -> onnx.ModelProto:
        """With these outputs, or by default the original's. Unused nodes and constants are dropped."""
        source = self.original.graph
        declared = [onnx.ValueInfoProto(name=name) for name in outputs] or source.output
        nodes = self.upstream([output.name for output in declared])
        used = {name for node in nodes for name in node.input}
        constants = [
            numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in used
        ]
        return helper.make_model(
            helper.make_graph(nodes, source.name, source.input, declared, constants),
            opset_imports=self.original.opset_import,
            ir_version=self.original.ir_version,
        )


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(one) for one in node.attribute if one.name == name), default)


def with_inputs(node: NodeProto, inputs: Sequence[str]) -> NodeProto:
    return NodeProto(
        op_type=node.op_type, domain=node.domain, attribute=node.attribute, input=inputs, output=node.output
    )
