"""The operators that reduce each window of a channel to one value."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from functools import reduce

import numpy as np

from ..errors import require
from ..layer import Layer, Summing
from ..maps import Array, MapType, Shape
from ..requantizer import Reach, Requantizer
from ..weights import weighted_reach
from ..window import Sides, Window, check_pad_code


@dataclass(frozen=True, eq=False)
class Pool(Layer):
    """The greatest code of each window, or the least in the channels that `minimum` marks.

    The padding never wins. The stride is by default the size.
    """

    kind = "pool"
    minimum: Array
    _: KW_ONLY
    size: Sides = 2
    stride: Sides | None = None
    padding: Sides = 0

    @property
    def window(self) -> Window:
        return _pool_window(self.size, self.stride, self.padding)

    def output(self, *inputs: MapType) -> MapType:
        source, flags = inputs[0], self.minimum
        positions = self.window.positions(source.shape)
        require(
            flags.shape == source.shape[2:] and flags.dtype == bool, f"needs {source.channels} boolean flags"
        )
        return MapType((*positions, source.channels), source.bits)

    def run(self, *codes: Array) -> Array:
        # The least code has the greatest complement.
        flips = self.minimum * np.uint8(255)
        windows = self.window.slide(codes[0] ^ flips, 0)
        corners = (windows[:, :, :, row, column] for row, column in np.ndindex(self.window.size))
        return reduce(np.maximum, corners) ^ flips


@dataclass(frozen=True, eq=False)
class AveragePool(Summing):
    """The sum of each window, which the requantizer divides. A window of the whole map is a global pool.

    The padding holds `pad_code`. If that is None it is not counted, and each sum is multiplied by its
    `shares`, so that every sum is the same multiple of its mean.
    """

    kind = "avgpool"
    size: Sides
    requantizer: Requantizer
    bits: int
    top_code: int | None = None
    _: KW_ONLY
    stride: Sides | None = None
    padding: Sides = 0
    pad_code: int | None = None

    @property
    def window(self) -> Window:
        return _pool_window(self.size, self.stride, self.padding)

    def counts(self, shape: Shape) -> list[Array]:
        """The rows that count in each row of windows over a map of `shape`, and likewise the columns."""
        window, counts = self.window, []
        for axis, positions in enumerate(window.positions(shape)):
            first = np.arange(positions, dtype=np.int64) * window.stride[axis] - window.padding[axis]
            ends = np.stack([first, first + window.size[axis]])
            counts.append(np.diff(ends.clip(0, shape[axis]) if self.pad_code is None else ends, axis=0)[0])
        return counts

    def multiple(self, shape: Shape) -> int:
        """Of its mean, that every sum is."""
        return math.prod(math.lcm(*counts.tolist()) for counts in self.counts(shape))

    def shares(self, shape: Shape) -> Array:
        return self.multiple(shape) // np.outer(*self.counts(shape))

    def shape(self, *inputs: MapType) -> Shape:
        check_pad_code(self.pad_code or 0, inputs[0])
        require(self.multiple(inputs[0].shape) < 2**32, "its windows have too many different sizes")
        return (*self.window.positions(inputs[0].shape), inputs[0].channels)

    def reach(self, *inputs: MapType) -> Reach:
        source = inputs[0]
        return weighted_reach(np.full((source.channels, 1), self.multiple(source.shape)), source.top_code)

    def sums(self, *codes: Array) -> Array:
        totals = self.window.slide(codes[0], self.pad_code or 0).sum(axis=(3, 4), dtype=np.int64)
        return totals * self.shares(codes[0].shape[1:])[..., None]


def _pool_window(size: Sides, stride: Sides | None, padding: Sides) -> Window:
    window = Window.of(size, size if stride is None else stride, padding)
    inside = all(border < side for border, side in zip(window.padding, 2 * window.size, strict=True))
    require(inside, "its padding must be narrower than its window")
    return window
