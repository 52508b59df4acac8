"""Sums and products of maps, and any function of one value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile

import numpy as np

from bitvgg_golden import Add, AveragePool, Multiply
from bitvgg_golden.maps import Array, as_map
from bitvgg_golden.weights import weighted_reach
from bitvgg_target.limits import FACTOR_BITS, SUM_BITS

from .. import rules
from ..builder import Builder, unit_terms
from ..coding import codes, sealed
from ..grid import FLOAT32_NOISE, TOP_CODE
from ..rounding.unrounded import common_step
from ..steps import ClampedLine, Step, as_line, run_steps, times
from ..tensors import Coded, Shortcut, Sum, Tensor
from .arranging import alike, arranged, broadcast_sizes, places_by_map, spread, whole


def curved(builder: Builder, tensor: Tensor, function: Callable[[Array], Array], *, rises: bool) -> Tensor:
    """Any function of (channels, n) values. Unless it only `rises`, no pool can be moved across it."""
    is_pointwise = _takes_table(builder, tensor) and len(tensor.steps) == len(tensor.actions)
    if not (rises or (is_pointwise and tensor.is_whole and not tensor.border)):
        tensor = sealed(builder, whole(builder, tensor))
    return tensor.then(Step(builder.label, function, even=False, is_monotone=rises))


def combined(builder: Builder, tensors: Sequence[Tensor], function: Callable[..., Array]) -> Tensor | None:
    """`function` of the tensors' values, if all are functions of the same codes. It becomes one table."""
    first = tensors[0]
    for tensor in tensors:
        is_pointwise = len(tensor.steps) == len(tensor.actions) and not tensor.border
        if not (
            tensor.origin is first.origin and is_pointwise and np.array_equal(tensor.places, first.places)
        ):
            return None
    if not _takes_table(builder, first):
        return None
    # A sum is rounded after the steps that the tensors share, such as its bias.
    columns = zip(*(tensor.steps for tensor in tensors), strict=False) if builder.calibrator else ()
    common = tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))

    def apply(values: Array) -> Array:
        return function(*(run_steps(tensor.steps[len(common) :], values) for tensor in tensors))

    source = Tensor(first.origin, first.shape, first.places, common)
    return source.then(Step(builder.label, apply, even=False, is_monotone=False))


