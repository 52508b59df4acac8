"""From a `.tflite` file to a model that has been checked against LiteRT's reference kernels."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, FinalOutput, Model, Output
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table

from ..importing import ImportOptions, import_network
from ..importing.agreement import Agreement, WholeRuns
from ..importing.endings import ending_advice
from ..importing.head_statements import HeadStatements
from ..importing.loss import FLOAT_ACCURACY
from ..importing.source import ConversionPlan, InputForm, OutputForm
from ..importing.tails import HostWork
from ..lowering import rules
from ..lowering.builder import Builder
from ..lowering.cutting import Cut, SourceGraph, cut
from ..lowering.inputs import coded_input, input_places
from ..lowering.outputs import End, as_class_scores, output
from ..lowering.refusals import Refusal, Refusals
from ..lowering.tensors import Coded, Node, Tensor
from ..quantizing import QuantizedConversion, quantize
from . import edges
from .agreement import compare_layers
from .cutting import data_operators, ended_at, final_output, source_operation, tensor_names
from .detector_statements import head_statements
from .graph import MAX_VALUES, StoredGraph, StoredTensor, load_graph, parse_graph, with_input_sizes
from .reading import read_operators, stand_in
from .reference import reference_shapes, reference_values
from .screening import BYTES, FULL_INTEGER, operator_problem, scale_problem
from .writing import part_file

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
    outputs: Sequence[str] | None = None,
    max_loss: float | None = None,
) -> Model:
    """Convert an int8 graph or quantize a float one, and check it. The keywords are those of `ImportOptions`.

    Raises `BitvggError` if the engine cannot run the graph, or if one value differs.
    """
    options = ImportOptions(
        scale, mean, std, channel_order, input_shape, class_names, inputs, data, head=head, max_loss=max_loss
    )
    return import_network(LitertNetwork(path, outputs), options).checked_model()


class LitertNetwork:
    """A `.tflite` file as a `SourceNetwork`. It may end at other `outputs` than its own."""

    runtime = "LiteRT's reference kernels"
    is_exact = True
    is_float = False
    accuracy_key = "litert_accuracy"

    def __init__(self, path: str | Path, outputs: Sequence[str] | None = None) -> None:
        self.graph, self._chosen = load_graph(path), outputs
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
        authors = set(self.graph.outputs.values())
        graph = self.graph = self.graph if self._chosen is None else ended_at(self.graph, self._chosen)
        if graph.is_float:
            self.is_float, self.is_exact, self.runtime, self.accuracy_key = (
                True,
                False,
                "LiteRT",
                FLOAT_ACCURACY,
            )
        self.first, self.leading = edges.entry(graph)
        self.form = edges.input_form(graph, self.first, shape, is_picture)
        self.outputs = [
            final_output(graph, name, tensor in authors) for name, tensor in graph.outputs.items()
        ]
        return self.form, [
            OutputForm(one.name, one.tensor.size, one.is_vector, [one.ending], graph.labels.get(one.name))
            for one in self.outputs
        ]

    def run(self, values: Array, output: int) -> Array:
        tensor = self.outputs[output].tensor
        parts = reference_values(self.graph.content, self.fed(values), [tensor], self.is_float)
        return tensor.real(np.concatenate([part for (part,) in parts]))

    def fed(self, values: Array) -> Array:
        """As the graph's input tensor holds them."""
        given, first = self.graph.inputs[0], self.first
        if given.dtype == "int8":
            codes = edges.input_port(self.form, given, first).codes(values, self.form.shape)
            return (self.form.from_maps(codes) ^ np.uint8(128)).view(np.int8)
        if given is first or given.dtype == "uint8":
            return values
        # LiteRT does not saturate a value that is 2^31 steps out of range.
        return values.clip(-(2**20) * first.scale, 2**20 * first.scale).astype(np.float32)

    def convert(self, plan: ConversionPlan) -> LitertConversion | QuantizedConversion:
        if self.is_float:
            return quantize(self, plan)
        conversion = self.lowered(Builder(is_exact=True), None, plan)
        port = edges.input_port(self.form, self.graph.inputs[0], self.first)
        return replace(conversion, model=replace(conversion.model, source_input=port))

    def lowered(self, builder: Builder, first: Tensor | None, plan: ConversionPlan) -> LitertConversion:
        """From the `first` tensor of a float graph, or else from the input's own codes."""
        graph, form = self.graph, self.form
        builder.refusals += [Refusal("", problem) for problem in _input_problems(graph, self.first)]
        names = tensor_names(graph)
        for one in self.outputs:
            if problem := one.ending.problem:
                advice = ending_advice(names.get(one.tensor, one.name))
                builder.refusals.append(Refusal(problem[0].origin, problem[1], advice))
        known = {stored: stand_in(builder, stored) for stored in graph.inputs}
        if not builder.refusals:
            places = input_places(form.shape, graph.inputs[0].shape, form.channels_first)
            known[graph.inputs[0]] = (
                first.viewed(places) if first else coded_input(builder, form.shape, places)
            )
        finals = [one.tensor for one in self.outputs]
        operators = data_operators(graph, finals)
        read_operators(builder, operators, known, self.leading)
        names.update((one.tensor, one.name) for one in self.outputs)

        def end(stored: StoredTensor, number: int | None) -> End:
            name = names[stored] if number is None else self.outputs[number].name
            return _end(builder, stored, name, known, number is not None and number == plan.scores)

        source = SourceGraph(
            graph.inputs[0], list(map(source_operation, operators)), finals, end, names.__getitem__
        )
        front = cut(builder, source, identity_table(form.shape[2]))
        model = front.model
        if front.host:
            tail = front.tail(
                "litert", part_file(graph, front.passed, front.left), list(map(_final, self.outputs))
            )
            model = replace(model, tail=tail)
        numbers = {node: number for number, node in enumerate(front.nodes)}
        checks = {
            stored: (numbers[tensor.origin.node], tensor.places)
            for stored, tensor in known.items()
            if isinstance(tensor.origin, Coded) and tensor.origin.node in numbers
            if not (scale_problem(stored) or tensor.border)
        }
        return LitertConversion(model, self, front, checks)


