"""A float graph: how to tell one, and ONNX Runtime as the judge of its quantized model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import GraphProto, ModelProto, ValueInfoProto, numpy_helper

from bitvgg_golden import Model, predict
from bitvgg_golden.maps import Array, Shape

from ...batches import on_codes
from ...importing.agreement import Agreement, TailRuns, WholeRuns
from ...importing.tails import HostWork
from ...lowering.grid import FLOAT32_NOISE, TOP_CODE, find_units
from ...lowering.rules import Family
from ...lowering.tensors import Node
from ...outputs import listed
from ..cleaning import qonnx_errors
from .operators import reads
from .post_processing import PostProcessing

_WEIGHTED = (Family.CONVOLUTION, Family.TRANSPOSED_CONVOLUTION, Family.DENSE)
_IR_VERSION, _ONLY_FATAL = 10, 4


def is_float_graph(whole: GraphProto, cleaned: GraphProto) -> bool:
    """It has weights and no quantizer. A lone layer of whole weights needs none, and is imported exactly."""
    if any(reads.families.get(node.op_type) is Family.QUANTIZER for node in whole.node):
        return False
    layers = [node for node in cleaned.node if reads.families.get(node.op_type) in _WEIGHTED]
    if len(layers) != 1:
        return bool(layers)
    stored = (numpy_helper.to_array(one) for one in cleaned.initializer if one.name in layers[0].input[1:2])
    return not all(_are_whole(weights) or _are_whole(weights.T) for weights in stored)


def _are_whole(weights: Array) -> bool:
    rows = weights.reshape(len(np.atleast_1d(weights)), -1).astype(np.float64)
    return find_units(rows, TOP_CODE, FLOAT32_NOISE / 2 * np.abs(rows).max(axis=1, keepdims=True)) is not None


class FloatSession:
    """The file's own nodes, with nothing folded, giving the tensors of those `names` for a `batch` shape."""

    def __init__(self, source: ModelProto, batch: Shape, names: Sequence[str]) -> None:
        model, settings = ModelProto(), onnxruntime.SessionOptions()
        model.CopyFrom(source)
        self.batch, self.names, self.given = batch, list(dict.fromkeys(names)), model.graph.input[0].name
        del model.graph.output[:]
        model.graph.output.extend(ValueInfoProto(name=name) for name in self.names)
        model.ir_version, settings.log_severity_level = _IR_VERSION, _ONLY_FATAL
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with qonnx_errors():
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), settings, ["CPUExecutionProvider"]
            )

    def run(self, values: Array) -> dict[str, Array]:
        """One row an input. The last batch is filled up."""
        size, runs = self.batch[0], []
        for start in range(0, len(values), size):
            rows = np.arange(start, start + size).clip(max=len(values) - 1)
            with qonnx_errors():
                made = self._session.run(None, {self.given: values[rows].reshape(self.batch)})
            runs.append([one if one.shape[:1] == (size,) else one.reshape(size, -1) for one in made])
        joined = (np.concatenate(parts)[: len(values)] for parts in zip(*runs, strict=True))
        return dict(zip(self.names, joined, strict=True))


@dataclass(frozen=True)
class LoweredFloats:
    """The outputs of `model` are the graph's tensors `ends`, and those of its tail the graph's `finals`."""

    model: Model
    nodes: Sequence[Node]
    host_work: HostWork | None
    ends: Sequence[str]
    finals: Sequence[str]
    session: FloatSession
    post_processing: PostProcessing

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        known, ours = self.session.run(values), listed(predict(on_codes(self.model), codes))
        theirs, finals = ([known[name] for name in names] for names in (self.ends, self.finals))
        yield WholeRuns(ours, theirs, self.post_processing.answers(known), TailRuns(theirs, finals))
