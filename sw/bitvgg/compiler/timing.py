"""Predicts a program's cycles without simulating, by replaying when each instruction can start and end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bitvgg_hls.config import Config
from bitvgg_hls.cores import CONV_LATENCY, PARAMETER_SPACING, POOL_LATENCY, parameter_tiles
from bitvgg_hls.isa import INSTRUCTION_BEATS, Opcode

from .layout import Fields

# The DDR model of the simulators: an answer comes after this many cycles, and each data channel rests for
# one cycle after BEATS_BETWEEN_RESTS beats in a row.
DDR_LATENCY = 40
BEATS_BETWEEN_RESTS = 3
CYCLES_PER_BEAT = (BEATS_BETWEEN_RESTS + 1) / BEATS_BETWEEN_RESTS

# Cycles that the sequencing adds. tests/sim/test_timing.py holds them to the RTL.
COMPUTE_OVERHEAD = CONV_LATENCY + POOL_LATENCY + 5
LOAD_OVERHEAD = DDR_LATENCY + 8
_FIRST_FETCH = DDR_LATENCY + 9
_DISPATCH = INSTRUCTION_BEATS + 1
_FINISH = 3
_BURST_BEATS = 16
_BURSTS_IN_FLIGHT = 8
_PREFETCH = 8


@dataclass
class Timing:
    """`finished` has the cycle at which each computed layer ends, and `causes` its cycles by what they wait on."""

    cycles: int = 0
    finished: dict[int, int] = field(default_factory=dict)
    causes: dict[int, dict[str, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(float))
    )


def predict_timing(instructions: Sequence[Fields], config: Config) -> Timing:
    timing = Timing()
    starts: list[float] = []
    load_start = load_end = compute_end = stores_end = 0.0
    load: Fields = {}
    for given in instructions:
        now: Fields = defaultdict(int, given)
        start = starts[-1] + _DISPATCH if starts else _FIRST_FETCH
        if len(starts) >= _PREFETCH:
            start = max(start, starts[-_PREFETCH] + _FIRST_FETCH - 1)
        is_end = now["opcode"] == Opcode.END
        if now["wait_other_unit"] or is_end:
            start = max(start, load_end, compute_end)
        if now["wait_stores"] or is_end:
            start = max(start, stores_end)

        if now["opcode"] == Opcode.COMPUTE:
            start = max(start, compute_end)
            causes = timing.causes[now["layer"]]
            steps, issuing, writing = _compute_cycles(now, config)
            end = start + max(issuing, writing) + COMPUTE_OVERHEAD
            alone = end
            if now["follow_load"]:
                end = max(end, _followed_end(now, load, load_start, load_end, max(issuing, writing)))
            waited_on = "weight loading" if load.get("opcode") == Opcode.LOAD_WEIGHTS else "map loading"
            causes["compute"] += steps
            causes["result writing"] += max(writing - issuing, 0)
            causes["pipeline"] += issuing - steps + COMPUTE_OVERHEAD
            causes[waited_on] += start - compute_end + end - alone
            if now["to_ddr"]:
                end += _store_tail(now)
                stores_end = end + _last_burst(now) * CYCLES_PER_BEAT + DDR_LATENCY
            compute_end = end
            timing.finished[now["layer"]] = round(end)
        elif not is_end:
            start = load_start = max(start, load_end)
            load, load_end = now, start + _load_cycles(now)
        starts.append(start)
    timing.cycles = round(starts[-1] + _FINISH)
    return timing


def _compute_cycles(now: Fields, config: Config) -> tuple[int, float, float]:
    """Steps of real work, cycles to issue them, and cycles to write their results."""
    groups, results = now["last_group"] + 1, (now["last_row"] + 1) * (now["last_column"] + 1)
    steps = results * (4 if now["pooled"] else 1) * (now["last_step"] + 1)
    header = parameter_tiles(config)
    issuing = (groups - 1) * max(header + steps, header - 1 + PARAMETER_SPACING) + header + steps
    words = now["last_word"] + 1
    writing: float = groups * results * words
    if now["to_ddr"]:
        writing = max(writing * CYCLES_PER_BEAT, _burst_cycles(now))
        # The write FIFO takes the last words without waiting for the bus.
        writing = max(writing - _BURST_BEATS * CYCLES_PER_BEAT, groups * results * words)
    first_result = header + steps // results
    return groups * steps, issuing + words - 1, first_result + writing - 1


def _followed_end(now: Fields, load: Fields, load_start: float, load_end: float, busy: float) -> float:
    """When a computation ends that may not overtake the rows of a load."""
    rows, hop = now["last_row"] + 1, 2 if now["pooled"] else 1
    loaded_rows = load["last_row"] + 1
    per_loaded_row = (load_end - load_start - LOAD_OVERHEAD) / loaded_rows
    per_row = busy / rows / (now["last_group"] + 1)

    def end_if_held_at(row: int) -> float:
        needed = min(2 + hop * (row + 1) - now["pad_top"], loaded_rows)
        return load_start + LOAD_OVERHEAD + needed * per_loaded_row + busy - row * per_row

    return max(map(end_if_held_at, {0, max(rows - 2, 0), rows - 1})) + COMPUTE_OVERHEAD - 2


def _load_cycles(now: Fields) -> float:
    rows = (now["last_group"] + 1) * (now["last_row"] + 1)
    words = rows * (now["last_column"] + 1) * (now["last_word"] + 1)
    beats = rows * (now["ddr_last_beat"] + 1)
    return LOAD_OVERHEAD + max(words, beats * CYCLES_PER_BEAT, _burst_cycles(now) - DDR_LATENCY)


def _burst_cycles(now: Fields) -> float:
    """Short bursts cannot hide the latency, since only so many are in flight."""
    rows = (now["last_group"] + 1) * (now["last_row"] + 1)
    beats = now["ddr_last_beat"] + 1
    sample = range(min(rows, 2 * _BURST_BEATS))
    row_count = now["last_row"] + 1
    row_starts = (
        now["ddr_offset"]
        + row // row_count * now["ddr_group_stride"]
        + row % row_count * now["ddr_row_stride"]
        for row in sample
    )
    per_row = sum((start % _BURST_BEATS + beats - 1) // _BURST_BEATS + 1 for start in row_starts) / len(
        sample
    )
    round_trip = DDR_LATENCY + 2 + beats / per_row * CYCLES_PER_BEAT
    return rows * per_row * round_trip / _BURSTS_IN_FLIGHT


def _last_burst(now: Fields) -> int:
    end = (
        now["ddr_offset"]
        + now["last_group"] * now["ddr_group_stride"]
        + now["last_row"] * now["ddr_row_stride"]
    )
    return min((end + now["ddr_last_beat"]) % _BURST_BEATS, now["ddr_last_beat"]) + 1


def _store_tail(now: Fields) -> int:
    return 2
