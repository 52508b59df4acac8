"""Resizing by weighted sums of neighbouring pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import require
from ..layer import Summing
from ..maps import Array, MapType, Shape, require_pixels
from ..requantizer import Reach, Requantizer

_GREATEST_WEIGHT = 2**16


@dataclass(frozen=True, eq=False)
class Interpolate(Summing):
    """A bilinear resize: each sum is of two rows and two columns, times their weights.

    `rows` has three integers for each row of the output: the first source row, its weight, and the weight of
    the row after it, which is zero after the last. `columns` is alike. With weights of 1 and 0 it is any
    resize by the nearest pixel.
    """

    kind = "interpolate"
    rows: Array
    columns: Array
    requantizer: Requantizer
    bits: int
    top_code: int | None = None

    def shape(self, *inputs: MapType) -> Shape:
        height, width, channels = require_pixels(inputs[0].shape)
        for name, lines, size in (("rows", self.rows, height), ("columns", self.columns, width)):
            require(
                lines.dtype.kind == "i" and lines.shape[1:] == (3,) and lines.size,
                f"its {name} must be integers of shape (n, 3)",
            )
            require(
                lines.min() >= 0 and lines[:, 1:].max() <= _GREATEST_WEIGHT,
                f"its {name} must have places from 0, and weights from 0 to {_GREATEST_WEIGHT:,}",
            )
            require(
                (lines[:, 0] < size - (lines[:, 2] > 0)).all(), f"its {name} reach past the input's {size}"
            )
        return len(self.rows), len(self.columns), channels

    def reach(self, *inputs: MapType) -> Reach:
        down, across = (int(lines[:, 1:].sum(axis=1).max()) for lines in (self.rows, self.columns))
        least = np.zeros(inputs[0].channels, np.int64)
        return least, least + down * across * inputs[0].top_code

    def sums(self, *codes: Array) -> Array:
        sums = codes[0].astype(np.int64)
        for axis, lines in ((1, self.rows), (2, self.columns)):
            first, (own, following) = (
                lines[:, 0].astype(np.intp),
                lines.T[1:].reshape(2, -1, *(1,) * (3 - axis)),
            )
            sums = own * sums.take(first, axis) + following * sums.take(first + 1, axis, mode="clip")
        return sums
