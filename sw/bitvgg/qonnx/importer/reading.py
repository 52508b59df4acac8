"""Reading a cleaned graph node by node. A refused node gets a stand-in, so the rest is judged too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from bitvgg_golden import Output
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.ports import DTYPES

from ...lowering import rules
from ...lowering.builder import Builder
from ...lowering.coding import sealed
from ...lowering.cutting import SourceGraph
from ...lowering.outputs import End, output
from ...lowering.refusals import Refusal
from ...lowering.tensors import GraphInput, Tensor, channels_first
from ..cleaning import known_shapes
from ..nodes import describe
from .cutting import source_operations
from .endings import POST_PROCESSING, integer_tail, needed_nodes
from .operators import Call, reads

_WITH_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def read_graph(
    model: ModelProto, builder: Builder, first: Tensor, names: Sequence[str], scores: int | None
) -> SourceGraph[str]:
    """From its input `first` to its outputs, under those `names`. Number `scores` has classes."""
    return _NodeReader(model, builder).read(first, names, scores)


class _NodeReader:
    def __init__(self, model: ModelProto, builder: Builder) -> None:
        graph = self.graph = model.graph
        self.builder, self.opset = builder, model.opset_import[0].version
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.shapes = known_shapes(graph)
        self.types = {
            value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)
        }
        self.batch = self.shapes[graph.input[0].name][0]
        self.ends = [
            integer_tail(graph, self.constants, end.name) or (end.name, None) for end in graph.output
        ]
        self.nodes = needed_nodes(graph, (name for name, _ in self.ends))
        self.uses = Counter(
            [*(name for node in self.nodes for name in node.input), *(name for name, _ in self.ends)]
        )
        self.tensors: dict[str, Tensor] = {}

    def read(self, first: Tensor, names: Sequence[str], scores: int | None) -> SourceGraph[str]:
        builder, weighted = (
            self.builder,
            [node.input[0] for node in self.nodes if node.op_type in _WITH_WEIGHTS],
        )
        early = {node.output[0] for node in needed_nodes(self.graph, weighted)}
        screened = self._screened()
        self._keep(self.graph.input[0].name, first)
        for node in self.nodes:
            made: Sequence[Tensor] = ()
            with builder.reading(describe(node)):
                made = (
                    () if describe(node) in screened else self._read_node(node, node.output[0] not in early)
                )
            for name, given in zip_longest(node.output, made):
                if tensor := given or self._stand_in(node, name):
                    self._keep(name, tensor)

        finals = [end for end, _ in self.ends]

        def end(tensor: str, number: int | None) -> End:
            if number is None:
                require(self._dtype(tensor).name in DTYPES, "the tail cannot read it")
                return self._end(tensor, tensor, f"{tensor}/cut" if tensor in names else tensor)
            given, terms = self.graph.output[number].name, self.ends[number][1]
            return self._end(tensor, given, names[number], number == scores, terms)

        operations = list(source_operations(self.nodes, self.shapes, screened))
        named = dict(zip(finals, names, strict=True))
        return SourceGraph(self.graph.input[0].name, operations, finals, end, lambda t: named.get(t, t))

    def _screened(self) -> set[str]:
        """The labels of the nodes that stand in for those which loading refused."""
        labels = set()
        for refusal in self.builder.refusals:
            for node in self.nodes:
                if node.op_type == "Identity" and refusal.label.startswith(f"node {node.name!r} ("):
                    refusal.is_limit, refusal.met_at = True, describe(node)
                    labels.add(describe(node))
        return labels

    def _end(
        self,
        tensor: str,
        given: str,
        name: str,
        is_scores: bool = False,
        terms: Sequence[Array] | None = None,
    ) -> End:
        """`tensor`, with any integer `terms`, is the graph's `given`, and the model's `name`."""
        if tensor not in self.tensors or tensor == self.graph.input[0].name:
            raise Refusal("", f"output {name!r} is not computed from the input", "remove it")
        dtype = self._dtype(given).name
        port = Output(0, given, dtype=dtype if dtype in DTYPES else "float32")
        node, port = output(
            self.builder, self.tensors[tensor], port, splits_logit=is_scores, integer_terms=terms
        )
        return node, replace(port, name=name)

    def _keep(self, name: str, tensor: Tensor) -> None:
        tensor = tensor.named(name)
        is_input = isinstance(tensor.origin, GraphInput)
        if self.uses[name] > 1 and (is_input or (tensor.has_quantizer and not tensor.border)):
            tensor = sealed(self.builder, tensor) if _is_on_a_grid(tensor) else tensor
        self.tensors[name] = tensor

    def _read_node(self, node: NodeProto, is_last: bool) -> Sequence[Tensor]:
        """Nothing, if it follows a refusal that left no shape."""
        if node.op_type not in reads.functions:
            raise (
                rules.LAST_SOFTMAX.refusal() if node.op_type in POST_PROCESSING else rules.unknown_operation()
            )
        operands: list[Tensor | Array | None] = [
            self.tensors.get(name) or self.constants.get(name) for name in node.input
        ]
        if any(name and operand is None for name, operand in zip(node.input, operands, strict=True)):
            return ()
        if not any(isinstance(operand, Tensor) for operand in operands):
            raise Refusal(
                "",
                "it computes a constant in a way that is not folded",
                "export with constant folding",
                is_limit=True,
            )
        sizes = [own for own in map(self._sizes, node.output) if own is not None]
        if len(sizes) < len(node.output):
            advice = "check that its sizes fit its input, and keep the batch as the first axis"
            raise Refusal("", "its output has no fixed shape of one row per input", advice, is_limit=True)
        call = Call(self.builder, node, operands, sizes, self._dtype(node.output[0]), is_last, self.opset)
        try:
            made = reads.functions[node.op_type](call)
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise Refusal(
                "", f"its inputs or attributes are malformed ({error!r})", "export it again"
            ) from error
        made = [made] if isinstance(made, Tensor) else made
        found = [tensor.places.shape for tensor in made]
        require(found == sizes, f"it makes sizes {found}, where the graph has {sizes}; export it again")
        return made

    def _sizes(self, name: str) -> Shape | None:
        shape = self.shapes.get(name, ())
        return shape[1:] if shape[:1] == (self.batch,) and min(shape) > 0 else None

    def _dtype(self, name: str) -> np.dtype[Any]:
        return helper.tensor_dtype_to_np_dtype(self.types[name])

    def _stand_in(self, node: NodeProto, name: str) -> Tensor | None:
        sizes, given = self._sizes(name), [self.tensors[one] for one in node.input if one in self.tensors]
        if not (sizes and given) or len(sizes) > 3:
            return None
        if given[0].places.shape == sizes and not given[0].border:
            return Tensor(self.builder.stand_in(given[0].shape), given[0].shape, given[0].places)
        shape = sizes if len(sizes) == 1 else (1, *sizes[1:], sizes[0])[-3:]
        return Tensor(self.builder.stand_in(shape), shape, channels_first(shape).reshape(sizes))


def _is_on_a_grid(tensor: Tensor) -> bool:
    """A curve's values are not, until their quantizer. Each reader then makes its own table."""
    bends = [step for step in tensor.steps if step.levels is not None or not step.even]
    return not bends or bends[-1].levels is not None or isinstance(tensor.origin, GraphInput)
