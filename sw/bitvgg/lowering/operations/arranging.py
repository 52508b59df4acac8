"""Bringing a tensor's map into the arrangement that a layer needs. Until then, layout costs nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bitvgg_golden import Conv
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_golden.window import Window
from bitvgg_target.limits import MAX_CHANNELS, MAX_KERNEL, MAX_LAYERS

from .. import rules
from ..builder import Builder, unit_terms
from ..coding import codes, evened, sealed
from ..grid import Grid
from ..tensors import Coded, Tensor, channels_first, channels_last
from .copying import copies
from .products import fully_connected


@dataclass(frozen=True)
class Axes:
    """For each of a tensor's axes after the channels, the map's axis: 0 for rows and 1 for columns."""

    order: Shape

    def pair(self, values: Sequence[int], default: int) -> Shape:
        """One value for each of the tensor's axes, as (rows, columns)."""
        given = dict(zip(self.order, map(int, values), strict=True))
        return given.get(0, default), given.get(1, default)

    def sides(self, pads: Sequence[int]) -> Shape:
        """Those before each of the tensor's axes and then those after, as (top, left, bottom, right)."""
        return *self.pair(pads[: len(self.order)], 0), *self.pair(pads[len(self.order) :], 0)

    def window(self, size: Sequence[int], strides: Sequence[int], pads: Sequence[int]) -> Window:
        return Window.of(self.pair(size, 1), self.pair(strides, 1), self.sides(pads))

    def places(self, shape: Shape) -> Array:
        """Of a whole map, with the tensor's axes."""
        planes = channels_first(as_map(shape))
        turned = planes.transpose(0, 2, 1) if self.order == (1, 0) else planes
        return turned.reshape(len(planes), *np.take(planes.shape[1:], self.order))


def as_planes(builder: Builder, tensor: Tensor) -> tuple[Tensor, Axes]:
    """For a tensor with its channels first: the same, as the whole of its map, and how its axes lie there."""
    rules.ARRANGEMENT.check(tensor.places.ndim in (2, 3))
    extent = as_map(tensor.extent)
    for axes in map(Axes, ((0, 1), (1, 0), (1,), (0,))):
        sizes = (extent[2], *np.take(extent, axes.order))
        fits = sizes == tensor.places.shape and math.prod(sizes) == math.prod(extent)
        if fits and np.array_equal(axes.places(extent), tensor.places):
            return tensor, axes
    # A signal is one row, which may be longer than a picture's side.
    for axes in map(Axes, ((0, 1), (1, 0)) if tensor.places.ndim == 3 else ((1,), (0,))):
        shape = (*axes.pair(tensor.places.shape[1:], 1), len(tensor.places))
        wanted = np.empty(shape, np.int32)
        wanted.flat[axes.places(shape)] = tensor.places
        if _is_turned(wanted, extent):
            continue
        if found := _arranged(builder, tensor, wanted):
            return found.viewed(axes.places(found.extent)), axes
    raise rules.ARRANGEMENT.refusal()


def with_pixels(builder: Builder, tensor: Tensor) -> Tensor:
    """A vector as a map of one pixel, over which a window can slide."""
    if len(tensor.shape) == 3:
        return tensor
    inner = replace(tensor, places=channels_last(tensor.shape), border=None, name="")
    pixel = arranged(builder, inner, channels_last(as_map(tensor.shape)))
    return replace(pixel, places=tensor.places, border=tensor.border)


def arranged(builder: Builder, tensor: Tensor, wanted: Array) -> Tensor:
    """The tensor whose own map holds the `wanted` places of that of `tensor`."""
    if not (found := _arranged(builder, tensor, wanted)):
        raise rules.ARRANGEMENT.refusal()
    return found


def unbordered(builder: Builder, tensor: Tensor) -> Tensor:
    """With any padding made part of its map."""
    if not (border := tensor.border):
        return tensor

    def padded() -> Coded:
        source = codes(builder, with_pixels(builder, tensor), border.values)
        pad_code, channels = source.grid.pad_code(border.values) or 0, tensor.channels
        weights, bits = np.ones((channels, 1, 1, 1), np.int8), source.node.type.bits
        node = source.node
        # One layer pads by no more than a kernel is long.
        require(
            max(border.widths) <= MAX_KERNEL * MAX_LAYERS, "its padding is far more than the engine takes"
        )
        for done in range(0, max(border.widths), MAX_KERNEL):
            widths = tuple(np.subtract(border.widths, done).clip(0, MAX_KERNEL).tolist())
            layer = Conv(weights, unit_terms(channels), bits, widths, pad_code, groups=channels)
            node = builder.add(layer, [node], border.label)
        return Coded(node, replace(source.grid, tops=np.maximum(source.grid.tops, pad_code)))

    key = tensor.origin, tensor.actions, border.widths, border.values.tobytes()
    return Tensor(builder.once(key, padded), tensor.extent, tensor.places)


def whole(builder: Builder, tensor: Tensor) -> Tensor:
    """With no border, and each element of its map held once."""
    if tensor.is_whole:
        return unbordered(builder, tensor)
    sizes, places = tensor.places.shape, tensor.places.squeeze()
    coordinates = np.unravel_index(places, as_map(tensor.extent))
    used = [np.unique(part, return_inverse=True) for part in coordinates]
    shape = tuple(len(values) for values, _ in used)
    inside = np.ravel_multi_index(tuple(index for _, index in used), shape)
    if math.prod(shape) == places.size == len(np.unique(inside)):
        kept = np.ravel_multi_index(np.ix_(*(values for values, _ in used)), as_map(tensor.extent))
        part = arranged(builder, tensor, kept.ravel() if len(tensor.extent) == 1 else kept)
        return unbordered(builder, part.viewed(inside.reshape(sizes).astype(np.int32)))
    return as_pixels(builder, tensor)


