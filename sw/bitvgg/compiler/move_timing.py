"""Replays one load or one store, burst by burst. The small numbers are register stages of the RTL."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from bitvgg_target.cores import ADD_LATENCY
from bitvgg_target.isa import Addition, LoadMap, Move, Store

from .bus_timing import BURSTS_IN_FLIGHT, Bursts, Channel, bursts_of

STORE_TO_WORD = 2

_LOAD_TO_REQUEST = 4
_BEAT_TO_WORD = 2
_WORD_TO_WEIGHTS = 3
_WORD_TO_BANK = 4
_LOADER_QUEUE_BEATS = 33
_STORE_TO_REQUEST = 5
_WORD_TO_REQUEST = 2
_WRITE_QUEUE_WORDS = 65
# After so many bursts a transfer repeats itself, and the replay leaps ahead by whole rounds.
# On shared wires it cannot: the other channel needs every burst's place.
_SETTLING = 2 * BURSTS_IN_FLIGHT


class Loading:
    """A load in flight, replayed only as far as is asked, since later fetches get between its bursts."""

    def __init__(self, load: Move, now: float, reads: Channel) -> None:
        self._reads, self._bursts, self._wanted = reads, bursts_of(load.transfer), now + _LOAD_TO_REQUEST
        self._rows, words, self._tail = 1, self._bursts.beats, _WORD_TO_WEIGHTS
        if isinstance(load, LoadMap):
            self._rows, self._tail = load.block.last_row + 1, _WORD_TO_BANK
            words = max(words, load.block.pixels * (load.block.last_word + 1))
        self._per_beat = words / self._bursts.beats
        self._period = max(self._per_beat, self._bursts.per_beat(reads.memory)) * self._bursts.middle
        # The bursts replayed so far, and the cycle after the one that takes their last word.
        self._asked, self._taken = 0, 0.0
        self._history: list[tuple[int, float]] = []

    def replay(self, until: float = math.inf, count: int | None = None) -> None:
        """The bursts, of the first `count`, that are asked for before cycle `until`."""
        bursts, reads, stop, steady = self._bursts, self._reads, count or self._bursts.count, 0
        while self._asked < stop and max(self._wanted, reads.opening) < until:
            beats = bursts.beats_of(self._asked + 1) - bursts.beats_of(self._asked)
            taken = self._taken + beats * self._per_beat
            first, last = reads.burst(self._wanted, beats, taken - _LOADER_QUEUE_BEATS * self._per_beat)
            self._taken = max(
                taken, first + _BEAT_TO_WORD + beats * self._per_beat, last + _BEAT_TO_WORD + self._per_beat
            )
            self._asked, steady = self._asked + 1, steady + 1
            if steady == _SETTLING and not reads.memory.is_shared:
                leap = _whole_rounds(min(stop - self._asked - 1, (until - reads.opening) / self._period))
                reads.delay(leap * self._period)
                self._asked, self._taken = self._asked + leap, self._taken + leap * self._period
            self._history.append((self._asked, self._taken))

    def row_starts(self, needed: int, more: int, rows: int) -> list[tuple[int, float]]:
        """For a computation that follows the load: the rows that can be held back most, and until when."""
        last_held = max(self._rows - needed, 0) // more
        held = sorted({min(row, rows - 1) for row in (0, last_held, last_held + 1)})
        return [(row, self._has_rows(needed + row * more)) for row in held]

    def _has_rows(self, rows: int) -> float:
        """The first cycle in which that many rows are in the banks, or the load has ended."""
        bursts = self._bursts
        beats = bursts.beats * min(rows / self._rows, 1)
        count = min(max(math.ceil((beats - bursts.first) / bursts.middle - 1e-6), 0) + 1, bursts.count)
        self.replay(count=count)
        asked, taken = self._history[bisect_left(self._history, (count,))]
        memory = self._reads.memory
        per_beat = max(self._per_beat, bursts.per_beat(memory) if asked > count else memory.cycles_per_beat)
        return taken - (bursts.beats_of(asked) - beats) * per_beat + self._tail - 1

    @property
    def end(self) -> float:
        return self._has_rows(self._rows)


class Arrival(NamedTuple):
    """The earliest cycle in which a result reaches the writer. Those after it come `pace` apart at best."""

    result: int
    cycle: float
    pace: int


class Storing:
    """A whole store. The writer is `free` once it has taken every word and asked for every burst."""

    def __init__(
        self,
        store: Store,
        now: float,
        arrivals: Sequence[Arrival],
        writes: Channel,
        addition: Addition | None,
    ) -> None:
        self._now, self._arrivals = now, arrivals
        self._latency = store.through_table + (ADD_LATENCY + 1 if addition else 0)
        self._width, self._results = store.block.last_word + 1, store.block.pixels
        # Cycles that a result takes to leave its queue.
        self._leaving = addition.last_quarter + 1 if addition else self._width
        # When the last beat leaves, and the cycles between beats: a full queue holds the words back.
        self._last_beat = self._per_beat = 0.0
        if store.to_ddr:
            self._replay(bursts_of(store.transfer), writes)
        self.free = max(self.all_but(0), writes.requested if store.to_ddr else 0) + 1

    def all_but(self, results: int) -> float:
        """The cycle in which the writer takes the last word before the last `results`."""
        if results >= self._results:
            return 0
        later = results * self._width
        queued = self._last_beat - (later + _WRITE_QUEUE_WORDS) * self._per_beat
        return max(self._taken(self._results * self._width - later), queued)

    def _taken(self, words: float) -> float:
        result, word = divmod(math.ceil(words - 1e-6) - 1, self._width)
        arrived = max(
            cycle + (result - earlier) * max(pace, self._leaving)
            for earlier, cycle, pace in self._arrivals
            if earlier <= result
        )
        first = max(self._now + STORE_TO_WORD + result * self._leaving, arrived)
        return first + (word + 1) * self._leaving // self._width - 1 + self._latency

    def _replay(self, bursts: Bursts, writes: Channel) -> None:
        asked, self._per_beat = 0, bursts.per_beat(writes.memory)
        while asked < bursts.count:
            before, after = bursts.beats_of(asked), bursts.beats_of(asked + 1)
            wanted = max(self._now + _STORE_TO_REQUEST, self._taken(after) + _WORD_TO_REQUEST)
            _, self._last_beat = writes.burst(wanted, after - before)
            asked += 1
            if asked == _SETTLING and not writes.memory.is_shared:
                leap = _whole_rounds(bursts.count - asked - _SETTLING)
                writes.delay(leap * bursts.middle * self._per_beat)
                asked += leap


def _whole_rounds(bursts: float) -> int:
    return max(int(bursts // BURSTS_IN_FLIGHT), 0) * BURSTS_IN_FLIGHT
