"""Finding the integers behind real numbers: codes for a tensor's values, and whole weights and factors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bitvgg_golden.maps import ACTIVATION_BITS, Array

TOP_CODE = 255
# Sixteen float32 roundings, relative to the values' size.
FLOAT32_NOISE = 2.0**-20
FLOAT64_NOISE = 1e-12
# So many of a row's values rule out most wrong units quickly.
_SAMPLE = 16


@dataclass(frozen=True, eq=False)
class Grid:
    """A value is `(code + origin) * spacing`, and its code is at most `tops`. Each is (channels, 1).

    Numbers that are equal on paper differ by up to `noise`, relative to their size, in the source network.
    """

    spacing: Array
    origin: Array
    tops: Array
    noise: float = FLOAT32_NOISE

    @classmethod
    def even(cls, channels: int, top: int = TOP_CODE, spacing: float = 1, zero: float = 0) -> Grid:
        """The same in every channel, and exact. By default each value is its code."""
        column = np.ones((channels, 1), np.int64)
        return cls(float(spacing) * column, (0.0 - zero) * column, top * column, FLOAT64_NOISE)

    @property
    def top_code(self) -> int:
        return max(1, int(self.tops.max()))

    @property
    def levels(self) -> Array:
        return (np.minimum(np.arange(self.top_code + 1), self.tops) + self.origin) * self.spacing

    @property
    def largest(self) -> Array:
        """The greatest size of a value, in steps of the grid."""
        return np.maximum(np.abs(self.origin), np.abs(self.origin + self.tops))

    def codes(self, values: Array) -> Array:
        """For (channels, n) values, as floats."""
        return np.rint(values.astype(np.float64) / self.spacing - self.origin)

    def pad_code(self, padding: Array | None) -> int | None:
        """The one code of the (channels, 1) `padding`, if it has one. Without padding it is 0."""
        if padding is None:
            return 0
        codes = padding / self.spacing - self.origin
        code = np.rint(codes[0, 0])
        fits = 0 <= code <= TOP_CODE and (np.abs(codes - code) <= self.noise * self.largest.clip(1)).all()
        return int(code) if fits else None

    def bits(self, padding: Array | None = None) -> int:
        return bits_for(max(self.top_code, self.pad_code(padding) or 0))

    def for_each(self, channels: int, top_code: int) -> Grid:
        """A grid of one row in so many channels, with its codes up to `top_code`."""
        return replace(self, tops=np.array([[top_code]])).picked(np.zeros(channels, int))

    def picked(self, channels: Array) -> Grid:
        return Grid(self.spacing[channels], self.origin[channels], self.tops[channels], self.noise)

    def flipped(self, channels: Array) -> Grid:
        """The same values, with the codes of those `channels` in the opposite order."""
        flip = channels[:, None]
        origin = np.where(flip, -self.origin - self.tops, self.origin)
        return replace(self, spacing=np.where(flip, -self.spacing, self.spacing), origin=origin)


def one_row_if_alike(rows: Array) -> Array:
    return rows[:1] if (rows == rows[0]).all() else rows


def bits_for(top_code: int) -> int:
    return next(bits for bits in ACTIVATION_BITS if top_code < 2**bits)


def find_grid(levels: Array, padding: Array | None = None) -> Grid | None:
    """The coarsest grid of at most 8 bits through the (channels, n) `levels` and the (channels, 1) `padding`.

    The channels share one spacing if they can, and the padding gets the same code in each.
    """
    points = (levels if padding is None else np.hstack([levels, padding])).astype(np.float64)
    if not np.isfinite(points).all():
        return None
    lowest = points.min(axis=1, keepdims=True)
    noise = FLOAT32_NOISE * np.abs(points).max(axis=1, keepdims=True)
    heights = np.where(points - lowest > noise, points - lowest, 0)
    spacing = find_units(heights.reshape(1, -1), TOP_CODE, noise.max(keepdims=True))
    spacing = find_units(heights, TOP_CODE, noise) if spacing is None else spacing
    if spacing is None:
        return None
    spacing = np.broadcast_to(np.where(spacing, spacing, spacing.max() or 1.0), lowest.shape)
    if padding is not None:
        lowest = padding - np.rint((padding - lowest) / spacing).max() * spacing
    grid = _grid(spacing, _snapped(lowest, spacing, noise), levels)
    return grid if grid.top_code <= TOP_CODE and grid.pad_code(padding) is not None else None


def plain_grid(levels: Array, padding: Array | None = None) -> Grid | None:
    """The grid on which values that are codes already stay as they are."""
    if not np.isin(levels, np.arange(TOP_CODE + 1)).all():
        return None
    grid = _grid(np.ones((len(levels), 1)), np.zeros((len(levels), 1)), levels)
    return None if grid.pad_code(padding) is None else grid


def regrid(source: Grid, levels: Array) -> Grid | None:
    """The grid on which the codes of `source` mean `levels`, if those lie on a sloping line."""
    first = levels[:, :1]
    spacing = np.where(source.tops, (levels[:, -1:] - first) / source.tops.clip(1), source.spacing)
    if not (np.isfinite(levels).all() and spacing.all()):
        return None
    noise = source.noise * np.abs(levels).max(axis=1, keepdims=True)
    grid = replace(source, spacing=spacing, origin=_snapped(first, spacing, noise))
    return grid if (np.abs(grid.levels - levels) <= 2 * noise).all() else None


def find_units(rows: Array, most: int, noise: Array) -> Array | None:
    """For each row, the greatest unit of which its values are multiples, up to `most` and within `noise`.

    The units are (rows, 1), and zero for a row of zeros.
    """
    largest = np.abs(rows).max(axis=1, keepdims=True)
    units, unknown = np.zeros_like(largest), largest[:, 0] > 0
    sample = rows[:, :: 1 + rows.shape[1] // _SAMPLE // 2 * 2]
    for count in range(1, most + 1):
        if not unknown.any():
            break
        found = np.flatnonzero(unknown)
        for values in (sample, rows):
            part, unit = values[found], largest[found] / count
            found = found[(np.abs(part - np.rint(part / unit) * unit) <= noise[found]).all(axis=1)]
        units[found], unknown[found] = largest[found] / count, False
    return None if unknown.any() else units


def _snapped(lowest: Array, spacing: Array, noise: Array) -> Array:
    """An origin that is a whole number of halves on paper is one here, so that sums cancel exactly."""
    halves = np.rint(2 * lowest / spacing) / 2
    return np.where(np.abs(halves * spacing - lowest) <= noise, halves, lowest / spacing)


def _grid(spacing: Array, origin: Array, levels: Array) -> Grid:
    codes = np.rint(levels / spacing - origin)
    return Grid(spacing, origin, codes.max(axis=1, keepdims=True).astype(np.int64))
