"""A source that applies a chain of steps in float32, as an ONNX graph does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bitvgg_golden import Requantizer
from bitvgg_golden.maps import Array

from ..builder import Builder
from ..fitting import are_plain_scores, checked_reach, fit_scores, integer_map, match_steps
from ..grid import Grid, find_grid
from ..refusals import Refusal
from ..stairs import find_steps
from ..steps import Step, noisy_bounds, run_steps
from ..tensors import Coded, Meaning, Sum


def requantized(
    builder: Builder, total: Sum, steps: list[Step], levels: Array, padding: Array | None
) -> Coded | None:
    """The layer that gives those `levels` as `steps` do, if one straight line can."""
    grid = _output_grid(levels, padding)
    if not (grid and all(step.is_monotone for step in steps)):
        return None
    with builder.blaming(total.label):
        terms, is_exact = _fit(total, steps, grid)
    if not is_exact:
        if sum(step.levels is not None for step in steps) != 1 or not _within_rounding(
            total, steps, grid, terms
        ):
            return None
        builder.near_ties.append(culprit(total, steps))
    # Where there is only one level, the fault is not the sum's.
    blamed = total if np.ptp(levels, axis=1).any() else replace(total, label=culprit(total, steps))
    return _layer(builder, Meaning(blamed, steps, grid), terms, padding)


def renumbered(builder: Builder, total: Sum, grid: Grid, padding: Array | None) -> Coded:
    """The layer that gives the values of `total` as codes of `grid`."""
    return _layer(builder, Meaning(total, [], grid), _fit(total, [], grid)[0], padding)


def culprit(total: Sum, steps: Sequence[Step]) -> str:
    """The first uneven step, or else the last quantizer."""
    quantizers = [step.label for step in steps if step.levels is not None]
    return next((step.label for step in steps if not step.even), (total.label, *quantizers)[-1])


def fit_real_scores(total: Sum, steps: Sequence[Step]) -> tuple[Requantizer, float]:
    """Scores for affine `steps`, and the value of one unit of them."""
    # The offset's halves are added in integers, so that scores which tie in the graph tie here.
    halves, reach = np.rint(2 * total.offset[:, 0]), total.whole_reach
    far = 2.0**20
    ends = run_steps(steps, total.values(np.array([0.0, far]) - halves[:, None] / 2))
    slope, intercept = (ends[:, 1] - ends[:, 0]) / far, ends[:, 0]
    at_zero = intercept + slope * halves / 2
    if are_plain_scores(slope, at_zero, reach):
        multiplier, addend = slope.astype(np.int64), at_zero.astype(np.int64)
        return Requantizer(multiplier, addend, np.zeros_like(addend)), 1.0
    low, high = checked_reach(reach)
    fitted, scale = fit_scores(slope, intercept, (np.floor(low + halves / 2), np.ceil(high + halves / 2)))
    half = fitted.multiplier // 2
    return Requantizer(2 * half, fitted.addend + half * halves.astype(np.int64), fitted.shift), scale


def fit_integer_scores(total: Sum, steps: Sequence[Step], terms: Sequence[Array]) -> Requantizer:
    """For a source that applies a multiplier, an addend and a shift to the sums, in integers."""
    start, following = run_steps(steps, total.values(np.array([0.0, 1.0]))).T
    line, (multiplier, addend, shift) = np.stack([following - start, start]), map(np.ravel, terms)
    if np.abs(line - np.rint(line)).max() > 2.0**-10 or shift.size != len(start):
        raise Refusal(total.label, "integer scores need whole weights and activations", "end it in floats")
    slope, intercept = np.rint(line).astype(np.int64)
    return Requantizer(multiplier * slope, addend + multiplier * intercept, shift)


def _layer(builder: Builder, meaning: Meaning, terms: Requantizer, padding: Array | None) -> Coded:
    total, _, grid = meaning
    return Coded(
        builder.requantized(total, terms, grid.bits(padding), range(grid.top_code + 1), meaning), grid
    )


def _fit(total: Sum, steps: Sequence[Step], grid: Grid) -> tuple[Requantizer, bool]:
    """The nearest map, and whether it is the source's at every sum: in float32 as executed, or in float64.

    Rounding in float32 can make one of many steps a unit longer than any straight line allows.
    """

    def codes(precision: type, sums: Array) -> Array:
        with np.errstate(over="ignore"):
            return grid.codes(run_steps(steps, total.values(sums).astype(precision)))

    references = [partial(codes, precision) for precision in (np.float32, np.float64)]
    requantizer, exact = match_steps(references, total.reach, grid.top_code)
    return requantizer, bool(exact.all())


def _within_rounding(total: Sum, steps: Sequence[Step], grid: Grid, requantizer: Requantizer) -> bool:
    """Whether it leaves the source's map only where a sum lies on a threshold, to within float32 rounding."""
    codes = integer_map(requantizer, grid.top_code)
    direction, places = find_steps(codes, total.reach, grid.top_code)
    low, high = (end[:, None] for end in total.reach)
    # Both maps are monotone, so the two ends of each step decide it.
    sums = np.hstack([low, high, direction[:, None] * places, direction[:, None] * (places - 1)])
    sums = sums.clip(low, high)
    least, most = (grid.codes(bound) for bound in noisy_bounds(steps, *total.noisy_values(sums)))
    return all(step.even for step in steps) and bool(((least <= codes(sums)) & (codes(sums) <= most)).all())


def _output_grid(levels: Array, padding: Array | None) -> Grid | None:
    """With a code for the padding if it can: a requantizer rises one by one from 0, or leaps once."""
    grid, padded = find_grid(levels), None if padding is None else find_grid(levels, padding)
    if not (grid and padded) or padded.codes(levels).min(axis=1).any():
        return grid
    return padded if grid.top_code in (1, padded.top_code) else grid
