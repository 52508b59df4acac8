"""Finding the layers that give a wanted arrangement of a map's codes."""

from __future__ import annotations

import math

import numpy as np

from bitvgg_golden import Conv, Dense, DepthToSpace, Interpolate, Layer, Reshape, Slice, Upsample
from bitvgg_golden.maps import Array, MapType, Shape, as_map

from ..builder import unit_terms

# Any arrangement at all is a fully connected layer that picks its inputs. It may have so many weights.
MAX_PICKING_WEIGHTS = 2**22


def copies(source: MapType, wanted: Array) -> list[Layer] | None:
    """Layers that make the map or vector whose elements are at the `wanted` places of `source`."""
    shape, size = as_map(source.shape), math.prod(source.shape)
    if wanted.size == size and np.array_equal(wanted.ravel(), np.arange(size)):
        return [] if wanted.shape == source.shape else [Reshape(wanted.shape)]
    if len(source.shape) == wanted.ndim == 1 and (kept := _progression(wanted)):
        return [Slice((kept.start,), (kept.stop,), kept.step)]
    before = [Reshape(shape)] if len(source.shape) == 1 else []
    after = [Reshape(wanted.shape)] if wanted.ndim == 1 else []
    rows, columns, channels = np.unravel_index(wanted.reshape(as_map(wanted.shape)), shape)
    for way in (_by_axes, _by_blocks, _by_offsets):
        if (layers := way(MapType(shape, source.bits), rows, columns, channels)) is not None:
            return [*before, *layers, *after]
    if wanted.size * size > MAX_PICKING_WEIGHTS:
        return None
    picks = Dense(_picks(wanted.ravel(), size), unit_terms(wanted.size), source.bits)
    return [picks, *[Reshape(wanted.shape)] * (wanted.ndim > 1)]


def channel_picks(source: MapType, channels: Array, fill: int = 0) -> Layer:
    """Those channels, and the code `fill` for each that is negative."""
    picks, terms = _picks(channels, source.channels), unit_terms(len(channels), fill * (channels < 0))
    if len(source.shape) == 1:
        return Dense(picks, terms, source.bits)
    return Conv(picks[:, None, None], terms, source.bits)


def _by_axes(source: MapType, *coordinates: Array) -> list[Layer] | None:
    """Each axis is picked from on its own: slices, repeats, mirrored edges and shuffled channels."""
    lines = [_along(part, axis) for axis, part in enumerate(coordinates)]
    if any(line is None for line in lines):
        return None
    rows, columns, channels = (line for line in lines if line is not None)
    factors = [np.count_nonzero(line == line[0]) for line in (rows, columns)]
    once = [
        _progression(line[::factor]) if np.array_equal(line[::factor].repeat(factor), line) else None
        for line, factor in zip((rows, columns), factors, strict=True)
    ]
    is_even = all(once)
    kept = [(is_even and part) or range(size) for part, size in zip(once, source.shape, strict=False)]
    layers = _sliced(source.shape, [*kept, _progression(channels) or range(source.channels)])
    if not _progression(channels):
        layers.append(channel_picks(source, channels))
    if not is_even:
        nearest = (np.column_stack([line, np.ones_like(line), 0 * line]) for line in (rows, columns))
        layers.append(Interpolate(next(nearest), next(nearest), unit_terms(len(channels)), source.bits))
    elif max(factors) > 1:
        layers.append(Upsample(tuple(factors)))
    return layers


def _by_blocks(source: MapType, rows: Array, columns: Array, channels: Array) -> list[Layer] | None:
    """Each pixel's channels are dealt out to a block, as a pixel shuffle or a transposed convolution does."""
    kept, spread, factors = [], [], []
    for axis, part in enumerate((rows, columns)):
        if (line := _along(part, axis)) is None:
            return None
        factor = int(np.bincount(line).max())
        start = (line[0] + 1) * factor - np.count_nonzero(line == line[0])
        kept.append(range(start, start + len(line)))
        spread.append(np.array(kept[-1]) % factor)
        factors.append(factor)
        if not np.array_equal(np.array(kept[-1]) // factor, line):
            return None
    block = np.zeros((*factors, channels.shape[-1]), int)
    block[np.ix_(*spread)] = channels
    if max(factors) == 1 or not np.array_equal(block[np.ix_(*spread)], channels):
        return None
    in_order = np.array_equal(block.ravel(), np.arange(source.channels))
    shape = (*np.multiply(source.shape[:2], factors).tolist(), block.shape[-1])
    layers = [] if in_order else [channel_picks(source, block.ravel())]
    return [*layers, DepthToSpace(tuple(factors)), *_sliced(shape, [*kept, range(shape[-1])])]


def _by_offsets(source: MapType, rows: Array, columns: Array, channels: Array) -> list[Layer] | None:
    """Each channel comes from its own place in a window, as when blocks of pixels become channels."""
    picked, offsets, strides = _along(channels, 2), [], []
    for axis, part in enumerate((rows, columns)):
        stride = int(np.diff(part, axis=axis).flat[0]) if part.shape[axis] > 1 else source.shape[axis]
        starts = stride * np.arange(part.shape[axis]).reshape(-1, *[1] * (2 - axis))
        offset = _along(part - starts, 2)
        if offset is None or stride < 1 or (source.shape[axis] - offset.max() - 1) // stride >= len(starts):
            return None
        offsets.append(offset)
        strides.append(stride)
    size = (offsets[0].max() + 1, offsets[1].max() + 1, source.channels)
    if picked is None or len(picked) * math.prod(size) > MAX_PICKING_WEIGHTS:
        return None
    weights = _picks(np.ravel_multi_index((*offsets, picked), size), math.prod(size)).reshape(-1, *size)
    return [Conv(weights, unit_terms(len(picked)), source.bits, stride=tuple(strides))]


def _along(coordinates: Array, axis: int) -> Array | None:
    """Their values along that axis, if they vary along no other."""
    line = coordinates[tuple(slice(None if other == axis else 1) for other in range(3))]
    return line.ravel() if (coordinates == line).all() else None


def _progression(places: Array) -> range | None:
    found = range(places[0], places[-1] + 1, max(places[1] - places[0], 1) if len(places) > 1 else 1)
    return found if np.array_equal(found, places) else None


def _sliced(shape: Shape, kept: list[range]) -> list[Layer]:
    if tuple(map(len, kept)) == shape:
        return []
    starts, stops, steps = zip(*((part.start, part.stop, part.step) for part in kept), strict=True)
    return [Slice(starts, stops, steps)]


def _picks(places: Array, count: int) -> Array:
    return (places[:, None] == np.arange(count)).astype(np.int8)
