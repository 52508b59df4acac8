"""From a `.tflite` file to a model that has been checked against LiteRT's reference kernels."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, Model, Output
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table

from ..importing import ImportOptions, import_network
from ..importing.agreement import Agreement, WholeRuns
from ..importing.endings import ADVICE
from ..importing.head_statements import HeadStatements
from ..importing.source import ConversionPlan, InputForm, OutputForm
from ..lowering import rules
from ..lowering.builder import Builder
from ..lowering.inputs import coded_input, input_places
from ..lowering.outputs import End, as_class_scores, output, require_change
from ..lowering.refusals import Refusal, Refusals
from ..lowering.tensors import Coded, Tensor
from . import edges
from .agreement import compare_layers
from .detector_statements import head_statements
from .graph import MAX_VALUES, StoredGraph, StoredTensor, load_graph, parse_graph, with_input_sizes
from .reading import read_operators, stand_in
from .reference import reference_shapes, reference_values
from .screening import BYTES, FULL_INTEGER, operator_problem, scale_problem

_KEEPS_STATE = re.compile("LSTM|RNN|SVDF|VARIABLE|^WHILE")


def import_model(
    path: str | Path,
    *,
    inputs: Array | None = None,
    data: str | Path | None = None,
    class_names: Sequence[str] | None = None,
    scale: float | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channel_order: str | None = None,
    input_shape: Sequence[int] | None = None,
    head: str | None = None,
) -> Model:
    """Convert an int8 graph, and compare every layer with LiteRT. The keywords are those of `ImportOptions`.

    Raises `BitvggError` if the engine cannot run the graph, or if one value differs.
    """
    options = ImportOptions(
        scale, mean, std, channel_order, input_shape, class_names, inputs, data, head=head
    )
    return import_network(LitertNetwork(path), options).checked_model()


class LitertNetwork:
    """A `.tflite` file as a `SourceNetwork`."""

    runtime = "LiteRT's reference kernels"
    is_exact = True
    accuracy_key = "litert_accuracy"

    def __init__(self, path: str | Path) -> None:
        self.graph = load_graph(path)
        require(self.graph.inputs and self.graph.outputs, "the graph has no input or no output")
        if stateful := [operator for operator in self.graph.operators if _KEEPS_STATE.search(operator.kind)]:
            raise Refusals([rules.FEED_FORWARD.refusal(str(operator)) for operator in stateful])
        self.stated_sizes = self.graph.input_sizes

    def head_statements(self) -> HeadStatements:
        return head_statements(self.graph)

    def forms(
        self, sizes: Shape, shape: Shape | None, is_picture: bool
    ) -> tuple[InputForm, list[OutputForm]]:
        if sizes != self.graph.inputs[0].shape[1:]:
            require(math.prod(sizes) <= MAX_VALUES >> 4, f"an input of shape {sizes} is far too large")
            content = with_input_sizes(self.graph.content, sizes)
            self.graph = parse_graph(content, reference_shapes(content))
        elif self.graph.has_open_sizes:
            # A graph that LiteRT cannot run has better reasons to be refused.
            with suppress(BitvggError):
                self.graph = parse_graph(self.graph.content, reference_shapes(self.graph.content))
        graph = self.graph
        self.first, self.leading = edges.entry(graph)
        self.form = edges.input_form(graph, self.first, shape, is_picture)
        self.outputs = [edges.graph_output(graph, name) for name in graph.outputs]
        return self.form, [
            OutputForm(one.name, one.tensor.size, one.is_vector, [one.ending], graph.labels.get(one.name))
            for one in self.outputs
        ]

    def run(self, values: Array, output: int) -> Array:
        tensor = self.outputs[output].tensor
        parts = reference_values(self.graph.content, self.fed(values), [tensor])
        return tensor.real(np.concatenate([part for (part,) in parts]))

    def fed(self, values: Array) -> Array:
        """As the graph's input tensor holds them."""
        given, first = self.graph.inputs[0], self.first
        if given.dtype == "int8":
            codes = edges.input_port(self.form, first).codes(values, self.form.shape)
            return (self.form.from_maps(codes) ^ np.uint8(128)).view(np.int8)
        if given is first:
            return values
        # LiteRT does not saturate a value that is 2^31 steps out of range.
        return values.clip(-(2**20) * first.scale, 2**20 * first.scale).astype(np.float32)

    def convert(self, plan: ConversionPlan) -> LitertConversion:
        graph, form, builder = self.graph, self.form, Builder(is_exact=True)
        builder.refusals += [Refusal("", problem) for problem in _input_problems(graph, self.first)]
        for step, problem in filter(None, (one.ending.problem for one in self.outputs)):
            builder.refusals.append(Refusal(step.origin, problem, ADVICE))
        known = {stored: stand_in(builder, stored) for stored in graph.inputs}
        if not builder.refusals:
            places = input_places(form.shape, graph.inputs[0].shape, form.channels_first)
            known[graph.inputs[0]] = coded_input(builder, form.shape, places)
        dropped = {operator for one in self.outputs for operator in one.dropped}
        needed = [one for one in graph.operators if one not in dropped and not edges.computes_sizes(one)]
        read_operators(builder, needed, known, self.leading)
        builder.refuse_if_any()

        ends = []
        for number, one in enumerate(self.outputs):
            with builder.reading(str(graph.maker(one.tensor) or "")):
                ends.append(_end(builder, one, known, number == plan.scores))
        builder.refuse_if_any()
        nodes = builder.needed(node for node, _ in ends)
        model = builder.model(nodes, identity_table(form.shape[2]), ends)
        numbers = {node: number for number, node in enumerate(nodes)}
        checks = {
            stored: (numbers[tensor.origin.node], tensor.places)
            for stored, tensor in known.items()
            if isinstance(tensor.origin, Coded) and tensor.origin.node in numbers
            if stored.dtype in BYTES and not tensor.border
        }
        return LitertConversion(replace(model, source_input=edges.input_port(form, self.first)), self, checks)


