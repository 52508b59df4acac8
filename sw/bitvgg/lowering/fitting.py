"""The requantizer that does to a sum what its source does.

Each function passes `widest_line` through the source's steps. They differ in what the source can need, ties
or a pivot, and in their choice of shift, on which a model's hash depends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError, Requantizer
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import NO_TIES, Reach
from bitvgg_target import limits

from .stairs import NO_SUM, CodeMap, Stairs, ascending, find_steps, widest_line

# `fit_requantizer` keeps to every second shift, so that a checkpoint always folds to the same model.
SHIFTS = limits.SHIFTS[::2]
MAX_MULTIPLIER = limits.MULTIPLIERS[-1]
MAX_ACCUMULATOR = 2 ** (limits.SUM_BITS - 1)
FLOAT32_INTEGERS = 2**24


@dataclass(frozen=True)
class Fit:
    """`differing` of the `reachable` (channel, accumulator) pairs differ from the float map."""

    requantizer: Requantizer
    differing: int
    reachable: int


def fit_requantizer(reference: CodeMap, reach: Reach, top_code: int) -> Fit:
    """The plain map closest to `reference` over `reach`. At 1 and 2 bits it is equal, or this raises."""
    low, high = checked_reach(reach)
    direction, wanted = find_steps(reference, reach, top_code)
    first, last = ascending(direction, reach)
    candidates = [widest_line(Stairs.within(wanted, first, last), shift, MAX_MULTIPLIER) for shift in SHIFTS]
    multipliers, addends, margins = (np.stack(part) for part in zip(*candidates, strict=True))
    best, channels = margins.argmax(axis=0), np.arange(len(low))
    requantizer = Requantizer(
        multipliers[best, channels] * direction, addends[best, channels], np.array(SHIFTS, np.int64)[best]
    )

    integer = integer_map(requantizer, top_code)
    _, found = find_steps(integer, reach, top_code)
    edges = np.sort(np.column_stack([first, wanted, found, last + 1]), axis=1)
    probes = np.minimum(edges[:, :-1], last[:, None]) * direction[:, None]
    differing = (np.diff(edges) * (reference(probes) != integer(probes))).sum(axis=1)
    if top_code < 4 and differing.any():
        channel = int(differing.argmax())
        steps = (wanted[channel] * direction[channel]).tolist()
        raise BitvggError(f"channel {channel} steps at {steps}, too unevenly for an exact integer map")
    return Fit(requantizer, int(differing.sum()), int((high - low + 1).sum()))


def match_steps(references: Sequence[CodeMap], reach: Reach, top_code: int) -> tuple[Requantizer, Array]:
    """An integer map, and the channels in which it equals one of `references` at every accumulator.

    Earlier references come first, and ties are used only where they are needed. Any other channel gets the
    straight line nearest to the last reference.
    """
    terms = np.zeros((4, len(reach[0])), np.int64)
    exact = np.zeros(len(reach[0]), bool)
    for reference in references:
        direction, steps = find_steps(reference, reach, top_code)
        first, last = ascending(direction, reach)
        greatest = np.minimum(MAX_MULTIPLIER, limits.ADDENDS.stop // 2 // np.maximum(-first, last).clip(1))
        shift = _finest_shift(steps, first, last, greatest)
        for parity in (NO_TIES, 0, 1):
            rest = np.flatnonzero(~exact)
            stairs = Stairs.within(steps[rest], first[rest], last[rest])
            multiplier, addend, room = widest_line(stairs, shift[rest], greatest[rest], parity)
            found = np.stack([multiplier * direction[rest], addend, shift[rest], np.full(len(rest), parity)])
            kept = (room >= 0) | (parity == NO_TIES)
            terms[:, rest[kept]], exact[rest] = found[:, kept], room >= 0
        if exact.all():
            break
    return Requantizer(*terms[:3], tie_parity=terms[3] if (terms[3] != NO_TIES).any() else None), exact


def fit_around_pivot(stairs: Stairs, slope: Any, pivot: Any, drop: Any) -> Requantizer | None:
    """For rising stairs that are nearly a line of `slope`, and lower by `drop` codes before `pivot`."""
    varies, drops = stairs.varies, limits.DROPS
    slope = np.broadcast_to(slope, varies.shape)
    greatest = np.maximum(slope / limits.MULTIPLIERS.stop, drop / drops.stop)
    fitting = (greatest[:, None] * 2.0 ** np.array(limits.SHIFTS) < 1).sum(axis=1)
    shift = np.array(limits.SHIFTS, np.int64)[np.maximum(fitting - 1, 0) * varies]
    drop = np.rint(drop * 2.0**shift / drops.step).astype(np.int64).clip(0, len(drops) - 1) * drops.step
    # A pivot near the steps keeps the products small, however large the bias is. No step may change sides.
    sums = np.hstack([stairs.below, stairs.reaching])
    first = np.where(abs(sums) < NO_SUM, sums, NO_SUM).min(axis=1, initial=NO_SUM)
    last = np.where(abs(sums) < NO_SUM, sums, -NO_SUM).max(axis=1, initial=-NO_SUM)
    pivot = np.where(varies, np.clip(pivot, first, last + 1), 0)
    most = np.minimum(2 * slope * 2.0**shift + 1, MAX_MULTIPLIER).astype(np.int64)
    multiplier, addend, room = widest_line(stairs, shift, most, pivot=pivot, drop=drop)
    return (
        Requantizer(multiplier, addend, shift, pivot=pivot, drop=drop * varies) if room.min() >= 0 else None
    )


def fit_halvings(stairs: Stairs, slope: Any, pivot: Any) -> Requantizer | None:
    """A plain shift whose halves go away from `pivot`, if that is it. The engine takes it for any sums."""
    (fraction, exponent), ones = np.frexp(slope), np.ones(len(stairs.below), np.int64)
    if not np.all((fraction == 0.5) & (exponent <= 0)):
        return None
    shift = ones * (1 - exponent)
    multiplier, addend, room = widest_line(stairs, shift, 1, pivot=pivot, drop=1)
    return Requantizer(multiplier, addend, shift, pivot=ones * pivot, drop=ones) if room.min() >= 0 else None


def fit_scores(slope: Array, intercept: Array, reach: Reach) -> tuple[Requantizer, float]:
    """Integers for `slope * accumulator + intercept` on the finest common scale, and that scale."""
    slope, intercept = np.asarray(slope, np.float64), np.asarray(intercept, np.float64)
    require(np.isfinite([slope, intercept]).all(), "the last layer's scale or offset is not finite")
    largest = max(np.abs(slope * extreme + intercept).max() for extreme in checked_reach(reach))
    shift = SHIFTS[0]
    finest = max(largest / 2**30, np.abs(slope).max() * 2**shift / MAX_MULTIPLIER)
    scale = 2.0 ** np.ceil(np.log2(finest)) if finest else 1.0
    multiplier = np.rint(slope / scale * 2**shift).astype(np.int64)
    addend = np.rint((intercept / scale + 0.5) * 2**shift).astype(np.int64)
    return Requantizer(multiplier, addend, np.full(len(slope), shift, np.int64)), float(scale)


def are_plain_scores(slope: Array, intercept: Array, reach: Reach) -> bool:
    """Whether these give whole scores that both float32 and the engine hold as they are."""
    largest = np.abs(slope) * np.maximum(-reach[0], reach[1]) + np.abs(intercept)
    return bool(
        np.array_equal(np.rint([slope, intercept]), [slope, intercept])
        and largest.max() <= FLOAT32_INTEGERS
        and np.abs(slope).max() <= MAX_MULTIPLIER >> SHIFTS[0]
    )


def integer_map(requantizer: Requantizer, top_code: int) -> CodeMap:
    def codes(accumulators: Array) -> Array:
        return requantizer(accumulators.T).T.clip(0, top_code)

    return codes


def checked_reach(reach: Reach) -> Reach:
    low, high = (np.asarray(end, np.int64) for end in reach)
    extent = max(-low.min(), high.max())
    require(
        extent < MAX_ACCUMULATOR,
        f"its sums can reach {extent:,}, and must stay under {MAX_ACCUMULATOR:,}; use fewer inputs or bits",
    )
    return low, high


def _finest_shift(steps: Array, first: Array, last: Array, greatest: Array) -> Array:
    """The greatest shift at which the steepest line through these steps has at most that multiplier."""
    inside = (steps > first[:, None]) & (steps <= last[:, None])
    run = np.where(inside, steps, first[:, None]).max(axis=1)
    run -= np.where(inside, steps, last[:, None]).min(axis=1) + 1
    shifts = np.array(limits.SHIFTS, np.int64)
    fitting = (inside.sum(axis=1) * 2.0 ** shifts[:, None] <= 1.0 * greatest * run).sum(axis=0)
    return shifts[(fitting - 1).clip(0)]
