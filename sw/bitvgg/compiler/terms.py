"""Parts and terms: a task cut up so that each piece's weights and inputs fit on chip."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bitvgg_target.config import BEAT_BYTES, COLUMN_BITS, Config
from bitvgg_target.cores import parameter_repeats_log2
from bitvgg_target.isa import Arithmetic, Form
from bitvgg_target.layout import Layout, ceil_div

from .encodings import Encoding, triple_digits
from .geometry import Rect
from .tasks import Operand


class Extent(NamedTuple):
    """Some of a kernel: its rows, its columns, and the words of each pixel."""

    rows: range
    columns: range
    words: range


# The kernel rows, kernel columns and words of one step.
STEP_SIZES = {Form.SQUARE: (3, 3, 1), Form.ROW: (1, 3, 3), Form.PIXEL: (1, 1, 9), Form.TRIPLE: (1, 1, 3)}


@dataclass(frozen=True, eq=False)
class Term:
    """What one COMPUTE adds to a part's sums. Its tiles are `headers` of parameters, then the weights."""

    operand: Operand
    extent: Extent
    encoding: Encoding
    groups: int
    headers: int = 0

    @property
    def form(self) -> Form:
        return self.encoding.form

    @property
    def first_word(self) -> int:
        """That the steps start from."""
        start = self.extent.words.start
        return start if self.form == Form.SQUARE or self.encoding.is_channelwise else start // 3 * 3

    @cached_property
    def turns(self) -> tuple[int, int, int]:
        """The windows along the kernel's rows, its columns and its words. A lane on DSPs has one word."""
        (rows, columns, words), extent = STEP_SIZES[self.form], self.extent
        return (
            ceil_div(len(extent.rows), rows),
            ceil_div(len(extent.columns), columns),
            1 if self.encoding.is_channelwise else ceil_div(extent.words.stop - self.first_word, words),
        )

    @cached_property
    def body_and_tail(self) -> tuple[Term, Term] | None:
        """Where bytes leave at most three words for a pixel's last turn, which then takes half the steps."""
        words, encoding = self.extent.words, self.encoding
        cut = self.first_word + (self.turns[2] - 1) * STEP_SIZES[self.form][2]
        is_short = words.start < cut and words.stop - cut <= STEP_SIZES[Form.TRIPLE][2]
        if not (is_short and self.form == Form.PIXEL and encoding.arithmetic == Arithmetic.DIGITS):
            return None
        body, tail = (
            self.extent._replace(words=own) for own in (range(words.start, cut), range(cut, words.stop))
        )
        return replace(self, extent=body), replace(
            self, extent=tail, encoding=triple_digits(encoding.pad_code, encoding.offset)
        )

    @cached_property
    def steps(self) -> int:
        """Of one sum."""
        if self.body_and_tail:
            return sum(own.steps for own in self.body_and_tail)
        return math.prod(self.turns) * self.encoding.steps

    @cached_property
    def group_tiles(self) -> int:
        """Of one group's weights."""
        if self.body_and_tail:
            return sum(own.group_tiles for own in self.body_and_tail)
        return 1 if self.encoding.one_tile else math.prod(self.turns) * self.encoding.tiles

    @cached_property
    def tiles(self) -> int:
        return self.headers + self.group_tiles * (1 if self.encoding.one_tile else self.groups)

    def stored_bytes(self, config: Config) -> int:
        return stored_bytes(self.headers, self.tiles - self.headers, self.encoding.repeats_log2, config)


def stored_bytes(headers: int, tiles: int, repeats_log2: int, config: Config) -> int:
    """Of so many tiles of parameters and of weights. Eight columns take a beat more, for their top bytes."""
    whole = config.tile_bits // COLUMN_BITS
    columns = headers * (whole >> parameter_repeats_log2(config)) + tiles * (whole >> repeats_log2)
    return (columns + ceil_div(columns, 8)) * BEAT_BYTES


@dataclass(frozen=True, eq=False)
class Part:
    """Some `groups` of a task's channels, at the pixels of `region`, where each sum is multiplied by `share`.

    With several terms it has one group, whose sums wait in the lanes' slots from each term to the next.
    """

    groups: range
    region: Rect
    share: int
    terms: Sequence[Term]
    skipped: int = 0

    def only(self, group: int) -> Part:
        """Its terms still hold the tiles of the `skipped` groups before that one."""
        return replace(self, groups=range(group, group + 1), skipped=group - self.groups.start)

    def words(self, layout: Layout) -> range:
        """Of its groups in a map. If that has too few channels for them, any one word stands in."""
        return range(
            layout.group_words(self.groups[0]).start, layout.group_words(self.groups[-1]).stop
        ) or range(1)
