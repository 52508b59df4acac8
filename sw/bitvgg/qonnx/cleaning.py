"""qonnx's clean-up, without the renaming, so that a refusal names the node as the user's file does."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TensorShapeProto,
    ValueInfoProto,
    numpy_helper,
)
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.fold_constants import FoldConstantsFiltered
from qonnx.transformation.infer_shapes import InferShapes

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Shape

from ..onnx_safety import MAX_TENSOR_VALUES, QONNX_OPERATORS
from .ceil_mode import drop_empty_windows
from .nodes import attributes

# What exporters apply to weights and shapes. None of it takes long for its size.
_FOLDED = {
    *QONNX_OPERATORS,
    *("Abs", "Add", "Ceil", "Clip", "Div", "Exp", "Floor", "Log", "Max", "Min", "Mod", "Mul", "Neg", "Pow"),
    *("Reciprocal", "Relu", "Round", "Sign", "Sqrt", "Sub", "Tanh", "DequantizeLinear", "QuantizeLinear"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "Where", "ReduceMax", "ReduceMean", "ReduceProd"),
    *("Cast", "CastLike", "Concat", "ConstantOfShape", "Expand", "Flatten", "Gather", "Identity", "Reshape"),
    *("Shape", "Slice", "Squeeze", "Transpose", "Unsqueeze"),
}


@contextmanager
def qonnx_errors() -> Iterator[None]:
    """qonnx and ONNX Runtime report a bad graph with exceptions of any type, and with warnings."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except BitvggError:
        raise
    except Exception as error:
        raise BitvggError(f"qonnx cannot run the graph: {str(error) or type(error).__name__:.400}") from error


def clean(source: ModelProto) -> ModelWrapper:
    """A copy with shapes inferred and constants folded, the weights' quantizers among them."""
    model = ModelProto()
    model.CopyFrom(source)
    graph = model.graph
    # The outputs are inferred like any other tensor, and then put back.
    outputs = [output.name for output in graph.output]
    del model.metadata_props[:], graph.value_info[:], graph.output[:]
    for batch in graph.input[0].type.tensor_type.shape.dim[:1]:
        batch.dim_value = batch.dim_value or 1
    with qonnx_errors():
        for node in [node for node in graph.node if node.op_type == "Constant"]:
            graph.initializer.append(_constant(node))
            graph.node.remove(node)
        wrapper, _ = InferShapes().apply(ModelWrapper(model))
        wrapper = wrapper.transform(_BoundedFolding(), make_deepcopy=False)
        _gathers_to_reshapes(wrapper)
        _keep_batch(wrapper)
    inferred = {value.name: value for value in wrapper.graph.value_info}
    for name in outputs:
        wrapper.graph.output.append(inferred.get(name, ValueInfoProto(name=name)))
        if name in inferred:
            wrapper.graph.value_info.remove(inferred[name])
    return wrapper


def known_shapes(graph: GraphProto) -> dict[str, Shape]:
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(size.HasField("dim_value") for size in tensor.shape.dim):
            shapes[value.name] = tuple(size.dim_value for size in tensor.shape.dim)
    return shapes


def _gathers_to_reshapes(model: ModelWrapper) -> None:
    """PyTorch writes some views as a Gather, in order, from the whole batch flattened."""
    for node in model.get_nodes_by_op_type("Gather"):
        flatten, indices = model.find_producer(node.input[0]), model.get_initializer(node.input[1])
        if indices is None or not flatten or flatten.op_type != "Reshape":
            continue
        in_order = np.array_equal(indices.ravel(), np.arange(indices.size))
        if in_order and model.get_tensor_shape(node.input[0]) == [indices.size]:
            node.op_type, node.input[:] = "Reshape", [flatten.input[0], f"{node.output[0]}/size"]
            del node.attribute[:]
            model.set_initializer(node.input[1], np.array(indices.shape, np.int64))
            if not model.find_consumers(flatten.output[0]):
                model.graph.node.remove(flatten)


def _keep_batch(model: ModelWrapper) -> None:
    """A final `squeeze()` takes a batch of one away. The model's outputs have a row for each input."""
    shapes = known_shapes(model.graph)
    batch = shapes.get(model.graph.input[0].name, ())[:1]
    for node in model.graph.node:
        if node.op_type in ("Reshape", "Squeeze") and not model.find_consumers(node.output[0]):
            given, made = shapes.get(node.input[0], ()), shapes.get(node.output[0], batch)
            if given[:1] == batch == (1,) and made[:1] != batch:
                node.op_type, node.input[1:] = "Reshape", [f"{node.output[0]}/size"]
                del node.attribute[:]
                model.set_initializer(node.input[1], np.array([1, *made], np.int64))
                model.get_tensor_valueinfo(node.output[0]).type.tensor_type.shape.dim.insert(
                    0, TensorShapeProto.Dimension(dim_value=1)
                )


def _constant(node: NodeProto) -> TensorProto:
    ((kind, value),) = attributes(node).items()
    if kind == "value":
        return numpy_helper.from_array(numpy_helper.to_array(value), node.output[0])
    return numpy_helper.from_array(
        np.array(value, np.float32 if "float" in kind else np.int64), node.output[0]
    )


class _BoundedFolding(FoldConstantsFiltered):  # type: ignore[misc, unused-ignore]
    """Folds a node only once its size is known: a few bytes of ONNX can ask for any amount of memory."""

    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}
        super().__init__(
            lambda _, node: node.op_type in _FOLDED and {*node.input, *node.output} <= self.shapes.keys()
        )

    def apply(self, model: ModelWrapper) -> tuple[ModelWrapper, bool]:
        self.shapes = known_shapes(model.graph)
        values = sum(abs(math.prod(shape)) for shape in self.shapes.values())
        if values > MAX_TENSOR_VALUES:
            raise BitvggError(
                f"the graph's tensors hold {values:,} values; the limit is {MAX_TENSOR_VALUES:,}"
            )
        # Ahead of any folding, which would keep a wrong shape for good.
        if any(drop_empty_windows(node, self.shapes) for node in model.graph.node):
            constants = {tensor.name for tensor in model.graph.initializer}
            kept = [value for value in model.graph.value_info if value.name in constants]
            del model.graph.value_info[:]
            model.graph.value_info.extend(kept)
            return InferShapes().apply(model)[0], True
        return super().apply(model)
