"""From the values that samples take to the 256 levels of each channel. A range is (channels, 2)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bitvgg_golden.maps import Array

from .. import rules
from ..grid import TOP_CODE, Grid
from ..steps import Step, run_steps
from .methods import Calibration

# A curve is flat where it changes by less than this share of its range.
_FLAT = 2.0**-12
# A sample is an outlier if it reaches so many times as far as this share of them do.
_FENCE, _USUAL_SHARE = 2, 0.9


def sampled_range(values: Array, method: Calibration) -> Array:
    """What each channel of a batch of maps reaches, zero included."""
    return _farthest(_reaches(values), method) * (-1, 1)


def expected_range(values: Array, method: Calibration, holds_zero: bool) -> Array:
    """What other inputs will reach. The fewer values a channel has shown, the more room it gets."""
    reaches = _reaches(values)
    centre = np.zeros((values.shape[-1], 1)) if holds_zero else np.median(np.diff(reaches) / 2, axis=0)
    reaches -= centre * (-1, 1)
    found = _farthest(reaches, method)
    spans = found.sum(axis=1)
    halves = (reaches[start::2] for start in range(min(2, len(reaches))))
    lesser = np.min([_farthest(half, method).sum(axis=1) for half in halves], axis=0)
    # The samples say little of a channel that they seldom wake, so it gets at least the usual range.
    is_seldom = 4 * lesser <= spans
    if spans.any():
        found[is_seldom] = np.maximum(found[is_seldom], np.median(found[spans > 0], axis=0))
    # Other inputs will pass these samples about as far as they pass half of themselves.
    growth = 1 if is_seldom.all() else np.quantile(spans[~is_seldom] / lesser[~is_seldom], 0.75)
    ranges = centre + found * (-1, 1) * max(growth, 1 + 4 / np.sqrt(values.size / len(found)))
    return ranges if method.by_channel else shared(ranges)


def shared(ranges: Array) -> Array:
    return np.tile([ranges.min(), ranges.max()], (len(ranges), 1))


def without_flat_ends(ranges: Array, curve: Sequence[Step]) -> Array:
    """No code is spent where the `curve` that follows no longer changes, as below -3 for a hard swish."""
    points = np.linspace(ranges[:, 0], ranges[:, 1], 4 * TOP_CODE, axis=1)
    values = np.nan_to_num(run_steps(curve, points))
    noise, ends = _FLAT * np.ptp(values, axis=1, keepdims=True), []
    for way in (1, -1):
        changed = np.abs(values[:, ::way] - values[:, ::way][:, :1]) > noise
        ends.append(points[:, ::way][np.arange(len(points)), (changed.argmax(axis=1) - 1).clip(0)])
    return np.column_stack(ends)


def free_grid(ranges: Array) -> Grid:
    """Each channel has its own code for zero. Only a table can read such a map at no cost."""
    spacing = _never_zero(np.ptp(ranges, axis=1, keepdims=True) / (TOP_CODE - 1))
    return Grid(spacing, np.floor(ranges[:, :1] / spacing), np.full(spacing.shape, TOP_CODE))


def anchored_grid(ranges: Array, anchor: Array | float, may_fall: bool = True) -> Grid:
    """The `anchor` has one code in every channel, as padding and products need.

    It is the code that leaves the least noise. If their codes `may_fall` as their values rise, the channels
    all turn their longer side up.
    """
    below, above = (anchor - ranges[:, :1]).clip(0), (ranges[:, 1:] - anchor).clip(0)
    rules.FINITE.check(np.isfinite([below, above]).all())
    falls = (below > above) & (may_fall and (below < above).any())
    below, above = np.where(falls, above, below), np.where(falls, below, above)
    codes = np.arange(below.any(), TOP_CODE + 1 - above.any())
    spacings = np.maximum(below / codes.clip(1), above / (TOP_CODE - codes).clip(1))
    best = np.square(spacings / _never_zero(below + above)).sum(axis=0).argmin()
    spacing = np.where(falls, -1, 1) * _never_zero(spacings[:, best, None])
    return Grid(spacing, anchor / spacing - codes[best], np.full(spacing.shape, TOP_CODE))


def _never_zero(spacing: Array) -> Array:
    """A channel with no range gets the finest step, so that it crowds no other out of the next weights."""
    return np.where(spacing > 0, spacing, spacing[spacing > 0].min(initial=1 / TOP_CODE))


def _reaches(values: Array) -> Array:
    """How far below zero and how far above it each sample goes, as (samples, channels, 2)."""
    rows = values.reshape(len(values), -1, values.shape[-1])
    reaches = np.stack([-rows.min(axis=1), rows.max(axis=1)], axis=-1).astype(np.float64)
    rules.FINITE.check(np.isfinite(reaches).all())
    return reaches


def _farthest(reaches: Array, method: Calibration) -> Array:
    reaches = reaches.clip(0)
    if method.drops_outliers:
        reaches = reaches * (reaches <= _FENCE * np.quantile(reaches, _USUAL_SHARE, axis=0))
    return reaches.max(axis=0)
