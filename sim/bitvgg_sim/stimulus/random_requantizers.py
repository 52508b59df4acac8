"""Random requantizers that the engine takes: so that every code occurs, or at the arithmetic's edges."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bitvgg.lowering.fitting import fit_scores
from bitvgg_golden import Requantizer
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import NO_TIES, Reach
from bitvgg_target.limits import ADDEND_BITS, ADDENDS, DROPS, MULTIPLIERS, SHIFTS, SUM_BITS

_CORNER_SHARE = 0.25
# A lane saturates larger sums, so every step must lie well inside its range.
_WIDEST_SPREAD = 2 ** (SUM_BITS - 5)


def is_exact(reach: Reach) -> Array:
    """The channels whose every sum a lane holds as it is."""
    return np.maximum(-reach[0], reach[1]) < 2 ** (SUM_BITS - 1)


def spreading(sums: Array, bits: int, rng: Generator) -> Requantizer:
    """Spreads `sums`, a column for each channel, over the codes. Scales take either sign, or are zero."""
    channels, slope = sums.shape[1], _slopes(sums, bits, rng)
    usable = np.abs(slope)[:, None] * 2.0 ** np.array(SHIFTS) < MULTIPLIERS[-1]
    shift = np.array(SHIFTS, np.int64)[rng.integers(0, usable.sum(axis=1))]
    multiplier = np.rint(slope * 2.0**shift).astype(np.int64)
    level = np.rint(rng.uniform(0.3, 0.7, channels) * 2.0 ** (bits + shift)).astype(np.int64)
    return Requantizer(multiplier, level - _middles(sums) * multiplier, shift)


def for_codes(sums: Array, reach: Reach, bits: int, rng: Generator) -> Requantizer:
    """Rounds down, to a parity, or differently below a pivot."""
    channels, rounding = np.arange(sums.shape[1]), rng.choice(["down", "down", "ties", "pivot"])
    terms = _with_ties(sums, bits, rng) if rounding == "ties" else spreading(sums, bits, rng)
    seen = sums[rng.integers(len(sums), size=len(channels)), channels]
    if rounding == "pivot":
        # A lane counts from the pivot, so the steps of a wide sum must stay near it.
        middle, reached = _middles(sums), is_exact(reach) & is_exact((reach[0] - seen, reach[1] - seen))
        drop = rng.integers(0, len(DROPS), len(channels)) * DROPS.step
        small = np.minimum(drop, (1 << terms.shift) // DROPS.step * DROPS.step)
        return replace(terms, pivot=np.where(reached, seen, middle), drop=np.where(reached, drop, small))
    for channel in np.flatnonzero(is_exact(reach) & (rng.random(len(channels)) < _CORNER_SHARE)):
        _set(terms, channel, _corner_code(int(seen[channel]), bits, rng))
    return terms


def plain_scores(reach: Reach, rng: Generator) -> Requantizer:
    slope, intercept = rng.normal(size=(2, len(reach[0])))
    return fit_scores(slope, intercept, reach)[0]


def for_scores(reach: Reach, rng: Generator) -> Requantizer:
    terms = plain_scores(reach, rng)
    for channel in np.flatnonzero(rng.random(len(reach[0])) < _CORNER_SHARE):
        _set(terms, channel, _corner_score(rng))
    return terms


def _slopes(sums: Array, bits: int, rng: Generator) -> Array:
    sign = rng.choice([-1, 0, 1], sums.shape[1], p=[0.4, 0.03, 0.57])
    spread = np.minimum(sums.std(axis=0) + 1, _WIDEST_SPREAD)
    slopes: Array = sign * rng.uniform(0.2, 0.6, len(sign)) * 2**bits / spread
    return slopes


def _middles(sums: Array) -> Array:
    middles: Array = np.rint(sums.mean(axis=0)).astype(np.int64)
    return middles


def _with_ties(sums: Array, bits: int, rng: Generator) -> Requantizer:
    """Scales that are powers of two, so that ties are common."""
    slope = _slopes(sums, bits, rng)
    sign = np.sign(slope).astype(np.int64)
    shift = np.clip(-np.log2(np.abs(slope) + 2.0**-SUM_BITS), 0, None).astype(np.int64)
    level = (rng.uniform(0.3, 0.7, len(slope)) * 2**bits).astype(np.int64)
    parity = rng.integers(NO_TIES, 2, len(slope))
    return Requantizer(sign, (level << shift) - _middles(sums) * sign, shift, tie_parity=parity)


def _set(terms: Requantizer, channel: int, values: tuple[int, int, int]) -> None:
    terms.multiplier[channel], terms.addend[channel], terms.shift[channel] = values


def _corner_code(seen_sum: int, bits: int, rng: Generator) -> tuple[int, int, int]:
    """Any shift, with a tie: `seen_sum` lands exactly on a step, or one below it. Or the widest terms."""
    shift = int(rng.integers(SHIFTS[-1] + 1))
    scaled_up = min(engine_shift for engine_shift in SHIFTS if engine_shift >= shift) - shift
    multiplier_limit, addend_limit = MULTIPLIERS.stop >> scaled_up, (ADDENDS.stop >> scaled_up) - 1
    gentle = min(2 ** max(shift - int(rng.integers(4)), 0), multiplier_limit - 1)
    multiplier = int(
        rng.choice([0, gentle, -gentle, gentle, -gentle, multiplier_limit - 1, -multiplier_limit])
    )
    tie = (int(rng.integers(1, 2**bits + 1)) << shift) - seen_sum * multiplier - int(rng.integers(2))
    far = int(rng.choice([-1, 1])) << int(rng.integers(ADDEND_BITS))
    return multiplier, min(max(tie if rng.random() < 0.75 else far, -addend_limit), addend_limit), shift


def _corner_score(rng: Generator) -> tuple[int, int, int]:
    """The sum itself, or a constant at either end of 32 bits."""
    shift = int(rng.integers(SHIFTS[0] + 1))
    multiplier, addend = [(1, 0), (-1, 0), (0, 2**31 - 1), (0, -(2**31))][rng.integers(4)]
    return multiplier << shift, addend << shift, shift
