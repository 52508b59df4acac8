"""Making the codes of a float tensor, at the moment that a layer needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from bitvgg_golden import Conv, Dense, Layer, Requantizer
from bitvgg_golden.maps import Array
from bitvgg_target import limits

from .. import rules
from ..builder import Builder, unchanged
from ..coding import looked_up, resampled
from ..grid import TOP_CODE, Grid, regrid
from ..steps import ClampedLine, Step, as_line, run_steps
from ..tensors import Coded, GraphInput, Meaning, Node, Sum, Tensor
from .floating import float_sums, real_values
from .methods import Calibration
from .plateaus import has_many_pixels, some_pixels, stretched
from .ranges import anchored_grid, expected_range, free_grid, shared, without_flat_ends
from .weights import RoundedWeights, rounded_weights


class Calibrator:
    """It owns a `builder`. `samples` has each map's codes, and `roundings` what each layer's weights were."""

    def __init__(self, method: Calibration) -> None:
        self.method, self.builder = method, Builder(is_exact=False, label="the input", calibrator=self)
        self.samples: dict[Node, Array] = {}
        self.roundings: dict[Layer, RoundedWeights] = {}
        self._stored: dict[tuple[Sum | Coded, tuple[Step, ...]], Coded] = {}

    def codes(self, tensor: Tensor, padding: Array | None) -> Coded:
        origin = (
            tensor.origin.code(tensor, padding) if isinstance(tensor.origin, GraphInput) else tensor.origin
        )
        assert isinstance(origin, Sum | Coded)
        coded = self._after(origin, tuple(tensor.steps), padding)
        return self.builder.once((origin, tensor.actions), lambda: resampled(self.builder, coded, tensor))

    def rounded(self, layer: Conv | Dense, source: Coded) -> RoundedWeights:
        """For float weights, which have taken in the spacing of each channel of `source`."""
        found = rounded_weights(layer, self._sampled(source.node), self.method.compensates)
        self.roundings[found.layer] = found
        return found

    def evened(self, source: Coded, padding: Array | None) -> Coded:
        """The same values with a code for the `padding`, or else with one grid for every channel."""
        ranges = _extremes(source.grid.levels)
        grid = anchored_grid(shared(ranges), 0.0) if padding is None else anchored_grid(ranges, padding)
        key = source, "evened", None if padding is None else padding.tobytes()
        return self.builder.once(key, lambda: self._table(source, (), grid))

    def on_one_grid(self, sources: Sequence[Coded]) -> list[Coded]:
        grid = anchored_grid(_extremes(np.hstack([source.grid.levels for source in sources])), 0.0)
        return [self._table(source, (), grid) for source in sources]

    def _curved(self, source: Coded, steps: Sequence[Step], padding: Array | None) -> Coded:
        levels, anchor = self._levels(source, steps), 0.0 if padding is None else padding
        grid = anchored_grid(_extremes(levels), anchor)
        if not self.method.share_tables and has_many_pixels(codes := self._sampled(source.node)):
            grid = stretched(grid, anchor, np.take_along_axis(levels, some_pixels(codes), axis=1))
        return self._table(source, steps, grid)

    def _table(self, source: Coded, steps: Sequence[Step], grid: Grid) -> Coded:
        table = grid.codes(self._levels(source, steps)).clip(0, TOP_CODE)
        meaning = Meaning(unchanged(steps[-1].label if steps else self.builder.label, source), [*steps], grid)
        return Coded(looked_up(self.builder, source.node, table, 8, meaning), grid)

    def _levels(self, source: Coded, steps: Sequence[Step]) -> Array:
        """A code that no sample has may lie where the curve has no value, as a logarithm's zero does."""
        levels = run_steps(steps, source.grid.levels).astype(np.float64)
        has_value = np.isfinite(levels)
        rules.FINITE.check(has_value.any(axis=1).all())
        for row, known in zip(levels, has_value, strict=True):
            row[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), row[known])
        return levels

    def _after(self, origin: Sum | Coded, steps: tuple[Step, ...], padding: Array | None) -> Coded:
        if (origin, steps) not in self._stored:
            make = self._from_sum if isinstance(origin, Sum) else self._from_codes
            self._stored[origin, steps] = make(origin, steps, padding)  # type: ignore[arg-type]
        return self._stored[origin, steps]

    def _from_codes(self, source: Coded, steps: tuple[Step, ...], padding: Array | None) -> Coded:
        if not steps:
            return source
        if all(step.is_affine for step in steps) and (
            grid := regrid(source.grid, run_steps(steps, source.grid.levels))
        ):
            return replace(source, grid=grid)
        return self._curved(source, steps, padding)

    def _from_sum(self, total: Sum, steps: tuple[Step, ...], padding: Array | None) -> Coded:
        for count in reversed(range(len(steps))):
            if earlier := self._stored.get((total, steps[:count])):
                return self._after(earlier, steps[count:], padding)
        head = _folded(steps)
        rest = steps[len(head) :]
        with self.builder.blaming(total.label):
            if not rest:
                return self._requantized(total, head, padding)
            if all(step.is_affine for step in rest):
                return self._after(self._after(total, head, None), rest, padding)
            return self._curved(self._requantized(total, head, None, rest), rest, padding)

    def _requantized(
        self, total: Sum, steps: Sequence[Step], padding: Array | None, curve: Sequence[Step] = ()
    ) -> Coded:
        """If a `curve` follows, nothing but its table reads the map."""
        sums = float_sums(total.layer, [self._sampled(source.node) for source in total.sources])
        values, line = real_values(total, steps, sums), as_line(steps, total.line)
        assert line
        ranges = expected_range(values, self.method, holds_zero=not curve)
        ranges = shared(ranges) if curve and self.method.share_tables else ranges
        # A range spans at least one unit of the sum, which keeps the multiplier within a lane's.
        ranges[:, 1:] = np.maximum(ranges[:, 1:], ranges[:, :1] + np.abs(line.slope))
        ranges = ranges.clip(line.low, line.high)
        if curve:
            grid = free_grid(without_flat_ends(ranges, curve))
        else:
            anchor = line.low if line.is_clamped else 0.0 if padding is None else padding
            grid = anchored_grid(ranges, anchor)
            if self.method.by_channel and has_many_pixels(values):
                grid = stretched(grid, anchor, some_pixels(values), line.high)
        terms, meaning = _requantizer(total, line, grid), Meaning(total, [*steps], grid)
        node = self.builder.requantized(total, terms, 8, range(TOP_CODE + 1), meaning)
        self.samples[node] = nearest_codes(in_code_units(values, grid))
        return Coded(node, grid)

    def _sampled(self, node: Node) -> Array:
        if node.is_guess:
            return np.zeros((1, *node.type.shape), np.uint8)
        if node not in self.samples:
            assert node.layer
            self.samples[node] = node.layer.run(*map(self._sampled, node.sources))
        return self.samples[node]


