"""Lowers each operator to a task. This is the one place in the compiler that knows the operators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np

from bitvgg_golden import Add, AveragePool, Concat, Conv, Dense, Layer, Model, Pool, Requantizer, Upsample
from bitvgg_golden.errors import BitvggError, require
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape, as_map
from bitvgg_golden.window import Window
from bitvgg_target.limits import MAX_DENSE_INPUTS, MAX_KERNEL, MAX_POOL_SIDE, MAX_STRIDE

from .tasks import POINT, Operand, Pooling, Task


@dataclass(frozen=True)
class Site:
    """A layer's place in its model: the numbers and types of the maps that it reads, and what it makes."""

    index: int
    result: int
    sources: Sequence[int]
    inputs: Sequence[MapType]
    made: MapType

    def shape(self, position: int = 0) -> Shape:
        return as_map(self.inputs[position].shape)

    def channelwise(self, weights: Array, position: int = 0, first_output: int = 0) -> Operand:
        """Each channel of an input times its own `weights`, which broadcast to (channels, rows, columns)."""
        shape = self.shape(position)
        weights = np.broadcast_to(weights, (shape[2], *weights.shape[1:]))[..., None]
        return Operand(
            self.sources[position], shape, weights, np.arange(shape[2], dtype=np.int64), first_output
        )


def lower_layer(model: Model, index: int, input_shape: Shape) -> Task:
    """Raises `BitvggError` for a layer that the engine has no way to compute."""
    maps, sources = [MapType(input_shape, model.input_bits), *model.maps[1:]], model.sources(index)
    return _lower(
        model.layers[index], Site(index, index + 1, sources, [maps[n] for n in sources], maps[index + 1])
    )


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
    zeros = np.zeros(channels, np.int64)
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
        (f"a {rows}×{columns} kernel; the limit is {MAX_KERNEL}×{MAX_KERNEL}", window.size, MAX_KERNEL),
        (f"a stride of {max(window.stride)}; the limit is {MAX_STRIDE}", window.stride, MAX_STRIDE),
        (f"padding of {max(window.padding)}; the limit is {MAX_KERNEL}", window.padding, MAX_KERNEL),
    )
    problems = [problem for problem, values, most in limited if max(values) > most]
    require(not problems, "; and ".join(problems))
    starts = np.arange(outputs, dtype=np.int64) // (outputs // layer.groups) * span
    operand = Operand(site.sources[0], site.shape(), layer.weights, starts)
    return _summing_task(layer, site, [operand], window, pad_code=int(layer.pad_code))


@_lower.register
def _dense(layer: Dense, site: Site) -> Task:
    """A convolution whose kernel is its whole input."""
    shape, (outputs, inputs) = site.shape(), layer.weights.shape
    require(inputs <= MAX_DENSE_INPUTS, f"{inputs} inputs; the limit is {MAX_DENSE_INPUTS}")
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
def _concat(layer: Concat, site: Site) -> Task:
    require(layer.axis in (-1, len(site.made.shape) - 1), "the engine joins only channels")
    return copy_task(site)


@_lower.register
def _upsample(layer: Upsample, site: Site) -> Task:
    require(
        max(layer.factors) <= 2, f"a factor of {max(layer.factors)}; the limit is 2, so upsample in steps"
    )
    return copy_task(site, repeats=layer.factors)


def _checked_pool(window: Window) -> Window:
    longest = max(*window.size, *window.stride)
    require(longest <= MAX_POOL_SIDE, f"a window or stride of {longest}; the limit is {MAX_POOL_SIDE}")
    return window
