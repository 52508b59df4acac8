"""Lowers each operator to a task. This is the one place in the compiler that knows the operators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from itertools import islice, product
from typing import Any

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Interpolate,
    Layer,
    Model,
    Multiply,
    Pool,
    Requantizer,
    Reshape,
    Slice,
    Table,
    Upsample,
)
from bitvgg_golden.errors import BitvggError, require
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape, as_map
from bitvgg_golden.window import Window
from bitvgg_target.isa import TABLE_ENTRIES
from bitvgg_target.limits import (
    MAX_DENSE_INPUTS,
    MAX_KERNEL,
    MAX_PATTERNS,
    MAX_POOL_SIDE,
    MAX_STRIDE,
    MAX_UPSAMPLING,
)

from . import limits
from .geometry import Line
from .numbers import for_divided_sums
from .progressions import reshaping, weighted_lines
from .tasks import POINT, Lookup, Operand, Pooling, Task


@dataclass(frozen=True)
class Site:
    """A layer's place in its model: the numbers and types of the maps that it reads, and what it makes.

    `spare` is a number for a map that it needs on the way.
    """

    index: int
    result: int
    sources: Sequence[int]
    inputs: Sequence[MapType]
    made: MapType
    spare: int = 0

    def shape(self, position: int = 0) -> Shape:
        return as_map(self.inputs[position].shape)

    def channelwise(self, weights: Array, position: int = 0, first_output: int = 0) -> Operand:
        """Each channel of an input times its own `weights`, which broadcast to (channels, rows, columns)."""
        shape = self.shape(position)
        weights = np.broadcast_to(weights, (shape[2], *weights.shape[1:]))[..., None]
        return Operand(
            self.sources[position], shape, weights, np.arange(shape[2], dtype=np.int64), first_output
        )

    def copied(self, channels: range, lines: tuple[Line, Line] | None, first_output: int = 0) -> Operand:
        """Those channels of the first input, as they are."""
        weights, starts = np.ones((len(channels), 1, 1, 1), np.int8), np.array(channels, np.int64)
        return Operand(self.sources[0], self.shape(), weights, starts, first_output, lines)


def lower_layer(model: Model, index: int, input_shape: Shape) -> Task:
    """Raises `BitvggError` for a layer that the engine has no way to compute."""
    maps, sources = [MapType(input_shape, model.input_bits), *model.maps[1:]], model.sources(index)
    site = Site(
        index, index + 1, sources, [maps[n] for n in sources], maps[index + 1], spare_map(model, index)
    )
    return _lower(model.layers[index], site)


def spare_map(model: Model, index: int) -> int:
    """The number of a map that a layer needs on the way. The one before these is for a copy of the input."""
    return len(model.maps) + 1 + index


def input_view(model: Model) -> Shape:
    """Position means nothing to a fully connected layer, so pixels that share a table can share a word."""
    readers = [layer for index, layer in enumerate(model.layers) if 0 in model.sources(index)]
    if (
        all(isinstance(layer, Dense) for layer in readers)
        and (model.input_table == model.input_table[0]).all()
    ):
        return (1, 1, int(np.prod(model.input_shape)))
    return model.input_shape


def copy_task(site: Site, **more: Any) -> Task:
    """The codes of the inputs, one after another and unchanged."""
    operands, channels, top_code = [], 0, site.made.top_code
    for position, source in enumerate(site.inputs):
        operands.append(site.channelwise(np.ones((1, 1, 1), np.int8), position, channels))
        channels += source.channels
    zeros = np.zeros(site.made.channels, np.int64)
    task = Task(
        layer=site.index,
        result=site.result,
        operands=operands,
        window=POINT,
        sum_shape=as_map(site.made.shape),
        requantizer=Requantizer(zeros + 1, zeros, zeros),
        reach=(zeros, zeros + top_code),
        bits=site.made.bits,
        code_range=(0, top_code),
    )
    return replace(task, **more)


def _summing_task(
    layer: Summing, site: Site, operands: Sequence[Operand], window: Window, **more: Any
) -> Task:
    return Task(
        layer=site.index,
        result=site.result,
        operands=operands,
        window=window,
        sum_shape=as_map(site.made.shape),
        requantizer=layer.requantizer,
        reach=layer.reach(*site.inputs),
        bits=site.made.bits,
        code_range=layer.code_range,
        **more,
    )


@singledispatch
def _lower(layer: Layer, site: Site) -> Task:
    raise BitvggError(f"the engine has no {layer.kind} operator")


@_lower.register
def _conv(layer: Conv, site: Site) -> Task:
    window, (outputs, rows, columns, span) = layer.window, layer.weights.shape
    limited = (
        (limits.KERNEL, f"a {rows}×{columns} kernel", window.size, MAX_KERNEL),
        (limits.STRIDE, f"a stride of {max(window.stride)}", window.stride, MAX_STRIDE),
        (limits.PADDING, f"padding of {max(window.padding)}", window.padding, MAX_KERNEL),
    )
    problems = [limit.problem(found) for limit, found, values, most in limited if max(values) > most]
    require(not problems, "; and ".join(problems))
    starts = np.arange(outputs, dtype=np.int64) // (outputs // layer.groups) * span
    operand = Operand(site.sources[0], site.shape(), layer.weights, starts)
    return _summing_task(layer, site, [operand], window, pad_code=int(layer.pad_code))


@_lower.register
def _dense(layer: Dense, site: Site) -> Task:
    """A convolution whose kernel is its whole input."""
    shape, (outputs, inputs) = site.shape(), layer.weights.shape
    limits.DENSE_INPUTS.require(inputs <= MAX_DENSE_INPUTS, f"{inputs} inputs")
    operand = Operand(
        site.sources[0], shape, layer.weights.reshape(outputs, *shape), np.zeros(outputs, np.int64)
    )
    return _summing_task(layer, site, [operand], Window.of(shape[:2], 1, 0))


@_lower.register
def _pool(layer: Pool, site: Site) -> Task:
    pooling = Pooling(_checked_pool(layer.window), layer.minimum)
    return copy_task(site, sum_shape=site.shape(), pooling=pooling)


@_lower.register
def _average_pool(layer: AveragePool, site: Site) -> Task:
    is_global = site.made.shape[:2] == (1, 1) and not any(layer.window.padding)
    window = layer.window._replace(stride=(1, 1)) if is_global else _checked_pool(layer.window)
    operand, shares = site.channelwise(np.ones((1, *window.size), np.int8)), layer.shares(site.shape())
    return _summing_task(layer, site, [operand], window, pad_code=int(layer.pad_code or 0), shares=shares)


@_lower.register
def _add(layer: Add, site: Site) -> Task:
    operands = [site.channelwise(row[:, None, None], position) for position, row in enumerate(layer.factors)]
    return _summing_task(layer, site, operands, POINT)


@_lower.register
def _multiply(layer: Multiply, site: Site) -> Task:
    """(a - p)(b - q) is -pb, then ab - qa, and pq. Channels keep to their lanes, so one for all is copied."""
    limits.PRODUCT_BITS.require(layer.bits != SCORE_BITS, "it gives scores")
    shape, second, preparations = site.shape(), site.shape(1), []
    if second[2] < shape[2]:
        wide = MapType((*second[:2], shape[2]), site.inputs[1].bits)
        alone = Site(site.index, site.spare, site.sources[1:], site.inputs[1:], wide)
        every = replace(alone.copied(range(shape[2]), None), starts=np.zeros(shape[2], np.int64))
        preparations.append(copy_task(alone, operands=[every]))
        site = replace(site, sources=[site.sources[0], site.spare], inputs=[site.inputs[0], wide])
    first, kept = (site.channelwise(np.full((1, 1, 1), -int(layer.zeros[1 - n])), n) for n in (0, 1))
    if second[:2] != shape[:2]:
        down, across = (Line(range(shape[axis]), 0, int(second[axis] > 1)) for axis in (0, 1))
        kept = replace(kept, lines=(down, across))
    operands, offset = [kept, replace(first, multiplies=True)], int(layer.zeros[0]) * int(layer.zeros[1])
    return _summing_task(layer, site, operands, POINT, offset=offset, preparations=preparations)


@_lower.register
def _table(layer: Table, site: Site) -> Task:
    """A table takes and gives bytes, however few bits their codes have."""
    table = np.pad(layer.table, ((0, 0), (0, TABLE_ENTRIES - layer.table.shape[1])))
    lookup = Lookup(table[:1] if (table == table[0]).all() else table)
    return copy_task(replace(site, made=MapType(site.made.shape, 8)), lookup=lookup)


@_lower.register
def _interpolate(layer: Interpolate, site: Site) -> Task:
    layer = in_lowest_terms(layer)
    rows, columns = weighted_lines(layer.rows), weighted_lines(layer.columns)
    _check_patterns(len(rows) * len(columns))
    operands = [
        replace(site.channelwise(np.outer(by_row, by_column)[None]), lines=(down, across))
        for (down, by_row), (across, by_column) in product(rows, columns)
    ]
    return _summing_task(layer, site, operands, POINT)


def in_lowest_terms(layer: Interpolate) -> Interpolate:
    """The same codes, from weights with no common divisor. That narrows the factors and the sums."""
    tables = [table.astype(np.int64) for table in (layer.rows, layer.columns)]
    down, across = (max(int(np.gcd.reduce(table[:, 1:], axis=None)), 1) for table in tables)
    return replace(
        layer,
        rows=tables[0] // [1, down, down],
        columns=tables[1] // [1, across, across],
        requantizer=for_divided_sums(layer.requantizer, down * across),
    )


@_lower.register
def _concat(layer: Concat, site: Site) -> Task:
    axis = layer.axis % len(site.made.shape)
    if axis == len(site.made.shape) - 1:
        return copy_task(site)
    operands, start = [], 0
    for position, source in enumerate(site.inputs):
        down, across = (
            Line(range(start * (n == axis), start * (n == axis) + source.shape[n]), 0) for n in (0, 1)
        )
        operands.append(
            replace(site.channelwise(np.ones((1, 1, 1), np.int8), position), lines=(down, across))
        )
        start += source.shape[axis]
    return copy_task(site, operands=operands)


@_lower.register
def _slice(layer: Slice, site: Site) -> Task:
    *pixels, channels = (range(1), range(1), *layer.ranges)[-3:]
    down, across = (Line(range(len(kept)), kept.start, kept.step) for kept in pixels)
    is_whole = as_map(site.made.shape)[:2] == site.shape()[:2]
    return copy_task(site, operands=[site.copied(channels, None if is_whole else (down, across))])


@_lower.register
def _upsample(layer: Upsample, site: Site) -> Task:
    limits.UPSAMPLING.require(max(layer.factors) <= MAX_UPSAMPLING, f"a factor of {max(layer.factors)}")
    return copy_task(site, repeats=layer.factors)


@_lower.register
def _depth_to_space(layer: DepthToSpace, site: Site) -> Task:
    (height, width, channels), (down, across) = site.made.shape, layer.factors
    operands = [
        site.copied(
            range(number * channels, (number + 1) * channels),
            (Line(range(row, height, down), 0), Line(range(column, width, across), 0)),
        )
        for number, (row, column) in enumerate(product(range(down), range(across)))
    ]
    return copy_task(site, operands=operands)


@_lower.register
def _reshape(layer: Reshape, site: Site) -> Task:
    if as_map(site.made.shape) == site.shape():
        return copy_task(site)
    stretches = list(islice(reshaping(site.shape(), as_map(site.made.shape)), MAX_PATTERNS + 1))
    _check_patterns(len(stretches))
    return copy_task(
        site, operands=[site.copied(channels, lines, first) for lines, channels, first in stretches]
    )


def _check_patterns(count: int) -> None:
    limits.PATTERNS.require(count <= MAX_PATTERNS, f"it reads its pixels in at least {count:,} patterns")


def _checked_pool(window: Window) -> Window:
    longest = max(*window.size, *window.stride)
    limits.POOL_SIDE.require(longest <= MAX_POOL_SIDE, f"a window or stride of {longest}")
    return window
