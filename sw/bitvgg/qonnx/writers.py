"""Each of the golden model's operators as ONNX nodes.

A writer starts from its layer's first source. For a summing layer it leaves the sums, less an offset per
channel that it returns; for any other it leaves the codes.
"""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from bitvgg_golden import Add, AveragePool, BitvggError, Concat, Conv, Dense, Layer, Pool, Upsample
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.window import Window

from .builder import GraphBuilder, Written, scalar

# Up to here, a mean in float32 times its count rounds back to the sum.
_GREATEST_AVERAGED_SUM = 2**21


@singledispatch
def write(layer: Layer, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
    """`shape` is the output's, with its channels first."""
    raise BitvggError("it has no form in QONNX")


@write.register
def _conv(layer: Conv, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
    pad_code = _move_to_zero(graph, layer.window, layer.pad_code)
    graph.shape = shape
    weights = graph.weights(layer.weights.transpose(0, 3, 1, 2))
    graph.add("Conv", weights, **_options(layer.window), dilations=[1, 1], group=int(layer.groups))
    return pad_code * layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)


@write.register
def _dense(layer: Dense, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
    (outputs, inputs), (channels, *pixels) = layer.weights.shape, graph.shape
    if pixels:
        graph.shape = (inputs,)
        graph.add("Flatten", axis=1)
    graph.shape = shape
    weights = np.moveaxis(layer.weights.reshape(outputs, *pixels, channels), -1, 1).reshape(outputs, inputs)
    graph.add("MatMul", graph.weights(weights.T))
    return 0


@write.register
def _pool(layer: Pool, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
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
def _average(
    layer: AveragePool, graph: GraphBuilder, sources: Sequence[Written], shape: Shape
) -> Array | int:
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
def _add(layer: Add, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
    total = None
    for source, factors in zip(sources, layer.factors, strict=True):
        graph.resume(source)
        if (factors != 1).any():
            graph.affine(factors)
        total = graph.add("Add", total) if total else graph.tensor
    return 0


@write.register
def _concat(layer: Concat, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
    graph.shape = shape
    graph.add("Concat", *(source.name for source in sources[1:]), axis=1 + (layer.axis + 1) % len(shape))
    return 0


@write.register
def _upsample(layer: Upsample, graph: GraphBuilder, sources: Sequence[Written], shape: Shape) -> Array | int:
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


def _move_to_zero(graph: GraphBuilder, window: Window, pad_code: int) -> int:
    """ONNX pads with zero, so the pad code is taken off first. Returns what was taken off."""
    if not (pad_code and any(window.padding)):
        return 0
    graph.add("Add", scalar(-int(pad_code)))
    return int(pad_code)


def _options(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.size, "strides": window.stride, "pads": window.padding}
