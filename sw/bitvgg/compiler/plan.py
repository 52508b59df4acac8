"""The compiler's passes, in order. `plan_model` decides everything; `link.py` then writes it down.

legalise, widen the input, stack rows, join shortcuts, lay out, fuse, split and place weights, schedule,
allocate; then emit, prefetch, mark hazards.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bitvgg_golden import Model
from bitvgg_target.config import Config

from .allocate import Need, allocate, lifetimes
from .fuse import fuse
from .lay_out import Maps, bank_size, lay_out
from .legalise import legalise
from .lookups import Lookups, gather_lookups
from .residence import USUAL_RING, Weights, place_weights
from .schedule import schedule
from .segments import Cost, Segment, overlapped
from .shortcuts import join_shortcuts
from .stack import stack_rows
from .tasks import Task
from .widen import widen_input

# A whole map's number; or a segment's index, a buffer's index in it, and which copy.
BufferKey = int | tuple[int, int, int]


@dataclass(frozen=True)
class Plan:
    model: Model
    config: Config
    tasks: Sequence[Task]
    maps: Maps
    weights: Weights
    lookups: Lookups
    segments: Sequence[Segment]
    addresses: Mapping[BufferKey, int]


def plan_model(model: Model, config: Config, cost: Cost = overlapped, ring_share: float = USUAL_RING) -> Plan:
    """`cost` only ranks the ways to run a segment: any function gives a plan with the right results."""
    outputs = {output.source for output in model.results}
    tasks = stack_rows(model, widen_input(legalise(model, config), config), config)
    tasks, maps = lay_out(model, join_shortcuts(tasks, outputs), config)
    tasks = fuse(tasks, outputs, maps, config)
    weights = place_weights(tasks, maps, config, ring_share)
    # The schedule counts addresses, but gaps can open between buffers. In the end no map is whole on chip.
    spare, addresses = 0, None
    while addresses is None:
        segments = schedule(tasks, outputs, maps, weights, config, spare, cost)
        addresses = allocate(chip_needs(segments, maps), config.map_depth)
        spare = 2 * spare or config.map_depth // 16
    return Plan(model, config, tasks, maps, weights, gather_lookups(tasks, config), segments, addresses)


def chip_needs(segments: Sequence[Segment], maps: Maps) -> dict[BufferKey, Need]:
    needs: dict[BufferKey, Need] = {}
    for number, (first, last) in lifetimes(segments).items():
        if segments[first].result_on_chip:
            layout = maps.layouts[number]
            needs[number] = Need(bank_size(layout.height, layout.width, layout.words), first, last)
    for index, segment in enumerate(segments):
        for place, buffer in enumerate(segment.buffers):
            needs |= {(index, place, copy): Need(buffer.size, index, index) for copy in range(buffer.copies)}
    return needs
