"""Tasks that run together, patch by patch, between maps that exist whole; and what each way costs."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bitvgg_golden.maps import Array
from bitvgg_target.config import BEAT_BYTES, Config
from bitvgg_target.isa import MAX_EXTENT, RESULT_TABLES, SUM_SLOTS, TABLE_ENTRIES
from bitvgg_target.layout import ceil_div

from .bus_timing import CYCLES_PER_BEAT, CYCLES_PER_BURST, DDR_LATENCY
from .geometry import Spans, cut, hull
from .lay_out import Maps, bank_size
from .residence import Weights
from .tasks import INPUT, Task, readers
from .terms import Term

# Rough cycles, which only rank the choices. timing.py predicts the finished program.
_COMPUTE_OVERHEAD = 12
_LOAD_OVERHEAD = DDR_LATENCY + 12


@dataclass(frozen=True)
class PatchBuffer:
    """Bank addresses for `copies` patches of map `source`. A `sliced` one holds one group at a time."""

    source: int
    size: int
    copies: int
    sliced: bool = False


@dataclass(frozen=True, eq=False)
class Segment:
    """`patch` is the (rows, columns) of the last task's result that are made at once.

    The other tasks' results exist only as patches on chip. Other sources are whole on chip, or have a buffer
    that they are loaded into. If it goes `by_term`, one buffer takes what each term needs in turn, and
    another each part's residual.
    """

    tasks: Sequence[Task]
    result_on_chip: bool
    patch: tuple[int, int]
    buffers: Sequence[PatchBuffer] = ()
    by_term: bool = False

    def cuts(self, axis: int) -> Spans:
        return cut(self.tasks[-1].shape[axis], self.patch[axis])

    def spans(self, axis: int) -> dict[int, Spans]:
        return _back_through(self.tasks, axis, self.cuts(axis))

    def runs(self) -> list[list[Task]]:
        """The tasks, with those together that pass each group on through a sliced buffer."""
        sliced, runs = {buffer.source for buffer in self.buffers if buffer.sliced}, [[self.tasks[0]]]
        for earlier, task in pairwise(self.tasks):
            if earlier.result not in sliced:
                runs.append([])
            runs[-1].append(task)
        return runs


def _back_through(tasks: Sequence[Task], axis: int, results: Spans) -> dict[int, Spans]:
    """What each patch needs of every map that the tasks read or make."""
    spans = {tasks[-1].result: results}
    for task in reversed(tasks):
        for source in task.sources:
            own = task.source_spans(source, axis, spans[task.result])
            spans[source] = hull(spans.get(source, own), own)
    return spans


class _Cuts:
    """Every even way to cut one axis of a result. Arrays have an entry for each, and lie along that axis."""

    def __init__(self, size: int, axis: int) -> None:
        sizes = np.unique(-(-size // np.arange(ceil_div(size, MAX_EXTENT), size + 1)))
        cuts = [cut(size, piece) for piece in sizes]
        counts = np.array([len(first) for first, _ in cuts])
        self._starts, self._form = np.cumsum(counts) - counts, (-1, 1) if axis == 0 else (1, -1)
        self.sizes, self.counts = sizes.reshape(self._form), counts.reshape(self._form)
        self.spans = np.concatenate([first for first, _ in cuts]), np.concatenate([stop for _, stop in cuts])

    def measure(self, spans: Spans) -> tuple[Array, Array]:
        """The longest of each cut's spans, and their total."""
        lengths = spans[1] - spans[0]
        longest, total = (
            how.reduceat(lengths, self._starts).reshape(self._form) for how in (np.maximum, np.add)
        )
        return longest, total


@dataclass(frozen=True)
class _Way:
    """The cycles of a way to run a segment, and its buffers, for every size of patch."""

    cycles: Array
    buffers: Sequence[tuple[int, Array, int, bool]]
    is_possible: Array
    by_term: bool


# The cycles of a way to run a chain, for every size of patch. `overlapped` names the arguments.
Cost = Callable[["Chain", Array, Array, Array, int, Array], Array]


