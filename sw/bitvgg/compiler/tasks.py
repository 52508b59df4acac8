"""A task: what the engine computes on one trip through its cores. Every operator is lowered to one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from bitvgg_golden import SCORE_BITS, Requantizer
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_golden.requantizer import Reach
from bitvgg_golden.window import Window
from bitvgg_target.isa import ADDITION_SHIFT
from bitvgg_target.layout import Layout

from .geometry import Line, Rect, Spans, bounds, clipped, hull

INPUT = 0
POINT = Window.of(1, 1, 0)
SCORE_BYTES = SCORE_BITS // 8


@dataclass(frozen=True, eq=False)
class Operand:
    """What map `source` adds to the sums of the outputs from `first_output` on.

    `weights` are (outputs, rows, columns, n): each output reads n channels, from its entry in `starts`.
    Those never fall from one output to the next. It adds to every pixel, over the task's window, unless it
    has `lines` of its own. If it `multiplies`, its code times that of the operand before it is added too.
    """

    source: int
    shape: Shape
    weights: Array
    starts: Array
    first_output: int = 0
    lines: tuple[Line, Line] | None = None
    multiplies: bool = False

    def __post_init__(self) -> None:
        assert (np.diff(self.starts) >= 0).all()

    @property
    def kernel(self) -> Shape:
        return self.weights.shape[1:3]

    @cached_property
    def extremes(self) -> tuple[int, int]:
        return int(self.weights.min()), int(self.weights.max())

    @cached_property
    def is_binary(self) -> bool:
        """Every channel counts, with a weight of +1 or -1."""
        least, greatest = self.extremes
        return (
            self.weights.shape[3] == self.shape[2]
            and -1 <= least <= greatest <= 1
            and bool(self.weights.all())
        )

    @property
    def is_channelwise(self) -> bool:
        return self.weights.shape[3] == 1 and np.array_equal(self.starts, np.arange(self.shape[2]))


@dataclass(frozen=True, eq=False)
class Pooling:
    """`unpooled` is the number of the map that goes into the pool, if that is a layer's."""

    window: Window
    minimum: Array
    unpooled: int | None = None


@dataclass(frozen=True, eq=False)
class Lookup:
    """`table` is (1 or channels, 256). `before` numbers the map that goes into it, if that is a layer's."""

    table: Array
    before: int | None = None

    @property
    def is_shared(self) -> bool:
        return len(self.table) == 1


@dataclass(frozen=True, eq=False)
class FusedAddition:
    """Map `source` is added to the codes of map `before`, as `isa.Addition` says, for codes of `bits`.

    Channels that the source lacks have `pad_code`. `padded` numbers it with those, if that is a layer's map.
    """

    source: int
    before: int
    factors: tuple[int, int]
    addend: int
    bits: int
    code_range: tuple[int, int]
    pad_code: int = 0
    padded: int | None = None

    def codes(self, results: Array, residuals: Array) -> Array:
        sums = results * self.factors[0] + residuals * self.factors[1] + self.addend
        return np.clip(sums >> ADDITION_SHIFT, *self.code_range)


class Pattern(NamedTuple):
    """The pixels of a task's result that are computed alike: from those operands, times `share`."""

    region: Rect
    operands: Sequence[Operand]
    share: int = 1