def as_pixels(builder: Builder, tensor: Tensor) -> Tensor:
    """With a map whose axes are the tensor's. Its channels are at the end along which a pixel stays one."""
    places = tensor.places.squeeze()
    rules.ARRANGEMENT.check(places.ndim <= 3)
    places = places.reshape(as_map(places.shape))
    axis = next((axis for axis in (2, 0) if not np.ptp(places // tensor.channels, axis=axis).any()), 2)
    planes = unbordered(builder, as_planes(builder, tensor.viewed(np.moveaxis(places, axis, 0)))[0])
    return planes.viewed(np.moveaxis(planes.places, 0, axis).reshape(tensor.places.shape))


def flat(builder: Builder, tensor: Tensor) -> Tensor:
    """With a vector for its map, as a fully connected layer gives."""
    tensor = whole(builder, tensor)
    if len(tensor.shape) == 1:
        return tensor
    size = math.prod(tensor.shape)
    if size > MAX_CHANNELS:
        return arranged(builder, tensor, channels_last((size,))).viewed(tensor.places)
    copy = fully_connected(builder, tensor, np.eye(size)).viewed(tensor.places)
    # In float32, a quantizer that follows can still fold into the copy.
    return sealed(builder, copy) if builder.is_exact else copy


def alike(builder: Builder, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Broadcast against each other, with maps of one shape and one layout."""
    tensors, sizes = [whole(builder, tensor) for tensor in tensors], broadcast_sizes(tensors)
    has_vector = any(len(tensor.shape) == 1 for tensor in tensors)
    if has_vector and all(tensor.places.size == math.prod(sizes) for tensor in tensors):
        tensors = [flat(builder, tensor) for tensor in tensors]
    leader = whole(builder, spread(max(tensors, key=lambda tensor: tensor.places.size), sizes))
    return [in_order_of(builder, spread(tensor, sizes), leader) for tensor in tensors]


def broadcast_sizes(tensors: Sequence[Tensor]) -> Shape:
    return np.broadcast_shapes(*(tensor.places.shape for tensor in tensors))


def spread(tensor: Tensor, sizes: Shape) -> Tensor:
    return tensor if tensor.places.shape == sizes else tensor.viewed(np.broadcast_to(tensor.places, sizes))


def in_order_of(builder: Builder, tensor: Tensor, leader: Tensor) -> Tensor:
    if tensor.shape == leader.shape and np.array_equal(tensor.places, leader.places):
        return tensor
    return arranged(builder, tensor, places_by_map(tensor, leader)).viewed(leader.places)


def places_by_map(tensor: Tensor, leader: Tensor) -> Array:
    """The place in `tensor` that stands opposite each element of the leader's map."""
    wanted = np.empty(leader.shape, np.int32)
    wanted.flat[leader.places] = tensor.places
    return wanted


def _is_turned(wanted: Array, extent: Shape) -> bool:
    """Whether the map's rows run along the wanted columns or the reverse, and nothing runs as wanted."""
    rows, columns, _ = np.unravel_index(wanted[..., 0], extent)
    runs = [[bool(np.ptp(part, axis=axis).any()) for axis in (0, 1)] for part in (rows, columns)]
    return (runs[0][1] or runs[1][0]) and not (runs[0][0] or runs[1][1])


def _arranged(builder: Builder, tensor: Tensor, wanted: Array) -> Tensor | None:
    if tensor.border and (cropped := _cropped(builder, tensor, wanted)):
        return cropped
    tensor = unbordered(builder, tensor)
    source = codes(builder, tensor)
    if (layers := copies(source.node.type, wanted)) is None:
        return None
    if not _grid_of(source.grid, wanted):
        source = evened(builder, source, None) or source
        layers = copies(source.node.type, wanted) or []
    if not (grid := _grid_of(source.grid, wanted)):
        raise rules.ONE_SCALE.refusal()

    def copy() -> Coded:
        node = source.node
        for layer in layers:
            node = builder.add(layer, [node])
        return Coded(node, grid)

    node = builder.once((source.node, wanted.shape, wanted.tobytes()), copy).node
    return Tensor.of(Coded(node, grid), wanted.shape)


def _cropped(builder: Builder, tensor: Tensor, wanted: Array) -> Tensor | None:
    """For a rectangle of a padded map: a part of the map itself, with what is left of its border."""
    border, everything = tensor.border, channels_last(tensor.extent)
    assert border
    corner = np.array(np.unravel_index(wanted.flat[0], tensor.extent)[:2])
    ends = corner + as_map(wanted.shape)[:2]
    inner = np.array([corner, ends]) - border.widths[:2]
    kept = inner.clip(0, as_map(tensor.shape)[:2])
    if not np.array_equal(everything[tuple(map(slice, corner, ends))], wanted) or (kept[0] == kept[1]).any():
        return None
    places = channels_last(as_map(tensor.shape))
    part = arranged(builder, replace(tensor, border=None, name=""), places[tuple(map(slice, *kept))])
    widths = tuple(abs(inner - kept).ravel().tolist())
    left = replace(border, widths=widths) if any(widths) else None
    return replace(part, border=left, places=channels_last(wanted.shape))


def _grid_of(grid: Grid, wanted: Array) -> Grid | None:
    """Of the rearranged map, if each of its channels has one."""
    terms = np.hstack([grid.spacing, grid.origin])
    channels = wanted.reshape(-1, wanted.shape[-1]) % len(terms)
    if np.ptp(terms, axis=0).any() and (terms[channels] != terms[channels[0]]).any():
        return None
    return replace(grid.picked(channels[0]), tops=grid.tops[channels].max(axis=0))
