"""Predicts a program's cycles without simulating, by replaying when each instruction can start and end.

The small numbers are register stages of the RTL. tests/sim/test_timing.py holds them to its cycle counter.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bitvgg_target.config import Config
from bitvgg_target.cores import AT_RESULT, PARAMETER_SPACING, parameter_tiles
from bitvgg_target.isa import (
    INSTRUCTION_BEATS,
    RESIDUAL_WORDS,
    RESULT_CREDITS,
    Compute,
    End,
    Instruction,
    LoadWeights,
    Move,
    Residual,
    Store,
    Walk,
)
from bitvgg_target.memory_timing import ZYNQ_DDR, MemoryTiming

from .bus_timing import Channel, SharedWires
from .move_timing import STORE_TO_WORD, Arrival, Loading, Storing

_PREFETCH = 8
_FIRST_FETCH = 2
_DISPATCH = INSTRUCTION_BEATS + 1
_BEAT_TO_DISPATCH = 2
_COMPUTE_TO_STEP = 2
_STEP_TO_WRITER = AT_RESULT + 2
_CREDIT_RETURN = 2
_FINISH = 4


@dataclass(frozen=True)
class Timing:
    """`causes` has each computed layer's cycles, by what they go to."""

    cycles: int
    causes: Mapping[int, Mapping[str, float]]


def predict_timing(
    program: Sequence[Instruction],
    config: Config,
    stands_for: Sequence[float] = (),
    memory: MemoryTiming = ZYNQ_DDR,
) -> Timing:
    """`stands_for` says how many times the cycles of each COMPUTE count."""
    replay = _Replay(parameter_tiles(config), len(program), iter(stands_for), memory)
    for instruction in program:
        replay.dispatch(instruction)
    return Timing(round(sum(sum(causes.values()) for causes in replay.causes.values())), replay.causes)


def result_pace(walk: Walk, residual: Residual | None) -> int:
    """Cycles between results. A residual's words are read only while no step reads the banks."""
    return max(walk.steps, walk.reads + residual.block.last_word + 1 if residual else 0)


class _Started(NamedTuple):
    """A COMPUTE, and its STORE, with the cycles in which they were dispatched."""

    walk: Walk
    residual: Residual | None
    compute: Compute
    at: float
    store: Store | None = None
    store_at: float = 0