def in_code_units(values: Array, grid: Grid) -> Array:
    """It overwrites the batch of float32 `values`."""
    values /= grid.spacing[:, 0].astype(np.float32)
    values -= grid.origin[:, 0].astype(np.float32)
    return values


def nearest_codes(units: Array) -> Array:
    return np.rint(units).clip(0, TOP_CODE).astype(np.uint8)


def _extremes(levels: Array) -> Array:
    return np.column_stack([levels.min(axis=1), levels.max(axis=1)])


def _folded(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The first steps, which a requantizer takes: a line, and then a clamp that starts at its first code."""
    head = tuple(takewhile(lambda step: step.is_affine, steps))
    clamps = tuple(takewhile(lambda step: step.line and not step.is_affine, steps[len(head) :]))
    line = as_line(clamps, ClampedLine())
    return head + clamps if line and np.all(np.less_equal(0, line.low) & (line.low < line.high)) else head


def _requantizer(total: Sum, line: ClampedLine, grid: Grid) -> Requantizer:
    slope = (line.slope / grid.spacing)[:, 0]
    farthest = np.abs(slope) * np.abs(total.whole_reach).max(axis=0) + TOP_CODE + 1
    # Any farther, and the code could never change either.
    intercept = (line.intercept / grid.spacing - grid.origin + 0.5)[:, 0].clip(-farthest, farthest)
    room = np.maximum(np.abs(slope) / limits.MULTIPLIERS.stop, 4 * farthest / limits.ADDENDS.stop)
    shifts = np.array(limits.SHIFTS, np.int64)
    shift = shifts[((room[:, None] * 2.0**shifts < 0.99).sum(axis=1) - 1).clip(0)]
    multiplier, addend = (np.rint(term * 2.0**shift).astype(np.int64) for term in (slope, intercept))
    return Requantizer(multiplier, addend, shift)