def summed(builder: Builder, tensors: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    """Each tensor times its weight, with broadcasting."""
    is_bent = any(not step.even for tensor in tensors for step in tensor.steps)
    if is_bent and (
        table := combined(builder, tensors, lambda *parts: reduce(np.add, map(np.multiply, parts, weights)))
    ):
        return table
    tensors, sources, branches = alike(builder, tensors), [], []
    for tensor, weight in zip(tensors, weights, strict=True):
        branch, terms = _terms(builder, tensor)
        sources += [_scaled(term, ClampedLine(weight)) for term in terms]
        branches += [branch.then(times(builder.label, np.array(weight, float)))] if branch else []
    rules.NARROW_SHORTCUT.check(len(branches) < 2)
    origin = Shortcut(builder.label, branches[0], tuple(sources)) if branches else sum_of(builder, sources)
    return Tensor(origin, tensors[0].shape, tensors[0].places)


def sum_of(builder: Builder, sources: Sequence[Coded]) -> Sum:
    spacings, origins, tops, largest = (
        np.hstack([getattr(source.grid, name) for source in sources])
        for name in ("spacing", "origin", "tops", "largest")
    )
    if builder.is_exact:
        slope = np.array([[common_step(row)] for row in spacings])
        factors = np.rint(spacings / slope).astype(np.int64)
    else:
        factors = _near_factors(spacings) if builder.calibrator else _whole_factors(spacings)
        slope = np.abs(spacings).sum(axis=1, keepdims=True) / np.abs(factors).sum(axis=1, keepdims=True)
    layer = Add(factors.T, unit_terms(len(factors)), 8)
    builder.draft(layer, [source.node.type for source in sources])
    offset = (origins * factors).sum(axis=1, keepdims=True)
    sizes = (largest * np.abs(factors)).sum(axis=1, keepdims=True)
    return Sum(builder.label, layer, tuple(sources), weighted_reach(factors * tops, 1), slope, offset, sizes)


def multiplied(builder: Builder, tensors: Sequence[Tensor], zeros: Sequence[float] = (0, 0)) -> Tensor:
    """The product of two tensors, each less its value in `zeros`, with broadcasting."""
    pairs = sorted(zip(tensors, zeros, strict=True), key=lambda pair: -pair[0].places.size)
    (first, first_zero), (second, second_zero), sizes = *pairs, broadcast_sizes(tensors)
    first, second = whole(builder, spread(first, sizes)), whole(builder, second)
    # An axis along which the second does not change needs no copies.
    wanted = places_by_map(spread(second, sizes), first).reshape(as_map(first.shape))
    wanted = wanted[tuple(slice(None if np.ptp(wanted, axis=axis).any() else 1) for axis in range(3))]
    if wanted.shape != as_map(second.shape) or not np.array_equal(wanted.ravel(), np.arange(wanted.size)):
        second = arranged(builder, second, wanted)

    values = [
        np.full((part.channels, 1), float(zero))
        for part, zero in ((first, first_zero), (second, second_zero))
    ]
    sources = tuple(map(codes, [builder] * 2, (first, second), values))
    zero_codes = [source.grid.pad_code(value) or 0 for source, value in zip(sources, values, strict=True)]
    layer = Multiply((zero_codes[0], zero_codes[1]), unit_terms(first.channels), 8)
    types = [source.node.type for source in sources]
    builder.draft(layer, types)
    slope, reach = sources[0].grid.spacing * sources[1].grid.spacing, layer.reach(*types)
    return Tensor(
        Sum(builder.label, layer, sources, reach, slope, 0 * slope, 0 * slope), first.shape, first.places
    )


def _takes_table(builder: Builder, tensor: Tensor) -> bool:
    """A calibrator gives a sum its codes once it has seen the curve that follows."""
    return isinstance(tensor.origin, Coded) or builder.calibrator is not None


def _terms(builder: Builder, tensor: Tensor) -> tuple[Tensor | None, Sequence[Coded]]:
    """Any unquantized sums in it, and its maps. A sum of sums, with no quantizer between, is one addition."""
    origin, line = tensor.origin, as_line(tensor.steps, ClampedLine())
    if line and tensor.is_affine and np.all(line.slope) and not builder.calibrator:
        if isinstance(origin, Shortcut):
            others = [_scaled(other, ClampedLine(line.slope)) for other in origin.others]
            return origin.branch.then(*tensor.steps), others
        if isinstance(origin, Sum) and isinstance(origin.layer, Add):
            first, *rest = origin.sources
            return None, [_scaled(first, line), *(_scaled(other, ClampedLine(line.slope)) for other in rest)]
    if not (builder.is_exact and isinstance(origin, Sum) and tensor.is_affine):
        return None, [codes(builder, tensor)]
    is_small_mean = isinstance(origin.layer, AveragePool) and tensor.levels() is not None
    return (None, [codes(builder, tensor)]) if is_small_mean else (tensor, [])


def _scaled(source: Coded, line: ClampedLine) -> Coded:
    spacing = source.grid.spacing * line.slope
    origin = source.grid.origin + np.divide(line.intercept, spacing, where=spacing != 0, out=0 * spacing)
    return replace(source, grid=replace(source.grid, spacing=spacing, origin=origin))


def _near_factors(scales: Array) -> Array:
    """For scales in no particular ratio. Their sums stay within the engine's quick range."""
    most = 2 ** (SUM_BITS - 2) // TOP_CODE
    return np.rint(most * scales / np.abs(scales).sum(axis=1, keepdims=True)).astype(np.int64)


def _whole_factors(scales: Array) -> Array:
    """For each row, the least integers in the ratio of its `scales`, as nearly as float32 tells them apart.

    They keep their sums within the engine's quick range where that is near enough.
    """
    largest = np.abs(scales).max(axis=1, keepdims=True)
    ratios, rows = np.unique(scales / largest, axis=0, return_inverse=True)
    factors = []
    for ratio in ratios:
        quick = int(2 ** (SUM_BITS - 1) / TOP_CODE / np.abs(ratio).sum()) - len(ratio)
        for most, enough in ((TOP_CODE, 8), (quick, 8), (quick, 1), (2 ** (FACTOR_BITS - 1) - 1, 1)):
            counts = np.arange(1, most + 1)[:, None]
            errors = np.abs(np.rint(counts * ratio) / counts - ratio).max(axis=1)
            if (near := errors <= FLOAT32_NOISE / enough).any():
                break
        factors.append(np.rint(ratio * (1 + (near.argmax() if most == TOP_CODE else errors.argmin()))))
    return np.array(factors, np.int64)[rows.ravel()]
