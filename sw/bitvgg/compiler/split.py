"""Splits a task into parts and terms that fit on chip, and chooses how each is computed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby, product

from bitvgg_target.config import Config
from bitvgg_target.cores import parameter_tiles
from bitvgg_target.isa import MAX_EXTENT
from bitvgg_target.layout import Layout, ceil_div

from .encodings import Encoding, on_dsps, on_the_array
from .geometry import cut
from .lay_out import Maps, bank_size
from .tasks import SCORE_BYTES, FusedAddition, Operand, Pattern, Task
from .terms import STEP_SIZES, Extent, Part, Term

# When a sum is cut up anyway, its terms are made small enough for a patch of this many results.
_WANTED_PATCH = (4, 8)
# Between two encodings, a tile's place in weight RAM or its time on the bus is worth about so many steps.
_STEPS_PER_TILE = 32


def split(task: Task, maps: Maps, config: Config, capacity: int) -> list[Part]:
    """Terms have at most `capacity` tiles, or as few as one window of one group needs."""
    return list(_Splitter(task, maps.layouts, maps.fills, config, capacity).parts())


def fits_in_one_term(task: Task, maps: Maps, config: Config) -> bool:
    return all(len(part.terms) == 1 for part in split(task, maps, config, config.weight_depth))


def weight_bytes(task: Task, layouts: Mapping[int, Layout], config: Config) -> int:
    """About what the task's weights will take in DDR, without the work of cutting them up."""
    splitter = _Splitter(task, layouts, {}, config, config.weight_depth)
    return sum(
        term.stored_bytes(config) * len(groups)
        for pattern, groups in splitter.kinds()
        for term in splitter.with_headers(splitter.whole_terms(pattern, groups[:1]))
    )


def least_cycles(task: Task, layouts: Mapping[int, Layout], config: Config) -> int:
    """That its steps take, or the writing of its words."""
    splitter = _Splitter(task, layouts, {}, config, config.weight_depth)
    return sum(
        pattern.region.pixels
        * len(groups)
        * max(
            sum(term.steps for term in splitter.whole_terms(pattern, groups[:1])),
            len(splitter.result.group_words(groups[0])),
        )
        for pattern, groups in splitter.kinds()
    )


