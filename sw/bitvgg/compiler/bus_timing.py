"""What the compiler assumes of DDR, and when each burst of a transfer passes on it."""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.isa import Transfer
from bitvgg_target.memory_timing import ZYNQ_DDR, MemoryTiming

# An executable serves every board, and is planned for this memory.
DDR_LATENCY, CYCLES_PER_BEAT = ZYNQ_DDR.latency, ZYNQ_DDR.cycles_per_beat
BURSTS_IN_FLIGHT = 8
# Short bursts go at the pace of their round trips.
CYCLES_PER_BURST = (DDR_LATENCY + 2) / BURSTS_IN_FLIGHT

_BURST_BYTES = 16 * BEAT_BYTES
_BETWEEN_REQUESTS = 2


@dataclass(frozen=True)
class Bursts:
    """How many a transfer has, and the beats of all, of the first and of the last."""

    count: int
    beats: int
    first: int
    last: int

    @cached_property
    def middle(self) -> float:
        """The bursts between the first and the last count as equal."""
        return (self.beats - self.first - self.last) / (self.count - 2) if self.count > 2 else self.last

    def beats_of(self, count: int) -> float:
        """Of so many from the start."""
        if count in (0, self.count):
            return self.beats if count else 0
        return self.first + (count - 1) * self.middle

    def per_beat(self, memory: MemoryTiming) -> float:
        """Cycles, on a bus that is kept as full as it can be."""
        round_trip = memory.latency + 1 + self.middle * memory.cycles_per_beat
        return max(memory.cycles_per_beat, round_trip / BURSTS_IN_FLIGHT / self.middle)

    @property
    def cycles(self) -> float:
        return self.beats * self.per_beat(ZYNQ_DDR)


class SharedWires:
    """When a memory that serves reads and writes in turn is taken. Bursts are replayed out of order."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []

    def take(self, start: float, cycles: float) -> float:
        """Take the first free `cycles` from `start` on, and return where they end."""
        first = past = bisect_left(self._ends, start)
        merged_start, end = min([start, *self._starts[first : first + 1]]), start + cycles
        while past < len(self._starts) and self._starts[past] <= end:
            end += self._ends[past] - max(self._starts[past], start)
            past += 1
        self._starts[first:past], self._ends[first:past] = [merged_start], [end]
        return end


class Channel:
    """The reads or the writes. A burst's data can start `lead` cycles after its request, and its place among
    those in flight is free `lag` cycles after its last beat.
    """

    def __init__(self, memory: MemoryTiming, lead: float, lag: float, wires: SharedWires | None) -> None:
        self.memory, self._lead, self._lag, self._wires = memory, lead, lag, wires
        self._places = deque([0.0] * BURSTS_IN_FLIGHT, BURSTS_IN_FLIGHT)
        self._bus_free = 0.0
        self.requested = -math.inf

    @property
    def opening(self) -> float:
        """The first cycle in which it can take a request."""
        return max(self.requested + _BETWEEN_REQUESTS, self._places[0])

    @property
    def quiet(self) -> float:
        return self._places[-1]

    def burst(self, wanted: float, beats: float, not_before: float = 0) -> tuple[float, float]:
        """The cycles of the first beat and of the last, which may be held back until `not_before`."""
        self.requested = max(wanted, self.opening)
        first = max(self.requested + self._lead, self._bus_free)
        per_beat = self.memory.cycles_per_beat
        end = self._wires.take(first, beats * per_beat) if self._wires else first + beats * per_beat
        self._bus_free = max(end, not_before + 1)
        last = max(end - per_beat + 1e-6, not_before) // 1
        self._places.append(last + self._lag)
        return first, last

    def delay(self, cycles: float) -> None:
        self.requested += cycles
        self._bus_free += cycles
        self._places.extend([place + cycles for place in self._places])


def bursts_of(transfer: Transfer) -> Bursts:
    runs = transfer.last_run + 1, transfer.run_stride % _BURST_BYTES
    planes = transfer.last_plane + 1, transfer.plane_stride % _BURST_BYTES
    return _bursts(transfer.offset % _BURST_BYTES, transfer.last_byte, *runs, *planes)


@lru_cache(maxsize=4096)
def _bursts(
    offset: int, last_byte: int, runs: int, run_stride: int, planes: int, plane_stride: int
) -> Bursts:
    first = (offset + np.add.outer(np.arange(planes) * plane_stride, np.arange(runs) * run_stride)).ravel()
    last = first + last_byte
    count, beats = (int((last // size - first // size + 1).sum()) for size in (_BURST_BYTES, BEAT_BYTES))
    opening = min(last[0], first[0] | _BURST_BYTES - 1) // BEAT_BYTES - first[0] // BEAT_BYTES + 1
    closing = last[-1] // BEAT_BYTES - max(first[-1], last[-1] & -_BURST_BYTES) // BEAT_BYTES + 1
    return Bursts(count, beats, int(opening), int(closing))
