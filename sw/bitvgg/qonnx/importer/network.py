"""From an ONNX file to a model that has been checked against qonnx's executor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from onnx import ModelProto

from bitvgg_golden import BitvggError, FinalOutput, Input, Model, predict
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table

from ...batches import on_codes
from ...conventions import UNIT, has_picture_shape
from ...importing import ImportOptions, import_network
from ...importing.agreement import Agreement, TailRuns, WholeRuns
from ...importing.endings import Ending
from ...importing.head_statements import HeadStatements, ultralytics_statements
from ...importing.loss import FLOAT_ACCURACY
from ...importing.source import ConversionPlan, InputForm, OutputForm
from ...importing.tails import HostWork
from ...lowering.builder import Builder
from ...lowering.cutting import Cut, cut
from ...lowering.inputs import RealInput, input_places
from ...lowering.refusals import Refusal, Refusals
from ...lowering.spelling import explicit
from ...lowering.tensors import Node, Tensor
from ...outputs import listed
from ...quantizing import QuantizedConversion, quantize
from ..cleaning import clean, known_shapes
from ..executor import Executor
from .agreement import compare_layers
from .calibration import with_input_quantizer
from .cutting import part, whole_runs
from .floats import FloatSession, LoweredFloats, is_float_graph
from .input_form import input_form, unquantized_end
from .loading import load_graph
from .post_processing import PostProcessing, with_endings
from .reading import read_graph

LARGEST_BATCH = 256
# A tail may lose the batch axis, so the whole graph runs at the file's own batch size, which is slow.
WHOLE_RUNS = 16


def import_model(
    path: str | Path,
    *,
    scale: float | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channel_order: str | None = None,
    input_shape: Sequence[int] | None = None,
    class_names: Sequence[str] | None = None,
    inputs: Array | None = None,
    data: str | Path | None = None,
    head: str | None = None,
    outputs: Sequence[str] | None = None,
    max_loss: float | None = None,
) -> Model:
    """Convert an ONNX graph, and quantize it if it is float. The keywords are those of `ImportOptions`.

    Raises `BitvggError` if the engine cannot run the graph, or if the result differs from qonnx's executor.
    """
    options = ImportOptions(
        scale, mean, std, channel_order, input_shape, class_names, inputs, data, head=head, max_loss=max_loss
    )
    return import_network(OnnxNetwork(path, outputs), options).checked_model()


class OnnxNetwork:
    """An ONNX file as a `SourceNetwork`. `graph` is cleaned, and ends ahead of its `post_processing`."""

    runtime = "qonnx's executor"
    is_exact = False
    is_float = False
    accuracy_key = "executor_accuracy"

    def __init__(self, path: str | Path, outputs: Sequence[str] | None = None) -> None:
        self.source = load_graph(path, outputs)
        self._sizes = self.source.model.graph.input[0].type.tensor_type.shape.dim[1:]
        self.stated_sizes = [size.dim_value if size.dim_value > 0 else None for size in self._sizes]

    def head_statements(self) -> HeadStatements:
        return ultralytics_statements({entry.key: entry.value for entry in self.source.model.metadata_props})

    def forms(
        self, sizes: Shape, shape: Shape | None, is_picture: bool
    ) -> tuple[InputForm, list[OutputForm]]:
        source, metadata = self.source, self.source.metadata
        for stated, size in zip(self._sizes, sizes, strict=True):
            stated.dim_value = size
        try:
            self.graph = clean(source.model).model
            self.post_processing = PostProcessing(source, self.graph)
            if kept := self.post_processing.needing_tails:
                source = self.source = with_endings(source, kept)
                self.graph = clean(source.model).model
                self.post_processing = PostProcessing(source, self.graph)
        except BitvggError as error:
            raise Refusals(source.refusals) if source.refusals else error from None
        self.form = input_form(self.graph.graph, shape, is_picture, metadata)
        if not metadata and is_float_graph(source.whole, self.graph.graph):
            self.is_float, self.runtime, self.accuracy_key = True, "ONNX Runtime", FLOAT_ACCURACY
        shapes, outputs = known_shapes(self.graph.graph), []
        for number, (tensor, dropped) in enumerate(source.dropped.items()):
            sides, endings, labels = (
                shapes.get(tensor, (1, 0))[1:],
                self.post_processing.endings(tensor),
                None,
            )
            if metadata:
                labels = () if number else metadata.class_names
                endings += [Ending((), stands_alone=True)] * (metadata.even_odds is not None and not number)
            size = math.prod(sides)
            is_vector = size == max(sides, default=1) and tensor not in kept
            outputs.append(OutputForm(dropped[0].output, size, is_vector, endings, labels))
        self.outputs = outputs
        return self.form, outputs

    def run(self, values: Array, output: int) -> Array:
        if self.source.refusals:
            raise Refusals(self.source.refusals)
        name = self.graph.graph.output[output].name
        if self.is_float:
            return self._float_session([name]).run(values)[name].reshape(len(values), -1)
        executor = Executor(part(self.graph, [name]), min(len(values), LARGEST_BATCH))
        return executor.run(values)[0].reshape(len(values), -1)

    def convert(self, plan: ConversionPlan) -> OnnxConversion | QuantizedConversion:
        """Raises `Refusals` with every reason, if there are any."""
        if self.is_float:
            return quantize(self, plan)
        form, graph, notes, levels = self.form, self.graph, [], None
        refusals = [*self.source.refusals, *self.post_processing.refusals]
        has_no_range = False
        if form.coding:
            levels = np.tile(form.coding.levels.astype(np.float32), (form.shape[2], 1))
        elif (tensor := unquantized_end(graph.graph)) and plan.calibration is not None:
            graph, note = with_input_quantizer(graph, tensor, plan.calibration)
            notes.append(note)
        elif tensor:
            # Any levels will do to judge the rest.
            has_no_range = plan.pixel_values is None
            levels = UNIT.values(form.shape[2]) if plan.pixel_values is None else plan.pixel_values
            notes.append(
                "The graph has no input quantizer, so other values are rounded to the nearest pixel's"
            )
        builder = Builder(is_exact=False, respell=explicit, label="the input", refusals=refusals)
        given = RealInput(builder, form.shape, plan.pixel_values)
        first = given.tensor(input_places(form.shape, form.sizes, form.channels_first), levels)
        whole = read_graph(graph, builder, first, [output.name for output in self.outputs], plan.scores)
        if has_no_range and not (refusals and has_picture_shape(form.shape)):
            problem = "the input has no quantizer of 8 bits or fewer, so its range is unknown"
            advice = "give samples with --inputs, labelled --data, or a picture's --scale, such as 1/255"
            refusals.append(Refusal("", problem, advice))
        front, port = cut(builder, whole, given.table), None
        if given.thresholds is not None:
            port = Input(form.sizes, given.thresholds, form.channels_first, False, form.dtype)
        model = replace(
            self._with_tail(graph, front), preprocessing=dict(form.preprocessing), source_input=port
        )
        witnesses = {node: builder.witnesses[node] for node in front.nodes if node in builder.witnesses}
        return OnnxConversion(model, self, graph, front, witnesses, [*notes, *_tie_notes(builder.near_ties)])

    def lowered(self, builder: Builder, first: Tensor, plan: ConversionPlan) -> LoweredFloats:
        builder.refusals += [*self.source.refusals, *self.post_processing.refusals]
        whole = read_graph(self.graph, builder, first, [output.name for output in self.outputs], plan.scores)
        front = cut(builder, whole, identity_table(self.form.shape[2]))
        model, session = (
            self._with_tail(self.graph, front),
            self._float_session([*front.tensors, *whole.finals]),
        )
        return LoweredFloats(
            model, front.nodes, front.work, front.tensors, whole.finals, session, self.post_processing
        )

    def _with_tail(self, graph: ModelProto, front: Cut[str]) -> Model:
        if not front.host:
            return front.model
        host = part(graph, front.left, inputs=front.passed).SerializeToString()
        finals = [FinalOutput(output.name, (), "float32") for output in self.outputs]
        return replace(front.model, tail=front.tail("onnx", host, finals))

    def _float_session(self, names: Sequence[str]) -> FloatSession:
        graph = self.graph.graph
        return FloatSession(self.source.model, known_shapes(graph)[graph.input[0].name], names)


@dataclass(frozen=True)
class OnnxConversion:
    """A model, and how it came from `graph`. That is the `source`'s, unless an input quantizer was added."""

    model: Model
    source: OnnxNetwork
    graph: ModelProto
    front: Cut[str]
    witnesses: dict[Node, Tensor]
    notes: list[str]

    @property
    def host_work(self) -> HostWork | None:
        return self.front.work

    @cached_property
    def real_steps(self) -> list[tuple[float, float]]:
        steps = [(port.scale, port.zero) for port in self.model.results]
        if metadata := self.source.source.metadata:
            scale, zero = steps[0]
            steps[0] = scale * metadata.output_scale, zero + (metadata.even_odds or 0) / scale
        return steps

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        source, inner = self.source, [tensor.name for tensor in self.witnesses.values()]
        finals = [value.name for value in self.graph.graph.output]
        own = {output.name: final for output, final in zip(source.outputs, finals, strict=True)}
        pairs = zip(self.model.results, self.front.tensors, strict=True)
        ends = [own.get(port.name, tensor) for port, tensor in pairs]
        front = part(self.graph, ends, kept=inner)
        executor = Executor(front, min(len(values), LARGEST_BATCH), source.source.kernels)
        original = None if self.graph is source.graph else Executor(part(source.graph, ends), executor.batch)
        for start in range(0, len(values), executor.batch):
            some = slice(start, start + executor.batch)
            tensors = dict(zip([*ends, *inner], executor.run(values[some], [*ends, *inner]), strict=True))
            compare_layers(agreement, self.model, self.front.nodes, self.witnesses, codes[some], tensors)
            theirs = original.run(values[some]) if original else [tensors[name] for name in ends]
            known, tail = dict(zip(ends, theirs, strict=True)), None
            if self.model.tail and start < WHOLE_RUNS:
                known = whole_runs(source.graph, values[some][: WHOLE_RUNS - start], [*ends, *finals])
                tail = TailRuns([known[name] for name in ends], [known[name] for name in finals])
            answers = source.post_processing.answers(known)
            yield WholeRuns(listed(predict(on_codes(self.model), codes[some])), theirs, answers, tail)


def _tie_notes(labels: Sequence[str]) -> Iterator[str]:
    if labels:
        more = f" and {len(labels) - 1} more" * (len(labels) > 1)
        yield f"At {labels[0]}{more}, a sum within float32 rounding of a tie can take the other code"
