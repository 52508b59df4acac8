"""Maps at their addresses, on chip and in DDR, and the instruction fields that reach into them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from bitvgg_target.config import BEAT_BYTES, MAP_ADDRESS_BITS
from bitvgg_target.isa import MAX_EXTENT, RUN_BITS, Block, Hop, Region, Source, Transfer, thirds
from bitvgg_target.layout import Layout, ceil_div

from .geometry import Rect

_ADDRESSES = 2**MAP_ADDRESS_BITS


class Access(NamedTuple):
    """Addresses of "maps", "weights" or "tables" on chip, or bytes of a DDR region."""

    space: str | Region
    start: int
    stop: int

    def meets(self, other: Access) -> bool:
        return self.space == other.space and self.start < other.stop and other.start < self.stop


@dataclass(frozen=True)
class ChipMap:
    """Those `words` of the pixels of `rect`, in the banks from `address`."""

    rect: Rect
    words: range
    address: int

    @cached_property
    def row_stride(self) -> int:
        return ceil_div(len(self.rect.columns), 3) * len(self.words)

    @cached_property
    def access(self) -> Access:
        return Access("maps", self.address, self.address + ceil_div(len(self.rect.rows), 3) * self.row_stride)

    def block(self, rect: Rect, words: range, groups: int) -> Block:
        """Those words of each pixel of `rect`, which come in so many equal groups."""
        block_row, row_phase = divmod(rect.rows.start - self.rect.rows.start, 3)
        block_column, column_phase = divmod(rect.columns.start - self.rect.columns.start, 3)
        return Block(
            last_group=groups - 1,
            last_row=len(rect.rows) - 1,
            last_column=len(rect.columns) - 1,
            last_word=len(words) // groups - 1,
            row_stride=(rect.rows.step // 3 + 1) * self.row_stride % _ADDRESSES,
            column_stride=(rect.columns.step // 3 + 1) * len(self.words) % _ADDRESSES,
            address=self._address(block_row, block_column, words.start),
            row_phase=row_phase,
            column_phase=column_phase,
            word_phase=thirds(words.start % 9),
        )

    def hops(self, rect: Rect) -> tuple[Hop, Hop]:
        """Between the rows of that block, and between its columns."""
        down, across = (
            Hop(span.step % 3, span.step // 3 * stride % _ADDRESSES)
            for span, stride in zip(rect, (self.row_stride, len(self.words)), strict=True)
        )
        return down, across

    def source(self, y: int, x: int, word: int) -> tuple[Source, int, int, int]:
        """For a COMPUTE that starts there, which may be in the padding: its source, y, x and word.

        The engine counts from zero, so the origin moves by whole blocks, and by whole nines of words.
        """
        y, x = y - self.rect.rows.start, x - self.rect.columns.start
        up, back = ceil_div(max(-y, 0), 3), ceil_div(max(-x, 0), 3)
        source = Source(
            address=self._address(-up, -back, word // 9 * 9),
            row_stride=self.row_stride % _ADDRESSES,
            column_stride=len(self.words),
            top=3 * up,
            bottom=3 * up + len(self.rect.rows),
            left=3 * back,
            right=3 * back + len(self.rect.columns),
        )
        return source, thirds(y + 3 * up), thirds(x + 3 * back), word % 9

    def _address(self, block_row: int, block_column: int, word: int) -> int:
        offset = block_row * self.row_stride + block_column * len(self.words) + word - self.words.start
        return (self.address + offset) % _ADDRESSES


@dataclass(frozen=True)
class DdrMap:
    """A whole map, from byte `offset` of a region. The input lies as it came: pixel after pixel, in bytes."""

    layout: Layout
    region: Region
    offset: int

    @cached_property
    def access(self) -> Access:
        return Access(self.region, self.offset, self.offset + self.layout.size)

    def pieces(self, words: range) -> Iterator[tuple[range, int]]:
        """Those words in pieces that one instruction can move, each with its number of groups."""
        layout, width = self.layout, self.layout.bits // 2
        by_group = [
            layout.group_words(group) for group in range(words.start // width, (words.stop - 1) // width + 1)
        ]
        clipped = [range(max(group.start, words.start), min(group.stop, words.stop)) for group in by_group]
        for _, alike in groupby(clipped, lambda piece: len(piece) == width or piece):
            pieces = list(alike)
            yield range(pieces[0].start, pieces[-1].stop), len(pieces)

    def transfer(self, rect: Rect, words: range, groups: int) -> Transfer:
        layout = self.layout
        if self.region == Region.INPUT:
            word_bytes = layout.word_channels
            pixel, start = layout.channels, words.start * word_bytes
            size = min(words.stop * word_bytes, pixel) - start
        else:
            whole = layout.group_words(words.start // (layout.bits // 2))
            pixel, size = len(whole) * BEAT_BYTES, len(words) // groups * BEAT_BYTES
            start = (whole.start * layout.height * layout.width + words.start - whole.start) * BEAT_BYTES
        row = layout.width * pixel
        start += self.offset + rect.rows.start * row + rect.columns.start * pixel
        loops = [(len(rect.columns), pixel * rect.columns.step), (len(rect.rows), row * rect.rows.step)]
        loops.append((groups, layout.height * row))
        return _transfer(self.region, start, size, loops)


def _transfer(region: Region, offset: int, size: int, loops: list[tuple[int, int]]) -> Transfer:
    """`loops` are (count, stride), the innermost first. Those that leave no gaps become one longer run."""
    loops = [loop for loop in loops if loop[0] > 1]
    while loops and loops[0][1] == size and loops[0][0] * size <= 2**RUN_BITS:
        size *= loops.pop(0)[0]
    assert len(loops) <= 2 and all(count <= MAX_EXTENT for count, _ in loops)
    (runs, run_stride), (planes, plane_stride) = [*loops, (1, 0), (1, 0)][:2]
    return Transfer(region, offset, size - 1, runs - 1, run_stride, planes - 1, plane_stride)


def constants_transfer(offset: int, size: int) -> Transfer:
    return _transfer(Region.CONSTANTS, offset, size, [])
