"""What a graph does after its last layer: post-processing, and an export's integer arithmetic."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import MAX_SHIFT

from ..nodes import attributes

POST_PROCESSING = {
    "ArgMax",
    "Greater",
    "GreaterOrEqual",
    "Hardmax",
    "LogSoftmax",
    "Sigmoid",
    "Softmax",
    "TopK",
}
# These go with the post-processing that they follow.
_REPACKING = {
    *("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"),
    *("Clip", "DequantizeLinear", "IntQuant", "Log", "Quant", "QuantizeLinear", "Round"),
}
# Multiply, add, and divide rounding down. ONNX's own Div rounds towards zero.
INTEGER_TAIL = ("Cast", "Mul", "Add", "Mod", "Sub", "Div", "Cast")


class DroppedNodes(NamedTuple):
    """The file's `output` is what `nodes` make of a tensor, in order."""

    output: str
    nodes: Sequence[NodeProto]


def find_post_processing(graph: GraphProto, droppable: Collection[str]) -> dict[str, list[DroppedNodes]]:
    """Each tensor ahead of any post-processing, with what leads from it to the `droppable` outputs."""
    producers = {name: node for node in graph.node for name in node.output}
    ends: dict[str, list[DroppedNodes]] = {}
    for output in graph.output:
        tensor = end = output.name
        passed: list[NodeProto] = []
        dropped = passed
        # Bounded, since nothing has yet checked that the graph has no cycle.
        for _ in graph.node if output.name in droppable else ():
            node = producers.get(tensor)
            if not node or not node.input or node.op_type not in POST_PROCESSING | _REPACKING:
                break
            tensor, passed = node.input[0], [node, *passed]
            if node.op_type in POST_PROCESSING:
                end, dropped = tensor, passed
        ends.setdefault(end, []).append(DroppedNodes(str(output.name), dropped))
    return ends


def needed_nodes(graph: GraphProto, outputs: Iterable[str], given: Collection[str] = ()) -> list[NodeProto]:
    """Those that compute `outputs`, from the input or from the `given` tensors."""
    wanted, nodes = set(outputs).difference(given), []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(name for name in node.input if name and name not in given)
            nodes.append(node)
    return nodes[::-1]


def integer_tail(
    graph: GraphProto, constants: Mapping[str, Array], output: str
) -> tuple[str, list[Array]] | None:
    """If `output` ends as `bitvgg export` ends its scores: the tensor of sums, and their three terms."""
    tail = needed_nodes(graph, [output])[-len(INTEGER_TAIL) :]
    if tuple(node.op_type for node in tail) != INTEGER_TAIL:
        return None
    widen, multiply, add, remainder, subtract, divide, narrow = tail
    terms = [constants.get(node.input[1], np.empty(0)) for node in (multiply, add, remainder, divide)]
    sources = [node.output[0] for node in (widen, multiply, add, add, subtract, divide)]
    if not (
        [node.input[0] for node in tail[1:]] == sources
        and subtract.input[1] == remainder.output[0]
        and [attributes(node) for node in (widen, remainder, narrow)]
        == [{"to": TensorProto.INT64}, {}, {"to": TensorProto.INT32}]
        and all(term.dtype == np.int64 and term.shape == terms[0].shape for term in terms)
        and np.array_equal(terms[2], terms[3])
        and np.isin(terms[3], 1 << np.arange(MAX_SHIFT + 1, dtype=np.int64)).all()
    ):
        return None
    return widen.input[0], [terms[0], terms[1], np.log2(terms[3]).round().astype(np.int64)]