@dataclass(frozen=True, eq=False)
class Task:
    """Sums its operands over `window`, requantizes, pools or adds, looks up, and so makes map `result`.

    `sum_shape` is the (height, width, channels) of the sums, and `shape` that of the result. Each sum is made
    `repeats` times down and across, starts from `offset`, and is multiplied by its entry in `shares`. Its
    `preparations` are tasks that make maps for it alone.
    """

    layer: int
    result: int
    operands: Sequence[Operand]
    window: Window
    sum_shape: Shape
    requantizer: Requantizer
    reach: Reach
    bits: int
    code_range: tuple[int, int]
    pad_code: int = 0
    repeats: Shape = (1, 1)
    shares: Array | None = None
    pooling: Pooling | None = None
    shortcut: FusedAddition | None = None
    lookup: Lookup | None = None
    offset: int = 0
    preparations: Sequence[Task] = ()

    @cached_property
    def shape(self) -> Shape:
        return (*self.pool_window.positions(self.sum_shape), self.sum_shape[2])

    @property
    def pool_window(self) -> Window:
        return self.pooling.window if self.pooling else POINT

    @property
    def unpooled(self) -> int | None:
        return self.pooling.unpooled if self.pooling else None

    @property
    def has_own_tables(self) -> bool:
        """One for each channel."""
        return self.lookup is not None and not self.lookup.is_shared

    @property
    def is_scores(self) -> bool:
        return self.bits == SCORE_BITS

    @cached_property
    def sources(self) -> list[int]:
        added = [self.shortcut.source] if self.shortcut else []
        return list(dict.fromkeys([*(operand.source for operand in self.operands), *added]))

    @property
    def stages(self) -> list[int]:
        """The layers' maps that have the result's pixels, from that of the lanes' codes to the result."""
        added = (self.shortcut.before, self.shortcut.padded) if self.shortcut else ()
        found = (*added, self.lookup.before if self.lookup else None, self.result)
        return [number for number in found if number is not None]

    @property
    def stored_bits(self) -> int:
        return self.shortcut.bits if self.shortcut else self.bits

    @cached_property
    def patterns(self) -> list[Pattern]:
        if self.shares is not None:
            bands = [_bands(line) for line in (self.shares[:, 0], self.shares[0])]
            return [
                Pattern(Rect(rows, columns), self.operands, int(self.shares[rows[0], columns[0]]))
                for rows, columns in product(*bands)
            ]
        by_region: dict[Rect, list[Operand]] = {}
        for operand in self.operands:
            spans = [line.results for line in operand.lines] if operand.lines else map(range, self.shape[:2])
            by_region.setdefault(Rect(*spans), []).append(operand)
        return [Pattern(*found) for found in by_region.items()]

    @cached_property
    def gathered(self) -> dict[int, list[Spans]]:
        """For each source that is read along lines, its `bounds` on each axis."""
        found: dict[int, list[Operand]] = {}
        for operand in (operand for operand in self.operands if operand.lines):
            found.setdefault(operand.source, []).append(operand)
        return {
            source: [
                bounds(
                    {(operand.lines[axis], operand.kernel[axis]) for operand in operands if operand.lines},
                    self.shape[axis],
                    operands[0].shape[axis],
                )
                for axis in (0, 1)
            ]
            for source, operands in found.items()
        }

    @cached_property
    def is_channelwise(self) -> bool:
        """A plain copy is quicker on the array, and only the array can give a score its four lanes."""
        is_copy = all(
            len(operands) == 1 and operands[0].kernel == (1, 1) and operands[0].extremes == (1, 1)
            for _, operands, _ in self.patterns
        )
        own_channels = all(
            operand.is_channelwise and len(operand.weights) == self.sum_shape[2] for operand in self.operands
        )
        return own_channels and not is_copy and not self.is_scores

    def layout(self, lanes: int, shape: Shape | None = None) -> Layout:
        """Of the result, or of a map of another `shape` with the same codes."""
        return map_layout(shape or self.shape, self.stored_bits, lanes)

    def sum_spans(self, axis: int, results: Spans) -> Spans:
        """The sums behind those results. A trace shows a fused layer whole, so none is left out."""
        spans = _through(self.pool_window, axis, results, range(self.pool_window.size[axis]))
        if self.unpooled is None:
            return spans
        return spans[0], np.where(results[1] == self.shape[axis], self.sum_shape[axis], spans[1])

    def reached_spans(self, axis: int, results: Spans, kernel: range) -> Spans:
        """What those rows or columns of the kernel read for those results, the padding included."""
        first, stop = self.sum_spans(axis, results)
        repeats = self.repeats[axis]
        return _through(self.window, axis, (first // repeats, (stop - 1) // repeats + 1), kernel)

    def needed_spans(self, operand: Operand, axis: int, results: Spans, kernel: range) -> Spans:
        """The same of one operand, inside its source."""
        lines = operand.lines
        spans = lines[axis].spans(results, kernel) if lines else self.reached_spans(axis, results, kernel)
        return clipped(spans, operand.shape[axis])

    def source_spans(self, source: int, axis: int, results: Spans) -> Spans:
        """What it needs of a source. Unless that is gathered, neighbours' spans leave no pixel out."""
        if not self.shortcut or source != self.shortcut.source:
            return self._operand_spans(source, axis, results)
        if all(operand.source != source for operand in self.operands):
            return results
        return hull(self._operand_spans(source, axis, results), results)

    def _operand_spans(self, source: int, axis: int, results: Spans) -> Spans:
        size = next(operand.shape[axis] for operand in self.operands if operand.source == source)
        if source in self.gathered:
            first, stop = self.gathered[source][axis]
            return clipped((first[results[0]], stop[results[1] - 1]), size)
        first, stop = self.reached_spans(axis, results, range(self.window.size[axis]))
        following = self.reached_spans(axis, (results[1], results[1] + 1), range(1))[0]
        stop = np.where(results[1] == self.shape[axis], size, np.maximum(stop, following))
        return clipped((first, stop), size)


def map_layout(shape: Shape, bits: int, lanes: int) -> Layout:
    height, width, channels = as_map(shape)
    if bits == SCORE_BITS:
        return Layout(lanes, height, width, SCORE_BYTES * channels, 8)
    return Layout(lanes, height, width, channels, max(bits, 2))


def _through(window: Window, axis: int, spans: Spans, kernel: range) -> Spans:
    stride, padding = window.stride[axis], window.padding[axis]
    return spans[0] * stride - padding + kernel.start, (spans[1] - 1) * stride - padding + kernel.stop


def _bands(line: Array) -> list[range]:
    """The runs of equal values."""
    edges = [0, *(np.flatnonzero(np.diff(line)) + 1).tolist(), len(line)]
    return list(map(range, edges, edges[1:]))


def readers(tasks: Sequence[Task]) -> dict[int, list[int]]:
    """For each map that a task reads, the positions of those tasks."""
    found: dict[int, list[int]] = {}
    for position, task in enumerate(tasks):
        for source in task.sources:
            found.setdefault(source, []).append(position)
    return found
