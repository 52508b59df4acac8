"""The nodes that import drops from a graph's end: what each does, and what they make of the last layer."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from qonnx.core.onnx_exec import execute_onnx

from bitvgg_golden.maps import Array

from ...importing.endings import Ending, EndingKind, EndingStep, ending_advice, judge_ending
from ...lowering.refusals import Refusal
from ..cleaning import clean, known_shapes, qonnx_errors
from ..nodes import attributes, describe
from .endings import DroppedNodes, needed_nodes
from .loading import OnnxFile
from .respelling import ONE_AXIS_OPSET

# An ending may lose the batch axis, so it runs at the file's own batch size, and so on few of each batch.
ANSWERS_COMPARED = 32
_KINDS = {
    "Sigmoid": EndingKind.SIGMOID,
    "Log": EndingKind.LOG,
    "Round": EndingKind.ROUND,
    "QuantizeLinear": EndingKind.QUANTIZE,
}
_KEEP_FRACTIONS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def with_endings(source: OnnxFile, outputs: Collection[str]) -> OnnxFile:
    """Its graph goes on to those of the file's `outputs`."""
    dropped: dict[str, list[DroppedNodes]] = {}
    for tensor, chain in ((tensor, chain) for tensor, chains in source.dropped.items() for chain in chains):
        end, kept = (chain.output, chain._replace(nodes=())) if chain.output in outputs else (tensor, chain)
        dropped.setdefault(end, []).append(kept)
    model = ModelProto()
    model.CopyFrom(source.model)
    del model.graph.node[:], model.graph.output[:]
    model.graph.node.extend(needed_nodes(source.whole, dropped))
    model.graph.output.extend(ValueInfoProto(name=name) for name in dropped)
    return replace(source, model=model, dropped=dropped)


