"""Sets of a map's pixels, and which pixels of a source they read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bitvgg_golden.maps import Array
from bitvgg_target.layout import ceil_div

# The first and the past-the-last pixel along an axis, for many patches at once.
Spans = tuple[Array, Array]


class Rect(NamedTuple):
    """Some of a map's pixels, evenly spaced."""

    rows: range
    columns: range

    def within(self, patch: Rect) -> Rect:
        """The patch's pixels are neighbours."""
        return Rect(*(between(own, span.start, span.stop) for own, span in zip(self, patch, strict=True)))

    @property
    def pixels(self) -> int:
        return len(self.rows) * len(self.columns)


class Line(NamedTuple):
    """Along one axis, those `results` read their source from pixel `first` on, each `hop` after the last."""

    results: range
    first: int
    hop: int = 1

    def at(self, result: int) -> int:
        return self.first + self.results.index(result) * self.hop

    def spans(self, patches: Spans, kernel: range) -> Spans:
        """What those rows or columns of a kernel read for each patch."""
        own = self.results
        first, stop = (-((own.start - edge) // own.step) for edge in patches)
        first = first.clip(0, len(own) - 1)
        last = (stop - 1).clip(first, len(own) - 1)
        return self.first + first * self.hop + kernel.start, self.first + last * self.hop + kernel.stop


def between(span: range, start: int, stop: int) -> range:
    first, last = (max(ceil_div(edge - span.start, span.step), 0) for edge in (start, stop))
    return span[first:last]


def bounds(readings: Iterable[tuple[Line, int]], results: int, size: int) -> Spans:
    """For each result: the first pixel that it or a later one reads, and the end of what it or an earlier one
    does. Each reading is a line and the length of its kernel, in a source of that `size`.
    """
    first, stop = np.full(results, size, np.int64), np.zeros(results, np.int64)
    for line, kernel in readings:
        own = slice(line.results.start, line.results.stop, line.results.step)
        read = line.first + line.hop * np.arange(len(line.results), dtype=np.int64)
        first[own], stop[own] = np.minimum(first[own], read), np.maximum(stop[own], read + kernel)
    return np.minimum.accumulate(first[::-1])[::-1], np.maximum.accumulate(stop)


def clipped(spans: Spans, size: int) -> Spans:
    """Inside a map, and never empty."""
    first = spans[0].clip(0, size - 1)
    return first, spans[1].clip(first + 1, size)


def hull(first: Spans, second: Spans) -> Spans:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def cut(size: int, piece: int) -> Spans:
    first = np.arange(0, size, piece, dtype=np.int64)
    return first, np.minimum(first + piece, size)
