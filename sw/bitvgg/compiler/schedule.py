"""Decides which maps stay whole on chip, and which tasks run together in patches."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from bitvgg_target.config import Config
from bitvgg_target.isa import MAX_EXTENT

from .bus_timing import DDR_LATENCY
from .lay_out import Maps, bank_size
from .residence import Weights
from .segments import Chain, Cost, Segment, overlapped
from .tasks import Task, readers

# Each further task widens the halo that neighbouring patches both compute.
MAX_CHAINED_TASKS = 6
# The search keeps this many of the best sets of maps on chip at each task.
_BEAM = 4

_OnChip = frozenset[int]
_Route = tuple[float, tuple[Segment, ...]]


def schedule(
    tasks: Sequence[Task],
    outputs: Collection[int],
    maps: Maps,
    weights: Weights,
    config: Config,
    spare: int = 0,
    cost: Cost = overlapped,
) -> list[Segment]:
    """`spare` addresses stay unused while any map is whole on chip, for the allocator's gaps."""
    read_by = readers(tasks)

    def size(number: int) -> int:
        layout = maps.layouts[number]
        too_large = max(layout.height, layout.width, layout.words) > MAX_EXTENT
        return (
            config.map_depth + 1 if too_large else int(bank_size(layout.height, layout.width, layout.words))
        )

    @cache
    def chain(first: int, stop: int) -> Chain:
        return Chain(tasks[first:stop], maps, weights, config, cost)

    def stops(first: int, on_chip: _OnChip) -> Iterator[int]:
        yield first + 1
        sizes = map(size, {*on_chip, *tasks[first].sources, tasks[first].result})
        if sum(sizes) + spare <= config.map_depth:
            return
        last_reader = first
        for last in range(first + 1, min(first + MAX_CHAINED_TASKS, len(tasks))):
            made = tasks[last - 1].result
            if (
                made in outputs
                or made not in read_by
                or any(made in tasks[user].gathered for user in read_by[made])
            ):
                return
            last_reader = max(last_reader, read_by[made][-1])
            if last_reader == last:
                yield last + 1

    routes: list[dict[_OnChip, _Route]] = [{} for _ in range(len(tasks) + 1)]
    routes[0][frozenset()] = 0, ()
    for first in range(len(tasks)):
        # With nothing on chip there is always a way on.
        ranked = sorted(routes[first], key=lambda on_chip: (bool(on_chip), routes[first][on_chip][0]))
        for on_chip in ranked[: _BEAM + 1]:
            cycles, segments = routes[first][on_chip]
            for stop in stops(first, on_chip):
                result = tasks[stop - 1].result
                for keep in (True, False) if result in read_by else (False,):
                    whole = on_chip | {result} if keep else on_chip
                    free = config.map_depth - sum(map(size, whole)) - spare * bool(whole)
                    if free < 0 or not (best := chain(first, stop).best(on_chip, keep, free)):
                        continue
                    live = frozenset(number for number in whole if read_by[number][-1] >= stop)
                    route = cycles + best[0] + (not keep) * DDR_LATENCY, (*segments, best[1])
                    routes[stop][live] = min(routes[stop].get(live, route), route, key=lambda found: found[0])
    return list(routes[-1][frozenset()][1])