@dataclass(frozen=True)
class LitertConversion:
    """`checks` has each tensor's map, and its places there."""

    model: Model
    network: LitertNetwork
    checks: dict[StoredTensor, tuple[int, Array]]
    notes: Sequence[str] = ()

    @property
    def real_steps(self) -> list[tuple[float, float]]:
        return [(output.tensor.scale, float(output.tensor.zero_code)) for output in self.network.outputs]

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        network = self.network
        return compare_layers(
            agreement, self.model, network.graph, self.checks, network.outputs, network.fed(values), codes
        )


def _input_problems(graph: StoredGraph, first: StoredTensor) -> Iterator[str]:
    if len(graph.inputs) > 1:
        yield f"it has {len(graph.inputs)} inputs, and the engine takes one; join them as channels"
    if graph.inputs[0].shape[:1] != (1,):
        yield f"its input has shape {graph.inputs[0].shape}; convert it with a batch of one"
    if first.dtype not in BYTES:
        if not any(map(operator_problem, graph.readers(first))):
            yield f"its input is {first.dtype}; {FULL_INTEGER}"
    elif problem := scale_problem(first):
        yield f"at its input, {problem}"


def _end(
    builder: Builder, given: edges.GraphOutput, known: dict[StoredTensor, Tensor], is_scores: bool
) -> End:
    stored, where = given.tensor, f"the output {given.name!r}"
    require(stored.dtype in BYTES and stored in known, f"{where} is no int8 tensor; {FULL_INTEGER}")
    tensor, port = known[stored], Output(0, given.name)
    is_input = isinstance(tensor.origin, Coded) and not tensor.origin.node.layer
    require(
        not is_input or tensor.border or not tensor.is_whole,
        f"{where} is its input, so there is nothing to run",
    )
    node, port = (
        as_class_scores(builder, tensor, port, stored.zero_code)
        if is_scores
        else output(builder, tensor, port)
    )
    require_change(node)
    shape = stored.shape[1:] if stored.shape[:1] == (1,) else stored.shape
    return node, replace(port, zero=float(-stored.least), dtype=stored.dtype, shape=shape or None)
