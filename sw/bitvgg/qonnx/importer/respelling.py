"""Other spellings of a quantized graph, as plain operators between QuantizeLinear and DequantizeLinear."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from bitvgg_golden.maps import Array

from ...lowering.refusals import Refusal, Refusals
from ..cleaning import qonnx_errors
from ..nodes import ONNX_DOMAINS, attributes, describe, onnx_opset
from .endings import needed_nodes

MICROSOFT_DOMAIN = "com.microsoft"
_HAVE_QLINEAR = "Add AveragePool Concat Conv GlobalAveragePool LeakyRelu MatMul Mul Sigmoid Softmax"
# Each is the plain operator on what its integers stand for, and then a quantizer.
INTEGER_OPERATORS = {"QGemm": "Gemm", **{f"QLinear{plain}": plain for plain in _HAVE_QLINEAR.split()}}
_NIBBLES = {TensorProto.INT4: np.array([-8, 7], np.int8), TensorProto.UINT4: np.array([0, 15], np.uint8)}
_IR_VERSION = 10
# The first version whose Max and Min take bytes.
_BYTES_COMPARE = 12
# From this version on, a quantizer has an axis, and a softmax takes only one.
ONE_AXIS_OPSET = 13


def respell(file: ModelProto) -> dict[str, ModelProto]:
    """In place, keeping every tensor's name. Returns each integer operator as written, by its output."""
    graph, speller = file.graph, _Speller(file)
    nodes, kernels = [], {}
    for node in graph.node:
        try:
            spelled = list(speller.nodes(node))
        except (LookupError, TypeError, ValueError) as error:
            problem = f"its inputs or attributes are malformed ({error!r})"
            raise Refusals([Refusal(describe(node), problem, "export it again")]) from error
        if node.op_type in INTEGER_OPERATORS and spelled != [node]:
            kernels[node.output[0]] = speller.alone(node)
        nodes += spelled
    # NumPy has no type of four bits. Each quantizer to one has been given its clamp.
    for tensor in speller.constants.values():
        if tensor.data_type in _NIBBLES:
            with qonnx_errors():
                wide = numpy_helper.to_array(tensor).astype(_NIBBLES[tensor.data_type].dtype)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    spelled_graph = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(spelled_graph.node)
    graph.initializer.extend(speller.added)
    return kernels