class _Splitter:
    def __init__(
        self,
        task: Task,
        layouts: Mapping[int, Layout],
        fills: Mapping[int, int],
        config: Config,
        capacity: int,
    ) -> None:
        self.task, self.layouts, self.fills, self.config, self.capacity = (
            task,
            layouts,
            fills,
            config,
            capacity,
        )
        self.result, self.header = task.layout(config.lanes), parameter_tiles(config)
        self.one_pixel = task.shape[:2] == (1, 1)
        # Half of each RAM, so that the other half can load meanwhile.
        self.most_tiles = min(capacity, config.weight_depth if self.one_pixel else config.weight_depth // 2)
        self.most_addresses = min(config.map_depth // 2, MAX_EXTENT)
        # How many more pixels than the kernel one result reads, and how many a patch does.
        self.one_result, self.patch = self._overhang((1, 1)), self._overhang(_WANTED_PATCH)

    def parts(self) -> Iterator[Part]:
        for pattern, groups in self.kinds():
            most = self._groups_at_once(pattern, groups[:1])
            together = ceil_div(len(groups), ceil_div(len(groups), most))
            for first in range(0, len(groups), together):
                chosen = groups[first : first + together]
                yield Part(chosen, pattern.region, pattern.share, self._terms(pattern, chosen))

    def kinds(self) -> Iterator[tuple[Pattern, range]]:
        """For each pattern, the runs of groups that one COMPUTE and one STORE can take together."""
        for pattern in self.task.patterns:
            for _, alike in groupby(range(self.result.groups), partial(self._kind, pattern)):
                groups = list(alike)
                yield pattern, range(groups[0], groups[-1] + 1)

    def _kind(self, pattern: Pattern, group: int) -> object:
        stored: object = len(self.result.group_words(group))
        if self.task.shortcut:
            stored = self._quarters(group), self._added_channels(self.task.shortcut, group)
        if self.task.is_channelwise:
            return stored, self._quarters(group)
        terms = self.whole_terms(pattern, range(group, group + 1))
        return stored, [(term.operand, term.extent, term.encoding) for term in terms]

    def _outputs(self, group: int) -> int:
        return self.result.group_channels(group)

    def _added_channels(self, shortcut: FusedAddition, group: int) -> int:
        return self.layouts[shortcut.source].group_channels(group)

    def _quarters(self, group: int) -> int:
        return ceil_div(self._outputs(group), self.config.lanes // 4)

    def _source(self, operand: Operand) -> Layout:
        return self.layouts[operand.source]

    def _words(self, operand: Operand, groups: range) -> range:
        """Of a source pixel, that those groups read."""
        outputs = self.config.lanes // (SCORE_BYTES if self.task.is_scores else 1)
        first, stop = (
            max(group * outputs - operand.first_output, 0) for group in (groups.start, groups.stop)
        )
        starts, channels = operand.starts[first:stop], self._source(operand).word_channels
        if not len(starts):
            return range(0)
        return range(
            int(starts[0]) // channels, ceil_div(int(starts[-1]) + operand.weights.shape[3], channels)
        )

    def _encodings(self, operand: Operand, share: int, group: int) -> Iterator[Encoding]:
        pad_code = self.task.pad_code if any(self.task.window.padding) else None
        if self.task.is_channelwise:
            yield on_dsps(operand, share, pad_code or 0, self._quarters(group), self.config)
        else:
            fill = self.fills.get(operand.source, 0)
            yield from on_the_array(
                operand, share, pad_code, self._source(operand), fill, self._outputs(group)
            )

    def whole_terms(self, pattern: Pattern, groups: range) -> list[Term]:
        terms, sums = [], pattern.region.pixels * math.prod(self.task.pool_window.size)
        for operand in pattern.operands:
            if words := self._words(operand, groups):
                extent = Extent(range(operand.kernel[0]), range(operand.kernel[1]), words)
                ways = (
                    Term(operand, extent, encoding, len(groups))
                    for encoding in self._encodings(operand, pattern.share, groups[0])
                )
                best = min(ways, key=lambda term: sums * term.steps + _STEPS_PER_TILE * term.group_tiles)
                terms.append(_term(best, extent))
        return terms

    def with_headers(self, terms: list[Term]) -> list[Term]:
        return [replace(terms[0], headers=self.header * terms[0].groups), *terms[1:]]

    def _terms(self, pattern: Pattern, groups: range) -> list[Term]:
        terms = self.whole_terms(pattern, groups)
        if len(groups) == 1:
            terms = [piece for whole in terms for piece in self._pieces(whole)]
        return self.with_headers(terms)

    def _groups_at_once(self, pattern: Pattern, first: range) -> int:
        """A transfer has no loop to spare for groups if its columns lie apart."""
        terms = self._terms(pattern, first)
        if len(terms) > 1 or self.task.has_own_tables or pattern.region.columns.step > 1:
            return 1
        most = self.capacity // terms[0].tiles
        if self.task.is_channelwise:
            most = min(most, self.most_addresses // self._addresses(terms[0], self.patch))
        if self.task.shortcut:
            words = len(self.layouts[self.task.shortcut.source].group_words(first[0]))
            most = min(most, self.most_addresses // words if words else 1)
        return max(min(most, MAX_EXTENT), 1)

    def _overhang(self, patch: tuple[int, int]) -> list[int]:
        spans = (
            self.task.reached_spans(axis, cut(self.task.shape[axis], patch[axis]), range(1))
            for axis in (0, 1)
        )
        return [int((stop - first).max()) - 1 for first, stop in spans]

    def _addresses(self, term: Term, overhang: list[int]) -> int:
        rows, columns = (
            min(len(term.extent[axis]) + overhang[axis], term.operand.shape[axis]) for axis in (0, 1)
        )
        return int(bank_size(rows, columns, len(term.extent.words)))

    def _fits(self, term: Term, overhang: list[int]) -> bool:
        return (
            self.header + term.tiles <= self.most_tiles
            and self._addresses(term, overhang) <= self.most_addresses
            and len(term.extent.columns) + overhang[1] <= MAX_EXTENT
        )

    def _pieces(self, whole: Term) -> list[Term]:
        """Neighbouring results share source rows and columns, so with several the words are cut first."""
        if self._fits(whole, self.one_result):
            return [whole]
        spans = [*whole.extent[:2], range(whole.first_word, whole.extent.words.stop)]
        sizes, units = list(map(len, spans)), STEP_SIZES[whole.form]

        def leading() -> Term:
            return _term(whole, Extent(*(span[:size] for span, size in zip(spans, sizes, strict=True))))

        for axis in (0, 1, 2) if self.one_pixel else (2, 0, 1):
            count = 1
            while (
                (axis < 2 or not whole.encoding.is_channelwise)
                and sizes[axis] > units[axis]
                and not self._fits(leading(), self.patch)
            ):
                count += count // 8 + 1
                sizes[axis] = ceil_div(len(spans[axis]), count * units[axis]) * units[axis]
        pieces = [
            [span[at : at + size] for at in range(0, len(span), size)]
            for span, size in zip(spans, sizes, strict=True)
        ]
        if len(pieces[2]) == 1:
            pieces[2] = [whole.extent.words]
        return [_term(whole, Extent(*extent)) for extent in product(*pieces)]


def _term(like: Term, extent: Extent) -> Term:
    """Only a sum's last step can leave words out. With more steps, those before the first are read too."""
    term = replace(like, extent=extent)
    if term.turns[2] > 1:
        return replace(term, extent=extent._replace(words=range(term.first_word, extent.words.stop)))
    return term
