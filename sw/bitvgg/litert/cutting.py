"""A graph as the lowering cuts it: where it ends, and what each operator would cost the host."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..importing.endings import Ending
from ..importing.naming import checked_names
from ..lowering.cutting import SourceOperation
from ..lowering.rules import Family
from ..tails.on_litert import DETECTION_OPERATOR
from . import edges
from .graph import Operator, StoredGraph, StoredTensor
from .operators import reads
from .screening import BYTES
from .writing import part_file

_WEIGHTED = ("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL")
# A converter joins the names of all that it fuses, with semicolons.
_PLAIN_NAME = re.compile(r"[^,;\s]{1,80}")


def tensor_names(graph: StoredGraph) -> dict[StoredTensor, str]:
    """What `--outputs` calls each. One that has no plain name of its own goes by its number."""
    tensors = [tensor for operator in graph.operators for tensor in operator.outputs]
    uses = Counter([*graph.outputs, *(tensor.name for tensor in tensors)])

    def is_usable(name: str) -> bool:
        return uses[name] == 1 and bool(_PLAIN_NAME.fullmatch(name))

    return {one: one.name if is_usable(one.name) else f"tensor_{one.number}" for one in tensors}


def ended_at(graph: StoredGraph, names: Sequence[str]) -> StoredGraph:
    """With those outputs, and without the operators that they do not need."""
    own = tensor_names(graph)
    known = {tensor.name: tensor for tensor in own if tensor.name}
    known |= {name: tensor for tensor, name in own.items()} | graph.outputs
    outputs = {name: known[name] for name in checked_names(names, known)}
    labels = {
        name: stated
        for name, tensor in outputs.items()
        for old, stated in graph.labels.items()
        if graph.outputs[old] is tensor
    }
    content = part_file(graph, graph.inputs, list(outputs.values()))
    operators = tuple(needed_operators(graph.operators, outputs.values()))
    return replace(graph, content=content, operators=operators, outputs=outputs, labels=labels)


def final_output(graph: StoredGraph, name: str, is_authors: bool) -> edges.GraphOutput:
    """An ending is dropped only from an output that the author made, and only if the answer survives."""
    output = edges.graph_output(graph, name)
    dropped, tensor = list(output.dropped), output.tensor
    if not is_authors or output.ending.needs_tail:
        return replace(output, tensor=output.final, dropped=(), ending=Ending(()))
    # After a tail in floats, a cast or a reshape is a part of it.
    while output.tensor.dtype not in BYTES and dropped and dropped[0].kind not in edges.POST_PROCESSING:
        tensor = dropped.pop(0).output
    return replace(output, tensor=tensor, dropped=dropped, ending=output.ending if dropped else Ending(()))


def needed_operators(operators: Sequence[Operator], tensors: Iterable[StoredTensor]) -> list[Operator]:
    wanted, needed = set(tensors), []
    for operator in reversed(operators):
        if wanted.intersection(operator.outputs):
            wanted.update(operator.inputs)
            needed.append(operator)
    return needed[::-1]


def data_operators(graph: StoredGraph, tensors: Iterable[StoredTensor]) -> list[Operator]:
    """Those that are needed, but for the ones that only work out sizes."""
    sizes: set[StoredTensor] = set()
    for operator in filter(edges.computes_sizes, graph.operators):
        if operator.kind == "SHAPE" or all(one.is_constant or one in sizes for one in operator.inputs):
            sizes.update(operator.outputs)
    return needed_operators([one for one in graph.operators if sizes.isdisjoint(one.outputs)], tensors)


def source_operation(operator: Operator) -> SourceOperation[StoredTensor]:
    family = reads.families.get(operator.kind)
    return SourceOperation(
        str(operator),
        operator.inputs,
        operator.outputs,
        _multiplications(operator),
        family in (Family.LAYOUT, Family.CONCATENATION),
        _suits_host(operator),
    )


def _suits_host(operator: Operator) -> bool:
    kind, types = operator.kind, [tensor.dtype for tensor in operator.inputs]
    if kind in _WEIGHTED and "float32" in types and {*types} & {*BYTES, "int4"}:
        return False
    # Only the builtin operators' names are capitals.
    return DETECTION_OPERATOR in kind or (kind.isupper() and kind not in ("IF", "CALL_ONCE"))


def _multiplications(operator: Operator) -> int:
    kind, inputs, size = operator.kind, operator.inputs, operator.output.size
    if kind not in _WEIGHTED or len(inputs) < 2 or not inputs[1].shape:
        return size if kind == "MUL" else 0
    weights = inputs[1].shape
    if kind == "TRANSPOSE_CONV":
        return math.prod(weights[:-1]) * inputs[:3][-1].size
    if kind == "BATCH_MATMUL":
        return size * weights[-2:][-1 if getattr(operator.options, "adjY", False) else 0]
    return size * math.prod(weights[:-1] if kind in ("DEPTHWISE_CONV_2D", "CONV_3D") else weights[1:])
