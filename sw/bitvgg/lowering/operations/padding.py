"""Padding, which waits as a border until a window takes it in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_golden.window import Window

from .. import rules
from ..builder import Builder
from ..coding import codes
from ..tensors import Border, Coded, Tensor, channels_last
from .arranging import as_planes, unbordered
from .copying import channel_picks


def same_padding(sides: Sequence[int], size: Sequence[int], strides: Sequence[int]) -> list[int]:
    """Before each axis and then after, so that only the strides shrink the map. Any odd one goes after."""
    spans = zip(sides, size, strides, strict=True)
    totals = [max(span - 1 - (side - 1) % step, 0) for side, span, step in spans]
    return [*(total // 2 for total in totals), *(total - total // 2 for total in totals)]


def under_window(
    builder: Builder, tensor: Tensor, window: Window, fill: float
) -> tuple[Tensor, Window, Array | None]:
    """The tensor, the window with its border folded in, and the (channels, 1) values of all that padding.

    The window's own padding holds `fill`.
    """
    own, border = _filled(builder, tensor, fill), tensor.border
    if (
        border
        and (wider := widened(window, border))
        and (not any(window.padding) or (border.values == own).all())
    ):
        return tensor, wider, border.values
    return unbordered(builder, tensor), window, own if any(window.padding) else None


def widened(window: Window, border: Border) -> Window | None:
    """With the border as more of its padding, unless a window would then lie wholly outside the map."""
    padding = tuple(np.add(window.padding, border.widths).tolist())
    return window._replace(padding=padding) if all(np.less(padding, 2 * window.size)) else None


def padded(builder: Builder, tensor: Tensor, widths: Array, value: float, channel_axis: int) -> Tensor:
    """By (axes, 2) `widths`. A negative one crops. The channels are most likely on `channel_axis`."""
    kept = (slice(-min(before, 0), min(after, 0) or None) for before, after in widths.tolist())
    if widths.min() < 0:
        tensor, widths = tensor.viewed(tensor.places[tuple(kept)]), widths.clip(0)
    require(tensor.places.size, "it leaves nothing of its input")
    if not widths.any():
        return tensor
    tensor, axes = aligned(builder, tensor, widths.any(axis=1), channel_axis)
    sides, values = np.zeros((3, 2), int), _filled(builder, tensor, value)
    for axis, own in axes.items():
        sides[own] = widths[axis]
    if sides[2].any() or (tensor.border and (tensor.border.values != values).any()):
        tensor = unbordered(builder, tensor)
    if sides[2].any():
        tensor = _with_channels(builder, tensor, sides[2], values)
    around = sides[:2].T.ravel() + (tensor.border.widths if tensor.border else 0)
    border = Border(builder.label, tuple(around.tolist()), _filled(builder, tensor, value))
    tensor = replace(tensor, border=border if around.any() else None, name="")
    return tensor.viewed(places_along(tensor.extent, axes, len(widths)))


def aligned(
    builder: Builder, tensor: Tensor, wanted: Array, channel_axis: int
) -> tuple[Tensor, dict[int, int]]:
    """The tensor with a map whose axes are its own, and the map's axis for each that is long or `wanted`."""
    sizes, channel_axis = tensor.places.shape, channel_axis % tensor.places.ndim
    long = [axis for axis, size in enumerate(sizes) if size > 1]
    if (axes := own_axes(tensor)) is None:
        sides = [axis for axis in long if axis != channel_axis]
        planes = np.moveaxis(tensor.places, channel_axis, 0)
        planes = planes.reshape(len(planes), *(np.take(sizes, sides) if sides else [1]))
        planar, _ = as_planes(builder, tensor.viewed(planes))
        others = np.delete(sizes, channel_axis)
        tensor = planar.viewed(np.moveaxis(planar.places.reshape(len(planes), *others), 0, channel_axis))
        axes = own_axes(tensor) or {}
    free = [own for own in range(3) if own not in axes.values()]
    for axis in sorted(
        set(np.flatnonzero(wanted).tolist()) - set(long), key=lambda axis: axis != channel_axis
    ):
        rules.ARRANGEMENT.check(free)
        axes[axis] = free.pop(-1 if axis == channel_axis else 0)
    return tensor, axes


def places_along(shape: Shape, axes: dict[int, int], rank: int) -> Array:
    """Of a whole map, for a tensor whose `axes` are those of the map."""
    places = channels_last(as_map(shape))
    order = [axes[axis] for axis in sorted(axes)]
    sizes = [places.shape[axes[axis]] if axis in axes else 1 for axis in range(rank)]
    return places.transpose(*order, *(own for own in range(3) if own not in order)).reshape(sizes)


def own_axes(tensor: Tensor) -> dict[int, int] | None:
    places, extent = tensor.places, as_map(tensor.extent)
    strides = {step: own for own, step in enumerate((extent[1] * extent[2], extent[2], 1)) if extent[own] > 1}
    axes: dict[int, int] = {}
    for axis in (axis for axis, size in enumerate(places.shape) if size > 1):
        own = strides.get(int(places.take(1, axis).flat[0] - places.flat[0]))
        if own is None or own in axes.values() or extent[own] != places.shape[axis]:
            return None
        axes[axis] = own
    is_all = places.size == np.prod(extent)
    return axes if is_all and np.array_equal(places_along(extent, axes, places.ndim), places) else None


def _with_channels(builder: Builder, tensor: Tensor, widths: Array, values: Array) -> Tensor:
    source = codes(builder, tensor, values)
    fill = source.grid.pad_code(values) or 0
    channels = np.pad(np.arange(tensor.channels), widths, constant_values=-1)
    node, grid = (
        builder.add(channel_picks(source.node.type, channels, fill), [source.node]),
        source.grid.picked(channels),
    )
    return Tensor.of(Coded(node, replace(grid, tops=np.maximum(grid.tops, fill))), node.type.shape)


def _filled(builder: Builder, tensor: Tensor, value: float) -> Array:
    return np.full((tensor.channels, 1), value, np.float64 if builder.is_exact else np.float32)
