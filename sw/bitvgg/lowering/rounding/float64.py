"""A source whose quantizer rounds a line down in float64, as `bitvgg.nn` does. It makes its layer at once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bitvgg_golden import Add
from bitvgg_golden.maps import Array

from .. import rules
from ..builder import Builder, unchanged
from ..coding import concatenated, looked_up, resampled
from ..fitting import fit_requantizer
from ..grid import TOP_CODE, Grid, bits_for
from ..operations.arithmetic import sum_of
from ..steps import ClampedLine, Step, as_line, run_steps
from ..tensors import Coded, GraphInput, Joined, Node, Shortcut, Sum, Tensor
from .unrounded import common_step


def quantized(builder: Builder, tensor: Tensor, levels: ClampedLine, grid: Grid) -> Tensor:
    """Each code is `levels` of a value, rounded down. `grid` has one row, and says what the codes mean."""
    border = tensor.border and replace(tensor.border, values=_values(tensor.border.values, levels, grid))
    return replace(tensor.restarted(_codes(builder, tensor, levels, grid)), border=border)


def code_range(line: ClampedLine) -> range:
    """The codes that a quantizer's line leaves, if they are the same in every channel."""
    low, high = np.floor(line.low), np.floor(line.high)
    if np.ptp(low) or np.ptp(high):
        return range(0)
    rules.TWO_CODES.check(low.max() < high.max())
    return range(int(low.max()), int(high.max()) + 1)


def _values(values: Array, levels: ClampedLine, grid: Grid) -> Array:
    return (_floored(values, levels) + grid.origin) * grid.spacing


def _floored(values: Array, line: ClampedLine) -> Array:
    return np.floor(values * line.slope + line.intercept).clip(line.low, line.high)


def _codes(builder: Builder, tensor: Tensor, levels: ClampedLine, grid: Grid) -> Coded:
    origin, steps = tensor.origin, tensor.steps
    if isinstance(origin, Joined):
        parts = [_codes(builder, part, levels, grid) for part in tensor.split(origin)]
        return concatenated(builder, builder.label, parts)
    assert not isinstance(origin, GraphInput)
    total = unchanged(builder.label, origin) if isinstance(origin, Coded) else origin
    line = as_line(steps, ClampedLine() if isinstance(total, Shortcut) else total.line)
    line = line and line.then(levels)
    if line and (codes := code_range(line)):
        if isinstance(total, Shortcut):
            total = _with_shortcut(builder, total, line, codes[-1])
            line = total.line
        elif isinstance(total.layer, Add) and len(total.sources) > 1:
            # The factors take the slope's sign, as they do with a shortcut.
            signs = np.where(np.less(line.slope, 0), -1, 1)
            total = replace(total, layer=replace(total.layer, factors=total.layer.factors * signs.T))
            line = line._replace(slope=line.slope * signs)
        node, top = _fitted(builder, total, line, codes), codes[-1]
    elif isinstance(origin, Coded):
        table, top = _floored(run_steps(steps, origin.grid.levels), levels), grid.top_code
        rules.FINITE.check(np.isfinite(table).all())
        node = looked_up(builder, origin.node, table, bits_for(top))
    else:
        raise rules.EVEN_STEPS.refusal(_first_bend(steps))
    return resampled(builder, Coded(node, grid.for_each(tensor.channels, top)), tensor)


def _first_bend(steps: list[Step]) -> str:
    return next(step.label for step in steps if not step.is_affine)


def _fitted(builder: Builder, total: Sum, line: ClampedLine, codes: range) -> Node:
    rules.FINITE.check(np.isfinite(line.slope).all() and np.isfinite(line.intercept).all())
    line = line._replace(low=0, high=codes[-1])
    fit = fit_requantizer(lambda sums: _floored(sums, line), total.whole_reach, codes[-1])
    node = builder.requantized(total, fit.requantizer, bits_for(codes[-1]), codes)
    builder.fits[node] = fit
    return node


def _with_shortcut(builder: Builder, shortcut: Shortcut, levels: ClampedLine, top: int) -> Sum:
    """Stores just enough of the branch's sums to decide the result's code, and gives the levels as a sum.

    If the codes add whole multiples of 1/n to a level, rounding the rest down to such a multiple cannot
    change the level's floor.
    """
    branch, sums = shortcut.branch, shortcut.branch.origin
    assert isinstance(sums, Sum)
    line = as_line(branch.steps, sums.line)
    assert line
    grids = [other.grid for other in shortcut.others]
    slopes = np.hstack([grid.spacing for grid in grids]) * levels.slope
    parts = round(1 / common_step(np.append(slopes, 1)))
    extremes = np.rint(slopes * parts) * np.hstack([grid.tops for grid in grids])
    low, high = extremes.clip(max=0).sum(axis=1).min(), extremes.clip(min=0).sum(axis=1).max()
    span = int(top * parts + high - low)
    rules.NARROW_SHORTCUT.check(span <= TOP_CODE, shortcut.label)

    intercept = line.intercept + sum(grid.origin * grid.spacing for grid in grids)
    line = ClampedLine(line.slope, intercept).then(ClampedLine(*levels[:2])).then(ClampedLine(parts, high))
    node = _fitted(builder, sums, line, range(span + 1))
    stored = Coded(node, Grid.even(branch.channels, span, 1 / parts, high - 0.5))
    others = [
        replace(other, grid=replace(other.grid, spacing=slope[:, None], origin=0 * other.grid.origin))
        for other, slope in zip(shortcut.others, slopes.T, strict=True)
    ]
    return sum_of(builder, [stored, *others])
