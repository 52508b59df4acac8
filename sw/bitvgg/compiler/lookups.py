"""The tables that results go through, and which of them the writer holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden.maps import Array
from bitvgg_target.config import Config
from bitvgg_target.isa import RESULT_TABLES, TABLE_ENTRIES

from .tasks import Task


@dataclass(frozen=True)
class Lookups:
    """`tables` are (tables, entries, bytes of a word). `needed` has those of each group of each task."""

    tables: Array
    needed: Mapping[tuple[Task, int], range]


def gather_lookups(tasks: Sequence[Task], config: Config) -> Lookups:
    """Equal tables are stored once. The channels that fill a last word take the first channel's."""
    blocks: dict[bytes, range] = {}
    needed, count = {}, 0
    for task in tasks:
        if not task.lookup:
            continue
        layout, table = task.layout(config.lanes), task.lookup.table
        rows = np.concatenate([table, table[:1].repeat(-len(table) % config.word_bytes, axis=0)])
        by_word = rows.reshape(-1, config.word_bytes, TABLE_ENTRIES).swapaxes(1, 2)
        for group in range(layout.groups):
            words = range(1) if task.lookup.is_shared else layout.group_words(group)
            block = by_word[words.start : words.stop].tobytes()
            if block not in blocks:
                blocks[block], count = range(count, count + len(words)), count + len(words)
            needed[task, group] = blocks[block]
    tables = np.frombuffer(b"".join(blocks), np.uint8).reshape(count, TABLE_ENTRIES, config.word_bytes)
    return Lookups(tables, needed)


class HeldTables:
    """What is in each of the writer's tables. Single ones take turns; those of a group start at the first."""

    def __init__(self) -> None:
        self._held: list[int | None] = [None] * RESULT_TABLES
        self._next = 0

    def place(self, tables: range) -> tuple[int, bool]:
        """Where the first of them goes, and whether they must be loaded."""
        for first in range(RESULT_TABLES) if len(tables) == 1 else [0]:
            if self._held[first : first + len(tables)] == list(tables):
                return first, False
        first = self._next if len(tables) == 1 else 0
        self._held[first : first + len(tables)] = tables
        self._next = (first + len(tables)) % RESULT_TABLES
        return first, True
