"""Writing an ONNX graph, node by node."""

from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.weights import weight_bits

from ...onnx_safety import QONNX_DOMAIN, QONNX_OPERATORS

OPSET = 13
IR_VERSION = 8


class Written(NamedTuple):
    """A tensor of the graph, with its shape for one input."""

    name: str
    shape: Shape


class NodeWriter:
    """Each node takes the last one's output. `shape` and `kind` describe the next outputs, for one input."""

    def __init__(self, name: str, shape: Shape) -> None:
        self.shape, self.kind = shape, int(TensorProto.FLOAT)
        self.layer = "input"
        self.tensor = name
        self._graph = GraphProto(name="bitvgg", input=[self._described(self.tensor)])
        self._names: set[str] = set()

    @property
    def last(self) -> Written:
        return Written(self.tensor, self.shape)

    def resume(self, written: Written) -> None:
        """Go on from an earlier tensor of floats."""
        self.tensor, self.shape, self.kind = *written, int(TensorProto.FLOAT)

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

    def affine(self, slope: Array | float, intercept: Array | float = 0) -> None:
        """A product and a sum per channel. hls4ml takes these as a batch normalisation, and not as a Mul."""
        terms = (np.full(self.shape[0], term, np.float32) for term in (slope, intercept, 0, 1))
        self.add("BatchNormalization", *terms, epsilon=0.0)

    def along_channels(self, values: Array) -> Array:
        return values.reshape(-1, *[1] * (len(self.shape) - 1))

    def weights(self, values: Array) -> str:
        """Whole `values`, behind the quantizer that tells other tools their width."""
        bits = weight_bits(values)
        operator = "BipolarQuant" if bits == 1 else "Quant"
        name = self._fresh_name(operator)
        operands = [
            self._input(f"{name}_{index}", scalar(term))
            for index, term in enumerate((1, 0, bits)[: 1 if bits == 1 else 3], 1)
        ]
        options = (
            {}
            if bits == 1
            else {"signed": 1, "narrow": int(values.min() > -(2 ** (bits - 1))), "rounding_mode": "ROUND"}
        )
        source = self._input(f"{self.layer}_weights", values.astype(np.float32))
        output = self._node(name, operator, [source, *operands], options)
        self._graph.value_info.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, values.shape))
        return output

    def finish(self, outputs: dict[str, str]) -> ModelProto:
        """`outputs` gives each output tensor its name."""
        graph = self._graph
        for node in graph.node:
            node.input[:] = [outputs.get(name, name) for name in node.input]
            node.output[:] = [outputs.get(name, name) for name in node.output]
        for tensor, name in outputs.items():
            value = next(value for value in graph.value_info if value.name == tensor)
            graph.output.add(name=name, type=value.type)
            graph.value_info.remove(value)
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


def nchw(shape: Shape) -> Shape:
    return (shape[-1], *shape[:-1])
