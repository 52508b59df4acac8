"""Running a graph under qonnx's executor, on any number of inputs."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_node

from bitvgg_golden.maps import Array
from bitvgg_golden.reference import one_or_all

from .cleaning import clean, known_shapes, qonnx_errors

# The executor keeps every tensor of a batch, and compares each value with all its thresholds at once.
VALUES_PER_BATCH = 2**25
# The operand that gives the size of a node's output, batch and all.
_SIZE_OPERANDS = {"Reshape": 1, "Resize": 3}


class Executor:
    """`batch` inputs go through at once, or fewer where memory asks for it.

    The graph's batch is fixed, so a short last batch is padded and takes as long as a full one.
    A tensor that has one of the `kernels` comes from that, and not from the nodes that stand for it.
    """

    def __init__(
        self, graph: ModelProto, batch: int = 64, kernels: Mapping[str, ModelProto] | None = None
    ) -> None:
        self._kernels = {name: _Kernel(kernel) for name, kernel in (kernels or {}).items()}
        self._model = clean(graph)
        cleaned = self._model.graph
        shapes = known_shapes(cleaned)
        per_input = sum(
            math.prod(shapes.get(node.output[0], ())[1:])
            * (1 + (shapes[node.input[1]][-1] // 4 if node.op_type == "MultiThreshold" else 0))
            for node in cleaned.node
        )
        self.batch = max(1, min(batch, VALUES_PER_BATCH // per_input))
        self.outputs = [output.name for output in cleaned.output]
        self._input = cleaned.input[0].name
        with qonnx_errors():
            _set_batch(self._model, self.batch)
            self._blank = self._model.make_empty_exec_context()[self._input]

    def predict(self, images: Array) -> Any:
        """An export's output, or a list of them, for uint8 `images` of shape (n, height, width, channels)."""
        return one_or_all(self.run(images.transpose(0, 3, 1, 2) / np.float32(255)))

    def run(self, values: Array, tensors: Iterable[str] | None = None) -> list[Array]:
        """The named tensors, by default the outputs, for `values` in the order of the graph's own input."""
        names, parts = list(tensors or self.outputs), []
        for start in range(0, len(values), self.batch):
            part, feed = values[start : start + self.batch], np.zeros_like(self._blank)
            feed[: len(part)] = part.reshape(len(part), *feed.shape[1:])
            with qonnx_errors():
                context = self._tensors(feed)
            parts.append([context[name][: len(part)] for name in names])
        return [np.concatenate(batches) for batches in zip(*parts, strict=True)]

    def _tensors(self, feed: Array) -> dict[str, Array]:
        model = self._model
        context, opsets = {**model.make_empty_exec_context(), self._input: feed}, model.get_opset_imports()
        for node in model.graph.node:
            if kernel := self._kernels.get(node.output[0]):
                context[node.output[0]] = kernel.run(context)
            else:
                execute_node(node, context, model.graph, opsets[node.domain])
        return context


class _Kernel:
    """One of a file's integer operators, under ONNX Runtime."""

    def __init__(self, graph: ModelProto) -> None:
        self._graph = graph
        self._session: onnxruntime.InferenceSession | None = None

    def run(self, context: Mapping[str, Array]) -> Array:
        feeds = {value.name: context[value.name] for value in self._graph.graph.input}
        if not self._session:
            for value in self._graph.graph.input:
                value.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(feeds[value.name].dtype)
            settings = onnxruntime.SessionOptions()
            settings.intra_op_num_threads = 1
            # Without VNNI, the quick product of uint8 and int8 saturates at 16 bits.
            if all(feed.dtype == np.uint8 for feed in feeds.values()):
                settings.add_session_config_entry("session.x64quantprecision", "1")
            self._session = onnxruntime.InferenceSession(self._graph.SerializeToString(), settings)
        return self._session.run(None, feeds)[0]


def _set_batch(model: ModelWrapper, batch: int) -> None:
    """qonnx's ChangeBatchSize knows one output only, and no Resize."""
    graph = model.graph
    varying = {graph.input[0].name, *(name for node in graph.node for name in node.output)}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.name in varying:
            value.type.tensor_type.shape.dim[0].dim_value = batch
    shapes = known_shapes(graph)
    for node in graph.node:
        if node.op_type == "Squeeze":
            # With no axes, it would take a batch of one away.
            node.op_type, node.input[1:] = "Reshape", ["size"]
            del node.attribute[:]
        operand = _SIZE_OPERANDS.get(node.op_type, len(node.input))
        if any(node.input[operand : operand + 1]) and "axes" not in (item.name for item in node.attribute):
            node.input[operand] = f"{node.output[0]}/size"
            model.set_initializer(node.input[operand], np.array(shapes[node.output[0]], np.int64))
