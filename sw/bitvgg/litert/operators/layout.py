"""Operators that move values and compute none. Most only say where the elements go."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.operations.arranging import whole
from ...lowering.operations.joining import joined
from ...lowering.operations.padding import padded
from ...lowering.rounding.integer import tabled
from ...lowering.rules import Family
from ...lowering.tensors import Tensor, channels_last
from ..arithmetic import round_away
from .call import OperatorCall, reads

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
Rearrangement = Callable[[OperatorCall, Array], Array | list[Array]]


def _rearranges(names: str, family: Family = Family.LAYOUT) -> Callable[[Rearrangement], Rearrangement]:
    """For an operator that does to its one tensor what a function does to an array."""

    def register(function: Rearrangement) -> Rearrangement:
        reads(family, names)(partial(_rearranged, function))
        return function

    return register


def _rearranged(function: Rearrangement, call: OperatorCall) -> list[Tensor]:
    data = call.tensor(1 if call.operator.kind == "SPLIT" else 0)
    parts = function(call, data.places)
    return [data.viewed(part) for part in (parts if isinstance(parts, list) else [parts])]


@_rearranges(" ".join(RESHAPES))
def _reshape(call: OperatorCall, places: Array) -> Array:
    return places


@_rearranges("TRANSPOSE")
def _transpose(call: OperatorCall, places: Array) -> Array:
    return places.transpose(call.constant(1))


@_rearranges("SLICE")
def _slice(call: OperatorCall, places: Array) -> Array:
    return places[
        tuple(
            slice(start, start + size)
            for start, size in zip(call.constant(1), call.output.shape, strict=True)
        )
    ]


@_rearranges("STRIDED_SLICE")
def _strided_slice(call: OperatorCall, places: Array) -> Array:
    options, (starts, stops, steps) = call.options, (call.constant(index).tolist() for index in (1, 2, 3))

    def part(axis: int, start: int, stop: int, step: int) -> Any:
        def has(mask: int) -> bool:
            return bool(mask >> axis & 1)

        if has(options.ellipsisMask) or has(options.newAxisMask):
            return ... if has(options.ellipsisMask) else None
        if has(options.shrinkAxisMask):
            return 0 if has(options.beginMask) else start
        stop += start * options.offset
        return slice(None if has(options.beginMask) else start, None if has(options.endMask) else stop, step)

    return np.asarray(places[tuple(map(part, range(len(starts)), starts, stops, steps))])


@_rearranges("SPLIT SPLIT_V")
def _split(call: OperatorCall, places: Array) -> list[Array]:
    axis = call.constant(0 if call.operator.kind == "SPLIT" else 2).item()
    return np.split(places, np.cumsum([output.shape[axis] for output in call.operator.outputs])[:-1], axis)


@_rearranges("UNPACK")
def _unpack(call: OperatorCall, places: Array) -> list[Array]:
    return np.split(places, len(call.operator.outputs), call.options.axis)


@_rearranges("GATHER")
def _gather(call: OperatorCall, places: Array) -> Array:
    rules.ONE_SAMPLE.check(not call.options.batchDims)
    return places.take(call.constant(1), call.options.axis)


@_rearranges("REVERSE_V2")
def _reverse(call: OperatorCall, places: Array) -> Array:
    return np.flip(places, call.constant(1).ravel().tolist())


@_rearranges("BROADCAST_TO TILE")
def _tile(call: OperatorCall, places: Array) -> Array:
    sizes = call.output.shape
    return np.tile(
        places, np.floor_divide(sizes, (*[1] * (len(sizes) - places.ndim), *places.shape)).tolist()
    )


@_rearranges("DEPTH_TO_SPACE")
def _depth_to_space(call: OperatorCall, places: Array) -> Array:
    return places.reshape(*places.shape[:3], call.options.blockSize, call.options.blockSize, -1).swapaxes(
        2, 3
    )


@_rearranges("SPACE_TO_DEPTH")
def _space_to_depth(call: OperatorCall, places: Array) -> Array:
    (count, height, width, _), block = call.output.shape, call.options.blockSize
    return places.reshape(count, height, block, width, block, -1).swapaxes(2, 3)


@reads(Family.LAYOUT, "SPACE_TO_BATCH_ND")
def _space_to_batch(call: OperatorCall) -> Tensor:
    """Keras writes a dilation as a convolution between this and its inverse."""
    block, widths = call.constant(1).tolist(), np.pad(call.constant(2), [(1, 1), (0, 0)])
    data = padded(call.builder, call.tensor(), widths, call.output.zero_code, -1)
    return data.viewed(dealt_out(data.places, block))


@_rearranges("BATCH_TO_SPACE_ND")
def _batch_to_space(call: OperatorCall, places: Array) -> Array:
    places = interleaved(places, call.constant(1).tolist())
    crops = zip(call.constant(2).tolist(), places.shape[1:], strict=False)
    return places[(slice(None), *(slice(before, side - after) for (before, after), side in crops))]


def dealt_out(places: Array, block: Sequence[int]) -> Array:
    """One map as a batch, with a member for each place in a `block`."""
    return np.concatenate(
        [
            places[(slice(None), *map(slice, first, [None] * len(block), block))]
            for first in np.ndindex(*block)
        ]
    )


def interleaved(places: Array, block: Sequence[int]) -> Array:
    """The inverse of `dealt_out`."""
    shape = (1, *np.multiply(places.shape[1:-1], block), places.shape[-1])
    result = np.empty(shape, places.dtype)
    result.flat[dealt_out(channels_last(shape), block)] = places
    return result


@_rearranges("MIRROR_PAD", Family.PADDING)
def _mirror(call: OperatorCall, places: Array) -> Array:
    return np.pad(
        places, _widths(call), "reflect" if call.options.mode == schema.MirrorPadMode.REFLECT else "symmetric"
    )


@reads(Family.PADDING, "PAD PADV2")
def _pad(call: OperatorCall) -> Tensor:
    code = call.constant_codes(2).item() if call.inputs[2:] else call.inputs[0].zero_code
    return padded(call.builder, call.tensor(), _widths(call), code, -1)


@reads(Family.CONCATENATION, "CONCATENATION PACK")
def _concatenate(call: OperatorCall) -> Tensor:
    rules.VARYING_PARTS.check(not any(stored.is_constant for stored in call.inputs))
    parts = [_on_output_scale(call, index) for index in range(len(call.inputs))]
    if call.operator.kind == "PACK":
        parts = [part.viewed(np.expand_dims(part.places, call.options.axis)) for part in parts]
    return joined(call.builder, parts, call.options.axis, -1)


def _on_output_scale(call: OperatorCall, index: int) -> Tensor:
    """The older kernel rescales in float32. The int8 one takes a single scale."""
    source, output = call.inputs[index], call.output
    if source.dtype != "uint8" or (source.scale, source.zero_code) == (output.scale, output.zero_code):
        return call.tensor(index)
    ratio = np.float32(source.scale) * (np.float32(1) / np.float32(output.scale))

    def rescale(codes: Array) -> Array:
        values = codes.astype(np.float32) * ratio + np.float32(-source.zero_code) * ratio
        return (round_away(values) + output.zero_code).clip(0, 255)

    return tabled(call.builder, [whole(call.builder, call.tensor(index))], rescale)


def _widths(call: OperatorCall) -> Array:
    widths = call.constant(1).astype(np.int64)
    sizes = tuple((widths.sum(axis=1) + call.inputs[0].shape).tolist())
    require(widths.min() >= 0 and sizes == call.output.shape, "its widths are damaged")
    return widths