class _Speller:
    def __init__(self, file: ModelProto) -> None:
        self.graph, self.opset = file.graph, onnx_opset(file)
        self.constants = {tensor.name: tensor for tensor in file.graph.initializer}
        self.varying = {value.name for value in file.graph.input} - self.constants.keys()
        for node in file.graph.node:
            if (
                node.op_type == "Constant"
                and node.output
                and [item.name for item in node.attribute] == ["value"]
            ):
                self.constants[node.output[0]] = node.attribute[0].t
            elif self.varying.intersection(node.input):
                self.varying.update(node.output)
        self.extremes = {
            node.output[0]: node
            for node in file.graph.node
            if node.op_type in ("Max", "Min") and node.domain in ONNX_DOMAINS and self.opset >= _BYTES_COMPARE
            if node.output and len(self.varying.intersection(node.input)) == len(node.input) == 2
        }
        self.added: list[TensorProto] = []

    def nodes(self, node: NodeProto) -> Iterator[NodeProto]:
        if node.domain not in (*ONNX_DOMAINS, MICROSOFT_DOMAIN):
            yield node
        elif node.op_type == "QuantizeLinear":
            yield from self._quantizer(node)
        elif node.op_type == "DequantizeLinear" and node.domain == MICROSOFT_DOMAIN:
            yield from self._real(node.input, node.output[0], node.name, attributes(node).get("axis", 1))
        elif node.op_type in INTEGER_OPERATORS and self._has_plain_form(node):
            yield from self._integer_operator(node)
        else:
            yield node

    def alone(self, node: NodeProto) -> ModelProto:
        """With its constants. Its inputs have no type yet."""
        given = [name for name in dict.fromkeys(node.input) if name in self.varying]
        nodes = needed_nodes(self.graph, node.output, given)
        used = {name for one in nodes for name in one.input}
        inputs, outputs = ([ValueInfoProto(name=name) for name in ends] for ends in (given, node.output))
        constants = [tensor for tensor in self.graph.initializer if tensor.name in used]
        return helper.make_model(
            helper.make_graph(nodes, "kernel", inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT_DOMAIN, 1)],
            ir_version=_IR_VERSION,
        )

    def _has_plain_form(self, node: NodeProto) -> bool:
        options = attributes(node)
        is_old = options.get("opset", self.opset) < ONE_AXIS_OPSET
        return not options.get("channels_last") and is_old == (self.opset < ONE_AXIS_OPSET)

    def _integer_operator(self, node: NodeProto) -> Iterator[NodeProto]:
        plain, names, result = INTEGER_OPERATORS[node.op_type], [*node.input, "", "", ""], node.output[0]
        options = {k: v for k, v in attributes(node).items() if k not in ("channels_last", "opset")}
        if plain == "Concat":
            starts, final = range(2, len(node.input), 3), 0
        elif plain in ("Add", "Conv", "Gemm", "MatMul", "Mul"):
            starts, final = range(0, 6, 3), 6 + (plain == "Gemm")
        else:
            starts, final = range(1), 3
        weights_axis = 0 if plain == "Conv" or options.get("transB") else -1
        reals = [f"{result}/operand {number}" for number in range(len(starts))]
        for start, real in zip(starts, reals, strict=True):
            yield from self._real(names[start : start + 3], real, real, weights_axis)
        if plain in ("Conv", "Gemm") and (bias := names[8 if plain == "Conv" else 6]):
            unit = self._array(names[1]) * self._array(names[4]) * np.float32(options.get("alpha", 1))
            reals.append(self._constant(f"{result}/bias", self._array(bias).astype(np.float32) * unit))
        terms = list(filter(None, names[final : final + 2]))
        yield helper.make_node(plain, reals, [f"{result}/real" if terms else result], node.name, **options)
        if len(terms) == 1:
            # The output's type is the first operand's.
            terms.append(self._constant(f"{result}/zero", np.zeros_like(self._array(names[starts[0] + 2]))))
        if terms:
            yield helper.make_node(
                "QuantizeLinear", [f"{result}/real", *terms], [result], f"{node.name}/output"
            )

    def _real(self, names: Sequence[str], output: str, name: str, axis: int) -> Iterator[NodeProto]:
        """Constants are worked out here, since older opsets have no scale for each channel."""
        names = list(filter(None, names))
        if not self.constants.keys() >= set(names):
            options: dict[str, Any] = {"axis": axis} if self.opset >= ONE_AXIS_OPSET else {}
            yield helper.make_node("DequantizeLinear", names, [output], name, **options)
            return
        whole, *terms = (self._array(one).astype(np.float32) for one in names)
        sizes = [-1 if other == axis % whole.ndim else 1 for other in range(whole.ndim)]
        scale, zero = (
            np.broadcast_to(term.reshape(sizes), whole.shape)
            for term in [*terms, np.zeros(1, np.float32)][:2]
        )
        self._constant(output, ((whole - zero) * scale).astype(np.float32))

    def _quantizer(self, node: NodeProto) -> Iterator[NodeProto]:
        options, result = attributes(node), node.output[0]
        zero = self.constants.get("".join(node.input[2:]))
        ends = _NIBBLES.get(zero.data_type if zero else options.get("output_dtype", 0))
        if self.opset < ONE_AXIS_OPSET:
            options.pop("axis", None)
        extreme = self.extremes.get(node.input[0])
        if ends is None and extreme and self._is_positive(node.input[1]):
            # Rounding keeps the order, so it can go first, and put both maps on one scale.
            parts = [f"{result}/operand {number}" for number in range(2)]
            for given, part in zip(extreme.input, parts, strict=True):
                yield helper.make_node(node.op_type, [given, *node.input[1:]], [part], part, **options)
            yield helper.make_node(extreme.op_type, parts, [result], f"{extreme.name}/rounded")
            return
        if ends is None:
            yield helper.make_node(node.op_type, node.input, [result], node.name, **options)
            return
        if "output_dtype" in options:
            options["output_dtype"] = helper.np_dtype_to_tensor_dtype(ends.dtype)
        yield helper.make_node(node.op_type, node.input, [f"{result}/wide"], node.name, **options)
        bounds = [self._constant(f"{result}/{end}", np.array(end)) for end in ends]
        yield helper.make_node("Clip", [f"{result}/wide", *bounds], [result], f"{node.name}/clamp")

    def _is_positive(self, name: str) -> bool:
        return name in self.constants and bool((self._array(name) > 0).all())

    def _array(self, name: str) -> Array:
        return numpy_helper.to_array(self.constants[name])

    def _constant(self, name: str, values: Array) -> str:
        self.added.append(numpy_helper.from_array(np.asarray(values), name))
        return name
