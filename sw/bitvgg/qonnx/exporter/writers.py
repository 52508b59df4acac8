"""Each of the golden model's operators as ONNX nodes.

A writer starts from its layer's first source. For a summing layer it leaves the sums, less an offset per
channel that it returns; for any other it leaves the codes.
"""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
from onnx import TensorProto

from bitvgg_golden import (
    Add,
    AveragePool,
    BitvggError,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Interpolate,
    Layer,
    Multiply,
    Pool,
    Reshape,
    Slice,
    Table,
    Upsample,
)
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.window import Window

from .node_writer import NodeWriter, Written, scalar

# Up to here, a mean in float32 times its count rounds back to the sum.
_GREATEST_AVERAGED_SUM = 2**21


@singledispatch
def write(layer: Layer, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    """`shape` is the output's, with its channels first."""
    raise BitvggError("it has no form in QONNX")


@write.register
def _conv(layer: Conv, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    pad_code = _move_to_zero(graph, layer.window, layer.pad_code)
    graph.shape = shape
    weights = graph.weights(layer.weights.transpose(0, 3, 1, 2))
    graph.add("Conv", weights, **_options(layer.window), dilations=[1, 1], group=int(layer.groups))
    return pad_code * layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)


@write.register
def _dense(layer: Dense, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    (outputs, inputs), (channels, *pixels) = layer.weights.shape, graph.shape
    if pixels:
        graph.shape = (inputs,)
        graph.add("Flatten", axis=1)
    graph.shape = shape
    weights = np.moveaxis(layer.weights.reshape(outputs, *pixels, channels), -1, 1).reshape(outputs, inputs)
    graph.add("MatMul", graph.weights(weights.T))
    return 0


@write.register
def _pool(layer: Pool, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    """A minimum is the negated maximum of the negated codes."""
    signs = np.where(layer.minimum, -1, 1)
    if layer.minimum.any():
        graph.affine(signs)
    graph.shape = shape
    graph.add("MaxPool", **_options(layer.window))
    if layer.minimum.any():
        graph.affine(signs)
    return 0


@write.register
def _average(layer: AveragePool, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    multiple = layer.multiple((*graph.shape[1:], graph.shape[0]))
    if multiple * 255 > _GREATEST_AVERAGED_SUM:
        raise BitvggError(
            f"its sums are {multiple:,} times a mean, which float32 does not hold closely enough"
        )
    pad_code = _move_to_zero(graph, layer.window, layer.pad_code or 0)
    graph.shape = shape
    graph.add("AveragePool", **_options(layer.window), count_include_pad=int(layer.pad_code is not None))
    graph.add("Mul", scalar(multiple))
    graph.add("Round")
    return pad_code * math.prod(layer.window.size)


@write.register
def _add(layer: Add, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    total = None
    for source, factors in zip(sources, layer.factors, strict=True):
        graph.resume(source)
        if (factors != 1).any():
            graph.affine(factors)
        total = graph.add("Add", total) if total else graph.tensor
    return 0


@write.register
def _concat(layer: Concat, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    graph.shape = shape
    graph.add("Concat", *(source.name for source in sources[1:]), axis=1 + (layer.axis + 1) % len(shape))
    return 0


@write.register
def _upsample(layer: Upsample, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    graph.shape = shape
    region, scales = np.empty(0, np.float32), np.array([1, 1, *layer.factors], np.float32)
    graph.add(
        "Resize",
        region,
        scales,
        mode="nearest",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    return 0


@write.register
def _multiply(layer: Multiply, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    graph.resume(sources[1])
    reshape(graph, (*graph.shape, 1, 1)[: len(shape)])
    second = graph.add("Add", scalar(-int(layer.zeros[1])))
    graph.resume(sources[0])
    graph.add("Add", scalar(-int(layer.zeros[0])))
    graph.add("Mul", second)
    return 0


@write.register
def _table(layer: Table, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    look_up(graph, layer.table)
    return 0


@write.register
def _interpolate(
    layer: Interpolate, graph: NodeWriter, sources: Sequence[Written], shape: Shape
) -> Array | int:
    """ONNX's Resize has fractions of its own, so each axis is two weighted selections."""
    for axis, table in ((1, layer.rows), (2, layer.columns)):
        source, total = graph.last, None
        for side in (0, 1):
            graph.resume(source)
            graph.shape = (*shape[: axis + 1], *source.shape[axis + 1 :])
            graph.add("Gather", np.minimum(table[:, 0] + side, source.shape[axis] - 1), axis=axis + 1)
            graph.add("Mul", table[:, 1 + side].astype(np.float32).reshape(-1, *[1] * (2 - axis)))
            total = graph.add("Add", total) if total else graph.tensor
    return 0


@write.register
def _slice(layer: Slice, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    graph.shape = shape
    starts, stops, steps = np.array([(kept.start, kept.stop, kept.step) for kept in layer.ranges], np.int64).T
    graph.add("Slice", starts, stops, np.roll(np.arange(len(shape), dtype=np.int64) + 1, -1), steps)
    return 0


@write.register
def _depth_to_space(
    layer: DepthToSpace, graph: NodeWriter, sources: Sequence[Written], shape: Shape
) -> Array | int:
    """ONNX's own takes only square blocks."""
    reshape(graph, (*layer.factors, shape[0], *graph.shape[1:]))
    _transpose(graph, (2, 3, 0, 4, 1))
    reshape(graph, shape)
    return 0


@write.register
def _reshape(layer: Reshape, graph: NodeWriter, sources: Sequence[Written], shape: Shape) -> Array | int:
    if len(graph.shape) == 3:
        _transpose(graph, (1, 2, 0))
    graph.shape = (*shape[1:], shape[0])
    graph.add("Reshape", np.array([-1, *graph.shape], np.int64))
    if len(shape) == 3:
        _transpose(graph, (2, 0, 1))
    return 0


def reshape(graph: NodeWriter, shape: Shape) -> None:
    if graph.shape != shape:
        graph.shape = shape
        graph.add("Reshape", np.array([-1, *shape], np.int64))


def look_up(graph: NodeWriter, table: Array) -> None:
    """`table` has one row, or one for each channel."""
    graph.add("Add", graph.along_channels(table.shape[1] * np.arange(len(table), dtype=np.float32)))
    graph.cast(TensorProto.INT64)
    graph.kind = TensorProto.FLOAT
    graph.add("Gather", table.ravel().astype(np.float32), data_last=True)


def _transpose(graph: NodeWriter, order: Shape) -> None:
    graph.shape = tuple(graph.shape[axis] for axis in order)
    graph.add("Transpose", perm=[0, *(axis + 1 for axis in order)])


def _move_to_zero(graph: NodeWriter, window: Window, pad_code: int) -> int:
    """ONNX pads with zero, so the pad code is taken off first. Returns what was taken off."""
    if not (pad_code and any(window.padding)):
        return 0
    graph.add("Add", scalar(-int(pad_code)))
    return int(pad_code)


def _options(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.size, "strides": window.stride, "pads": window.padding}