@dataclass(frozen=True)
class LitertConversion:
    """`checks` has each tensor's map, and its places there."""

    model: Model
    network: LitertNetwork
    front: Cut[StoredTensor]
    checks: dict[StoredTensor, tuple[int, Array]]
    notes: Sequence[str] = ()

    @property
    def nodes(self) -> Sequence[Node]:
        return self.front.nodes

    @property
    def host_work(self) -> HostWork | None:
        return self.front.work

    @property
    def real_steps(self) -> list[tuple[float, float]]:
        return [(tensor.scale, float(tensor.zero_code)) for tensor in self.front.tensors]

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        network, fed = self.network, self.network.fed(values)
        return compare_layers(
            agreement, self.model, network.graph, self.checks, self.front.tensors, network.outputs, fed, codes
        )


def _final(output: edges.GraphOutput) -> FinalOutput:
    tensor = output.tensor
    steps = () if scale_problem(tensor) else (tensor.scale, int(tensor.zero_points[0]))
    return FinalOutput(output.name, tensor.shape, tensor.dtype, *steps)


def _input_problems(graph: StoredGraph, first: StoredTensor) -> Iterator[str]:
    if len(graph.inputs) > 1:
        yield f"it has {len(graph.inputs)} inputs, and the engine takes one; join them as channels"
    if graph.inputs[0].shape[:1] != (1,):
        yield f"its input has shape {graph.inputs[0].shape}; convert it with a batch of one"
    if graph.is_float:
        if first.dtype not in ("float32", "uint8"):
            yield f"its input is {first.dtype}; give the float network an input of float32"
    elif first.dtype not in BYTES:
        if not any(map(operator_problem, graph.readers(first))):
            yield f"its input is {first.dtype}; {FULL_INTEGER}"
    elif problem := scale_problem(first):
        yield f"at its input, {problem}"


def _end(
    builder: Builder, stored: StoredTensor, name: str, known: dict[StoredTensor, Tensor], is_scores: bool
) -> End:
    where = f"the output {name!r}"
    shape = (stored.shape[1:] if stored.shape[:1] == (1,) else stored.shape) or None
    if builder.calibrator:
        require(
            stored.dtype == "float32" and stored in known, f"{where} is no float32 tensor that it computes"
        )
        node, port = output(builder, known[stored], Output(0, name), splits_logit=is_scores)
        return node, replace(port, shape=shape)
    require(stored.dtype in BYTES and stored in known, f"{where} is no int8 tensor; {FULL_INTEGER}")
    tensor, port = known[stored], Output(0, name)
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
    return node, replace(port, zero=float(-stored.least), dtype=stored.dtype, shape=shape)
