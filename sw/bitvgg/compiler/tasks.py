"""A task: what the engine computes on one trip through its cores. Every operator is lowered to one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bitvgg_golden import SCORE_BITS, Requantizer
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_golden.requantizer import Reach
from bitvgg_golden.window import Window
from bitvgg_target.layout import Layout

INPUT = 0
POINT = Window.of(1, 1, 0)
SCORE_BYTES = SCORE_BITS // 8
# The first and the past-the-last pixel along an axis, for many patches at once.
Spans = tuple[Array, Array]


class Rect(NamedTuple):
    """Some of a map's pixels."""

    rows: range
    columns: range

    def overlap(self, other: Rect) -> Rect:
        return Rect(
            *(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self, other, strict=True))
        )

    @property
    def pixels(self) -> int:
        return len(self.rows) * len(self.columns)


@dataclass(frozen=True, eq=False)
class Operand:
    """What map `source` adds to the sums of the outputs from `first_output` on.

    `weights` are (outputs, rows, columns, n): each output reads n channels, from its entry in `starts`.
    Those never fall from one output to the next.
    """

    source: int
    shape: Shape
    weights: Array
    starts: Array
    first_output: int = 0

    def __post_init__(self) -> None:
        assert (np.diff(self.starts) >= 0).all()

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
class Task:
    """Sums its operands over `window`, requantizes, pools, and so makes map `result`.

    `sum_shape` is the (height, width, channels) of the sums, and `shape` that of the result. Each sum is made
    `repeats` times down and across, and is multiplied by its entry in `shares`.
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
    def is_scores(self) -> bool:
        return self.bits == SCORE_BITS

    @property
    def sources(self) -> list[int]:
        return list(dict.fromkeys(operand.source for operand in self.operands))

    @cached_property
    def is_channelwise(self) -> bool:
        """A plain copy is quicker on the array, and only the array can give a score its four lanes."""
        is_copy = (
            len(self.operands) == 1 and self.window.size == (1, 1) and self.operands[0].extremes == (1, 1)
        )
        own_channels = all(
            operand.is_channelwise and len(operand.weights) == self.sum_shape[2] for operand in self.operands
        )
        return own_channels and not is_copy and not self.is_scores

    def layout(self, lanes: int, shape: Shape | None = None) -> Layout:
        """Of the result, or of a map of another `shape` with the same codes."""
        return map_layout(shape or self.shape, self.bits, lanes)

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

    def source_spans(self, axis: int, results: Spans, kernel: range | None = None) -> Spans:
        """The same inside the source, never empty. Without `kernel`, neighbours' spans leave no pixel out."""
        size = self.operands[0].shape[axis]
        first, stop = self.reached_spans(axis, results, kernel or range(self.window.size[axis]))
        if kernel is None:
            following = self.reached_spans(axis, (results[1], results[1] + 1), range(1))[0]
            stop = np.where(results[1] == self.shape[axis], size, np.maximum(stop, following))
        first = first.clip(0, size - 1)
        return first, stop.clip(first + 1, size)


def map_layout(shape: Shape, bits: int, lanes: int) -> Layout:
    height, width, channels = as_map(shape)
    if bits == SCORE_BITS:
        return Layout(lanes, height, width, SCORE_BYTES * channels, 8)
    return Layout(lanes, height, width, channels, max(bits, 2))


def _through(window: Window, axis: int, spans: Spans, kernel: range) -> Spans:
    stride, padding = window.stride[axis], window.padding[axis]
    return spans[0] * stride - padding + kernel.start, (spans[1] - 1) * stride - padding + kernel.stop


def cut(size: int, piece: int) -> Spans:
    first = np.arange(0, size, piece, dtype=np.int64)
    return first, np.minimum(first + piece, size)


def readers(tasks: Sequence[Task]) -> dict[int, list[int]]:
    """For each map that a task reads, the positions of those tasks."""
    found: dict[int, list[int]] = {}
    for position, task in enumerate(tasks):
        for source in task.sources:
            found.setdefault(source, []).append(position)
    return found