class Chain:
    """Consecutive tasks that could be one segment."""

    def __init__(
        self, tasks: Sequence[Task], maps: Maps, weights: Weights, config: Config, cost: Cost
    ) -> None:
        self.tasks, self.maps, self.weights, self.config, self.cost = tasks, maps, weights, config, cost
        self._cuts = [_Cuts(tasks[-1].shape[axis], axis) for axis in (0, 1)]
        self._patches = self._cuts[0].counts * self._cuts[1].counts

    def best(self, on_chip: Collection[int], result_on_chip: bool, free: int) -> tuple[float, Segment] | None:
        """The quickest segment that needs no more than `free` addresses beside the whole maps `on_chip`."""
        found = []
        for way in self._ways(on_chip, result_on_chip):
            needed = sum(size * copies for _, size, copies, _ in way.buffers)
            cycles = np.where(way.is_possible & (needed <= free), way.cycles, np.inf)
            row, column = at = np.unravel_index(cycles.argmin(), cycles.shape)
            if np.isfinite(cycles[at]):
                patch = int(self._cuts[0].sizes[row, 0]), int(self._cuts[1].sizes[0, column])
                buffers = [
                    PatchBuffer(source, int(size[at]), copies, sliced)
                    for source, size, copies, sliced in way.buffers
                ]
                found.append(
                    (float(cycles[at]), Segment(self.tasks, result_on_chip, patch, buffers, way.by_term))
                )
        return min(found, key=lambda choice: choice[0], default=None)

    @cached_property
    def _measures(self) -> dict[int, list[tuple[Array, Array]]]:
        """For each map: (longest, total) of the rows, and of the columns."""
        needed = [_back_through(self.tasks, axis, cuts.spans) for axis, cuts in enumerate(self._cuts)]
        return {
            number: [cuts.measure(spans[number]) for cuts, spans in zip(self._cuts, needed, strict=True)]
            for number in needed[0]
        }

    @cached_property
    def _sliceable(self) -> set[int]:
        """Maps of several groups that only the next task reads, and each group only for its own."""
        read_by = readers(self.tasks)
        return {
            task.result
            for position, (task, reader) in enumerate(pairwise(self.tasks), 1)
            if read_by[task.result] == [position]
            and reader.is_channelwise
            and self.config.lanes < task.shape[2] == reader.shape[2]
        }

    def _ways(self, on_chip: Collection[int], result_on_chip: bool) -> Iterator[_Way]:
        computing = np.sum([self._computing(task, result_on_chip) for task in self.tasks], axis=0)
        is_loaded = any(operand.source not in on_chip for operand in self.tasks[0].operands)
        for copies in (1, 2):
            yield self._whole_pixels(on_chip, computing, copies, ())
            if self._sliceable:
                yield self._whole_pixels(on_chip, computing, copies, self._sliceable)
            if len(self.tasks) == 1 and is_loaded:
                yield self._by_term(on_chip, computing, copies)

    def _computing(self, task: Task, result_on_chip: bool) -> Array:
        (_, rows), (_, columns) = self._measures[task.result]
        layout, sums = self.maps.layouts[task.result], task.pool_window.size[0] * task.pool_window.size[1]
        per_word = CYCLES_PER_BEAT if task is self.tasks[-1] and not result_on_chip else 1
        per_pixel = per_patch = 0.0
        for part in self.weights.parts[task]:
            steps = sums * sum(term.steps for term in part.terms)
            if task.shortcut:
                added = len(part.words(self.maps.layouts[task.shortcut.source])) // len(part.groups)
                steps = max(steps, added + sum(math.prod(term.turns) for term in part.terms), 4)
            cycles = len(part.groups) * max(steps, per_word * len(layout.group_words(part.groups[0])))
            cycles += (len(part.terms) > 1) * len(part.terms) * _COMPUTE_OVERHEAD / SUM_SLOTS
            per_pixel += cycles * part.region.pixels / (layout.height * layout.width)
            per_patch += len(part.terms) * _COMPUTE_OVERHEAD + len(part.groups)
        return rows * columns * per_pixel + self._patches * per_patch

    def _streaming(self, tasks: Sequence[Task], by_term: bool) -> Array:
        """Cycles to load weights. What takes turns in the ring is loaded again for each patch or block."""
        parts = [
            part for task in tasks if not self.weights.is_resident(task) for part in self.weights.parts[task]
        ]
        # Where the ring wraps it leaves a gap, of less than a term.
        gap = max((term.tiles for part in parts for term in part.terms), default=0)
        cycles, kept = np.zeros(self._patches.shape), max(len(self.weights.ring) - gap, gap)
        all_stay = by_term or sum(term.tiles for part in parts for term in part.terms) <= kept
        for part in parts:
            beats = sum(term.stored_bytes(self.config) for term in part.terms) / BEAT_BYTES
            once = beats * CYCLES_PER_BEAT + len(part.terms) * _LOAD_OVERHEAD
            if sum(term.tiles for term in part.terms) > kept:
                cycles += once * np.maximum(self._patches, part.region.pixels / SUM_SLOTS)
            else:
                cycles += once * (1 if all_stay else self._patches)
        return cycles

    def _swapping_tables(self) -> Array:
        """The writer waits while its tables load, and too many for it are loaded again for each patch."""
        tables = sum(
            1 if task.lookup.is_shared else self.maps.layouts[task.result].words
            for task in self.tasks
            if task.lookup
        )
        return (self._patches - 1) * (tables > RESULT_TABLES) * tables * TABLE_ENTRIES * CYCLES_PER_BEAT

    def _loading(self, source: int, words: int, rows: Array, columns: Array) -> Array:
        """Of those total rows and columns. Each run of bytes takes a burst at least."""
        layout = self.maps.layouts[source]
        planes = 1 if source == INPUT else ceil_div(2 * words, layout.bits)
        is_strided = words < (layout.words if source == INPUT else len(layout.group_words(0)))
        runs = (
            planes
            * rows
            * np.where(is_strided, columns, np.where(self._cuts[1].counts > 1, self._cuts[1].counts, 0))
        )
        per_word = CYCLES_PER_BEAT
        if source == INPUT:
            per_word = max(per_word * layout.channels / layout.words / BEAT_BYTES, 1)
        return (
            np.maximum(rows * columns * words * per_word, runs * CYCLES_PER_BURST)
            + self._patches * _LOAD_OVERHEAD
        )

    def _whole_pixels(
        self, on_chip: Collection[int], computing: Array, copies: int, sliced: Collection[int]
    ) -> _Way:
        buffers, is_possible = [], np.ones(self._patches.shape, bool)
        loading, made = np.zeros(self._patches.shape), {task.result for task in self.tasks}
        for source in (source for source in readers(self.tasks) if source not in on_chip):
            (most_rows, rows), (most_columns, columns) = self._measures[source]
            layout = self.maps.layouts[source]
            words = len(layout.group_words(0)) if source in sliced else layout.words
            size = bank_size(most_rows, most_columns, words)
            buffers.append((source, size, 1 if source in made else copies, source in sliced))
            is_possible &= (np.maximum(most_rows, most_columns) <= MAX_EXTENT) & (words <= MAX_EXTENT)
            loading += 0 if source in made else self._loading(source, words, rows, columns)
            computing = computing + (source in sliced) * self._patches * layout.groups * 2 * _COMPUTE_OVERHEAD
        streaming, computing = self._streaming(self.tasks, False), computing + self._swapping_tables()
        return _Way(
            self.cost(self, computing, loading, streaming, copies, self._patches), buffers, is_possible, False
        )

    def _read(self, term: Term, axis: int) -> tuple[Array, Array]:
        """The most that a term of the only task reads along an axis for one patch, and for all of them."""
        cuts, kernel, operand = self._cuts[axis], len(term.extent[axis]), term.operand
        if operand.lines:
            results, _, hop = operand.lines[axis]
            longest = (np.minimum(-(-cuts.sizes // results.step), len(results)) - 1) * hop + kernel
            total = len(results) * hop + np.minimum(cuts.counts, len(results)) * (kernel - hop)
        else:
            longest, total = cuts.measure(self.tasks[0].reached_spans(axis, cuts.spans, range(kernel)))
        return longest.clip(max=operand.shape[axis]), total

    def _by_term(self, on_chip: Collection[int], computing: Array, copies: int) -> _Way:
        (task,) = self.tasks
        firsts = [parts[0] for parts in self.weights.passes(task)]
        terms = [term for part in firsts for term in part.terms if term.operand.source not in on_chip]
        kinds: dict[object, list[Term]] = {}
        for term in terms:
            lines = [(len(line.results), line.results.step, line.hop) for line in term.operand.lines or ()]
            kinds.setdefault((term.operand.source, *map(len, term.extent), *lines), []).append(term)
        size, loading = np.zeros(self._patches.shape, np.int64), np.zeros(self._patches.shape)
        is_possible = np.ones(self._patches.shape, bool)
        for alike in kinds.values():
            (most_rows, rows), (most_columns, columns) = (self._read(alike[0], axis) for axis in (0, 1))
            words = len(alike[0].extent.words)
            size = np.maximum(size, bank_size(most_rows, most_columns, words))
            is_possible &= np.maximum(most_rows, most_columns) <= MAX_EXTENT
            loading += len(alike) * self._loading(alike[0].operand.source, words, rows, columns)
        if any(len(part.terms) > 1 for part in self.weights.parts[task]):
            is_possible &= self._cuts[0].sizes * self._cuts[1].sizes <= SUM_SLOTS
        buffers = [(terms[0].operand.source, size, copies, False)]
        if task.shortcut and (source := task.shortcut.source) not in on_chip:
            added = [len(part.words(self.maps.layouts[source])) for part in self.weights.parts[task]]
            buffers.append(
                (source, bank_size(self._cuts[0].sizes, self._cuts[1].sizes, max(added)), copies, False)
            )
            loading += sum(self._loading(source, words, *np.array(task.shape[:2])) for words in added)
        cycles = self.cost(
            self, computing, loading, self._streaming(self.tasks, True), copies, self._patches * len(terms)
        )
        return _Way(cycles, buffers, is_possible, True)


def overlapped(
    chain: Chain, computing: Array, loading: Array, streaming: Array, copies: int, loads: Array
) -> Array:
    """A computation can follow a load of one plane row by row. Else only a second copy hides a load."""
    first = chain.tasks[0]
    source = chain.maps.layouts[first.sources[0]]
    follows = (
        len(first.sources) == 1 and (first.sources[0] == INPUT or source.groups == 1) and source.height > 3
    )
    if follows and (copies == 2 or len(chain.tasks) == 1):
        before = after = np.minimum(loading, computing) / loads / 16
        before = before + (loads if copies == 1 else 1) * _LOAD_OVERHEAD
    else:
        before, after = loading if copies == 1 else loading / loads, computing / loads
    # Weights that stream only once can also load behind other segments.
    bound = loading + np.maximum(streaming - streaming.min() + after, streaming)
    return np.maximum(before + computing, bound) + (streaming + computing * (streaming > 0)) / 16
