"""The layers in float32. A map may hold codes, or any real numbers in the units of its codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bitvgg_golden import Add, AveragePool, Conv, Dense, Layer, Multiply, Pool
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array

from ..steps import Step, as_line, run_steps
from ..tensors import Sum, by_channel

# The operators that only add integers are given so many parts of a code.
_PARTS = 2**12
_VALUES_AT_ONCE = 2**21


def float_sums(layer: Summing, maps: Sequence[Array], weights: Array | None = None) -> Array:
    """With those `weights`, in place of the layer's own."""
    step = max(1, _VALUES_AT_ONCE // 8 // maps[0][0].size)
    if isinstance(layer, Conv | Dense):
        weights = (layer.weights if weights is None else weights).astype(np.float32)
    parts = ([one[at : at + step] for one in maps] for at in range(0, len(maps[0]), step))
    return np.concatenate([_sums(layer, part, weights).astype(np.float32, copy=False) for part in parts])


def real_values(total: Sum, steps: Sequence[Step], sums: Array) -> Array:
    """What the source makes of a batch of `sums`."""
    if not (line := as_line(steps, total.line)):
        return run_steps(steps, total.values(by_channel(sums))).T.reshape(sums.shape).astype(np.float32)
    slope, intercept, low, high = (np.ravel(part).astype(np.float32) for part in line)
    values = sums * slope
    values += intercept
    return values.clip(low, high, out=values) if line.is_clamped else values


def moved(layer: Layer, maps: Sequence[Array]) -> Array:
    """For a layer that only picks codes, or copies them."""
    if isinstance(layer, Pool):
        signs = np.where(layer.minimum, np.float32(-1), np.float32(1))
        return layer.window.slide(maps[0] * signs, -(2**100)).max(axis=(3, 4)) * signs
    if isinstance(layer, Summing):
        return float_sums(layer, maps) + layer.requantizer.addend.astype(np.float32)
    return layer.run(*maps)


def _sums(layer: Summing, maps: Sequence[Array], weights: Array | None) -> Array:
    if weights is not None:
        values, rows = maps[0].astype(np.float32), weights.reshape(len(weights), -1)
        return _convolved(layer, values, rows) if isinstance(layer, Conv) else _flat(values) @ rows.T
    if isinstance(layer, Add):
        return reduce(np.add, map(np.multiply, maps, layer.factors.astype(np.float32)))
    if maps[0].dtype == np.uint8:
        return layer.sums(*maps)
    if isinstance(layer, Multiply):
        layer = replace(layer, zeros=(layer.zeros[0] * _PARTS, layer.zeros[1] * _PARTS))
    elif isinstance(layer, AveragePool) and layer.pad_code:
        layer = replace(layer, pad_code=layer.pad_code * _PARTS)
    return layer.sums(*(np.rint(one * _PARTS).astype(np.int64) for one in maps)) / _PARTS ** len(maps)


def _convolved(layer: Conv, values: Array, rows: Array) -> Array:
    windows, groups = layer.window.slide(values, layer.pad_code), layer.groups
    if groups == len(rows) == values.shape[-1]:
        taps = zip(np.ndindex(layer.window.size), rows.T.copy(), strict=True)
        return reduce(np.add, (windows[:, :, :, row, column] * weights for (row, column), weights in taps))
    by_group = np.moveaxis(windows.reshape(*windows.shape[:5], groups, -1), 5, 0)
    sums = by_group.reshape(groups, -1, rows.shape[1]) @ rows.reshape(groups, -1, rows.shape[1]).swapaxes(
        1, 2
    )
    return sums.swapaxes(0, 1).reshape(*windows.shape[:3], -1)


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)
