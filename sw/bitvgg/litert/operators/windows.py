"""Layers with weights, pools and resizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bitvgg_golden import Conv, Dense
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_target.limits import MAX_SIGNAL

from ...lowering import rules
from ...lowering.coding import sealed
from ...lowering.operations.padding import same_padding
from ...lowering.operations.pools import average_pooled, greatest_along, max_pooled, mean_along
from ...lowering.operations.resizing import resized
from ...lowering.operations.weighted import convolved, matrix_product, transposed
from ...lowering.rounding.integer import rescaled, rounded
from ...lowering.rules import Family
from ...lowering.steps import plus
from ...lowering.tensors import Sum, Tensor
from ..arithmetic import Divided, FixedPoint, Rounded, Scaling, round_away
from ..graph import StoredTensor
from .call import EVERY_CODE, OperatorCall, reads, scaled
from .layout import dealt_out, interleaved

# The int8 kernel places a pixel to so many parts of one.
_RESIZE_PARTS = 2**10


@reads(Family.CONVOLUTION, "CONV_2D DEPTHWISE_CONV_2D")
def _convolution(call: OperatorCall) -> Tensor:
    source, gaps = call.inputs[0], (call.options.dilationHFactor, call.options.dilationWFactor)
    kernels = _weights(call).transpose((0, 3, 1, 2) if call.operator.kind == "CONV_2D" else (3, 0, 1, 2))
    strides, pads = _sliding(call, np.subtract(kernels.shape[2:], 1) * gaps + 1, source.shape[1:3])
    # A batch of maps is one interleaved map under a dilated kernel.
    data = call.tensor()
    block = _block_of(data.places) if strides == (1, 1) else (1, 1)
    planes = _one_map(data.viewed(interleaved(data.places, block)) if max(block) > 1 else data)
    pads, gaps = np.multiply(pads, 2 * block).tolist(), np.multiply(gaps, block).tolist()
    sums = convolved(call.builder, planes, kernels, strides, pads, gaps, fill=source.zero_code)
    result = _pixels(_weighted(call, sums, source, call.inputs[2:], FixedPoint.of))
    return result.viewed(dealt_out(result.places[None], block))


@reads(Family.TRANSPOSED_CONVOLUTION, "TRANSPOSE_CONV")
def _transposed_convolution(call: OperatorCall) -> Tensor:
    source, kernels, sizes = call.inputs[2], _weights(call).transpose(3, 0, 1, 2), call.output.shape[1:3]
    strides, pads = _sliding(call, kernels.shape[2:], sizes)
    sums = transposed(
        call.builder, _planes(call, 2), kernels, strides, pads[:2], sizes, fill=source.zero_code
    )
    return _pixels(_weighted(call, sums, source, call.inputs[3:], FixedPoint.of))


@reads(Family.DENSE, "FULLY_CONNECTED")
def _fully_connected(call: OperatorCall) -> Tensor:
    require(not getattr(call.options, "weightsFormat", 0), "its weights are shuffled; convert it again")
    rows, data = _weights(call), call.tensor()
    if data.places.shape[-1] != rows.shape[-1]:
        data = data.viewed(data.places.reshape(-1, rows.shape[-1]))
    return _weighted(call, matrix_product(call.builder, data, rows), call.inputs[0], call.inputs[2:], Rounded)


@reads(Family.POOL, "MAX_POOL_2D")
def _max_pool(call: OperatorCall) -> Tensor:
    if call.is_float:
        return _pixels(call.activated(max_pooled(call.builder, _planes(call), *_window(call))))
    pooled, clamp = (
        sealed(call.builder, max_pooled(call.builder, _planes(call), *_window(call))),
        call.clamp(),
    )
    return _pixels(
        pooled if clamp == EVERY_CODE else rescaled(call.builder, pooled, 1, scaled(Divided(1), 0, 0, clamp))
    )


@reads(Family.POOL, "AVERAGE_POOL_2D")
def _average_pool(call: OperatorCall) -> Tensor:
    return _pixels(_divided(call, average_pooled(call.builder, _planes(call), *_window(call))))


@reads(Family.POOL, "MEAN")
def _mean(call: OperatorCall) -> Tensor:
    source, sums = call.inputs[0], mean_along(call.builder, call.tensor(), _axes(call), rescales=True)
    if call.is_float:
        return sums
    count = source.size // sums.places.size
    scaling = FixedPoint.of(source.scale / call.output.scale).over(count)
    return _scaled(call, sums, scaling, -source.zero_code * count, call.output.zero_code, EVERY_CODE)


@reads(Family.POOL, "REDUCE_MAX")
def _greatest(call: OperatorCall) -> Tensor:
    return sealed(call.builder, greatest_along(call.builder, call.tensor(), _axes(call)))


@reads(Family.RESIZE, "RESIZE_NEAREST_NEIGHBOR")
def _nearest(call: OperatorCall) -> Tensor:
    lines, (corners, centres) = [], _resize_options(call)
    for side, size in zip(call.inputs[0].shape[1:3], call.output.shape[1:3], strict=True):
        inset = corners and size > 1
        places = (np.arange(size, dtype=np.float32) + np.float32(centres / 2)) * (
            np.float32(side - inset) / np.float32(size - inset)
        )
        lines.append(round_away(places) if corners else np.floor(places))
    return _pixels(sealed(call.builder, resized(call.builder, _planes(call), lines)))


@reads(Family.RESIZE, "RESIZE_BILINEAR")
def _bilinear(call: OperatorCall) -> Tensor:
    lines, (corners, centres) = [], _resize_options(call)
    for side, size in zip(call.inputs[0].shape[1:3], call.output.shape[1:3], strict=True):
        inset = corners and size > 1
        if call.output.dtype != "int8":
            lines.append((np.arange(size) + centres / 2) * (side - inset) / (size - inset) - centres / 2)
        else:
            step = (_RESIZE_PARTS * (side - inset) + (size - inset) // 2) // (size - inset)
            lines.append(
                (np.arange(size) * step + centres * (step // 2 - _RESIZE_PARTS // 2)) / _RESIZE_PARTS
            )
    result = resized(call.builder, _planes(call), lines)
    return _pixels(_divided(call, result) if isinstance(result.origin, Sum) else sealed(call.builder, result))


def _planes(call: OperatorCall, index: int = 0) -> Tensor:
    return _one_map(call.tensor(index))


def _one_map(data: Tensor) -> Tensor:
    require(
        data.places.ndim == 4 and len(data.places) == 1,
        f"its input has shape {data.places.shape}, not one map",
    )
    return data.viewed(np.moveaxis(data.places[0], -1, 0))


def _block_of(places: Array) -> tuple[int, int]:
    """Any block gives the same values. The one that the batch was dealt out by needs no copy."""
    count = len(places)
    blocks = [(rows, count // rows) for rows in range(1, count + 1) if not count % rows]
    return min(blocks, key=lambda block: np.count_nonzero(np.diff(interleaved(places, block).ravel()) < 0))


def _pixels(planes: Tensor) -> Tensor:
    return planes.viewed(np.moveaxis(planes.places, 0, -1))


def _axes(call: OperatorCall) -> list[int]:
    return sorted({axis % len(call.inputs[0].shape) for axis in call.constant(1).ravel().tolist()})


def _resize_options(call: OperatorCall) -> tuple[bool, bool]:
    return getattr(call.options, "alignCorners", False), getattr(call.options, "halfPixelCenters", False)


def _sliding(
    call: OperatorCall, size: Sequence[int], sides: Sequence[int]
) -> tuple[Sequence[int], Sequence[int]]:
    """The strides and the padding of a window of `size`."""
    strides = call.options.strideH, call.options.strideW
    require(
        0 < min(*size, *strides) <= max(*size, *strides) <= MAX_SIGNAL,
        "its window is larger than any map, or damaged",
    )
    return strides, same_padding(sides, size, strides) if call.options.padding == schema.Padding.SAME else [
        0
    ] * 4


def _window(call: OperatorCall) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    size = call.options.filterHeight, call.options.filterWidth
    return size, *_sliding(call, size, call.inputs[0].shape[1:3])


def _weights(call: OperatorCall) -> Array:
    """Those of uint8 span 256 values around a zero point. LiteRT's int8 kernels have none."""
    if call.is_float:
        return call.constant(1)
    stored = call.inputs[1]
    require(stored.dtype == call.output.dtype, "its weights and its output differ in type; convert it again")
    require(
        stored.dtype == "uint8" or not stored.zero_points.any(),
        "its weights have a zero point; quantize them symmetrically",
    )
    return call.constant(1).astype(np.int16) - np.int16(stored.zero_points[0])


