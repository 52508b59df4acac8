"""Resizing. A front end says where in the input each row and each column of the output lies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bitvgg_golden import Interpolate, Upsample
from bitvgg_golden.maps import Array, MapType

from .. import rules
from ..builder import Builder, mean_of, unit_terms
from ..coding import codes
from ..tensors import Resampling, Tensor
from .arranging import as_planes, unbordered, with_pixels

MAX_PARTS = 2**12


def resized(builder: Builder, tensor: Tensor, coordinates: Sequence[Array]) -> Tensor:
    """Whole `coordinates` pick a pixel, and others weigh its two neighbours. They are held within the map."""
    tensor, axes = as_planes(builder, tensor)
    held = [
        np.clip(line, 0, side - 1) for line, side in zip(coordinates, tensor.places.shape[1:], strict=True)
    ]
    lines = dict(zip(axes.order, map(_neighbours, held), strict=True))
    rows, columns = (lines.get(axis, np.array([[0, 1, 0]])) for axis in (0, 1))
    tensor = with_pixels(builder, unbordered(builder, tensor))
    if rows[:, 2].any() or columns[:, 2].any():
        result = _interpolated(builder, tensor, rows, columns)
        return result.viewed(axes.places(result.shape))
    factors = tuple(len(line) // side for line, side in zip((rows, columns), tensor.shape, strict=False))
    repeats = (np.arange(side).repeat(factor) for side, factor in zip(tensor.shape, factors, strict=False))
    if max(factors) == 1 or not all(map(np.array_equal, repeats, (rows[:, 0], columns[:, 0]))):
        picks = (lines[axis][:, 0] for axis in axes.order)
        return tensor.viewed(tensor.places[np.ix_(np.arange(tensor.channels), *picks)])
    layer = Upsample(factors)
    shape = builder.draft(layer, [MapType(tensor.shape, 8)])
    repeated = replace(
        tensor, shape=shape, actions=(*tensor.actions, Resampling(builder.label, lambda _: layer))
    )
    return repeated.viewed(axes.places(shape))


def _neighbours(coordinates: Array) -> Array:
    """For each: the pixel before it, that one's whole weight, and the next one's."""
    fractions = [Fraction(place).limit_denominator(MAX_PARTS) for place in coordinates.astype(float).tolist()]
    parts = math.lcm(*(fraction.denominator for fraction in fractions))
    rules.FEW_FRACTIONS.check(
        parts <= MAX_PARTS and np.allclose(np.array(fractions, float), coordinates, 0, 1e-9)
    )
    first, weight = np.divmod([int(fraction * parts) for fraction in fractions], parts)
    return np.column_stack([first, parts - weight, weight])


def _interpolated(builder: Builder, tensor: Tensor, rows: Array, columns: Array) -> Tensor:
    source, layer = codes(builder, tensor), Interpolate(rows, columns, unit_terms(tensor.channels), 8)
    total = mean_of(builder.label, layer, source, int(rows[0, 1:].sum() * columns[0, 1:].sum()))
    return Tensor.of(total, builder.draft(layer, [source.node.type]))
