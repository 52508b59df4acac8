"""Restates a task's requantizer in the form that a lane holds, exactly or not at all."""

from dataclasses import dataclass

import numpy as np

from bitvgg_golden.errors import BitvggError
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import NO_TIES, Requantizer
from bitvgg_target.cores import COARSE_BITS, RISE_SHIFT
from bitvgg_target.limits import ACCUMULATOR_BITS, ADDENDS, DROPS, MULTIPLIERS, SHIFTS, SUM_BITS

from . import limits
from .tasks import Task

_EXACT = 2 ** (SUM_BITS - 1)
# What a lane makes of a larger sum is at least this far from zero.
_SATURATED = _EXACT // 2
# A coarse sum tells a multiple of this from all the sums up to the next, and those not from each other.
_BLOCK = 2 << COARSE_BITS


@dataclass(frozen=True)
class Numbers:
    """For each channel, in Python integers: with s = sum - centre, the value is

    `(s * multiplier + addend + (s >= 0) * rise) >> shift`, where the shift is one of SHIFTS. In a `coarse`
    channel, s first loses its low bits, as `ChannelParameters` says.
    """

    centre: Array
    multiplier: Array
    addend: Array
    rise: Array
    shift: Array
    tie_parity: Array
    coarse: Array


def lane_numbers(task: Task) -> Numbers:
    """Raises `BitvggError` for the first channel that a lane cannot compute."""
    terms, (low, high) = task.requantizer, task.reach
    shifts = np.array(SHIFTS[:1] if task.is_scores else SHIFTS)
    _refuse(terms.shift > shifts[-1], limits.SHIFT.problem("a shift of {}"), terms.shift)
    shift = shifts[np.searchsorted(shifts, terms.shift)]
    scale = 1 << (shift - terms.shift).astype(object)

    nothing = np.zeros_like(low)
    pivot, drop = (low, nothing) if terms.pivot is None or terms.drop is None else (terms.pivot, terms.drop)
    has_pivot = (drop != 0) & (low < pivot) & (pivot <= high)
    centre = np.where(has_pivot, pivot, _centre(task))
    parity = nothing + NO_TIES if terms.tie_parity is None else terms.tie_parity
    coarse = _is_spoiled(task, centre)
    for channel in np.flatnonzero(coarse):
        dropped = int(drop[channel]) * bool(low[channel] < pivot[channel])
        centre[channel] = _coarse_centre(
            task, channel, int(centre[channel]), bool(has_pivot[channel]), dropped, parity[channel] != NO_TIES
        )

    multiplier, rise = terms.multiplier * scale, (drop * has_pivot) * scale
    # A lane can only set a code's lowest bit. One less makes that move an even value down, not up.
    addend = (terms.addend * scale + centre * multiplier) - (drop * (low < pivot)) * scale - (parity == 1)
    multiplier = np.where(coarse, multiplier << COARSE_BITS, multiplier)
    for name, values, allowed, limit in (
        ("multiplier", multiplier, MULTIPLIERS, limits.MULTIPLIER),
        ("addend", addend, ADDENDS, limits.ADDEND),
    ):
        outside = (values < allowed.start) | (values + (rise if name == "addend" else 0) >= allowed.stop)
        _refuse(outside, limit.problem(f"the {name} is {{}} at a shift of {{}}"), values, shift)
    _refuse(
        np.array([value not in DROPS for value in rise]),
        limits.DROP.problem("the drop is {} at a shift of {}"),
        rise,
        shift,
    )
    return Numbers(centre.astype(object), multiplier, addend, rise, shift, parity, coarse)


