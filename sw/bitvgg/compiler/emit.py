"""Turns a plan's segments into loads and work, in an order that is right if each waits for the one before."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, groupby, product
from typing import NamedTuple

from bitvgg_golden.window import Window
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.isa import (
    SUM_SLOTS,
    TABLE_ENTRIES,
    Compute,
    LoadMap,
    LoadTable,
    LoadWeights,
    Region,
    Residual,
    Store,
)

from .actions import Action, Load, Work
from .buffers import Access, ChipMap, DdrMap, constants_transfer
from .geometry import Rect, Spans
from .lookups import HeldTables
from .plan import Plan
from .sampling import Turn, every_patch, sample_patches
from .segments import Segment
from .tasks import INPUT, POINT, Operand, Task
from .terms import Part, Term
from .walks import addition_for, strides, walk_for

TABLE_BYTES = TABLE_ENTRIES * BEAT_BYTES
# They share one port, so a load of any keeps the writer from all.
_RESULT_TABLES = Access("tables", 0, 1)


def emit_setup(plan: Plan) -> list[Action]:
    """Loads what stays on chip between images."""
    loads = [_weight_load(plan, term, address, 0) for term, address in plan.weights.addresses.items()]
    return [*loads, *([_table_load(plan, 0, 0)] if len(plan.maps.tables) == 1 else [])]


def emit(plan: Plan, in_ddr: Mapping[int, DdrMap], sampled: bool = False) -> list[Action]:
    """One image's program. `in_ddr` has the place of each map that is to be written there."""
    emitter = _Emitter(plan, {**in_ddr, INPUT: DdrMap(plan.maps.layouts[INPUT], Region.INPUT, 0)}, sampled)
    for index, segment in enumerate(plan.segments):
        (emitter.term_by_term if segment.by_term else emitter.patch_by_patch)(index, segment)
    return emitter.actions


def _weight_load(plan: Plan, term: Term, address: int, layer: int) -> Load:
    instruction = LoadWeights(
        layer=layer,
        transfer=constants_transfer(plan.weights.offsets[term], term.stored_bytes(plan.config)),
        address=address,
        parameter_tiles=term.headers,
        repeats_log2=term.encoding.repeats_log2,
    )
    return Load(instruction, writes=[Access("weights", address, address + term.tiles)])


def _table_load(plan: Plan, table: int, layer: int) -> Load:
    offset = plan.weights.stored_bytes + table * TABLE_BYTES
    return Load(LoadTable(layer=layer, transfer=constants_transfer(offset, TABLE_BYTES)))


def _result_table_load(plan: Plan, tables: range, first: int, layer: int) -> Load:
    offset = plan.weights.stored_bytes + (len(plan.maps.tables) + tables.start) * TABLE_BYTES
    transfer = constants_transfer(offset, len(tables) * TABLE_BYTES)
    return Load(
        LoadTable(layer=layer, transfer=transfer, for_results=True, table=first), writes=[_RESULT_TABLES]
    )


def _ranges(spans: Spans) -> list[range]:
    return list(map(range, spans[0].tolist(), spans[1].tolist()))


