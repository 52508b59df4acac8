"""Convolutions, transposed ones, and fully connected layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, as_map
from bitvgg_golden.window import Window
from bitvgg_target.limits import MAX_CHANNELS, MAX_KERNEL

from ..builder import Builder
from ..coding import sealed
from ..tensors import Tensor
from .arranging import Axes, as_planes, unbordered, whole, with_pixels
from .joining import joined
from .padding import padded, under_window
from .products import correlated, each_pixel, fully_connected

# A dilated kernel is spread out only once it is known to be no more than an engine might take.
MAX_TAPS = 2**12


def convolved(
    builder: Builder,
    tensor: Tensor,
    kernels: Array,
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int],
    *,
    fill: int = 0,
    dense_if_covered: bool = False,
) -> Tensor:
    """With `kernels` of (out, in / groups, *size). `pads` hold `fill`: before each axis, then after."""
    tensor, axes = as_planes(builder, tensor)
    groups, rest = divmod(tensor.channels, kernels.shape[1])
    require(
        groups and not rest and not len(kernels) % groups,
        f"its weights of shape {kernels.shape} do not take {tensor.channels} channels",
    )
    spans = np.subtract(kernels.shape[2:], 1) * dilations + 1
    if (is_long := (spans > MAX_KERNEL) & (np.array(dilations) > 1)).any():
        widths = np.array([(0, 0), *np.reshape(pads, (2, -1)).T])
        tensor = sealed(builder, unbordered(builder, padded(builder, tensor, widths, fill, 0)))
        tensor, kernels = _taps_as_channels(builder, tensor, kernels, dilations, is_long)
        gaps = np.where(is_long, 1, dilations).tolist()
        return convolved(builder, tensor, kernels, strides, [0] * len(pads), gaps, fill=fill)
    weights = _spread_out(kernels, dilations, axes)
    own = Window.of(weights.shape[1:3], axes.pair(strides, 1), axes.sides(pads))
    tensor, window, padding = under_window(builder, tensor, own, fill)
    covers = groups == 1 and padding is None and window.size == as_map(tensor.shape)[:2]
    if covers and (dense_if_covered or len(tensor.shape) == 1):
        result = fully_connected(builder, tensor, weights.reshape(len(weights), -1))
    else:
        result = correlated(builder, with_pixels(builder, tensor), weights, window, padding, fill)
    return result.viewed(axes.places(result.shape))


def transposed(
    builder: Builder,
    tensor: Tensor,
    kernels: Array,
    strides: Sequence[int],
    crops: Sequence[int],
    sizes: Sequence[int],
    *,
    groups: int = 1,
    fill: int = 0,
) -> Tensor:
    """With `kernels` of (in, out / groups, *size). The output has `sizes`, after `crops` at the start.

    Each place in a block of `strides` has its own taps, and so its own channels of one plain convolution.
    """
    rank = len(strides)
    require(
        len(kernels) == len(tensor.places) and groups > 0 and not len(kernels) % groups,
        f"its weights of shape {kernels.shape} do not take {len(tensor.places)} channels",
    )
    require(min(strides) > 0 and math.prod(strides) <= MAX_TAPS, f"bad strides {tuple(strides)}")
    # Each output is given every input, with zeros for those of other groups.
    member = np.arange(len(kernels)) * groups // len(kernels) == np.arange(groups)[:, None]
    kernels = np.concatenate([kernels.swapaxes(0, 1) * own.reshape(-1, *[1] * rank) for own in member])
    taps = -(-np.array(kernels.shape[2:]) // strides)
    filled = np.pad(kernels, [(0, 0), (0, 0), *((0, n) for n in taps * strides - kernels.shape[2:])])
    phases = [
        np.flip(filled[(..., *map(slice, phase, [None] * rank, strides))], tuple(range(2, rank + 2)))
        for phase in np.ndindex(*strides)
    ]
    # Only the blocks that the output touches are computed.
    first, last = np.floor_divide(crops, strides), (np.add(crops, sizes) - 1) // strides
    before, after = taps - 1 - first, last + 1 - tensor.places.shape[1:]
    pads = [*before.clip(0), *after.clip(0)]
    blocks = convolved(builder, tensor, np.concatenate(phases), [1] * rank, pads, [1] * rank, fill=fill)

    places = blocks.places.reshape(*strides, len(kernels), *blocks.places.shape[1:])
    order = (rank, *(axis for side in range(rank) for axis in (rank + 1 + side, side)))
    places = places.transpose(order).reshape(len(kernels), *np.multiply(blocks.places.shape[1:], strides))
    starts = crops - (first + before.clip(max=0)) * strides
    return blocks.viewed(places[(slice(None), *map(slice, starts, starts + sizes))])


def matrix_product(builder: Builder, tensor: Tensor, rows: Array) -> Tensor:
    """Each of `rows` times the tensor's last axis: all of a map, or each of its pixels."""
    sizes = tensor.places.shape
    require(
        rows.ndim == 2 and rows.shape[1] == sizes[-1],
        f"its weights of shape {rows.shape} do not take {sizes[-1]} inputs",
    )
    tensor = whole(builder, tensor)
    if tensor.places.size == sizes[-1]:
        result = fully_connected(builder, tensor, rows[:, tensor.places.ravel().argsort()])
        return result.viewed(result.places.reshape(*sizes[:-1], -1))
    if tensor.channels == sizes[-1] and np.array_equal(tensor.places.ravel(), np.arange(tensor.places.size)):
        result = each_pixel(builder, tensor, rows)
        return result.viewed(result.places.reshape(*sizes[:-1], -1))
    lengths = [size for size in sizes[:-1] if size > 1]
    pixels = tensor.places.reshape(*lengths[:-1][:1], -1, sizes[-1])
    tensor, axes = as_planes(builder, tensor.viewed(np.moveaxis(pixels, -1, 0)))
    result = each_pixel(builder, tensor, rows)
    return result.viewed(np.moveaxis(axes.places(result.shape), 0, -1).reshape(*sizes[:-1], -1))