class PostProcessing:
    """It follows `head`, which is the cleaned graph of `source`."""

    def __init__(self, source: OnnxFile, head: ModelProto) -> None:
        self.refusals: list[Refusal] = []
        self._endings: dict[str, dict[str, Ending]] = {tensor: {} for tensor in source.dropped}
        self._shapes = known_shapes(head.graph)
        chains = [
            (tensor, chain)
            for tensor, some in source.dropped.items()
            for chain in some
            if chain.nodes and tensor in self._shapes
        ]
        if not chains:
            return
        nodes = needed_nodes(source.whole, (chain.output for _, chain in chains), source.dropped)
        used = {name for node in nodes for name in node.input}
        graph = helper.make_graph(
            nodes,
            "post-processing",
            [value for value in (*head.graph.output, *head.graph.input[:1]) if value.name in used],
            [ValueInfoProto(name=chain.output) for _, chain in chains],
            [tensor for tensor in source.model.graph.initializer if tensor.name in used],
        )
        self._model = clean(helper.make_model(graph, opset_imports=source.model.opset_import))
        self._opset = source.model.opset_import[0].version
        self._shapes.update(known_shapes(self._model.graph))
        self._constants = {tensor.name: tensor for tensor in self._model.graph.initializer}
        for tensor, chain in chains:
            self._endings[tensor][chain.output] = self._judged(tensor, chain)

    @property
    def needing_tails(self) -> set[str]:
        """The file's outputs whose post-processing cannot be dropped."""
        return {name for some in self._endings.values() for name, one in some.items() if one.needs_tail}

    def endings(self, tensor: str) -> list[Ending]:
        return list(self._endings[tensor].values())

    def answers(self, tensors: Mapping[str, Array]) -> list[tuple[Ending, Array, Array]]:
        """Each vector's endings, with some of its rows in `tensors` and the file's own output for those."""
        wanted = [
            (tensor, output, ending)
            for tensor, endings in self._endings.items()
            for output, ending in endings.items()
            if tensor in tensors and self._is_vector(tensor)
        ]
        if not wanted:
            return []
        count, batch = min(len(tensors[wanted[0][0]]), ANSWERS_COMPARED), self._shapes[wanted[0][0]][0]
        given = [value.name for value in self._model.graph.input if value.name in tensors]
        runs = []
        for start in range(0, count, batch):
            rows = np.arange(start, start + batch).clip(max=count - 1)
            with qonnx_errors():
                runs.append(execute_onnx(self._model, {name: tensors[name][rows] for name in given}))
        return [
            (
                ending,
                tensors[tensor][:count].reshape(count, -1),
                np.concatenate([np.reshape(run[output], (batch, -1)) for run in runs])[:count],
            )
            for tensor, output, ending in wanted
        ]

    def _is_vector(self, tensor: str) -> bool:
        sides = self._shapes[tensor][1:]
        return math.prod(sides) == max(sides, default=1)

    def _judged(self, tensor: str, chain: DroppedNodes) -> Ending:
        results = [*(node.input[0] for node in chain.nodes[1:]), chain.output]
        steps = [
            step for pair in zip(chain.nodes, results, strict=True) for step in self._steps(*pair, tensor)
        ]
        ending = judge_ending(steps, math.prod(self._shapes[tensor][1:]), self._is_vector(tensor))
        if ending.problem:
            step, problem = ending.problem
            self.refusals.append(Refusal(step.origin, problem, ending_advice(tensor)))
        return replace(ending, roundings=tuple(filter(None, map(self._rounding, chain.nodes))))

    def _rounding(self, node: NodeProto) -> tuple[float, float, float] | None:
        """A quantizer's step, least and greatest value."""
        options = attributes(node)
        if node.op_type == "QuantizeLinear":
            zeros = self._constants.get(node.input[2]) if len(node.input) > 2 else None
            kind = zeros.data_type if zeros else options.get("output_dtype") or TensorProto.UINT8
            name = TensorProto.DataType.Name(kind)
            is_signed, bits = name.startswith("INT"), float(name.partition("INT")[2] or math.nan)
        elif node.op_type in ("Quant", "IntQuant"):
            is_signed, bits = bool(options.get("signed", 1)), self._operand(node, 3, math.nan)
        else:
            return None
        step, zero, narrow = self._operand(node, 1, 1), self._operand(node, 2, 0), options.get("narrow", 0)
        least = narrow - 2 ** (bits - 1) if is_signed else 0
        ends = (least - zero) * step, (least + 2**bits - 1 - narrow - zero) * step
        return (step, *ends) if ends[0] < ends[1] else None

    def _steps(self, node: NodeProto, result: str, logits: str) -> Iterator[EndingStep]:
        """Of `node`, whose output `result` is the one that leads on."""

        def step(kind: EndingKind, width: int = 0, *terms: float) -> EndingStep:
            return EndingStep(kind, str(node.op_type), describe(node), width, terms)

        kind, options = node.op_type, attributes(node)
        if kind in ("Softmax", "LogSoftmax", "Hardmax"):
            is_old = self._opset < ONE_AXIS_OPSET
            width = self._width(node, options.get("axis", 1 if is_old else -1), logits, to_the_end=is_old)
            yield (
                step(EndingKind.BEST_FLAG, width) if kind == "Hardmax" else step(EndingKind.SOFTMAX, width, 1)
            )
            yield from [step(EndingKind.LOG)] * (kind == "LogSoftmax")
        elif kind == "ArgMax":
            yield step(EndingKind.BEST_INDEX, self._width(node, options.get("axis", 0), logits))
        elif kind == "TopK":
            picked = EndingKind.BEST_VALUES if result == node.output[0] else EndingKind.BEST_INDEX
            width = self._width(node, options.get("axis", -1), logits)
            yield step(picked if options.get("largest", 1) else EndingKind.WORST, width)
        elif kind in ("Greater", "GreaterOrEqual"):
            yield step(EndingKind.ABOVE, 0, self._operand(node, 1, math.nan))
        elif kind == "Clip":
            low, high = options.get("min", -math.inf), options.get("max", math.inf)
            yield step(EndingKind.CLIP, 0, self._operand(node, 1, low), self._operand(node, 2, high))
        elif kind == "Cast" and options.get("to") not in _KEEP_FRACTIONS:
            yield step(EndingKind.TO_INTEGER)
        else:
            yield step(_KINDS.get(kind, EndingKind.REPACK))

    def _width(self, node: NodeProto, axis: int, logits: str, to_the_end: bool = False) -> int:
        """How many of one input's values the node compares."""
        shape = self._shapes.get(node.input[0], ())
        if not -len(shape) <= axis < len(shape) or (axis % len(shape) == 0 and self._shapes[logits][0] > 1):
            return 0
        return math.prod(shape[axis:]) if to_the_end else shape[axis]

    def _operand(self, node: NodeProto, index: int, default: float) -> float:
        """NaN unless it is one constant number."""
        if not any(node.input[index : index + 1]):
            return default
        stored = self._constants.get(node.input[index])
        values = np.unique(numpy_helper.to_array(stored)) if stored else np.empty(0)
        return float(values[0]) if len(values) == 1 else math.nan