def _blocks(rect: Rect) -> Iterator[Rect]:
    """Pieces whose sums all fit in the slots."""
    sizes = [(min(SUM_SLOTS // width, len(rect.rows)), width) for width in range(1, SUM_SLOTS + 1)]
    rows, columns = min(
        sizes, key=lambda size: (len(rect.rows[:: size[0]]) * len(rect.columns[:: size[1]]), -size[1])
    )
    for top, left in product(range(0, len(rect.rows), rows), range(0, len(rect.columns), columns)):
        yield Rect(rect.rows[top : top + rows], rect.columns[left : left + columns])


class _Places(NamedTuple):
    """Where a part finds each term's source and its residual on chip, and where it leaves its results."""

    source_of: Callable[[Term], ChipMap]
    added: ChipMap | None
    target: ChipMap | None


class _Emitter:
    def __init__(self, plan: Plan, in_ddr: Mapping[int, DdrMap], sampled: bool) -> None:
        self.plan, self.in_ddr = plan, in_ddr
        self._sampled, self._held_tables = sampled, HeldTables()
        self._stands_for = 1.0
        self.actions: list[Action] = []
        self._table = 0 if len(plan.maps.tables) == 1 else None
        # What the ring in weight RAM holds, and where the next term goes.
        self._streamed: dict[Term, Access] = {}
        self._ring_position = plan.weights.ring.start
        self._walk = cache(walk_for)
        self._whole = {
            number: ChipMap(Rect(range(layout.height), range(layout.width)), range(layout.words), address)
            for number, layout in plan.maps.layouts.items()
            if (address := plan.addresses.get(number)) is not None
        }

    def patch_by_patch(self, index: int, segment: Segment) -> None:
        layouts, runs = self.plan.maps.layouts, segment.runs()
        rows, columns = (
            {number: _ranges(own) for number, own in segment.spans(axis).items()} for axis in (0, 1)
        )
        computes, last = (
            sum(len(self.plan.weights.terms(task)) for task in segment.tasks),
            segment.tasks[-1].result,
        )
        loaded = {buffer.source for buffer in segment.buffers} - {task.result for task in segment.tasks}
        chosen = self._patches(segment, len(rows[last]), len(columns[last]), computes)
        for turn, (row, column, self._stands_for) in enumerate(chosen):
            rects = {number: Rect(rows[number][row], columns[number][column]) for number in rows}
            on_chip, to_load = dict(self._whole), set(loaded)
            for place, buffer in enumerate(segment.buffers):
                address = self.plan.addresses[index, place, turn % buffer.copies]
                on_chip[buffer.source] = ChipMap(
                    rects[buffer.source], range(layouts[buffer.source].words), address
                )
            for run in runs:
                self._run(run, rects, on_chip, to_load)

    def _run(
        self, run: Sequence[Task], rects: Mapping[int, Rect], on_chip: dict[int, ChipMap], to_load: set[int]
    ) -> None:
        layouts, parts, last = self.plan.maps.layouts, self.plan.weights.parts, run[-1]
        if len(run) == 1:
            self._task(last, parts[last], rects[last.result], on_chip, to_load)
            return
        for group, task in product(range(layouts[last.result].groups), run):
            if task is not last:
                on_chip[task.result] = replace(
                    on_chip[task.result], words=layouts[task.result].group_words(group)
                )
            own = [part.only(group) for part in parts[task] if group in part.groups]
            self._task(task, own, rects[task.result], on_chip, to_load)

    def _task(
        self,
        task: Task,
        parts: Sequence[Part],
        patch: Rect,
        on_chip: Mapping[int, ChipMap],
        to_load: set[int],
    ) -> None:
        self._weights(task, parts[0].terms[0])
        # A computation can follow only the last load, and only that of its own source.
        for number in reversed(task.sources) if task.shortcut else task.sources:
            if number in to_load:
                to_load.remove(number)
                self._load(task, number, on_chip[number])
        added = on_chip[task.shortcut.source] if task.shortcut else None
        for part in parts:
            self._part(
                task, part, patch, _Places(partial(_own_source, on_chip), added, on_chip.get(task.result))
            )

    def term_by_term(self, index: int, segment: Segment) -> None:
        (task,), buffer, turns, added_turns = segment.tasks, segment.buffers[0], count(), count()
        patches = [segment.cuts(axis) for axis in (0, 1)]
        held: tuple[int, ChipMap] | None = None

        @cache
        def needed(operand: Operand, axis: int, kernel: range) -> list[range]:
            return _ranges(task.needed_spans(operand, axis, patches[axis], kernel))

        def source_of(row: int, column: int, term: Term) -> ChipMap:
            nonlocal held
            number, extent = term.operand.source, term.extent
            if number in self._whole:
                return self._whole[number]
            rect = Rect(
                needed(term.operand, 0, extent.rows)[row], needed(term.operand, 1, extent.columns)[column]
            )
            if not held or (held[0], held[1].rect, held[1].words) != (number, rect, extent.words):
                held = (
                    number,
                    ChipMap(rect, extent.words, self.plan.addresses[index, 0, next(turns) % buffer.copies]),
                )
                self._load(task, *held)
            return held[1]

        def residual_of(part: Part, rect: Rect) -> ChipMap | None:
            if not task.shortcut or not rect.pixels:
                return None
            if (number := task.shortcut.source) in self._whole:
                return self._whole[number]
            address = self.plan.addresses[index, 1, next(added_turns) % buffer.copies]
            self._load(
                task, number, added := ChipMap(rect, part.words(self.plan.maps.layouts[number]), address)
            )
            return added

        (rows, columns), target = map(_ranges, patches), self._whole.get(task.result)
        for parts in self.plan.weights.passes(task):
            chosen = self._patches(segment, len(rows), len(columns), len(parts) * len(parts[0].terms))
            for (row, column, self._stands_for), part in product(chosen, parts):
                rect = part.region.within(Rect(rows[row], columns[column]))
                self._part(
                    task,
                    part,
                    rect,
                    _Places(partial(source_of, row, column), residual_of(part, rect), target),
                )

    def _patches(self, segment: Segment, rows: int, columns: int, computes: int) -> list[Turn]:
        """Where a task gathers in several patterns, one patch does not stand for another."""
        are_alike = not any(task.gathered and len(task.patterns) > 1 for task in segment.tasks)
        return (sample_patches if self._sampled and are_alike else every_patch)(rows, columns, computes)

    def _part(self, task: Task, part: Part, patch: Rect, places: _Places) -> None:
        """A trace has the maps inside a fused task too, so it computes that again for each."""
        rect, to_ddr = part.region.within(patch), places._replace(target=None)
        if not rect.pixels:
            return
        if task.unpooled is not None and task.unpooled in self.in_ddr:
            self._work(task, part, part.terms[0], _unpooled(task, rect), to_ddr, task.unpooled)
        blocks = list(_blocks(rect)) if len(part.terms) > 1 else [rect]
        traced = [(to_ddr, number) for number in task.stages[:-1] if number in self.in_ddr]
        for (own, number), block, term in product([*traced, (places, task.result)], blocks, part.terms):
            self._work(task, part, term, block, own, number)

    def _work(self, task: Task, part: Part, term: Term, rect: Rect, places: _Places, result: int) -> None:
        address, source, layouts = self._weights(task, term), places.source_of(term), self.plan.maps.layouts
        shortcut, residual, added = task.shortcut, None, None
        if shortcut and places.added and result != shortcut.before and term is part.terms[-1]:
            added, stored = places.added, layouts[shortcut.source]
            residual = Residual(
                block=added.block(rect, part.words(stored), len(part.groups)),
                addition=addition_for(shortcut, part, stored, layouts[result], result == shortcut.padded),
            )
        pooled, stride = result != task.unpooled, strides(task, term)
        pool = task.pool_window if pooled else POINT
        y, x = (_corner(task, term, pool, axis, rect[axis].start) for axis in (0, 1))
        own_words = term.encoding.is_channelwise * layouts[term.operand.source].bits // 2
        where, first_y, first_x, word = source.source(y, x, term.first_word + part.skipped * own_words)
        compute = Compute(
            layer=task.layer,
            last_group=len(part.groups) - 1,
            last_row=len(rect.rows) - 1,
            last_column=len(rect.columns) - 1,
            source=where,
            y=first_y,
            x=first_x,
            word=word,
            row_repeat=rect.rows.start % task.repeats[0],
            column_repeat=rect.columns.start % task.repeats[1],
            parameter_address=address + part.skipped * term.headers // term.groups,
            weight_address=address
            + term.headers
            + part.skipped * term.group_tiles * (not term.encoding.one_tile),
            resume=term is not part.terms[0],
            unfinished=term is not part.terms[-1],
            reads_residual=residual is not None,
        )
        store, on_chip, writes = (
            (None, None, []) if compute.unfinished else self._store(task, part, rect, places.target, result)
        )
        if store:
            store.adds_residual = compute.reads_residual
        self.actions.append(
            Work(
                self._walk(task, term, layouts[term.operand.source], pooled, 8 if residual else task.bits),
                compute,
                source,
                Access("weights", address, address + term.tiles),
                y + (pool.size[0] - 1) * stride[0] + len(term.extent.rows),
                max(pool.stride[0] * stride[0], 1),
                rect,
                store,
                on_chip,
                writes,
                self._stands_for,
                residual,
                added,
            )
        )

    def _store(
        self, task: Task, part: Part, rect: Rect, target: ChipMap | None, result: int
    ) -> tuple[Store, ChipMap | None, list[Access]]:
        layout, groups, in_ddr = self.plan.maps.layouts[result], part.groups, self.in_ddr.get(result)
        words = part.words(layout)
        buffer = target or ChipMap(rect, words, 0)
        store = Store(
            layer=task.layer,
            block=buffer.block(rect, words, len(groups)),
            to_map=target is not None,
            to_ddr=in_ddr is not None,
        )
        store.row_hop, store.column_hop = buffer.hops(rect)
        if in_ddr:
            store.transfer = in_ddr.transfer(rect, words, len(groups))
        used = [place.access for place in (target, in_ddr) if place]
        if task.lookup and result == task.result:
            tables = self.plan.lookups.needed[task, groups[0]]
            store.table, is_missing = self._held_tables.place(tables)
            store.through_table, store.table_by_word = True, len(tables) > 1
            used.append(_RESULT_TABLES)
            if is_missing:
                self.actions.append(_result_table_load(self.plan, tables, store.table, task.layer))
        return store, target, used

    def _weights(self, task: Task, term: Term) -> int:
        """Where the term's tiles are, after loading them if need be."""
        if term in self.plan.weights.addresses:
            return self.plan.weights.addresses[term]
        if term not in self._streamed:
            ring = self.plan.weights.ring
            address = self._ring_position if self._ring_position + term.tiles <= ring.stop else ring.start
            self.actions.append(load := _weight_load(self.plan, term, address, task.layer))
            self._streamed = {
                kept: place for kept, place in self._streamed.items() if not place.meets(load.writes[0])
            }
            self._streamed[term], self._ring_position = load.writes[0], address + term.tiles
        return self._streamed[term].start

    def _load(self, task: Task, number: int, buffer: ChipMap) -> None:
        maps, stored = self.plan.maps, self.in_ddr[number]
        pieces = list(self._by_table(buffer.words) if number == INPUT else stored.pieces(buffer.words))
        for words, groups in pieces:
            instruction = LoadMap(
                layer=task.layer,
                transfer=stored.transfer(buffer.rect, words, groups),
                block=buffer.block(buffer.rect, words, groups),
            )
            if number == INPUT:
                word_bytes, table = stored.layout.word_channels, maps.word_tables[words.start]
                instruction.is_input, instruction.fill = True, maps.fills[INPUT]
                instruction.last_byte = (
                    min(words.stop * word_bytes, stored.layout.channels) - 1
                ) % word_bytes
                if table != self._table:
                    self._table = table
                    self.actions.append(_table_load(self.plan, table, task.layer))
            whole = buffer if len(pieces) == groups == 1 else None
            self.actions.append(Load(instruction, [stored.access], [buffer.access], whole))

    def _by_table(self, words: range) -> Iterator[tuple[range, int]]:
        for _, alike in groupby(words, self.plan.maps.word_tables.__getitem__):
            run = list(alike)
            yield range(run[0], run[-1] + 1), 1


def _own_source(sources: Mapping[int, ChipMap], term: Term) -> ChipMap:
    return sources[term.operand.source]


def _corner(task: Task, term: Term, pool: Window, axis: int, result: int) -> int:
    """The first source pixel that a term reads for that result."""
    if term.operand.lines:
        return term.operand.lines[axis].at(result) + term.extent[axis].start
    first_sum = (result * pool.stride[axis] - pool.padding[axis]) // task.repeats[axis]
    return first_sum * task.window.stride[axis] - task.window.padding[axis] + term.extent[axis].start


def _unpooled(task: Task, rect: Rect) -> Rect:
    """At the map's edge this takes in the rows and columns that the pool drops."""
    sizes = task.pool_window.size
    stops = [
        task.sum_shape[axis] if rect[axis].stop == task.shape[axis] else rect[axis].stop * sizes[axis]
        for axis in (0, 1)
    ]
    return Rect(*(range(rect[axis].start * sizes[axis], stops[axis]) for axis in (0, 1)))
