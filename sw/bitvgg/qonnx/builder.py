"""Writing a sequential ONNX graph, node by node."""

from importlib import metadata
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from bitvgg_golden.model import Array, Shape

from .loading import QONNX_OPERATORS
from .nodes import QONNX_DOMAIN

OPSET = 13
IR_VERSION = 8


class GraphBuilder:
    """Each node takes the last one's output. `shape` and `kind` describe the next outputs, for one image."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.kind = shape, int(TensorProto.FLOAT)
        self.layer = "input"
        self.tensor = "image"
        self._graph = GraphProto(name="bitvgg", input=[self._described(self.tensor)])
        self._names: set[str] = set()

    def add(self, operator: str, *operands: Array | str, data_last: bool = False, **options: Any) -> str:
        """Apply `operator` to the last output and `operands`, which are constants or tensors' names."""
        name = self._fresh_name(operator)
        others = [self._input(f"{name}_{index}", operand) for index, operand in enumerate(operands, 1)]
        inputs = [*others, self.tensor] if data_last else [self.tensor, *others]
        self.tensor = self._node(name, operator, inputs, options)
        self._graph.value_info.append(self._described(self.tensor))
        return self.tensor

    def cast(self, kind: int) -> None:
        self.kind = kind
        self.add("Cast", to=kind)

    def affine(self, slope: Array, intercept: Array | int = 0) -> None:
        """A product and a sum per channel. hls4ml takes these as a batch normalisation, and not as a Mul."""
        terms = (np.full(self.shape[0], term, np.float32) for term in (slope, intercept, 0, 1))
        self.add("BatchNormalization", *terms, epsilon=0.0)

    def binary_weights(self, signs: Array) -> str:
        name = self._fresh_name("BipolarQuant")
        weights = self._input(f"{self.layer}_weights", signs.astype(np.float32))
        output = self._node(name, "BipolarQuant", [weights, self._input(f"{name}_1", scalar(1))], {})
        self._graph.value_info.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, signs.shape))
        return output

    def finish(self) -> ModelProto:
        graph = self._graph
        graph.node[-1].output[0] = "scores"
        del graph.value_info[-1]
        graph.output.append(self._described("scores"))
        return helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(QONNX_DOMAIN, 1)],
            producer_name="bitvgg",
            producer_version=metadata.version("bitvgg"),
        )

    def _fresh_name(self, operator: str) -> str:
        name, count = f"{self.layer}_{operator}", 1
        while name in self._names:
            count += 1
            name = f"{self.layer}_{operator}{count}"
        self._names.add(name)
        return name

    def _input(self, name: str, operand: Array | str) -> str:
        if isinstance(operand, str):
            return operand
        tensor = numpy_helper.from_array(operand, name)
        self._graph.initializer.append(tensor)
        self._graph.value_info.append(helper.make_tensor_value_info(name, tensor.data_type, operand.shape))
        return name

    def _node(self, name: str, operator: str, inputs: list[str], options: dict[str, Any]) -> str:
        domain = QONNX_DOMAIN if operator in QONNX_OPERATORS else None
        self._graph.node.append(
            helper.make_node(operator, inputs, [f"{name}_out"], name, domain=domain, **options)
        )
        return f"{name}_out"

    def _described(self, tensor: str) -> ValueInfoProto:
        return helper.make_tensor_value_info(tensor, self.kind, (1, *self.shape))


def scalar(value: float) -> Array:
    return np.array(value, np.float32)
