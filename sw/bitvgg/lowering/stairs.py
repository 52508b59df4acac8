"""Monotone step functions of a sum, and the integer line that passes between their steps.

Such a function is known everywhere from the places where it steps. So two that agree on each side of each
step are equal over the whole range that the sums can reach.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import NO_TIES, Reach

# Maps int64 sums of shape (channels, n) to codes. It must be monotone in each channel.
CodeMap = Callable[[Array], Array]
NO_SUM = 2**61


class Stairs(NamedTuple):
    """For each channel and each code above `bottom`: the greatest sum `below` it, and the least to reach it.

    Where there is no such sum, they hold -NO_SUM and NO_SUM.
    """

    below: Array
    reaching: Array
    bottom: int = 0

    @classmethod
    def within(cls, steps: Array, first: Array, last: Array, bottom: int = 0) -> Stairs:
        """From `find_steps`, for sums that run from `first` to `last`."""
        below = np.where(steps > first[:, None], steps - 1, -NO_SUM)
        return cls(below, np.where(steps <= last[:, None], steps, NO_SUM), bottom)

    @property
    def varies(self) -> Array:
        return ((self.below > -NO_SUM) & (self.reaching < NO_SUM)).any(axis=1)


def find_steps(code_map: CodeMap, reach: Reach, top_code: int) -> tuple[Array, Array]:
    """Each channel's direction (±1), and the least `direction * sum` that gives each code from 1.

    A code that is never reached gets one more than the greatest reachable value.
    """
    ends = code_map(np.column_stack(reach).astype(np.int64))
    require(np.isfinite(ends).all(), "the normalisation is not finite")
    direction = np.where(ends[:, 1] < ends[:, 0], -1, 1).astype(np.int64)
    first, last = ascending(direction, reach)
    codes = np.arange(1, top_code + 1)
    low, high = (np.repeat(end[:, None], len(codes), axis=1) for end in (first, last + 1))
    while (low < high).any():
        middle = (low + high) >> 1
        reached = (code_map(middle * direction[:, None]) >= codes) | (low == high)
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return direction, low


def ascending(direction: Array, reach: Reach) -> Reach:
    low, high = (np.asarray(end, np.int64) for end in reach)
    return np.where(direction > 0, low, -high), np.where(direction > 0, high, -low)


def widest_line(
    stairs: Stairs,
    shift: Array | int,
    greatest: Array | int,
    tie_parity: int = NO_TIES,
    pivot: Array | int = 0,
    drop: Array | int = 0,
) -> tuple[Array, Array, Array]:
    """The multiplier up to `greatest` that leaves the addend most room, that addend, and the room in codes.

    The room is negative in the channels where no requantizer with these other terms fits.
    """
    (below, reaching, bottom), varies = stairs, stairs.varies
    codes = bottom + 1 + np.arange(below.shape[1], dtype=np.int64)
    # A code that loses its ties begins one unit later.
    levels = (codes << np.reshape(shift, (-1, 1))) + (codes & 1 == 1 - tie_parity)

    def needs(sums: Array, missing: int) -> tuple[Array, Array]:
        exists = abs(sums) < NO_SUM
        distance = np.where(exists & varies[:, None], sums - np.reshape(pivot, (-1, 1)), 0)
        return distance, np.where(exists, levels + (distance < 0) * np.reshape(drop, (-1, 1)), missing)

    (up, up_level), (down, down_level) = needs(reaching, -NO_SUM), needs(below, NO_SUM)

    def addends(multiplier: Array) -> tuple[Array, Array]:
        least = (up_level - up * multiplier[:, None]).max(axis=1, initial=-NO_SUM)
        return least, (down_level - down * multiplier[:, None]).min(axis=1, initial=NO_SUM) - 1

    # The room is concave in the multiplier, so bisect on its slope.
    low, high = np.zeros(len(below), np.int64), varies * np.asarray(greatest, np.int64)
    while (low < high).any():
        middle = (low + high) >> 1
        rising = (np.subtract(*addends(middle + 1)) < np.subtract(*addends(middle))) & (low < high)
        low, high = np.where(rising, middle + 1, low), np.where(rising, high, middle)

    least, most = addends(low)
    constant = (bottom + (reaching < NO_SUM).sum(axis=1, dtype=np.int64)) << shift
    addend = np.where(varies, ((least + most) >> 1) - pivot * low, constant)
    return low, addend, np.where(varies, (most - least) / 2.0**shift, 0.0)