def _taps_as_channels(
    builder: Builder, tensor: Tensor, kernels: Array, dilations: Sequence[int], is_long: Array
) -> tuple[Tensor, Array]:
    """A shifted slice for each tap on the long axes, joined, and kernels that are one tap long there."""
    counts = np.where(is_long, kernels.shape[2:], 1)
    lengths = tensor.places.shape[1:] - (counts - 1) * dilations
    require(lengths.min() > 0, "its dilated kernel is larger than its input")
    require(
        counts.prod() * tensor.channels <= MAX_CHANNELS,
        "its dilated kernel is far more than the engine takes",
    )
    # Each output is given every input, with zeros for those of other groups.
    groups = tensor.channels // kernels.shape[1]
    member = np.arange(len(kernels)) * groups // len(kernels) == np.arange(groups)[:, None]
    kernels = np.concatenate([kernels * own.reshape(-1, *[1] * (kernels.ndim - 1)) for own in member], axis=1)
    parts, taps = [], []
    for tap in np.ndindex(*counts):
        starts = np.multiply(tap, dilations)
        shifted = tensor.viewed(tensor.places[(slice(None), *map(slice, starts, starts + lengths))])
        parts.append(as_planes(builder, shifted)[0])
        taps.append(kernels[(..., *map(slice, tap, np.where(is_long, np.add(tap, 1), kernels.shape[2:])))])
    return joined(builder, parts, 0, 0), np.concatenate(taps, axis=1)


def _spread_out(kernels: Array, dilations: Sequence[int], axes: Axes) -> Array:
    """As (out, rows, columns, in / groups) on the map. A dilated kernel is a larger one with zeros."""
    size = [(side - 1) * gap + 1 for side, gap in zip(kernels.shape[2:], dilations, strict=True)]
    require(
        min(dilations) > 0 and math.prod(size) <= max(MAX_TAPS, kernels[0, 0].size),
        f"its dilated kernel spans {'×'.join(map(str, size))}, far more than the engine takes",
    )
    planes = np.zeros((*kernels.shape[:2], *size), kernels.dtype)
    planes[(..., *(slice(None, None, gap) for gap in dilations))] = kernels
    planes = planes.swapaxes(2, 3) if axes.order == (1, 0) else planes
    return np.moveaxis(planes.reshape(*kernels.shape[:2], *axes.pair(size, 1)), 1, -1)
