"""A tail on ONNX Runtime, or on qonnx's executor if it holds QONNX's operators."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import ModelProto, helper

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..onnx_safety import MAX_TENSOR_VALUES, QONNX_DOMAIN, has_plain_attributes, is_external, is_known


class OnnxTail:
    def __init__(self, graph: bytes) -> None:
        self._model = _screened(ModelProto.FromString(graph))
        self._shapes = {value.name: _shape(value) for value in self._model.graph.input}
        self._outputs = [value.name for value in self._model.graph.output]
        self._session = None
        if not any(node.domain == QONNX_DOMAIN for node in self._model.graph.node):
            # Fusing would round otherwise than the executor, which checked the import.
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(
                self._model.SerializeToString(), options, ["CPUExecutionProvider"]
            )

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """For one input, with no batch axis. It fills the graph's whole batch."""
        fed = {
            name: np.repeat(np.reshape(values, (1, *shape[1:])), shape[0], axis=0)
            for (name, shape), values in zip(self._shapes.items(), inputs, strict=True)
        }
        batch = next(iter(self._shapes.values()))[:1]
        return [values[0] if values.shape[:1] == batch else values for values in self._execute(fed)]

    def _execute(self, fed: Mapping[str, Array]) -> list[Array]:
        if self._session:
            return self._session.run(self._outputs, fed)
        from qonnx.core.modelwrapper import ModelWrapper
        from qonnx.core.onnx_exec import execute_onnx

        made = execute_onnx(ModelWrapper(self._model), fed)
        return [np.asarray(made[name]) for name in self._outputs]


def _screened(file: ModelProto) -> ModelProto:
    """A new model, so that functions, sparse tensors and training graphs are left behind."""
    graph = file.graph
    for node in graph.node:
        require(is_known(node), f"it holds the custom operator {node.op_type!r}")
        require(has_plain_attributes(node), "it holds loops or conditions")
    tensors = (*graph.initializer, *(item.t for node in graph.node for item in node.attribute))
    require(not any(map(is_external, tensors)), "it names another file, which is never read")
    plain = helper.make_graph(
        graph.node, "tail", graph.input, graph.output, graph.initializer, value_info=graph.value_info
    )
    opsets = [opset for opset in file.opset_import if opset.domain in ("", QONNX_DOMAIN)]
    model = helper.make_model_gen_version(plain, opset_imports=[o for o in opsets if not o.domain])
    model.opset_import.extend(opset for opset in opsets if opset.domain)
    inferred = onnx.shape_inference.infer_shapes(model).graph
    values = sum(
        abs(math.prod(_shape(one))) for one in (*graph.input, *inferred.value_info, *inferred.output)
    )
    require(values <= MAX_TENSOR_VALUES, f"its tensors pass the limit of {MAX_TENSOR_VALUES:,} values")
    return model


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