def _weighted(
    call: OperatorCall,
    sums: Tensor,
    source: StoredTensor,
    biases: Sequence[StoredTensor],
    rounding: Callable[[Array], Scaling],
) -> Tensor:
    if call.is_float:
        for bias in biases[:1]:
            rules.CONSTANT_WEIGHTS.check(bias.data is not None)
            sums = sums.then(plus(call.builder.label, np.resize(np.asarray(bias.data), (sums.channels, 1))))
        return call.activated(sums)
    total, scales, count = sums.origin, call.inputs[1].scales, call.output.shape[-1]
    assert isinstance(total, Sum) and isinstance(total.layer, Conv | Dense)
    require(len(scales) in (1, count), "it lacks one weight scale a channel; convert it again")
    offset = -source.zero_code * total.layer.weights.reshape(sums.channels, -1).sum(axis=1, dtype=np.int64)
    for bias in biases[:1]:
        require(
            bias.data is not None and bias.size == count and bias.dtype == "int32",
            "it lacks one int32 bias a channel",
        )
        offset += np.resize(np.asarray(bias.data), sums.channels)
    units = source.scale * np.resize(scales, sums.channels)
    scaling = rounding((units / call.output.scale)[:, None])
    return _scaled(call, sums, scaling, offset, call.output.zero_code, call.clamp())


def _divided(call: OperatorCall, sums: Tensor) -> Tensor:
    """These kernels round a mean of the bytes themselves, whatever their zero point."""
    if call.is_float:
        return call.activated(sums)
    assert isinstance(sums.origin, Sum)
    count, least = round(1 / sums.origin.slope.item(0)), call.output.least
    return _scaled(call, sums, Divided(count), least * count, -least, call.clamp())


def _scaled(
    call: OperatorCall, sums: Tensor, scaling: Scaling, offset: Array | int, zero: int, clamp: range
) -> Tensor:
    assert isinstance(sums.origin, Sum)
    slope = np.ravel(scaling.slope)
    greatest = abs(np.stack(sums.origin.whole_reach) + offset).max(axis=0) * np.maximum(2 * slope, slope > 0)
    require(
        greatest.max() < 2**31,
        "its sums can overflow LiteRT's 32 bits; convert it again with a newer converter",
    )
    return rounded(call.builder, sums, scaled(scaling, offset, zero, clamp))
