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
    """In the order in which they run."""
    constants: dict[str, NDArray[Any]]
    original: onnx.ModelProto
    """Gives the inputs, the outputs, the shapes and the versions."""

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        return cls(list(model.graph.node), constants, model)

    @cached_property
    def readers(self) -> dict[str, list[NodeProto]]:
        """The nodes that take each tensor."""
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                readers[name].append(node)
        return readers

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """As the exporter noted them, with 0 for a size that varies."""
        noted = self.original.graph.value_info
        return {one.name: [size.dim_value for size in one.type.tensor_type.shape.dim] for one in noted}

    def upstream(self, tensors: Sequence[str]) -> list[NodeProto]:
        """The nodes that these tensors need, in order."""
        needed, nodes = set(tensors), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                nodes.append(node)
        return nodes[::-1]

    def after(self, node: NodeProto, *kinds: str) -> str:
        """A node's output, or that of the node which alone takes it, if that is of one of these kinds."""
        readers = self.readers[node.output[0]]
        return (readers[0] if len(readers) == 1 and readers[0].op_type in kinds else node).output[0]

    def changed(self, nodes: Sequence[NodeProto], constants: dict[str, NDArray[Any]]) -> Self:
        return replace(self, nodes=nodes, constants=self.constants | constants)

    def model(self, outputs: Sequence[str] = ()) -> onnx.ModelProto:
        """With the usual outputs or else these, and without all that they do not need."""
        source = self.original.graph
        gives = [onnx.ValueInfoProto(name=name) for name in outputs] or source.output
        nodes = self.upstream([output.name for output in gives])
        used = {name for node in nodes for name in node.input}
        constants = [
            numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in used
        ]
        return helper.make_model(
            helper.make_graph(nodes, source.name, source.input, gives, constants),
            opset_imports=self.original.opset_import,
            ir_version=self.original.ir_version,
        )


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(one) for one in node.attribute if one.name == name), default)


def with_inputs(node: NodeProto, inputs: Sequence[str]) -> NodeProto:
    return NodeProto(
        op_type=node.op_type, domain=node.domain, attribute=node.attribute, input=inputs, output=node.output
    )
