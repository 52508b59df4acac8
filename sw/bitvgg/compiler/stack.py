"""Copies the rows of a thin layer's kernel into the spare channels of its words, where that saves steps.

A copy takes one step for a window, and a weight up to eight. So it pays to fill the words first.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden import Model
from bitvgg_golden.maps import MapType
from bitvgg_golden.window import Window
from bitvgg_target.config import Config
from bitvgg_target.layout import Layout

from .lay_out import input_layout
from .lower import Site, copy_task, spare_map
from .split import least_cycles
from .tasks import INPUT, Operand, Task

# The copy is a map to store and a task to start, so it must leave no more than this share of the cycles.
_WORTH_IT = 3 / 4
_TASK_OVERHEAD = 100


def stack_rows(model: Model, tasks: Sequence[Task], config: Config) -> list[Task]:
    layouts = {task.result: task.layout(config.lanes) for task in tasks}
    stacked: list[Task] = []
    for task in tasks:
        operand = task.operands[0]
        source = input_layout(operand.shape, config) if operand.source == INPUT else layouts[operand.source]
        ways: list[tuple[float, list[Task]]] = [
            (_cycles(way, source, config), way) for way in _ways(task, source, spare_map(model, task.layer))
        ]
        if ways:
            ways.append((_WORTH_IT * _cycles([task], source, config) - _TASK_OVERHEAD, [task]))
        stacked += min(ways, key=lambda way: way[0])[1] if ways else [task]
    return stacked


def _cycles(tasks: Sequence[Task], source: Layout, config: Config) -> int:
    layouts = {tasks[0].sources[0]: source, tasks[0].result: tasks[0].layout(config.lanes)}
    return sum(least_cycles(task, layouts, config) for task in tasks)


def _ways(task: Task, source: Layout, number: int) -> Iterator[list[Task]]:
    """With the kernel's rows stacked, or all of it."""
    (operand, *others), (rows, columns) = task.operands, task.window.size
    if others or task.is_channelwise or task.shares is not None or operand.weights.shape[3] < source.channels:
        return
    for size in dict.fromkeys([(rows, 1), (rows, columns)]):
        if math.prod(size) > 1 and math.prod(size) * source.channels <= 2 * source.lanes:
            yield _stacked(task, source.bits, size, number)


def _stacked(task: Task, bits: int, size: tuple[int, int], number: int) -> list[Task]:
    """The copy slides over the axes that it stacks, and the task over the other."""
    (operand,), window = task.operands, task.window

    def own(axes: list[bool]) -> Window:
        size, stride, padding = (
            tuple(side if used else plain for side, used in zip(sides, 2 * axes, strict=False))
            for sides, plain in zip(window, (1, 1, 0), strict=True)
        )
        return Window(size, stride, padding)

    is_whole = size == window.size
    first, second = own([True, is_whole]), own([False, not is_whole])
    channels = math.prod(size) * operand.shape[2]
    # A widened input can have a column of windows to spare.
    columns = task.sum_shape[1] if is_whole else operand.shape[1]
    made = MapType((task.sum_shape[0], columns, channels), bits)
    ones = np.eye(channels, dtype=np.int8).reshape(channels, *size, -1)
    copy = copy_task(
        Site(task.layer, number, [], [], made),
        operands=[Operand(operand.source, operand.shape, ones, np.zeros(channels, np.int64))],
        window=first,
        pad_code=task.pad_code,
    )
    weights = operand.weights if is_whole else operand.weights.swapaxes(1, 2)
    weights = weights.reshape(len(weights), *second.size, channels)
    return [
        copy,
        replace(task, operands=[Operand(number, made.shape, weights, operand.starts)], window=second),
    ]
