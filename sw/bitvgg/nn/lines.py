"""What tracing knows of a tensor: in each channel, a line through integer maps."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bitvgg_golden import Layer, Pool, Upsample
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape
from bitvgg_golden.requantizer import Reach


@dataclass(frozen=True, eq=False)
class Node:
    """A map of the model, with codes up to `top`. `place` is the user's line. The input has no layer."""

    type: MapType
    top: int
    place: str
    layer: Layer | None = None
    inputs: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Sums:
    """A layer that waits for its requantizer, which takes in everything up to the next quantizer."""

    layer: Summing
    inputs: tuple[Node, ...]
    place: str

    @property
    def shape(self) -> Shape:
        return self.layer.shape(*(node.type for node in self.inputs))

    @cached_property
    def reach(self) -> Reach:
        return self.layer.reach(*(node.type for node in self.inputs))


@dataclass(frozen=True, eq=False)
class Reals:
    """An input of real numbers, which has no codes until it meets a quantizer."""


Source = Node | Sums | Reals


@dataclass(frozen=True, eq=False)
class Line:
    """`slopes` (sources, channels) times `sources`, plus `intercept`, held within `bounds`.

    The pools and upsamplings that are `due`, each with its place, follow once that has become codes.
    Rounding and clamping keep the order of values, so it is the same whether they come before or after.
    """

    sources: tuple[Source, ...]
    slopes: Array
    intercept: Array
    shape: Shape
    bounds: tuple[float, float] = (-math.inf, math.inf)
    due: tuple[tuple[Pool | Upsample, str], ...] = ()

    @classmethod
    def of(cls, source: Source, shape: Shape, slope: Array | float = 1, intercept: Array | float = 0) -> Line:
        zeros = np.zeros(shape[-1])
        return cls((source,), (zeros + slope)[None], zeros + intercept, shape)

    @property
    def is_clamped(self) -> bool:
        return self.bounds != (-math.inf, math.inf)

    @property
    def is_plain(self) -> bool:
        return not (self.is_clamped or self.due)

    @property
    def node(self) -> Node | None:
        """The one map of codes that it scales and shifts, if it is no more than that."""
        first = self.sources[0]
        return first if isinstance(first, Node) and len(self.sources) == 1 and self.is_plain else None

    def times(self, factor: Array | float, addend: Array | float) -> Line:
        """Scaled and shifted, bounds apart. A factor below zero turns the greatest of a pool to the least."""
        due = tuple(
            (
                replace(layer, minimum=layer.minimum ^ (factor < 0)) if isinstance(layer, Pool) else layer,
                place,
            )
            for layer, place in self.due
        )
        return replace(self, slopes=self.slopes * factor, intercept=self.intercept * factor + addend, due=due)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor whose channels are those of `lines`, one after another.

    For each element of one sample, `order` has its index in the model's (height, width, channels).
    None stands for PyTorch's usual layout, with the channels first. `ending` names a final softmax.
    """

    lines: tuple[Line, ...]
    order: Array | None = None
    ending: str | None = None
    ends_in_sigmoid: bool = False

    @property
    def shape(self) -> Shape:
        return (*self.lines[0].shape[:-1], sum(line.shape[-1] for line in self.lines))

    @property
    def tensor_shape(self) -> Shape:
        return (self.shape[-1], *self.shape[:-1]) if self.order is None else self.order.shape

    @property
    def indices(self) -> Array:
        if self.order is not None:
            return self.order
        return np.moveaxis(np.arange(math.prod(self.shape)).reshape(self.shape), -1, 0)

    def ordered(self, order: Array) -> Value:
        usual = replace(self, order=None)
        return usual if np.array_equal(order, usual.indices) else replace(self, order=order)

    def in_model_order(self, values: Array) -> Array:
        """A batch of arrays in the tensor's layout, as (n, height, width, channels)."""
        if self.order is None:
            return np.moveaxis(values, 1, -1)
        return values.reshape(len(values), -1)[:, self.order.ravel().argsort()].reshape(-1, *self.shape)
