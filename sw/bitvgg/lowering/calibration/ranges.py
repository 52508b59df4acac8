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
# A channel's farthest sample is compared with this share of them. The room leaves its samples 16 codes.
_COMMON_SHARE, _MOST_ROOM = 0.75, 16
# In a map of more pixels, one that is clipped matters less and less.
FEW_PIXELS = 256


def sampled_range(values: Array, method: Calibration) -> Array:
    """What each channel of a batch of maps reaches, zero included."""
    return _farthest(_reaches(values), method) * (-1, 1)


def expected_range(values: Array, method: Calibration, holds_zero: bool) -> Array:
    """What other inputs will reach, within a little more than the whole map's range.

    Rounding errors average out in the next sums. A clipped feature does not, and a channel that few inputs
    wake is just what tells those inputs apart. So room is cheap beside the lack of it: others are taken to
    pass the farthest sample by as much as that passes the common ones, and by more if there were few values.
    """
    reaches = _reaches(values)
    centre = np.zeros((values.shape[-1], 1)) if holds_zero else np.median(np.diff(reaches) / 2, axis=0)
    reaches = (reaches - centre * (-1, 1)).clip(0)
    found = _farthest(reaches, method)
    whole_map = shared(centre + found * (-1, 1) * (1 + 2 / np.sqrt(len(values))))
    spans, common = found.sum(axis=1), np.quantile(reaches.sum(axis=2), _COMMON_SHARE, axis=0)
    if not (method.by_channel and spans.any()):
        return whole_map
    room = np.divide(spans, common, out=np.full_like(spans, np.inf), where=common > 0).clip(1)
    pixels = values[0].size / len(found)
    room = room.clip(max=_MOST_ROOM) ** min(1, FEW_PIXELS / pixels)
    room *= 1 + 2 / len(values) + 8 / np.sqrt(len(values) * pixels)
    found[spans == 0] = np.median(found[spans > 0], axis=0)
    ranges = centre + found * (-1, 1) * room.clip(max=_MOST_ROOM)[:, None]
    return ranges.clip(whole_map[:, :1], whole_map[:, 1:])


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
