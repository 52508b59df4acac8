"""Moves a pool, and then a table, into the task that makes its input, so that this map is never stored."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from bitvgg_target.config import Config

from .lay_out import Maps
from .split import fits_in_one_term
from .tasks import Task, readers

# Of a pool's window, in pixels of the fused task's source. Wider ones would crowd the banks.
_WIDEST_HOPS = 3


def fuse(tasks: Sequence[Task], outputs: Collection[int], maps: Maps, config: Config) -> list[Task]:
    def with_pool(task: Task, pool: Task) -> Task | None:
        if not (pool.pooling and _can_pool(task, pool)):
            return None
        both = replace(task, result=pool.result, pooling=replace(pool.pooling, unpooled=task.result))
        return both if fits_in_one_term(both, maps, config) else None

    return _joined(_joined(tasks, outputs, with_pool), outputs, _with_table)


def _joined(
    tasks: Sequence[Task], outputs: Collection[int], join: Callable[[Task, Task], Task | None]
) -> list[Task]:
    """Each task with the only one that reads it, where `join` makes one of the two."""
    read_by, fused, absorbed = readers(tasks), [], set()
    for task in tasks:
        if task in absorbed:
            continue
        users = [tasks[user] for user in read_by.get(task.result, [])]
        if len(users) == 1 and task.result not in outputs and (both := join(task, users[0])):
            absorbed.add(users[0])
            task = both
        fused.append(task)
    return fused


def _with_table(task: Task, table: Task) -> Task | None:
    if not table.lookup or task.lookup or task.stored_bits != 8:
        return None
    return replace(task, result=table.result, lookup=replace(table.lookup, before=task.result))


def _can_pool(task: Task, pool: Task) -> bool:
    """Windows that overlap would compute sums twice, and those with gaps would leave a trace with gaps."""
    window = pool.pool_window
    return (
        not (task.pooling or task.shortcut or task.lookup or task.gathered or any(window.padding))
        and task.shares is None
        and task.repeats == (1, 1)
        and all(
            (window.stride[axis] == window.size[axis] or pool.shape[axis] == 1)
            and (window.size[axis] - 1) * task.window.stride[axis] <= _WIDEST_HOPS
            for axis in (0, 1)
        )
    )
