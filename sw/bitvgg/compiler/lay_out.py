"""Decides how each map is stored, and how the input gets through its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bitvgg_golden import Model
from bitvgg_golden.maps import Array, MapType, Shape
from bitvgg_target.config import Config
from bitvgg_target.isa import TABLE_ENTRIES
from bitvgg_target.layout import Layout

from .lower import Site, copy_task
from .tasks import INPUT, FusedAddition, Task, map_layout


@dataclass(frozen=True)
class Maps:
    """`fills` has the code of the unused channels in each map's last word.

    `tables` are the distinct input tables, as (tables, entries, bytes of a word), and `word_tables` says
    which one each word of an input pixel needs.
    """

    layouts: Mapping[int, Layout]
    fills: Mapping[int, int]
    tables: Array
    word_tables: Sequence[int]


def bank_size(rows: Any, columns: Any, words: Any) -> Any:
    """Addresses that so many pixels take in the banks. The numbers may be arrays."""
    return (rows + 2) // 3 * ((columns + 2) // 3) * words


def input_layout(shape: Shape, config: Config) -> Layout:
    """The tables' codes are stored as bytes, however few bits they have."""
    height, width, channels = shape
    return Layout(config.lanes, height, width, channels, 8)


def lay_out(model: Model, tasks: Sequence[Task], config: Config) -> tuple[list[Task], Maps]:
    view = next(operand.shape for task in tasks for operand in task.operands if operand.source == INPUT)
    layouts = {INPUT: input_layout(view, config)}
    by_word = np.resize(model.input_table, (layouts[INPUT].words, config.word_bytes * TABLE_ENTRIES))
    distinct: dict[bytes, int] = {}
    word_tables = [distinct.setdefault(table.tobytes(), len(distinct)) for table in by_word]
    tables = np.frombuffer(b"".join(distinct), np.uint8).reshape(len(distinct), -1, TABLE_ENTRIES)

    tasks = list(tasks)
    if len(distinct) > 1 and layouts[INPUT].groups > 1:
        tasks = _with_input_copied(tasks, MapType(view, model.input_bits), len(model.maps))
    ranges = {INPUT: (0, 255)}
    for task in tasks:
        layouts[task.result], ranges[task.result] = task.layout(config.lanes), task.code_range
        if shortcut := task.shortcut:
            ranges[shortcut.before], ranges[task.result] = task.code_range, shortcut.code_range
            for number in task.stages[:-1]:
                layouts[number] = map_layout(task.shape, model.bits[number], config.lanes)
        if task.pooling and task.sources != [INPUT]:
            # It may be fused, and then has the clamp of the task before.
            ranges[task.result] = ranges[task.sources[0]]

    # Weights of ±1 cannot ignore a channel, but one that holds the pad code everywhere adds a constant.
    fills = {number: bottom for number, (bottom, _) in ranges.items()}
    for task in reversed(tasks):
        operand = task.operands[0]
        if any(task.window.padding) and operand.is_binary:
            fills[operand.source] = int(np.clip(task.pad_code, *ranges[operand.source]))
    for position, task in enumerate(tasks):
        if shortcut := task.shortcut:
            fills[shortcut.before], pad_code, fills[task.result] = _added_fill(
                task, shortcut, fills[task.result]
            )
            tasks[position] = replace(task, shortcut=replace(shortcut, pad_code=pad_code))
        if task.lookup:
            fills[task.result] = int(task.lookup.table[0, fills[task.sources[0]]])
    return tasks, Maps(layouts, fills, tables.transpose(0, 2, 1), word_tables)


def _added_fill(task: Task, shortcut: FusedAddition, wanted: int) -> tuple[int, int, int]:
    """The codes of an unused lane, of its residual, and of their sum, which is the nearest to `wanted`."""
    results = np.arange(task.code_range[0], task.code_range[1] + 1, dtype=np.int64)
    residuals = (
        np.arange(TABLE_ENTRIES, dtype=np.int64)
        if shortcut.padded is None
        else np.array([shortcut.pad_code], np.int64)
    )
    codes = shortcut.codes(results[:, None], residuals)
    row, column = at = np.unravel_index(abs(codes - wanted).argmin(), codes.shape)
    return int(results[row]), int(residuals[column]), int(codes[at])


def _with_input_copied(tasks: Sequence[Task], source: MapType, copy: int) -> list[Task]:
    """A table takes long to load, so each group of channels goes through its own once, not in each patch."""

    def reading_the_copy(task: Task) -> Task:
        moved = [
            replace(operand, source=copy) if operand.source == INPUT else operand for operand in task.operands
        ]
        return replace(task, operands=moved)

    return [copy_task(Site(0, copy, [INPUT], [source], source)), *map(reading_the_copy, tasks)]
