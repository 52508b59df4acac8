"""Moves the addition of two maps into the task that makes one of them, where the writer's adder is exact."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bitvgg_golden import Requantizer
from bitvgg_golden.maps import Array
from bitvgg_target.isa import ADDITION_FACTOR_BITS, ADDITION_SHIFT, ADDITION_SUM_BITS

from .tasks import INPUT, POINT, FusedAddition, Task, readers

# How far from the rounded slopes to look for factors, the nearest first.
_NUDGES = sorted(product(range(-3, 4), repeat=2), key=lambda pair: pair[0] ** 2 + pair[1] ** 2)
# Two products stay below this too, so no sum wraps.
_GREATEST_ADDEND = 2 ** (ADDITION_SUM_BITS - 2) - 1


def join_shortcuts(tasks: Sequence[Task], outputs: Collection[int]) -> list[Task]:
    joined, read_by = list(tasks), readers(tasks)
    private = {number for number, users in read_by.items() if len(users) == 1 and number not in outputs}
    for addition in filter(_adds_alike, tasks):
        made = {task.result: task for task in joined}
        if INPUT in addition.sources:
            continue
        makers = sorted((made[source] for source in addition.sources), key=joined.index)
        for task, other in (makers[::-1], makers):
            if task.result not in private or not _can_add(task) or _pad_code(task, made) is not None:
                continue
            if shortcut := _fitted(addition, task, other):
                gone = [task, addition]
                if other.result in private and (pad_code := _pad_code(other, made)) is not None:
                    shortcut = replace(
                        shortcut, source=other.sources[0], pad_code=pad_code, padded=other.result
                    )
                    gone.append(other)
                # What leads to this task alone moves with it, so that they can still run as a chain.
                feeders = _feeders(task, made, private)
                both, place = replace(task, result=addition.result, shortcut=shortcut), joined.index(addition)
                earlier = [own for own in joined[:place] if own not in gone and own not in feeders]
                joined = [*earlier, *feeders, both, *joined[place + 1 :]]
                break
    return joined


def _adds_alike(task: Task) -> bool:
    """Two maps, pixel by pixel, with the same numbers in every channel."""
    return (
        len(task.sources) == len(task.operands) == 2
        and task.is_channelwise
        and not any(operand.lines or operand.multiplies for operand in task.operands)
        and all(operand.extremes[0] == operand.extremes[1] for operand in task.operands)
        and all(term is None or (term == term[0]).all() for term in vars(task.requantizer).values())
    )


def _can_add(task: Task) -> bool:
    """The residual is read as a block of neighbours."""
    return not (task.pooling or task.shortcut or task.lookup or task.gathered)


def _feeders(task: Task, made: Mapping[int, Task], private: Collection[int]) -> list[Task]:
    found: list[Task] = []
    while len(task.sources) == 1 and task.sources[0] in private and task.sources[0] != INPUT:
        found.insert(0, task := made[task.sources[0]])
    return found


def _pad_code(task: Task, made: Mapping[int, Task]) -> int | None:
    """If it only gives its source more channels, which all hold one code."""
    (operand, *others), channels = task.operands, task.shape[2]
    if others or operand.source == INPUT or task.window != POINT or not _can_add(task):
        return None
    own = operand.shape[2]
    if own >= channels or not np.array_equal(operand.weights[:, 0, 0], np.eye(channels, own, dtype=np.int8)):
        return None
    codes = np.arange(2 ** made[operand.source].stored_bits, dtype=np.int64)[:, None]
    given = task.requantizer(codes * (np.arange(channels) < own)).clip(*task.code_range)
    is_padding = (given[:, :own] == codes).all() and (given[:, own:] == given[0, -1]).all()
    return int(given[0, -1]) if is_padding else None


def _fitted(addition: Task, task: Task, other: Task) -> FusedAddition | None:
    """With factors and an addend that give the addition's code for every pair of codes, if there are any."""
    by_source = {operand.source: operand.extremes[0] for operand in addition.operands}
    weights = by_source[task.result], by_source[other.result]
    terms = Requantizer(
        **{name: term[:1] for name, term in vars(addition.requantizer).items() if term is not None}
    )
    results = np.arange(task.code_range[0], task.code_range[1] + 1, dtype=np.int64)[:, None]
    residuals = np.arange(2**other.stored_bits, dtype=np.int64)

    def sums(factors: Sequence[int]) -> Array:
        return np.add(results * factors[0], residuals * factors[1])

    bottom, top = addition.code_range
    codes = terms(sums(weights)[..., None])[..., 0].clip(bottom, top)
    scale = int(terms.multiplier[0]) * 2.0 ** (ADDITION_SHIFT - int(terms.shift[0]))
    for nudges in _NUDGES:
        first, second = (round(weight * scale) + nudge for weight, nudge in zip(weights, nudges, strict=True))
        if max(abs(first), abs(second)) >> ADDITION_FACTOR_BITS - 1:
            continue
        wanted = (codes << ADDITION_SHIFT) - sums((first, second))
        least = int(wanted.max(where=codes > bottom, initial=-_GREATEST_ADDEND))
        beyond = (wanted + 2**ADDITION_SHIFT).min(where=codes < top, initial=_GREATEST_ADDEND)
        if least < beyond:
            return FusedAddition(
                other.result, task.result, (first, second), least, addition.bits, (bottom, top)
            )
    return None
