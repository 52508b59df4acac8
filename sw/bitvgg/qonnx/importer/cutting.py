"""A cleaned graph as the lowering cuts it: what each node would cost the host, and the parts on each side."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

from bitvgg_golden.maps import Array, Shape

from ...lowering.cutting import SourceOperation
from ...lowering.rules import Family
from ..cleaning import known_shapes, qonnx_errors
from ..nodes import attributes, describe
from .endings import needed_nodes
from .operators import reads


def source_operations(
    nodes: Sequence[NodeProto], shapes: Mapping[str, Shape], screened: Collection[str]
) -> Iterator[SourceOperation[str]]:
    """The host runs no node whose label is `screened`, and none whose size depends on the data."""
    # A QDQ graph quantizes again after each move. That is a part of the move, if it began with codes.
    on_codes: set[str] = set()
    moved: set[str] = set()
    for node in nodes:
        kind, label = node.op_type, describe(node)
        only_moves = kind != "Cast" and reads.families.get(kind) in (Family.LAYOUT, Family.CONCATENATION)
        if only_moves and on_codes.issuperset(node.input if kind == "Concat" else node.input[:1]):
            on_codes.update(node.output)
            moved.update(node.output)
        elif kind in ("QuantizeLinear", "DequantizeLinear"):
            on_codes.update(node.output)
            only_moves = node.input[0] in moved
            moved.update(node.output if only_moves else ())
        outputs = [name for name in node.output if name]
        is_sized = all(name in shapes for name in outputs)
        count = _multiplications(node, shapes)
        yield SourceOperation(
            label, node.input, outputs, count, only_moves, is_sized and label not in screened
        )


def part(
    model: ModelProto, outputs: Sequence[str], *, inputs: Sequence[str] = (), kept: Iterable[str] = ()
) -> ModelProto:
    """What makes `outputs` and the `kept` tensors, from `inputs` or else from the graph's own."""
    graph = model.graph
    values = {value.name: value for value in (*graph.input, *graph.value_info, *graph.output)}
    nodes = needed_nodes(graph, [*outputs, *kept], inputs)
    used = {name for node in nodes for name in (*node.input, *node.output)}
    inputs = inputs or [graph.input[0].name]
    inner = used.difference(inputs, outputs)
    own = helper.make_graph(
        nodes,
        "part",
        [values[name] for name in inputs],
        [values.get(name, ValueInfoProto(name=name)) for name in outputs],
        [tensor for tensor in graph.initializer if tensor.name in used],
        value_info=[value for name, value in values.items() if name in inner],
    )
    return helper.make_model(own, opset_imports=model.opset_import)


def whole_runs(model: ModelProto, values: Array, names: Sequence[str]) -> dict[str, Array]:
    """Those tensors, one row an input, from the graph just as it is. Its last batch is filled up."""
    given = model.graph.input[0].name
    shape, runs = known_shapes(model.graph)[given], []
    for start in range(0, len(values), shape[0]):
        rows = np.arange(start, start + shape[0]).clip(max=len(values) - 1)
        with qonnx_errors():
            tensors = execute_onnx(ModelWrapper(model), {given: values[rows].reshape(shape)}, True)
            runs.append({name: np.reshape(tensors[name], (shape[0], -1)) for name in names})
    return {name: np.concatenate([run[name] for run in runs])[: len(values)] for name in names}


def _multiplications(node: NodeProto, shapes: Mapping[str, Shape]) -> int:
    kind, size = node.op_type, math.prod(shapes.get(node.output[0], ()))
    if kind not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return size if kind == "Mul" else 0
    data, weights = (shapes.get(name) or (1,) for name in node.input[:2])
    if kind in ("Gemm", "MatMul"):
        return size * data[0 if attributes(node).get("transA") else -1]
    return math.prod(weights[1:]) * (size if kind == "Conv" else math.prod(data))
