"""Max and average pools, over windows or over whole axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden import AveragePool, Pool
from bitvgg_golden.maps import Array, MapType, Shape, as_map
from bitvgg_golden.window import Window

from .. import rules
from ..builder import Builder, mean_of, unit_terms
from ..coding import codes
from ..tensors import Resampling, Tensor, channels_last
from .arranging import Axes, as_planes, unbordered, whole, with_pixels
from .padding import padded, under_window, widened


def max_pooled(
    builder: Builder,
    tensor: Tensor,
    size: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    sizes: Sequence[int] | None = None,
) -> Tensor:
    """Where the output's `sizes` ask for it, the last windows hang over the padding."""
    tensor, axes = as_planes(builder, tensor)
    window = axes.window(size, strides, pads)
    window = _padded_more(window, _overhang(tensor, axes, window, sizes))
    if border := tensor.border:
        levels, wider = tensor.levels(), widened(window, border)
        if wider and levels is not None and (border.values <= levels + 1e-6 * np.abs(levels)).all():
            tensor, window = replace(tensor, border=None), wider
    pooled = _maximum(builder, with_pixels(builder, unbordered(builder, tensor)), window)
    return pooled.viewed(axes.places(pooled.shape))


def average_pooled(
    builder: Builder,
    tensor: Tensor,
    size: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    sizes: Sequence[int] | None = None,
    *,
    counts_padding: bool = False,
) -> Tensor:
    """Padding that it counts holds zeros. What hangs over the padding is never counted."""
    tensor, axes = as_planes(builder, tensor)
    window = axes.window(size, strides, pads)
    ignored = _overhang(tensor, axes, window, sizes)
    if not counts_padding:
        window, ignored = window._replace(padding=(0,) * 4), tuple(np.add(ignored, window.padding).tolist())
    if any(ignored):
        widths = np.array([(0, 0), *np.reshape(pads, (2, -1)).T]) * counts_padding
        tensor, axes = as_planes(builder, unbordered(builder, padded(builder, tensor, widths, 0, 0)))
        window, padding = window._replace(padding=ignored), None
    else:
        tensor, window, padding = under_window(builder, tensor, window, 0)
    layer = AveragePool(
        window.size, unit_terms(tensor.channels), 8, stride=window.stride, padding=window.padding
    )
    pooled = _average(builder, with_pixels(builder, tensor), layer, padding)
    return pooled.viewed(axes.places(pooled.shape))


def greatest_along(builder: Builder, tensor: Tensor, axes: Sequence[int]) -> Tensor:
    """Those axes keep a size of one."""

    def pool(source: Tensor, size: Shape) -> Tensor:
        return source if size == (1, 1) else _maximum(builder, source, Window.of(size, size, 0))

    return _reduced(builder, tensor, axes, pool)


def mean_along(builder: Builder, tensor: Tensor, axes: Sequence[int], *, rescales: bool = False) -> Tensor:
    """Those axes keep a size of one. If its source `rescales`, even the mean of one value is a sum."""

    def pool(source: Tensor, size: Shape) -> Tensor:
        if size == (1, 1) and not rescales:
            return source
        layer = AveragePool(size, unit_terms(source.channels), 8)
        return _average(builder, with_pixels(builder, source), layer, None)

    return _reduced(builder, tensor, axes, pool)


def _reduced(
    builder: Builder, tensor: Tensor, axes: Sequence[int], pool: Callable[[Tensor, Shape], Tensor]
) -> Tensor:
    tensor, axes = whole(builder, tensor), tuple(axes)
    shape = as_map(tensor.shape)
    # Each coordinate of the map must be either kept, or reduced in whole.
    coordinates = np.unravel_index(tensor.places, shape)
    rows, columns, channels = (np.ptp(part, axis=axes).any() for part in coordinates)
    size = (shape[0] if rows else 1, shape[1] if columns else 1)
    count = math.prod(tensor.places.shape[axis] for axis in axes)
    rules.WITHIN_CHANNELS.check(not channels and count == math.prod(size))
    pooled = pool(tensor, size)
    firsts = tuple(part.min(axis=axes, keepdims=True) for part in coordinates)
    return pooled.viewed(channels_last(as_map(pooled.shape))[firsts])


def _overhang(tensor: Tensor, axes: Axes, window: Window, sizes: Sequence[int] | None) -> Shape:
    if sizes is None:
        return (0,) * 4
    spans = np.subtract(axes.pair(sizes, 1), 1) * window.stride + window.size
    covered = np.add(window.padding[:2], window.padding[2:]) + as_map(tensor.extent)[:2]
    return 0, 0, *(spans - covered).clip(0).tolist()


def _padded_more(window: Window, widths: Shape) -> Window:
    return window._replace(padding=tuple(np.add(window.padding, widths).tolist()))


def _maximum(builder: Builder, tensor: Tensor, window: Window) -> Tensor:
    def make(minimum: Array) -> Pool:
        return Pool(minimum, size=window.size, stride=window.stride, padding=window.padding)

    shape = builder.draft(make(np.zeros(tensor.channels, bool)), [MapType(tensor.shape, 8)])
    return replace(tensor, shape=shape, actions=(*tensor.actions, Resampling(builder.label, make)))


def _average(builder: Builder, tensor: Tensor, layer: AveragePool, padding: Array | None) -> Tensor:
    source = codes(builder, tensor, padding)
    pad_code = source.grid.pad_code(padding) or 0
    layer = replace(layer, pad_code=None if padding is None else pad_code)
    shape = builder.draft(layer, [source.node.type])
    return Tensor.of(mean_of(builder.label, layer, source, layer.multiple(tensor.shape), pad_code), shape)
