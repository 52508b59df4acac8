"""What a graph's input is: its shape as a map, and what the file says about its values."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Shape
from bitvgg_golden.ports import DTYPES
from bitvgg_target.limits import MAX_CHANNELS

from ...conventions import UNIT
from ...importing.source import ByteCoding, InputForm
from ..cleaning import known_shapes
from ..metadata import Metadata
from ..nodes import attributes

MNIST_SIZE = 28 * 28
_WINDOWED = {
    "AveragePool",
    "Conv",
    "ConvTranspose",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "MaxPool",
    "Resize",
    "Upsample",
}
_LAYOUT = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
_NEED_CODES = {
    "AveragePool",
    "Conv",
    "ConvTranspose",
    "Gemm",
    "GlobalAveragePool",
    "MatMul",
    "ReduceMean",
    "ReduceSum",
}


def input_form(
    graph: GraphProto, shape: Shape | None, is_picture: bool, metadata: Metadata | None
) -> InputForm:
    """`graph` has been cleaned. The user may have given its `shape`, or shown that it `is_picture`."""
    name, tensor = graph.input[0].name, graph.input[0].type.tensor_type
    sizes = tuple(size.dim_value for size in tensor.shape.dim[1:])
    dtypes = {helper.np_dtype_to_tensor_dtype(np.dtype(kind)): kind for kind in DTYPES}
    if tensor.elem_type not in dtypes or min(sizes, default=0) < 1:
        raise BitvggError(f"input {name!r} must be float32, int8 or uint8, with a batch axis and then others")
    dtype = dtypes[tensor.elem_type]
    found = _layout_in_use(graph, sizes, keeps_columns=bool(metadata) or is_picture)
    if shape is not None:
        shape, channels_first = _given_layout(name, sizes, shape, found)
    elif found or len(sizes) == 3:
        shape, channels_first = found or _plain_layout(sizes)
    else:
        shape, channels_first = _flat_layout(name, sizes, is_picture)
    return InputForm(
        sizes,
        dtype,
        shape,
        channels_first,
        coding=None if dtype == "float32" else _byte_coding(graph, dtype),
        has_quantizer=dtype != "float32" or not unquantized_end(graph),
        convention=UNIT if metadata and metadata.is_picture else None,
        takes_numbers=bool(metadata and not metadata.is_picture),
        preprocessing=metadata.preprocessing if metadata else {},
    )


def _byte_coding(graph: GraphProto, dtype: str) -> ByteCoding:
    """By the DequantizeLinear that first gives the bytes a value, if one does."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    node = next((node for _, node, _ in _path(graph) if node.op_type not in _LAYOUT), None)
    if node and node.op_type == "DequantizeLinear":
        terms = [numpy_helper.to_array(constants[name]) for name in node.input[1:] if name in constants]
        if terms and all(term.size == 1 for term in terms) and 0 < terms[0].item() < math.inf:
            return ByteCoding(dtype, *(term.item() for term in terms))
    return ByteCoding(dtype)


def _path(graph: GraphProto) -> Iterator[tuple[str, NodeProto, bool]]:
    """From the input on: each tensor, its first reader, and whether branches part or meet there."""
    constants = {"", *(tensor.name for tensor in graph.initializer)}
    tensor = graph.input[0].name
    for node in graph.node:
        if tensor in node.input:
            uses = sum(list(other.input).count(tensor) for other in graph.node)
            yield tensor, node, uses > 1 or len(set(node.input) - constants) > 1
            tensor = node.output[0]


def unquantized_end(graph: GraphProto) -> str | None:
    """If the input has no quantizer, the last tensor at which one could stand."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for tensor, node, branches in _path(graph):
        if branches or node.op_type in _NEED_CODES:
            return tensor
        if node.op_type in ("BipolarQuant", "MultiThreshold", "QuantizeLinear"):
            return None
        width = (
            constants.get(node.input[3]) if node.op_type in ("Quant", "IntQuant") and node.input[3:] else None
        )
        if width and (numpy_helper.to_array(width) <= 8).all():
            return None
    return graph.output[0].name


def _layout_in_use(graph: GraphProto, sizes: Shape, keeps_columns: bool) -> tuple[Shape, bool] | None:
    """The map that the first window slides over, and whether the input has its channels first."""
    shapes, order = known_shapes(graph), np.arange(math.prod(sizes)).reshape(sizes)
    for _, node, _ in _path(graph):
        made = shapes.get(node.output[0], ())[1:]
        axes = attributes(node).get("perm", ())
        if node.op_type == "MatMul" and order.size > order.shape[-1]:
            order = np.moveaxis(order, -1, 0)
        elif node.op_type not in _WINDOWED:
            if node.op_type in _NEED_CODES:
                return None
            if sorted(axes) == [*range(order.ndim + 1)] and not axes[0]:
                order = order[None].transpose(axes)[0]
            elif made and math.prod(made) == order.size:
                order = order.reshape(made)
            continue
        if order.ndim not in (2, 3):
            return None
        height, width = (1, *order.shape[1:])[-2:]
        shape = (1, height, len(order)) if width == 1 and not keeps_columns else (height, width, len(order))
        for channels_first, arranged in ((True, order), (False, np.moveaxis(order, 0, -1))):
            if (np.diff(arranged.ravel()) == 1).all():
                return shape, channels_first
        return None
    return None


def _plain_layout(sizes: Shape) -> tuple[Shape, bool]:
    """For a map that is flattened at once."""
    channels_last = sizes[2] in (1, 3) and sizes[0] > 4
    return (sizes, False) if channels_last else ((*sizes[1:], sizes[0]), True)


def _flat_layout(name: str, sizes: Shape, is_picture: bool) -> tuple[Shape, bool]:
    count = math.prod(sizes)
    side = math.isqrt(count)
    if count == MNIST_SIZE or (is_picture and side**2 == count):
        return (side, side, 1), True
    if is_picture:
        raise BitvggError(f"input {name!r} has sizes {sizes}; give the picture's --input-shape H,W,C")
    return ((1, 1, count) if count <= MAX_CHANNELS else (1, count, 1)), False


def _given_layout(
    name: str, sizes: Shape, shape: Shape, found: tuple[Shape, bool] | None
) -> tuple[Shape, bool]:
    if len(shape) == 3 and min(shape) > 0 and math.prod(shape) == math.prod(sizes):
        if found:
            if found[0] == shape:
                return found
        elif len(sizes) < 3 or sizes == (shape[2], *shape[:2]):
            return shape, True
        elif sizes == shape:
            return shape, False
    raise BitvggError(f"input {name!r} has sizes {sizes}, which is no image of shape {shape}")
