"""An exact source's sums, where it has no quantizer because 8 bits hold them as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bitvgg_golden import Add
from bitvgg_golden.maps import Array

from .. import rules
from ..builder import Builder, unit_terms
from ..grid import FLOAT64_NOISE, TOP_CODE, Grid, bits_for
from ..steps import Step, as_line
from ..tensors import Coded, Sum

MAX_DENOMINATOR = 4096


def stored(builder: Builder, total: Sum, steps: Sequence[Step], padding: Array | None) -> Coded:
    """The values of `total` after `steps`. An addition gets one spacing, and if it can a code for padding."""
    layer, line = total.layer, as_line(steps, total.line)
    if line is None:
        raise rules.QUANTIZED.refusal(next(step.label for step in steps if step.line is None))
    slope, anchor = np.asarray(line.slope), 0 if padding is None else padding
    is_even = isinstance(layer, Add) or line.is_clamped
    if not isinstance(layer, Add):
        rules.QUANTIZED.check(np.ptp(total.reach, axis=0).max() <= TOP_CODE, total.label)
    spacing = np.full(slope.shape, common_step(slope)) if is_even else np.where(slope, slope, 1.0)
    multiples = np.rint(slope / spacing).astype(np.int64)
    ends = np.sort(multiples * np.column_stack(total.reach), axis=1)
    shift, low, high = ((part - anchor) / spacing for part in line[1:])
    bounds = np.hstack([low, high])
    is_anchored = is_even and _is_whole(shift) and _is_whole(bounds[np.isfinite(bounds)])
    is_held = is_anchored and not np.ptp(np.nan_to_num(bounds).round(), axis=0).any()
    rules.QUANTIZED.check(is_held or not line.is_clamped, total.label)
    addend = np.rint(shift).astype(np.int64) if is_anchored else -ends[:, :1]
    least, most = np.clip([(ends + addend).min(), (ends + addend).max()], *np.sort(bounds[0].round())).astype(
        int
    )
    zero = max(-least, 0)
    top = max(most, 0) + zero
    rules.QUANTIZED.check(top <= TOP_CODE, total.label)

    terms = unit_terms(len(slope), addend[:, 0] + zero)
    if isinstance(layer, Add):
        total = replace(total, layer=replace(layer, factors=layer.factors * multiples.T))
    else:
        terms = replace(terms, multiplier=multiples[:, 0])
    node = builder.requantized(total, terms, bits_for(top), range(max(least, 0), most + zero + 1))
    origin = anchor / spacing if is_anchored else line.intercept / spacing - addend
    return Coded(node, Grid(spacing, origin - zero, np.full(slope.shape, top), FLOAT64_NOISE))


def common_step(slopes: Array) -> float:
    """The greatest number of which every slope is a whole multiple."""
    largest = float(np.abs(slopes).max()) or 1.0
    rules.SIMPLE_RATIOS.check(math.isfinite(largest))
    ratios = np.unique(np.abs(slopes)) / largest
    fractions = [Fraction(ratio).limit_denominator(MAX_DENOMINATOR) for ratio in ratios.tolist()]
    parts = math.lcm(*(fraction.denominator for fraction in fractions))
    rules.SIMPLE_RATIOS.check(parts <= MAX_DENOMINATOR and are_close(ratios, np.array(fractions, float)))
    return largest / parts


def are_close(first: Array, second: Array) -> bool:
    return np.allclose(first, second, FLOAT64_NOISE, FLOAT64_NOISE * np.abs(second).max(initial=0))


def _is_whole(values: Array) -> bool:
    return np.allclose(values, values.round(), FLOAT64_NOISE, FLOAT64_NOISE * TOP_CODE)
