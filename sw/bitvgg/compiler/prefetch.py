"""Moves each load ahead of work that does not need it, so that it runs behind that work."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from bitvgg_target.config import BEAT_BYTES, Config
from bitvgg_target.isa import LoadMap, LoadWeights, Region

from .actions import Action, Load, Work, meet
from .buffers import Access, constants_transfer
from .bus_timing import CYCLES_PER_BEAT, DDR_LATENCY, bursts_of
from .terms import stored_bytes
from .timing import result_pace

# Further than this a map gains nothing, and the search would grow faster than the program.
_MOST_PASSED = 24
# Weights are cut after a multiple of so many tiles, which ends a run of columns on every size.
_TILES_IN_A_PIECE = 4
_MAPS_AHEAD = 4
_ROUND_TRIP = DDR_LATENCY + 10


class _Pending(NamedTuple):
    """A load, and the least and the most work that may come before it."""

    load: Load
    earliest: int
    latest: int

    @property
    def waits(self) -> bool:
        """For the work just before the one that needs it."""
        return self.earliest > self.latest


def prefetch(actions: Sequence[Action], config: Config) -> list[Action]:
    """Instructions start in order, so a load goes early only where a rough clock says it will not wait."""
    works = [action for action in actions if isinstance(action, Work)]
    loader = _Loader(works, list(_with_limits(actions, works, config)), config)
    ordered: list[Action] = []
    for place, work in enumerate(works):
        while load := loader.next_load(place):
            ordered.append(load)
        ordered.append(work)
        loader.start_work(work)
    return ordered


class _Loader:
    """Weights keep their order, and so do maps and tables. The load that is needed first goes first. While a
    map cannot go yet, weights fill the time until it must, in pieces.
    """

    def __init__(self, works: Sequence[Work], loads: Sequence[_Pending], config: Config) -> None:
        self._weights = deque(own for own in loads if isinstance(own.load.instruction, LoadWeights))
        self._maps = deque(own for own in loads if not isinstance(own.load.instruction, LoadWeights))
        self._starts, self._config = [0, *accumulate(map(_steps, works))], config
        self._now = self._walker_free = self._loader_free = 0.0
        self._loading: Load | None = None

    def start_work(self, work: Work) -> None:
        """Work that follows its load starts at once, and ends no sooner than that does."""
        load = self._loading
        loaded = self._loader_free if load and meet(work.reads, load.writes) else 0
        self._now = max(self._now, self._walker_free, 0 if load and load.fills == work.source else loaded)
        self._walker_free = max(self._now + _steps(work), loaded)

    def next_load(self, place: int) -> Load | None:
        """That goes ahead of that work."""
        weights, maps = self._weights, self._maps
        if weights and (not maps or weights[0].latest <= maps[0].latest):
            queues = [weights, maps]
        else:
            has_time = maps and (maps[0].waits or not self._can_go(maps, place))
            if has_time and self._can_go(weights, place) and (piece := self._filler(place)):
                return self._start(piece, False)
            queues = [maps]
        for queue in queues:
            if self._can_go(queue, place):
                first = queue.popleft()
                return self._start(first.load, first.waits)
        return None

    def _can_go(self, queue: deque[_Pending], place: int) -> bool:
        is_free = self._loader_free <= self._walker_free
        return bool(queue) and (queue[0].latest == place or (queue[0].earliest <= place and is_free))

    def _filler(self, place: int) -> Load | None:
        """As many weights as delay none of the next few maps."""
        spare, busy = math.inf, max(self._now, self._loader_free) + _ROUND_TRIP
        for pending in islice(self._maps, _MAPS_AHEAD):
            busy += 0 if pending.waits else _cycles(pending.load)
            spare = min(spare, self._walker_free + self._starts[pending.latest] - self._starts[place] - busy)
            if pending.waits:
                break
        return _first_piece(self._weights, spare, self._config)

    def _start(self, load: Load, waits: bool) -> Load:
        self._now, self._loading = max(self._now, self._loader_free, self._walker_free * waits), load
        self._loader_free = self._now + _cycles(load)
        return load


def _steps(work: Work) -> int:
    return work.compute.results * result_pace(work.walk, work.residual)


def _cycles(load: Load) -> float:
    """The input has more words than beats."""
    move = load.instruction
    words = move.block.pixels * (move.block.last_word + 1) if isinstance(move, LoadMap) else 0
    return _ROUND_TRIP + max(bursts_of(move.transfer).cycles, words)


def _first_piece(weights: deque[_Pending], cycles: float, config: Config) -> Load | None:
    """Takes off as much of the first load as lasts so many cycles."""
    whole, (space,) = weights[0].load.instruction, weights[0].load.writes
    assert isinstance(whole, LoadWeights)
    most = cycles / CYCLES_PER_BEAT * BEAT_BYTES
    if whole.transfer.last_byte < most:
        return weights.popleft().load
    headers, piece = whole.parameter_tiles, stored_bytes(0, _TILES_IN_A_PIECE, whole.repeats_log2, config)
    tiles = int((most - stored_bytes(headers, 0, 0, config)) // piece) * _TILES_IN_A_PIECE
    size, middle = stored_bytes(headers, tiles, whole.repeats_log2, config), space.start + headers + tiles
    if tiles < 0 or size < _ROUND_TRIP * BEAT_BYTES:
        return None
    left = constants_transfer(whole.transfer.offset + size, whole.transfer.last_byte + 1 - size)
    rest = replace(whole, transfer=left, address=middle, parameter_tiles=0)
    weights[0] = weights[0]._replace(load=Load(rest, writes=[space._replace(start=middle)]))
    first = replace(whole, transfer=constants_transfer(whole.transfer.offset, size))
    return Load(first, writes=[space._replace(stop=middle)])


def _with_limits(actions: Sequence[Action], works: Sequence[Work], config: Config) -> Iterator[_Pending]:
    """The work after a space's last user starts when that one has finished."""
    place, stored, last_users = 0, set[Access](), np.full(config.weight_depth, -2, np.int64)
    for action in actions:
        if isinstance(action, Work):
            last_users[action.weights.start : action.weights.stop], place = place, place + 1
            stored.update(access for access in action.writes if isinstance(access.space, Region))
        elif isinstance(action.instruction, LoadWeights):
            (space,) = action.writes
            yield _Pending(action, int(last_users[space.start : space.stop].max()) + 2, place)
        elif meet(action.reads, list(stored)):
            # It will wait for every store, so no work may be behind it.
            stored.clear()
            yield _Pending(action, place + 1, place)
        else:
            first = max(place - _MOST_PASSED, 0)
            users = (
                n
                for n in reversed(range(first, place))
                if meet(action.writes, [*works[n].reads, *works[n].writes])
            )
            yield _Pending(action, next(users, first - 2) + 2, place)
