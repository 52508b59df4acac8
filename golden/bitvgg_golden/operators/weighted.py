"""The operators that have weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..errors import require
from ..layer import Summing
from ..maps import Array, MapType, Shape, is_integer
from ..requantizer import Reach, Requantizer
from ..weights import check_weights, dot, weighted_reach
from ..window import Sides, Window, check_pad_code

# A convolution copies about this many of its windows' values at a time, which a cache holds.
_VALUES_PER_BAND = 2**18


@dataclass(frozen=True, eq=False)
class Conv(Summing):
    """Correlation with integer `weights` of shape (out, rows, columns, in / groups).

    The padding holds `pad_code`. With as many `groups` as input channels, it is depthwise.
    """

    kind = "conv"
    weights: Array
    requantizer: Requantizer
    bits: int
    padding: Sides = 0
    pad_code: int = 0
    top_code: int | None = None
    _: KW_ONLY
    stride: Sides = 1
    groups: int = 1

    @property
    def window(self) -> Window:
        return Window.of(self.weights.shape[1:3], self.stride, self.padding)

    @property
    def weight_count(self) -> int:
        return self.weights.size

    def shape(self, *inputs: MapType) -> Shape:
        source, found, groups = inputs[0], self.weights.shape, self.groups
        require(is_integer(groups) and groups > 0, f"bad number of groups {groups}")
        require(
            len(found) == 4 and found[3] * groups == source.channels and found[0] % groups == 0,
            f"weights have shape {found}, not (out, rows, columns, {source.channels / groups:g})",
        )
        check_weights(self.weights)
        check_pad_code(self.pad_code, source)
        return (*self.window.positions(source.shape), found[0])

    def reach(self, *inputs: MapType) -> Reach:
        return weighted_reach(self.weights, inputs[0].top_code)

    def sums(self, *codes: Array) -> Array:
        return np.concatenate(list(self._bands(codes[0])), axis=1).astype(np.int64)

    def run(self, *codes: Array) -> Array:
        return np.concatenate([self.requantize(sums) for sums in self._bands(codes[0])], axis=1)

    def _bands(self, codes: Array) -> Iterator[Array]:
        """The sums as floats, a few rows at a time."""
        windows, groups, outputs = self.window.slide(codes, self.pad_code), self.groups, len(self.weights)
        by_group = np.moveaxis(windows.reshape(*windows.shape[:5], groups, self.weights.shape[3]), 5, 0)
        top_code, height = int(codes.max(initial=self.pad_code)), windows.shape[1]
        product = dot(self.weights.reshape(groups, outputs // groups, -1), top_code)
        rows = max(1, _VALUES_PER_BAND * height // max(windows.size, 1))
        for top in range(0, height, rows):
            band = by_group[:, :, top : top + rows]
            yield product(band).reshape(*band.shape[1:4], outputs)


@dataclass(frozen=True, eq=False)
class Dense(Summing):
    """A fully connected layer with integer `weights` of shape (out, in), over its input flattened."""

    kind = "fc"
    weights: Array
    requantizer: Requantizer
    bits: int
    top_code: int | None = None

    @property
    def weight_count(self) -> int:
        return self.weights.size

    def shape(self, *inputs: MapType) -> Shape:
        size = math.prod(inputs[0].shape)
        require(self.weights.shape[1:] == (size,), f"weights must have shape (out, {size})")
        check_weights(self.weights)
        return (len(self.weights),)

    def reach(self, *inputs: MapType) -> Reach:
        return weighted_reach(self.weights, inputs[0].top_code)

    def sums(self, *codes: Array) -> Array:
        return dot(self.weights[None], int(codes[0].max(initial=0)))(codes[0]).astype(np.int64)