class _Replay:
    """Each `*_free` is the first cycle in which that unit can take an instruction."""

    def __init__(self, header: int, length: int, stands_for: Iterator[float], memory: MemoryTiming) -> None:
        self.header, self.unfetched, self.stands_for, self.times = header, length, stands_for, 1.0
        wires = SharedWires() if memory.is_shared else None
        self.reads = Channel(memory, memory.latency + 1, 1, wires)
        self.writes = Channel(memory, 2, memory.write_latency + 1, wires)
        self.now = self.walker_free = self.writer_free = self.parameters_free = 0.0
        self.walk, self.residual = Walk(), Residual()
        self.loading: Loading | None = None
        self.storing: Storing | None = None
        self.started: _Started | None = None
        self.causes: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.accounted, self.layer, self.loading_layer, self.awaited = 0.0, 0, 0, "map loading"
        self.fetched: deque[float] = deque()
        for _ in range(_PREFETCH):
            self._fetch(_FIRST_FETCH)

    def dispatch(self, instruction: Instruction) -> None:
        is_end, is_store = isinstance(instruction, End), isinstance(instruction, Store)
        is_load = isinstance(instruction, Move) and not is_store
        if not is_store and not isinstance(instruction, Walk | Residual):
            self._finish_work()
        self.now = max(
            self.now + _DISPATCH,
            self.fetched.popleft(),
            self.loading.end if self.loading and (instruction.wait_loader or is_load or is_end) else 0,
            self.walker_free * (instruction.wait_walker or isinstance(instruction, Compute) or is_end),
            self.writer_free * (instruction.wait_writer or is_store or is_end),
            self.writes.quiet * (instruction.wait_stores or is_end),
        )
        self._fetch(self.now + 1)
        if instruction.wait_stores or is_end:
            self.now += _FINISH * is_end
            self._charge(self.layer, "result writing", self.now if is_end else self.writes.quiet)
        if isinstance(instruction, Walk):
            self.walk = instruction
        elif isinstance(instruction, Residual):
            self.residual = instruction
        elif isinstance(instruction, Compute):
            residual = self.residual if instruction.reads_residual else None
            self.started = _Started(self.walk, residual, instruction, self.now)
        elif isinstance(instruction, Store) and self.started:
            self.started = self.started._replace(store=instruction, store_at=self.now)
        elif isinstance(instruction, Move):
            # As in the engine's profile, time with no computation goes to the layer whose load is running.
            self._charge(self.loading_layer, self.awaited, self.now)
            self.loading, self.loading_layer = Loading(instruction, self.now, self.reads), instruction.layer
            self.awaited = "weight loading" if isinstance(instruction, LoadWeights) else "map loading"

    def _charge(self, layer: int, cause: str, until: float) -> None:
        if until > self.accounted:
            self.causes[layer][cause] += (until - self.accounted) * self.times
            self.accounted = until

    def _close_layer(self) -> None:
        """The engine's profile counts a layer until its last result is taken, even if the next has begun."""
        self._charge(self.layer, "pipeline", min(self.accounted + _STEP_TO_WRITER, self.writer_free))
        self._charge(self.layer, "result writing", self.writer_free)

    def _fetch(self, wanted: float) -> None:
        if self.unfetched:
            self.unfetched -= 1
            if self.loading:
                self.loading.replay(until=wanted)
            self.fetched.append(self.reads.burst(wanted, INSTRUCTION_BEATS)[1] + _BEAT_TO_DISPATCH)

    def _finish_work(self) -> None:
        """Left as late as possible, since the load that it follows depends on the fetches meanwhile."""
        if not self.started:
            return
        (walk, residual, compute, at, store, store_at), self.started = self.started, None
        self.times, pace = next(self.stands_for, 1), result_pace(walk, residual)
        added = residual.block.last_word + 1 if residual else 0
        # A result's residual is read before its steps, and the pace counts some of those cycles.
        arrivals = self._compute(pace, compute, at, added + walk.steps - pace if added else 0)
        if not store:
            return
        credits = min(RESULT_CREDITS, RESIDUAL_WORDS // max(added, 1))
        if (held := compute.results - credits) > 0:
            credited = store_at + STORE_TO_WORD + store.block.last_word + _CREDIT_RETURN
            arrivals.append(Arrival(credits, credited + pace - 1 + _STEP_TO_WRITER, pace))
            self.walker_free = max(self.walker_free, credited + held * pace)
        self.storing = Storing(
            store, store_at, arrivals, self.writes, residual.addition if residual else None
        )
        self.writer_free = self.storing.free
        self.walker_free = max(self.walker_free, self._written(credits) + pace)
        self._charge(self.layer, "result writing", self.walker_free)

    def _written(self, unwritten: int) -> float:
        """When the walker knows that no more than so many results are still to be written."""
        return self.storing.all_but(unwritten) + _CREDIT_RETURN if self.storing else 0

    def _compute(self, per_result: int, compute: Compute, at: float, lead: int) -> list[Arrival]:
        groups, rows, columns = compute.last_group + 1, compute.last_row + 1, compute.last_column + 1
        per_row = per_result * columns
        per_group = self.header + max(rows * per_row, PARAMETER_SPACING - 1)

        def steps_from(row: int) -> int:
            return (groups - 1 - row // rows) * per_group + (rows - row % rows) * per_row

        ready = at + _COMPUTE_TO_STEP
        if not compute.resume:
            ready = max(ready, self.parameters_free) + self.header
        # The earliest cycle in which some of the rows can start, counted through all the groups.
        written = max(self._written(compute.unwritten), at + _COMPUTE_TO_STEP)
        starts = [(0, ready), (0, written + lead), (1, self._written(0))]
        if compute.rows_needed and self.loading:
            starts += self.loading.row_starts(compute.rows_needed, compute.more_rows, groups * rows)
        first_end = max(cycle + (rows - row) * per_row for row, cycle in starts if row < rows)
        starts.append((rows, max(first_end + self.header, ready + per_group)))
        starts = [(row, cycle) for row, cycle in starts if row < groups * rows]
        end = max([first_end, *(cycle + steps_from(row) for row, cycle in starts if row >= rows)])
        if not compute.resume:
            self.parameters_free = (ready if groups == 1 else end - rows * per_row) + PARAMETER_SPACING - 1
        self.walker_free = end

        unhindered = end - steps_from(0)
        if compute.layer != self.layer:
            self._close_layer()
        self._charge(self.loading_layer, self.awaited, min(at, unhindered))
        self.layer = self.loading_layer = compute.layer
        self._charge(self.layer, self.awaited if compute.rows_needed else "pipeline", unhindered)
        self._charge(self.layer, "pipeline", end - groups * rows * per_row)
        self._charge(self.layer, "compute", end)
        # A group of one result takes as long as its parameters.
        paces = per_result, per_group if rows * columns == 1 else per_result
        firsts = [
            Arrival(row * columns, cycle + per_result - 1 + _STEP_TO_WRITER, paces[row >= rows])
            for row, cycle in starts
        ]
        return [*firsts, Arrival(compute.results - 1, end - 1 + _STEP_TO_WRITER, per_result)]
