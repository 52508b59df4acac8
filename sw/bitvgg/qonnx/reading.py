"""Reading a cleaned graph node by node. A refused node gets a stand-in, so the rest is judged too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from bitvgg_golden import Output
from bitvgg_golden.maps import Array, Shape

from .cleaning import known_shapes
from .endings import integer_tail, needed_nodes
from .input_codes import input_tensor
from .network import Network, stand_in
from .nodes import Refusal
from .operators import READERS, Call
from .outputs import make_output, port_type
from .tensors import GraphInput, Tensor, channels_first

_ADVICE = {
    ("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"): (
        "quantize with quantize_static and QuantFormat.QDQ"
    ),
    ("ConvTranspose",): "use nearest-neighbour upsampling and a convolution",
    ("Elu", "Gelu", "HardSwish", "Mish", "PRelu", "Selu", "Softplus"): "use a Relu",
    ("GroupNormalization", "InstanceNormalization", "LayerNormalization", "LRN"): "use batch normalisation",
    ("Sign",): "use a 1-bit quantizer, which never gives zero",
    ("Slice", "Split"): "give each part a convolution of its own, or make the whole map an output",
}


def read_graph(graph: GraphProto, network: Network, names: Sequence[str], scores: int | None) -> list[Output]:
    """Make the network's layers, and return its outputs under those `names`. Number `scores` has classes."""
    return _Reader(graph, network).read(names, scores)


class _Reader:
    def __init__(self, graph: GraphProto, network: Network) -> None:
        self.graph, self.network = graph, network
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.shapes = known_shapes(graph)
        self.types = {
            value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)
        }
        self.batch = self.shapes[graph.input[0].name][0]
        self.ends = [
            integer_tail(graph, self.constants, output.name) or (output.name, None) for output in graph.output
        ]
        self.nodes = needed_nodes(graph, (name for name, _ in self.ends))
        self.uses = Counter(
            [*(name for node in self.nodes for name in node.input), *(name for name, _ in self.ends)]
        )
        self.tensors: dict[str, Tensor] = {}

    def read(self, names: Sequence[str], scores: int | None) -> list[Output]:
        weighted = [node.input[0] for node in self.nodes if node.op_type in ("Conv", "Gemm", "MatMul")]
        early = {node.output[0] for node in needed_nodes(self.graph, weighted)}
        screened = {refusal.node.name for refusal in self.network.refusals if refusal.node}
        first = self.graph.input[0].name
        self._keep(input_tensor(self.network.plan, first), first)
        for node in self.nodes:
            try:
                tensor = None if node.name in screened else self._read_node(node, node.output[0] not in early)
            except Refusal as refusal:
                self.network.refusals.append(refusal)
                tensor = None
            if tensor := tensor or self._stand_in(node):
                self._keep(tensor, node.output[0])
        outputs, producers = [], {node.output[0]: node for node in self.nodes}
        for number, (name, output, (end, terms)) in enumerate(
            zip(names, self.graph.output, self.ends, strict=True)
        ):
            try:
                if end in self.tensors and end in producers:
                    port = Output(0, output.name, dtype=port_type(self._dtype(output.name)))
                    port = make_output(
                        self.network, producers[end], self.tensors[end], port, terms, number == scores
                    )
                    outputs.append(replace(port, name=name))
                elif not self.network.refusals:
                    raise Refusal(None, f"output {name!r} is not computed from the input", "remove it")
            except Refusal as refusal:
                self.network.refusals.append(refusal)
        return outputs

    def _keep(self, tensor: Tensor, name: str) -> None:
        tensor = tensor.named(name)
        is_input = isinstance(tensor.origin, GraphInput)
        if self.uses[name] > 1 and (is_input or (tensor.has_quantizer and not tensor.border)):
            tensor = self.network.sealed(tensor)
        self.tensors[name] = tensor

    def _read_node(self, node: NodeProto, is_last: bool) -> Tensor | None:
        """None if it follows a refusal that left no shape."""
        if node.op_type not in READERS:
            advice = next((text for names, text in _ADVICE.items() if node.op_type in names), None)
            raise Refusal(node, "the engine has no such operation", advice or "build the network without it")
        operands: list[Tensor | Array | None] = [
            self.tensors.get(name) or self.constants.get(name) for name in node.input
        ]
        if any(name and operand is None for name, operand in zip(node.input, operands, strict=True)):
            return None
        if len(node.output) != 1:
            raise Refusal(node, f"it has {len(node.output)} outputs", "export the network in evaluation mode")
        if not any(isinstance(operand, Tensor) for operand in operands):
            raise Refusal(
                node, "it computes a constant in a way that is not folded", "export with constant folding"
            )
        if not (sizes := self._sizes(node)):
            advice = "check that its sizes fit its input, and keep the batch as the first axis"
            raise Refusal(node, "its output has no fixed shape of one row per input", advice)
        try:
            call = Call(node, operands, sizes, self._dtype(node.output[0]), is_last, self.network)
            return READERS[node.op_type](call)
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise Refusal(
                node, f"its inputs or attributes are malformed ({error!r})", "export it again"
            ) from error

    def _sizes(self, node: NodeProto) -> Shape | None:
        shape = self.shapes.get(node.output[0], ())
        return shape[1:] if shape[:1] == (self.batch,) else None

    def _dtype(self, name: str) -> np.dtype[Any]:
        return helper.tensor_dtype_to_np_dtype(self.types[name])

    def _stand_in(self, node: NodeProto) -> Tensor | None:
        sizes = self._sizes(node)
        given = [self.tensors[name] for name in node.input if name in self.tensors]
        if not (sizes and given) or min(sizes) < 1 or len(sizes) > 3:
            return None
        if given[0].places.shape == sizes and not given[0].border:
            return Tensor("", stand_in(given[0].channels), given[0].shape, given[0].places)
        shape = sizes if len(sizes) == 1 else (1, *sizes[1:], sizes[0])[-3:]
        return Tensor("", stand_in(sizes[0]), shape, channels_first(shape).reshape(sizes))
