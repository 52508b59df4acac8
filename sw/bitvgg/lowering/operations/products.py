"""A map's codes times weights, as the sums of a convolution or a fully connected layer.

Weights of an integer type are kept as they are. For floats, the least integers in their ratio are found.
"""

from dataclasses import replace

import numpy as np

from bitvgg_golden import AveragePool, Conv, Dense
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_golden.weights import weighted_reach
from bitvgg_golden.window import Window

from .. import rules
from ..builder import Builder, unit_terms
from ..coding import codes, evened, holds
from ..grid import FLOAT32_NOISE, TOP_CODE, find_units
from ..rounding.unrounded import are_close
from ..steps import run_steps
from ..tensors import Coded, Sum, Tensor

INT8 = np.iinfo(np.int8)


def fully_connected(builder: Builder, tensor: Tensor, rows: Array) -> Tensor:
    """The product of `rows` with the tensor's map, in the map's own order."""
    source, pool = _behind_average(builder, tensor) or (codes(builder, tensor), (1, 1))
    spread = rows.reshape(len(rows), *as_map(tensor.shape)).repeat(pool[0], axis=1).repeat(pool[1], axis=2)
    source, weights, slope = _whole_weights(builder, spread, source, None)
    return _sums(builder, Dense(weights.reshape(len(rows), -1), unit_terms(len(rows)), 8), source, slope)


def each_pixel(builder: Builder, tensor: Tensor, rows: Array) -> Tensor:
    """The product of `rows` with the channels of each pixel."""
    if _behind_average(builder, tensor):
        return correlated(builder, tensor, rows[:, None, None], Window.of(1, 1, 0), None)
    source, weights, slope = _whole_weights(builder, rows[:, None, None], codes(builder, tensor), None)
    return _sums(builder, Conv(weights, unit_terms(len(rows)), 8), source, slope)


def correlated(
    builder: Builder,
    tensor: Tensor,
    weights: Array,
    window: Window,
    padding: Array | None,
    idle_code: int = 0,
) -> Tensor:
    """With (out, rows, columns, in / groups) `weights`. With no `padding`, the pad code is `idle_code`."""
    found = _behind_average(builder, tensor)
    if not (found and holds(found[0], padding)):
        found = codes(builder, tensor, padding), (1, 1)
    source, pool = found
    spread = weights.repeat(pool[0], axis=1).repeat(pool[1], axis=2)
    source, whole, slope = _whole_weights(builder, spread, source, padding)
    layer = Conv(
        whole,
        unit_terms(len(whole)),
        8,
        tuple(np.multiply(window.padding, 2 * pool).tolist()),
        idle_code if padding is None else source.grid.pad_code(padding) or 0,
        stride=tuple(np.multiply(window.stride, pool).tolist()),
        groups=tensor.channels // weights.shape[3],
    )
    return _sums(builder, layer, source, slope)


def _behind_average(builder: Builder, tensor: Tensor) -> tuple[Coded, Shape] | None:
    """For an average pool with too many values for codes: its input, as shares of the mean, and its window.

    Each weight then stands for a block of weights, which is exact if the windows tile the map.
    """
    total = tensor.origin
    if builder.calibrator or not (isinstance(total, Sum) and isinstance(total.layer, AveragePool)):
        return None
    window, source = total.layer.window, total.sources[0]
    if not tensor.is_affine or tensor.levels() is not None or any(window.padding):
        return None
    sides = zip(window.stride, window.size, tensor.shape, source.node.type.shape, strict=False)
    tiles = all((step == size or count == 1) and count * size == side for step, size, count, side in sides)
    start, following = np.split(run_steps(tensor.steps, total.values(np.array([0.0, 1.0]))), 2, axis=1)
    if not tiles or (following == start).any():
        return None
    spacing = total.slope if builder.is_exact and not tensor.steps else following - start
    grid = replace(source.grid, spacing=spacing, origin=start / spacing / np.prod(window.size))
    return replace(source, grid=grid), window.size


