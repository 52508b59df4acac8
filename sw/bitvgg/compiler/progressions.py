"""Finds the evenly spaced pixels of a resize or a reshape that read their source alike."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitvgg_golden.maps import Array, Shape

from .geometry import Line

_LONGEST_PERIOD = 64


def weighted_lines(table: Array) -> list[tuple[Line, Array]]:
    """As few lines as hold every row of an `Interpolate`'s table, each with its one weight or two."""
    table = table.copy()
    # A first weight of zero is the next pixel's alone.
    moved = (table[:, 1] == 0) & (table[:, 2] > 0)
    table[moved] = table[moved][:, [0, 2, 1]] + [1, 0, 0]
    best: list[Line] = []
    for period in range(1, min(len(table), _LONGEST_PERIOD) + 1):
        if best and period >= len(best):
            break
        lines = [line for start in range(period) for line in _runs(table, range(start, len(table), period))]
        best = min(best or lines, lines, key=len)
    return [(line, table[line.results[0], 1 : 3 if table[line.results[0], 2] else 2]) for line in best]


def _runs(table: Array, results: range) -> Iterator[Line]:
    own = table[results.start :: results.step]
    hops = np.diff(own[:, 0])
    joins = ((own[1:, 1:] == own[:-1, 1:]).all(axis=1) & (hops >= 0)).tolist()
    start, steps = 0, hops.tolist()
    for last in range(len(own)):
        if last == len(joins) or not joins[last] or steps[last] != steps[start]:
            yield Line(results[start : last + 1], int(own[start, 0]), steps[start] if last > start else 0)
            start = last + 1


class Stretch(NamedTuple):
    """Those `channels` of the source pixels on two `lines` become a result's from `first_output` on."""

    lines: tuple[Line, Line]
    channels: range
    first_output: int


def reshaping(source: Shape, made: Shape) -> Iterator[Stretch]:
    """Rows are alike after both maps have ended a row, and columns after both have ended a pixel."""
    (_, width, channels), (rows, columns, outputs) = source, made
    row_size, made_row_size = width * channels, columns * outputs
    round_size, beat = math.lcm(row_size, made_row_size), math.lcm(channels, outputs)
    for row in range(min(round_size // made_row_size, rows)):
        down, column = range(row, rows, round_size // made_row_size), 0
        while column < columns:
            start = row * made_row_size + column * outputs
            # These end in the source row where they start. One that does not is a pattern of its own.
            stop = min(column + max((row_size - start % row_size) // outputs, 1), columns)
            for first in range(column, min(column + beat // outputs, stop)):
                across, place = range(first, stop, beat // outputs), start + (first - column) * outputs
                for pixel in range(place // channels, (place + outputs - 1) // channels + 1):
                    skipped = place - pixel * channels
                    y, x = divmod(pixel, width)
                    yield Stretch(
                        (Line(down, y, round_size // row_size), Line(across, x, beat // channels)),
                        range(max(skipped, 0), min(skipped + outputs, channels)),
                        max(-skipped, 0),
                    )
            column = stop
