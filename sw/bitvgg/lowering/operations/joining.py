"""Concatenation along any axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bitvgg_golden import Concat
from bitvgg_golden.maps import as_map

from .. import rules
from ..builder import Builder, unchanged
from ..coding import codes, concatenated, sealed
from ..grid import Grid, find_grid
from ..rounding import float32
from ..tensors import Coded, Joined, Tensor
from .arranging import flat, whole, with_pixels
from .padding import aligned, own_axes, places_along


def joined(builder: Builder, tensors: Sequence[Tensor], axis: int, channel_axis: int) -> Tensor:
    """Along that `axis` of their places. The channels are most likely on `channel_axis`."""
    parts, rank = [whole(builder, tensor) for tensor in tensors], tensors[0].places.ndim
    axis %= rank
    if len(parts) == 1:
        return parts[0]
    parts = [sealed(builder, part) for part in parts] if builder.calibrator else parts
    if axis != channel_axis % rank and (along := _along_pixels(builder, parts, axis, channel_axis)):
        return along
    if len({part.shape[:-1] for part in parts}) > 1:
        if along := _along_pixels(builder, parts, axis, channel_axis):
            return along
        are_rows = all(part.places.size == part.places.shape[axis] for part in parts)
        rules.MATCHING_PARTS.check(are_rows and axis in (channel_axis % rank, rank - 1))
        parts = [flat(builder, part) for part in parts]
    shape = (*parts[0].shape[:-1], sum(part.channels for part in parts))
    starts = np.cumsum([0, *(part.channels for part in parts)]).tolist()
    places = [
        part.places // part.channels * shape[-1] + part.places % part.channels + start
        for part, start in zip(parts, starts, strict=False)
    ]
    origin: Coded | Joined = Joined(builder.label, tuple(parts))
    if all(part.has_quantizer for part in parts):
        origin = concatenated(builder, builder.label, [codes(builder, part) for part in parts])
    return Tensor(origin, shape, np.concatenate(places, axis))


def _along_pixels(builder: Builder, parts: Sequence[Tensor], axis: int, channel_axis: int) -> Tensor | None:
    """If the axis is the rows of every part's map, or the columns."""
    if not all(own_axes(part) is not None and part.has_quantizer for part in parts):
        return None
    rank = parts[0].places.ndim
    longest = max(parts, key=lambda part: part.places.shape[axis])
    _, axes = aligned(builder, longest, np.arange(rank) == axis, channel_axis)
    for part in parts:
        sizes = [part.places.shape[other] for own in range(3) for other in axes if axes[other] == own]
        shape = [side for own, side in enumerate(as_map(part.shape)) if own in axes.values()]
        if sizes != shape or not np.array_equal(places_along(part.shape, axes, rank), part.places):
            return None
    if axes[axis] == 2:
        return None
    sources = _on_one_grid(builder, [codes(builder, with_pixels(builder, part)) for part in parts])
    node = builder.add(Concat(axis=axes[axis]), [source.node for source in sources])
    grid = sources[0].grid
    tops = np.max([source.grid.tops for source in sources], axis=0)
    coded = Coded(node, Grid(grid.spacing, grid.origin, tops, grid.noise))
    return Tensor(coded, node.type.shape, places_along(node.type.shape, axes, rank))


def _on_one_grid(builder: Builder, sources: list[Coded]) -> list[Coded]:
    """Rows and columns share their channels, so a code must mean the same in every part."""
    terms = [np.hstack([source.grid.spacing, source.grid.origin]) for source in sources]
    if all(np.allclose(term, terms[0], sources[0].grid.noise, 0) for term in terms):
        return sources
    if builder.calibrator:
        return builder.calibrator.on_one_grid(sources)
    grid = None if builder.is_exact else find_grid(np.hstack([source.grid.levels for source in sources]))
    if not grid:
        raise rules.SAME_SCALE.refusal()
    return [float32.renumbered(builder, unchanged(builder.label, source), grid, None) for source in sources]