def _whole_weights(
    builder: Builder, weights: Array, source: Coded, padding: Array | None
) -> tuple[Coded, Array, Array]:
    """A map, the integers that weigh its codes as `weights` weigh values, and each sum's unit.

    The map is `source`, unless that must first be put on one scale, as after a concatenation.
    A calibrator rounds the weights later, when it knows their layer.
    """
    if builder.calibrator:
        return source, weights * _for_outputs(source.grid.spacing, weights), np.ones((len(weights), 1))
    if found := _absorbed(weights, source, -INT8.min):
        return source, *found
    is_whole = weights.dtype.kind == "i" or _integers(weights.astype(np.float64), TOP_CODE)
    has_scales = np.ptp(source.grid.spacing) > 0
    even = (has_scales and evened(builder, source, padding)) or source
    if found := _absorbed(weights, even, -INT8.min) or _absorbed(weights, even, TOP_CODE):
        return even, *found
    builder.refusals.append((rules.ONE_SCALE if is_whole else rules.WHOLE_WEIGHTS).refusal(builder.label))
    return source, np.where(weights < 0, np.int8(-1), np.int8(1)), np.ones((len(weights), 1))


def _absorbed(weights: Array, source: Coded, most: int) -> tuple[Array, Array] | None:
    spacing = _for_outputs(source.grid.spacing, weights)
    if weights.dtype.kind == "f":
        return _integers(weights * spacing, most)
    return (_narrowest(weights), spacing[:, 0, 0, :1]) if are_close(spacing, spacing[..., :1]) else None


def _integers(weights: Array, most: int) -> tuple[Array, Array] | None:
    rows = weights.reshape(len(weights), -1)
    units = find_units(rows, most, FLOAT32_NOISE / 2 * np.abs(rows).max(axis=1, keepdims=True))
    if units is None:
        return None
    # An output whose weights are all zero keeps a binary layer binary.
    whole = np.rint(np.divide(rows, units, out=np.ones_like(rows), where=units > 0))
    # Two's complement has room for -4 where it has none for 4.
    greatest = whole.max(axis=1, keepdims=True)
    sign = np.where(
        np.isin(greatest, 2 << np.arange(7)) & (greatest > -whole.min(axis=1, keepdims=True)), -1, 1
    )
    whole *= sign
    if most < TOP_CODE and whole.max() > INT8.max:
        return None
    return _narrowest(whole).reshape(weights.shape), units * sign


def _narrowest(whole: Array) -> Array:
    fits = INT8.min <= whole.min() and whole.max() <= INT8.max
    return np.ascontiguousarray(whole, np.int8 if fits else np.int16)


def _for_outputs(column: Array, weights: Array) -> Array:
    """One value per input channel, laid against (out, rows, columns, in / groups) weights."""
    by_group = column.reshape(-1, 1, 1, weights.shape[-1])
    return by_group.repeat(len(weights) // len(by_group), axis=0)


def _sums(builder: Builder, layer: Conv | Dense, source: Coded, slope: Array) -> Tensor:
    rounded = builder.calibrator.rounded(layer, source) if builder.calibrator else None
    layer, slope = (rounded.layer, rounded.unit) if rounded else (layer, slope)
    made, grid = builder.draft(layer, [source.node.type]), source.grid
    is_conv, channels = isinstance(layer, Conv), source.node.type.channels
    weights = layer.weights if is_conv else layer.weights.reshape(len(slope), 1, -1, channels)
    exact, drift = (rounded.exact.reshape(weights.shape), rounded.drift[:, 0]) if rounded else (weights, 0)
    offset = (exact * _for_outputs(grid.origin, weights)).sum(axis=(1, 2, 3)) + drift
    # Errors of single roundings add up like a random walk over the terms of a sum.
    spread = np.sqrt(np.square(weights * _for_outputs(grid.largest, weights)).sum(axis=(1, 2, 3)))
    reach = weighted_reach(weights, max(grid.top_code, getattr(layer, "pad_code", 0)))
    return Tensor.of(
        Sum(builder.label, layer, (source,), reach, slope, offset[:, None], spread[:, None]), made
    )
