"""From a `.tflite` file to a model that has been checked against LiteRT's reference kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, Concat, Dense, Model, Output
from bitvgg_golden.errors import LayerError, require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table
from bitvgg_target.limits import MAX_DENSE_INPUTS

from ..compiler import refusals
from ..importing import ImportOptions, import_network
from ..importing.agreement import Agreement, WholeRuns
from ..importing.endings import ADVICE
from ..importing.source import ConversionPlan, InputForm, OutputForm
from . import edges
from .agreement import compare_layers
from .builder import Builder, image_shape, unchanged
from .causes import FULL_INTEGER, Causes, scale_problem, type_problem
from .graph import MAX_VALUES, Graph, Operator, Tensor, load_graph, parse_graph, with_input_sizes
from .operators import CONVERTERS, RESHAPES
from .reference import reference_shapes, reference_values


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
) -> Model:
    """Convert an int8 graph, and compare every layer with LiteRT. The keywords are those of `ImportOptions`.

    Raises `BitvggError` if the engine cannot run the graph, or if one value differs.
    """
    options = ImportOptions(scale, mean, std, channel_order, input_shape, class_names, inputs, data)
    return import_network(LitertNetwork(path), options).checked_model()


class LitertNetwork:
    """A `.tflite` file as a `SourceNetwork`."""

    runtime = "LiteRT's reference kernels"
    is_exact = True
    accuracy_key = "litert_accuracy"

    def __init__(self, path: str | Path) -> None:
        self.graph = load_graph(path)
        require(self.graph.inputs and self.graph.outputs, "the graph has no input or no output")
        self.stated_sizes = self.graph.input_sizes

    def forms(
        self, sizes: Shape, shape: Shape | None, is_picture: bool
    ) -> tuple[InputForm, list[OutputForm]]:
        if sizes != self.graph.inputs[0].shape[1:]:
            require(math.prod(sizes) <= MAX_VALUES >> 4, f"an input of shape {sizes} is far too large")
            content = with_input_sizes(self.graph.content, sizes)
            self.graph = parse_graph(content, reference_shapes(content))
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
        parts = reference_values(self.graph, self.fed(values), [tensor])
        return tensor.real(np.concatenate([part for (part,) in parts]))

    def fed(self, values: Array) -> Array:
        """As the graph's input tensor holds them."""
        given, first = self.graph.inputs[0], self.first
        if given.dtype == "int8":
            codes = edges.input_port(self.form, first).codes(values, self.form.shape)
            return (codes ^ np.uint8(128)).view(np.int8)
        if given is first:
            return values
        # LiteRT does not saturate a value that is 2^31 steps out of range.
        return values.clip(-(2**20) * first.scale, 2**20 * first.scale).astype(np.float32)

    def convert(self, plan: ConversionPlan) -> LitertConversion:
        graph, first, causes = self.graph, self.first, Causes()
        _judge_input(graph, first, causes)
        dropped = [operator for output in self.outputs for operator in output.dropped]
        for step, problem in filter(None, (output.ending.problem for output in self.outputs)):
            causes.add(f"{step.origin}: {problem}; {ADVICE}")
        builder = _build(graph, first, self.form.shape, [*self.leading, *dropped], causes)
        if causes:
            _judge_layers_alone(builder, causes)
        causes.refuse_if_any()

        ports = [_output(builder, output.name, output.tensor) for output in self.outputs]
        if plan.scores is not None:
            ports[plan.scores] = _as_scores(builder, ports[plan.scores], self.outputs[plan.scores].tensor)
        shape, source = self.form.shape, edges.input_port(self.form, first)
        try:
            model = Model(
                shape, identity_table(shape[2]), 8, builder.layers, (), source_input=source, outputs=ports
            )
        except LayerError as error:
            causes.add(error.problem, builder.origins[error.layer])
        else:
            for refusal in refusals(model):
                causes.add(refusal.problem, None if refusal.layer is None else builder.origins[refusal.layer])
        causes.refuse_if_any()
        return LitertConversion(model, self, builder.checks)


@dataclass(frozen=True)
class LitertConversion:
    """`checks` has the map that each tensor equals."""

    model: Model
    network: LitertNetwork
    checks: dict[Tensor, int]
    notes: Sequence[str] = ()

    @property
    def real_steps(self) -> list[tuple[float, float]]:
        return [(output.tensor.scale, float(output.tensor.zero_code)) for output in self.network.outputs]

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        network = self.network
        return compare_layers(
            agreement, self.model, network.graph, self.checks, network.outputs, network.fed(values), codes
        )