def for_divided_sums(terms: Requantizer, divisor: int) -> Requantizer:
    """The same codes from sums that are `divisor` times smaller, at the least shift that suits a lane."""
    nothing, rows = np.zeros_like(terms.shift), []
    drops = nothing if terms.drop is None else terms.drop
    parities = nothing + NO_TIES if terms.tie_parity is None else terms.tie_parity
    for row in np.stack([terms.multiplier, terms.addend, terms.shift, drops, parities], axis=1).tolist():
        multiplier, addend, shift, drop, parity = row
        multiplier *= divisor
        # Bits below the multiplier's change no value, but they can prevent a tie.
        spare = _low_zeros(multiplier | 1 << shift | (parity != NO_TIES) * (addend | drop))
        drop = (addend >> spare) - (addend - drop >> spare)
        multiplier, addend, shift = multiplier >> spare, addend >> spare, shift - spare
        lift = max(RISE_SHIFT - _low_zeros(drop), 0) if drop else 0
        lift *= multiplier << lift in MULTIPLIERS and addend << lift in ADDENDS and shift + lift <= SHIFTS[-1]
        rows.append((multiplier << lift, addend << lift, shift + lift, drop << lift))
    multipliers, addends, shifts, drops = np.array(rows, np.int64).T
    if terms.pivot is None:
        return Requantizer(multipliers, addends, shifts, tie_parity=terms.tie_parity)
    pivot = -(-terms.pivot // divisor)
    return Requantizer(multipliers, addends, shifts, pivot=pivot, drop=drops, tie_parity=terms.tie_parity)


def _low_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def _centre(task: Task) -> Array:
    """Zero where that will do. Otherwise the middle of the reach, or of the part of it where codes change."""
    low, high = task.reach
    centre = np.where((low >= -_EXACT) & (high < _EXACT), 0, (low + high + 1) // 2)
    if task.is_scores or (high - low < 2 * _EXACT).all():
        return centre
    terms = task.requantizer
    middle_value = (sum(task.code_range) + 1) / 2 * 2.0**terms.shift
    middle_sum = (middle_value - terms.addend) / np.where(terms.multiplier, terms.multiplier, 1)
    return np.where(high - low < 2 * _EXACT, centre, middle_sum.clip(low, high).astype(np.int64))


def _is_spoiled(task: Task, centre: Array) -> Array:
    """The channels whose codes still change where a lane saturates."""
    low, high = task.reach
    span = np.maximum(centre - low, high - centre)
    _refuse(
        span >= 2 ** (ACCUMULATOR_BITS - 1), limits.SUMS.problem("its sums reach from {} to {}"), low, high
    )
    values = task.requantizer(np.stack([low, centre - _SATURATED, centre + _SATURATED, high]).clip(low, high))
    codes = values if task.is_scores else values.clip(*task.code_range)
    return ((low - centre < -_EXACT) & (codes[0] != codes[1])) | (
        (high - centre >= _EXACT) & (codes[2] != codes[3])
    )


def _coarse_centre(task: Task, channel: int, centre: int, is_pivot: bool, drop: int, has_ties: bool) -> int:
    """A centre from which the code changes only at, or just after, the start of a block."""
    terms, (low, high) = task.requantizer, (int(extreme[channel]) for extreme in task.reach)
    multiplier, addend, shift = (int(term[channel]) for term in (terms.multiplier, terms.addend, terms.shift))
    fits = not task.is_scores and multiplier > 0 and (1 << shift) % (multiplier * _BLOCK) == 0
    if fits:
        steps = [-(own // multiplier) for own in (addend - drop, addend)[: 1 + is_pivot]]
        centre += 0 if is_pivot else (steps[0] - centre) % _BLOCK
        fits = max(centre - low, high + 1 - centre) <= _EXACT << COARSE_BITS
        fits &= all((step - centre) % _BLOCK <= (not has_ties) for step in steps)
    limits.SUM_SPAN.require(fits, f"channel {channel}: its sums reach from {low} to {high}")
    return centre


def _refuse(refused: Array, problem: str, *values: Array) -> None:
    if refused.any():
        channel = int(refused.argmax())
        raise BitvggError(f"channel {channel}: " + problem.format(*(value[channel] for value in values)))
