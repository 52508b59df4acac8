"""What is known of a source's tensor: the integers that it starts from, and what has been done to them.

Nothing becomes a layer until its codes are needed. So a sum's scaling, normalisation and quantizers fold into
one requantizer, wherever pools stand among them, and a change of layout costs nothing unless it must.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bitvgg_golden import Layer
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape, as_map
from bitvgg_golden.requantizer import Reach

from . import rules
from .grid import FLOAT32_NOISE, TOP_CODE, Grid
from .steps import ClampedLine, Step, quantized_levels, run_steps


@dataclass(frozen=True, eq=False)
class Node:
    """A map of the model. The input has no layer, and nor has the stand-in for a map that was refused.

    One that `is_guess` comes from a stand-in. If its codes cannot change, `frozen_by` is the label to blame.
    """

    type: MapType
    label: str
    layer: Layer | None = None
    sources: tuple[Node, ...] = ()
    meaning: Meaning | None = None
    is_guess: bool = False
    frozen_by: str = ""


class Meaning(NamedTuple):
    """In float32, a layer gives `total` after `steps`, on `grid`."""

    total: Sum
    steps: list[Step]
    grid: Grid


@dataclass(frozen=True, eq=False)
class Coded:
    """A map, and the values that its codes stand for."""

    node: Node
    grid: Grid


@dataclass(frozen=True, eq=False)
class Sum:
    """A layer that awaits its requantizer. The source's value is `(sum + offset) * slope`.

    `spread` is the size of the terms that the source adds up, in units of the sum. Each is (channels, 1).
    """

    label: str
    layer: Summing
    sources: tuple[Coded, ...]
    reach: Reach
    slope: Array
    offset: Array
    spread: Array

    @property
    def line(self) -> ClampedLine:
        return ClampedLine(self.slope, self.offset * self.slope)

    @property
    def whole_reach(self) -> Reach:
        """Over every code of its sources' widths, where `reach` counts only those in use."""
        return self.layer.reach(*(source.node.type for source in self.sources))

    def values(self, sums: Array) -> Array:
        return (sums + self.offset) * self.slope

    def noisy_values(self, sums: Array) -> tuple[Array, Array]:
        """The least and the greatest value that adding up in float32 can give."""
        slack = 4 * FLOAT32_NOISE * (self.spread + np.abs(sums + self.offset))
        ends = self.values(sums - slack), self.values(sums + slack)
        return np.minimum(*ends), np.maximum(*ends)


@dataclass(frozen=True, eq=False)
class GraphInput:
    """The source's input, before its quantizer. `code` makes its map, with a code for any padding."""

    code: Callable[[Tensor, Array | None], Coded]


@dataclass(frozen=True, eq=False)
class Joined:
    """The channels of `parts`, which still await the quantizer that follows their concatenation."""

    label: str
    parts: tuple[Tensor, ...]


@dataclass(frozen=True, eq=False)
class Shortcut:
    """The unquantized sums of `branch`, added to `others`. It awaits the quantizer that follows."""

    label: str
    branch: Tensor
    others: tuple[Coded, ...]


@dataclass(frozen=True, eq=False)
class Resampling:
    """A layer that only picks codes. `make` is told the channels whose codes fall as its values rise."""

    label: str
    make: Callable[[Array], Layer]


@dataclass(frozen=True, eq=False)
class Border:
    """Padding of `widths` (top, left, bottom, right), which holds the (channels, 1) `values`."""

    label: str
    widths: Shape
    values: Array

    def around(self, shape: Shape) -> Shape:
        (height, width, channels), (top, left, bottom, right) = as_map(shape), self.widths
        return top + height + bottom, left + width + right, channels


