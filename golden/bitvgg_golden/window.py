"""A window that slides over a map, as convolutions and pools have."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .errors import require
from .maps import Array, MapType, Shape, is_integer, require_pixels

# One number for every side, or one for each.
Sides = int | tuple[int, ...]


class Window(NamedTuple):
    """`size` and `stride` are (rows, columns), and `padding` is (top, left, bottom, right)."""

    size: Shape
    stride: Shape
    padding: Shape

    @classmethod
    def of(cls, size: Sides, stride: Sides, padding: Sides) -> Window:
        return cls(
            each_side(size, 2, 1, "size"),
            each_side(stride, 2, 1, "stride"),
            each_side(padding, 4, 0, "padding"),
        )

    def positions(self, shape: Shape) -> Shape:
        """The (rows, columns) of windows that fit. What is left over at the bottom or right is dropped."""
        require_pixels(shape)
        spans = (shape[axis] + sum(self.padding[axis::2]) - self.size[axis] for axis in (0, 1))
        counts = tuple(span // stride + 1 for span, stride in zip(spans, self.stride, strict=True))
        require(min(counts) > 0, f"its {shape[0]}×{shape[1]} input is too small")
        return counts

    def slide(self, codes: Array, pad_code: int) -> Array:
        """A view of each window of a batch, as (n, y, x, row, column, channel)."""
        top, left, bottom, right = self.padding
        count, height, width, channels = codes.shape
        padded = np.full(
            (count, top + height + bottom, left + width + right, channels), pad_code, codes.dtype
        )
        padded[:, top : top + height, left : left + width] = codes
        every = sliding_window_view(sliding_window_view(padded, self.size[0], 1), self.size[1], 2)
        return every[:, :: self.stride[0], :: self.stride[1]].transpose(0, 1, 2, 4, 5, 3)


def each_side(value: Sides, count: int, least: int, name: str) -> Shape:
    sides = tuple(value) if isinstance(value, tuple | list) else (value,) * count
    require(
        len(sides) == count and all(is_integer(side) and side >= least for side in sides),
        f"bad {name} {value}",
    )
    return tuple(map(int, sides))


def check_pad_code(code: int, source: MapType) -> None:
    require(
        is_integer(code) and 0 <= code <= source.top_code, f"pad code {code} is not a {source.bits}-bit code"
    )
