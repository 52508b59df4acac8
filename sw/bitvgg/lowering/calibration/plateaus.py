"""Steps that suit the values which a channel takes again and again.

A picture's sky or background gives a channel one value in many pixels. All then round the same way, so their
errors add up where others cancel. A slightly different step puts that value on a code.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bitvgg_golden.maps import Array

from ..grid import TOP_CODE, Grid
from .ranges import FEW_PIXELS

# What a step may be multiplied by. The first changes nothing, and wins a tie.
_STRETCHES = np.roll(np.linspace(0.8, 1.2, 17, dtype=np.float32), -8)
_PIXELS_SAMPLED = 2**14


def has_many_pixels(maps: Array) -> bool:
    return bool(maps[0].size > FEW_PIXELS * maps.shape[-1])


def some_pixels(maps: Array) -> Array:
    """As (channels, pixels)."""
    rows = maps.reshape(-1, maps.shape[-1])
    chosen = np.random.default_rng(0).choice(len(rows), min(len(rows), _PIXELS_SAMPLED), replace=False)
    return rows[chosen].T.copy()


def stretched(grid: Grid, anchor: Array | float, values: Array, ceiling: Array | float = np.inf) -> Grid:
    """With the least squared error for (channels, n) `values`, and no level raised past the `ceiling`.

    The `anchor` keeps its code.
    """
    code = round((anchor / grid.spacing - grid.origin).item(0))
    units = ((values - anchor) / grid.spacing).astype(np.float32)

    def error(stretch: Array) -> Array:
        return np.square(np.rint(units / stretch).clip(-code, TOP_CODE - code) * stretch - units).sum(axis=1)

    errors = np.column_stack([error(stretch) for stretch in _STRETCHES])
    errors[(_STRETCHES > 1) & (anchor + (TOP_CODE - code) * grid.spacing * _STRETCHES > ceiling)] = np.inf
    spacing = grid.spacing * _STRETCHES[errors.argmin(axis=1), None]
    return replace(grid, spacing=spacing, origin=anchor / spacing - code)
