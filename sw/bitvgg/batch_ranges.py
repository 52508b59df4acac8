"""Whether a batch of real values is plainly in another convention than the one that a model takes."""

from __future__ import annotations

import numpy as np

from bitvgg_golden import Input
from bitvgg_golden.maps import Array, Shape

from .conventions import InputRange, has_picture_shape

VALUES_JUDGED = 2**18
# No picture lies outside its pixels' range. A signal may pass the range that it was calibrated on.
PICTURE_MARGIN, MOST_CLAMPED_PIXELS = 0.02, 1 / 3
SIGNAL_MARGIN, MOST_CLAMPED_NUMBERS = 0.5, 1 / 2
# A coarser quantizer clamps and squeezes by design.
LEAST_THRESHOLDS = 15
# As shares of all codes. A quiet signal is rightly faint, where a dark picture only has few values.
FEW_PICTURE_CODES, FEW_SIGNAL_CODES = 1 / 32, 1 / 64
VALUES_PER_SQUEEZED_CODE = 4


def range_problem(port: Input, table: Array, shape: Shape, batch: Array) -> str | None:
    """`batch` is laid out as `port` takes it. The model has that input `table` and `shape`."""
    if not batch.size:
        return None
    some = batch[:: 1 + batch.size // VALUES_JUDGED]
    values = port.as_maps(some, shape).reshape(-1, shape[2])
    thresholds = np.where(np.isfinite(port.thresholds), port.thresholds, np.nan)
    count = int(np.isfinite(thresholds).sum(axis=1).max(initial=0))
    ends = _pixel_ends(port, table) if port.is_picture else _signal_ends(thresholds, count)
    if ends is None:
        return None
    low, high = ends
    margin = (PICTURE_MARGIN if port.is_picture else SIGNAL_MARGIN) * (high - low)
    # Zero is black, or silence, at any scale.
    clamped = np.count_nonzero(((values < low - margin) | (values > high + margin)) & (values != 0))
    share = clamped / max(np.count_nonzero(values), 1)
    is_seen = port.is_picture or (shape[2] == 3 and has_picture_shape(shape))
    if share > (MOST_CLAMPED_PIXELS if port.is_picture else MOST_CLAMPED_NUMBERS):
        problem = f"{100 * clamped / values.size:.0f}% of them would be clamped"
    elif (is_seen or len(batch) > 1) and count >= LEAST_THRESHOLDS:
        codes = port.codes(some, shape)
        reached = int(codes.max()) - int(codes.min()) + 1
        few = (count + 1) * (FEW_PICTURE_CODES if is_seen else FEW_SIGNAL_CODES)
        if reached > few or not _has_more_values(values, VALUES_PER_SQUEEZED_CODE * reached):
            return None
        problem = f"they would be squeezed into {reached} of its {count + 1} codes"
    else:
        return None
    taken = InputRange.even(float(np.nanmin(low)), float(np.nanmax(high)))
    given = f"values from {batch.min():.4g} to {batch.max():.4g}"
    return f"the batch has {given}, and the model takes {taken}: {problem}"


def _has_more_values(values: Array, count: int) -> bool:
    return len(np.unique(values)) > max(count, values.shape[1])


def _signal_ends(thresholds: Array, count: int) -> tuple[Array, Array] | None:
    """For each channel, and NaN for one that has no range."""
    if count < LEAST_THRESHOLDS:
        return None
    low, high = np.fmin.reduce(thresholds, axis=1), np.fmax.reduce(thresholds, axis=1)
    half_step = (high - low) / (2 * count - 2)
    return low - half_step, high + half_step


def _pixel_ends(port: Input, table: Array) -> tuple[Array, Array] | None:
    """What black and white come to, by where the table rises, or the quantizer's range if that is wider."""
    known, ends = InputRange(port.thresholds), []
    for channel, row in enumerate(table.astype(np.intp)):
        rises = np.flatnonzero(np.diff(row))
        if len(rises) > 1:
            steps = port.thresholds[channel % len(port.thresholds)]
            crossed = steps[(row[rises] + row[rises + 1] - 1) // 2][[0, -1]]
            slope = (crossed[1] - crossed[0]) / (rises[-1] - rises[0])
            ends += [crossed[0] + slope * (pixel - rises[0] - 0.5) for pixel in (0, 255)]
        elif plain := known.plain_convention():
            ends += [*plain.values(1)[0, [0, -1]]]
    ends += known.ends if ends else ()
    return (np.min(ends), np.max(ends)) if ends else None