@dataclass(frozen=True, eq=False)
class Tensor:
    """`origin` after `actions`, as a map of `shape`, within `border`.

    `places` has the source's own sizes, and gives each element's index in that map with its border. It may
    leave some out, or repeat them. `name` is the source's for it, if the source has it in this form.
    `first_quantized` is the tensor as its first quantizer left it.
    """

    origin: GraphInput | Coded | Sum | Joined | Shortcut
    shape: Shape
    places: Array
    actions: tuple[Step | Resampling, ...] = ()
    border: Border | None = None
    name: str = ""
    first_quantized: Tensor | None = None

    @classmethod
    def of(cls, origin: GraphInput | Coded | Sum, shape: Shape) -> Tensor:
        """In the map's own order."""
        return cls(origin, shape, channels_last(shape))

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def extent(self) -> Shape:
        """The shape that `places` count through."""
        return self.border.around(self.shape) if self.border else self.shape

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds each element of its map once."""
        size = math.prod(self.extent)
        return self.places.size == size and bool(np.bincount(self.places.ravel(), minlength=size).all())

    @property
    def steps(self) -> list[Step]:
        return [action for action in self.actions if isinstance(action, Step)]

    @property
    def is_affine(self) -> bool:
        return all(isinstance(action, Step) and action.is_affine for action in self.actions)

    @property
    def has_quantizer(self) -> bool:
        return isinstance(self.origin, Coded) or any(step.levels is not None for step in self.steps)

    def levels(self) -> Array | None:
        """Every value that it can hold, as (channels, n), if there are few enough for codes."""
        origin, steps = self.origin, self.steps
        is_table = isinstance(origin, Coded) and not all(step.is_monotone for step in steps)
        levels = None if is_table else quantized_levels(steps, self.channels)
        if levels is None and isinstance(origin, Coded):
            return run_steps(steps, origin.grid.levels)
        if levels is None and isinstance(origin, Sum):
            low, high = (end[:, None] for end in origin.reach)
            if (span := int((high - low).max())) <= TOP_CODE:
                return run_steps(steps, origin.values(np.minimum(low + np.arange(span + 1), high)))
        return levels

    def per_channel(self, constant: Array) -> Array:
        """As (channels, 1), a constant that broadcasts against the tensor, or against a batch of one."""
        places, values = self.places[None], np.full(self.channels, constant.flat[0], constant.dtype)
        spread = np.broadcast_to(constant, places.shape)
        if constant.size > 1:
            channel = places % self.channels
            values[channel] = spread
            rules.CHANNEL_CONSTANTS.check((values[channel] == spread).all())
        return values[:, None]

    def then(self, *steps: Step) -> Tensor:
        border = self.border and replace(self.border, values=run_steps(steps, self.border.values))
        return replace(self, actions=(*self.actions, *steps), border=border, name="")

    def viewed(self, places: Array) -> Tensor:
        """Any rearrangement or choice of its `places`."""
        return replace(self, places=places, name="")

    def named(self, name: str) -> Tensor:
        tensor = replace(self, name=name)
        if not self.first_quantized and any(step.levels is not None for step in self.steps):
            return replace(tensor, first_quantized=tensor)
        return tensor

    def restarted(self, origin: Coded, done: Tensor | None = None) -> Tensor:
        """The same tensor, now that its earlier form `done`, or all of it, has become a map."""
        actions = self.actions[len((done or self).actions) :]
        return replace(self, origin=origin, actions=actions, first_quantized=None)

    def split(self, origin: Joined) -> list[Tensor]:
        """Each part of a concatenation, with its share of what came after it."""
        ends = np.cumsum([0, *(part.channels for part in origin.parts)]).tolist()
        parts = []
        for part, own in zip(origin.parts, map(slice, ends, ends[1:]), strict=True):
            later = (a.on_channels(own, self.channels) if isinstance(a, Step) else a for a in self.actions)
            shape = (*self.shape[:-1], part.channels)
            places, actions = channels_last(shape), (*part.actions, *later)
            parts.append(replace(part, shape=shape, places=places, actions=actions, name=""))
        return parts


def channels_last(shape: Shape) -> Array:
    """The places of a map in its own order."""
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def channels_first(shape: Shape) -> Array:
    return np.moveaxis(channels_last(shape), -1, 0)


def by_channel(values: Array) -> Array:
    """A batch of maps as (channels, n)."""
    return values.reshape(-1, values.shape[-1]).T