def _judge_input(graph: Graph, first: Tensor, causes: Causes) -> None:
    given = graph.inputs[0]
    if len(graph.inputs) > 1:
        causes.add(f"It has {len(graph.inputs)} inputs, and the engine takes one; join them as channels")
    if given.shape[:1] != (1,):
        causes.add(f"Its input has shape {given.shape}; convert it with a batch of one")
    if first.dtype not in ("int8", "uint8"):
        if not any(map(type_problem, graph.readers(first))):
            causes.add(f"Its input is {first.dtype}; {FULL_INTEGER}")
    elif problem := scale_problem(first):
        causes.add(f"At its input, {problem}")


def _build(
    graph: Graph, first: Tensor, shape: Shape, left_out: Sequence[Operator], causes: Causes
) -> Builder:
    builder = Builder(first, shape)
    for other in graph.inputs[1:]:
        builder.stand_in(other)
    for operator in graph.operators:
        if operator in left_out or edges.computes_sizes(operator):
            continue
        builder.operator = operator
        problems = _problems(operator, left_out)
        if not problems:
            try:
                with np.errstate(all="ignore"):
                    builder.settle(operator.output, CONVERTERS[operator.kind].convert(builder, operator))
            except BitvggError as error:
                problems = [str(error)]
        for problem in problems:
            causes.add(problem, operator)
        for tensor in operator.outputs if problems else ():
            builder.stand_in(tensor)
    return builder


def _problems(operator: Operator, left_out: Sequence[Operator]) -> list[str]:
    """What stops an operator before its own converter sees it."""
    converter, problems = CONVERTERS.get(operator.kind), []
    is_inside = operator.kind in edges.POST_PROCESSING or any(
        other.kind in edges.POST_PROCESSING and set(other.outputs) & set(operator.inputs)
        for other in left_out
    )
    if is_inside:
        problems.append("a softmax, logistic or argmax can only end the graph; cut the network there")
    elif not converter and operator.kind != "DEQUANTIZE":
        problems.append(
            "the engine has no such operator; use those that docs/litert.md lists, or cut the network there"
        )
    if problem := type_problem(operator):
        problems.append(problem)
    if problems:
        return problems
    if not (
        converter
        and len(operator.inputs) >= converter.inputs
        and len(operator.outputs) == 1
        and isinstance(operator.options, converter.options)
    ):
        return ["its inputs or options are missing; the file is damaged"]
    # Quickly, since fitting takes time and memory for each channel.
    widest = max(image_shape(tensor)[2] for tensor in (operator.inputs[0], operator.output))
    if widest > MAX_DENSE_INPUTS and operator.kind not in RESHAPES:
        return [f"it has {widest:,} channels or inputs, more than the engine takes; make it narrower"]
    has_weights = operator.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    scaled = [
        operator.output,
        *operator.inputs[: 2 if has_weights or operator.kind in ("ADD", "SUB", "MUL") else 1],
    ]
    found = (scale_problem(tensor, has_weights and index == 2) for index, tensor in enumerate(scaled))
    return list(filter(None, found))


def _judge_layers_alone(builder: Builder, causes: Causes) -> None:
    """The engine's refusals of a graph that makes no model, by asking about one layer at a time."""
    for layer, operator, inputs in zip(builder.layers, builder.origins, builder.inputs, strict=True):
        if not isinstance(layer, Concat):
            shape = (1, 1, *inputs[0].shape)[-3:]
            alone = Model(
                shape, identity_table(shape[2]), 8, [replace(layer, sources=(0,) * len(inputs))], ()
            )
            for refusal in refusals(alone):
                if refusal.layer is not None:
                    causes.add(refusal.problem, operator)


def _output(builder: Builder, name: str, tensor: Tensor) -> Output:
    where = f"cannot import the graph. Its output {name!r}"
    require(tensor.dtype == "int8" and tensor in builder.places, f"{where} is no int8 tensor; {FULL_INTEGER}")
    source = builder.whole(tensor)
    require(source, f"{where} is its input, so there is nothing to run")
    if source in builder.constant_maps:
        culprit = builder.origins[min(builder.constant_maps) - 1]
        raise BitvggError(
            f"{where} cannot change, since that of {culprit} cannot; check its weights and scales"
        )
    shape = tensor.shape[1:] if tensor.shape[:1] == (1,) else tensor.shape
    return Output(source, name, zero=128.0, dtype="int8", shape=shape or None)


def _as_scores(builder: Builder, port: Output, scores: Tensor) -> Output:
    if scores.size == 1:
        layer = Dense(np.array([[0], [1]], np.int8), unchanged(2, np.array([scores.zero_code, 0])), 8)
        return replace(port, source=builder.add(layer, port.source).source, first_channel=1)
    is_row = builder.maps[port.source].channels == scores.size
    return port if is_row else replace(port, source=builder.flat(port.source))
