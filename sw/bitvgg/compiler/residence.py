"""Shares out weight RAM: which tasks' weights stay on chip, while the others stream through a ring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_target.config import BEAT_BYTES, Config
from bitvgg_target.cores import parameter_tiles

from .bus_timing import CYCLES_PER_BEAT, DDR_LATENCY
from .lay_out import Maps, bank_size
from .split import split
from .tasks import Task
from .terms import Part, Term

# Of weight RAM, for the weights that stream.
USUAL_RING = 1 / 4
# Smaller terms let the loader run further ahead, and each costs a round trip to DDR.
_TERMS_IN_THE_RING = 4
# However large the ring is, terms of so many bytes hide their round trips.
_LONGEST_TERM = 36 * 2**10
# A task that computes this many times as long as weight RAM takes to fill may have all of it.
_HEAVY = 16


@dataclass(frozen=True)
class Weights:
    """`addresses` has the terms that stay in weight RAM, below the `ring`. `offsets` places each in DDR."""

    parts: Mapping[Task, Sequence[Part]]
    addresses: Mapping[Term, int]
    ring: range
    offsets: Mapping[Term, int]
    stored_bytes: int

    def terms(self, task: Task) -> list[Term]:
        return [term for part in self.parts[task] for term in part.terms]

    def passes(self, task: Task) -> list[list[Part]]:
        """Its parts, with those together that read the same and take no more than half of the ring."""
        found: list[list[Part]] = []
        for part in self.parts[task]:
            together = [*found[-1], part] if found else []
            terms = [term for own in together for term in own.terms]
            fits = self.is_resident(task) or sum(term.tiles for term in terms) <= len(self.ring) // 2
            read = {(own.region, term.operand, term.extent) for own in together for term in own.terms}
            if fits and len(read) == 1 and not (task.is_channelwise or task.has_own_tables):
                found[-1] = together
            else:
                found.append([part])
        return found

    def is_resident(self, task: Task) -> bool:
        return self.parts[task][0].terms[0] in self.addresses


def place_weights(
    tasks: Sequence[Task], maps: Maps, config: Config, ring_share: float = USUAL_RING
) -> Weights:
    depth = config.weight_depth
    parts = {task: split(task, maps, config, depth) for task in tasks}
    sizes = {task: sum(term.tiles for part in parts[task] for term in part.terms) for task in tasks}
    least = {task: _least_tiles(task, parts[task], config) for task in tasks}
    # Room for one term to load while another is in use, where the RAM has that much.
    ring = (
        min(max(int(depth * ring_share), 2 * max(least.values())), depth)
        if sum(sizes.values()) > depth
        else 0
    )
    heavy = [
        task for task in tasks if ring and sizes[task] > depth - ring and _is_heavy(task, sizes[task], config)
    ]
    if heavy:
        ring = depth

    addresses: dict[Term, int] = {}
    used = 0
    for task in _by_claim(parts, maps, config, depth - ring):
        if used + sizes[task] > depth - ring:
            capacity = (
                ring // 2
                if task in heavy
                else min(ring // _TERMS_IN_THE_RING, 8 * _LONGEST_TERM // config.tile_bits)
            )
            parts[task] = split(task, maps, config, max(least[task], capacity))
            continue
        for term in (term for part in parts[task] for term in part.terms):
            addresses[term], used = used, used + term.tiles

    offsets, size = {}, 0
    for term in (term for task in tasks for part in parts[task] for term in part.terms):
        offsets[term], size = size, size + term.stored_bytes(config)
    return Weights(parts, addresses, range(depth - ring, depth), offsets, size)


def _least_tiles(task: Task, parts: Sequence[Part], config: Config) -> int:
    """One pixel's sums can be cut after any window at no cost. Other tasks keep their terms."""
    header, terms = parameter_tiles(config), [term for part in parts for term in part.terms]
    if task.shape[:2] == (1, 1) and not task.pooling:
        return header + max(term.encoding.tiles for term in terms)
    return header + max(term.group_tiles for term in terms)


def _is_heavy(task: Task, tiles: int, config: Config) -> bool:
    """Its map is loaded again for each part, so large parts gain it more than streaming costs the rest."""
    streaming = config.weight_depth * config.tile_bits / 8 / BEAT_BYTES * CYCLES_PER_BEAT
    return tiles * task.sum_shape[0] * task.sum_shape[1] > _HEAVY * streaming and not task.is_channelwise


def _by_claim(parts: Mapping[Task, Sequence[Part]], maps: Maps, config: Config, free: int) -> list[Task]:
    """Maps in patches need their weights over and over. After those come the layers that together save the
    most loading, beyond what their own computing would hide, and then the rest.
    """
    sizes, savings, in_patches = {}, {}, []
    for task, own in parts.items():
        source, pixels = maps.layouts[task.operands[0].source], task.sum_shape[0] * task.sum_shape[1]
        terms = [term for part in own for term in part.terms]
        sizes[task] = sum(term.tiles for term in terms)
        if bank_size(source.height, source.width, source.words) > config.map_depth // 2 and pixels > 1:
            in_patches.append(task)
            free -= sizes[task] * (sizes[task] <= free)
        else:
            beats = sum(term.stored_bytes(config) for term in terms) / BEAT_BYTES
            computing = pixels * sum(term.groups * term.steps for term in terms)
            savings[task] = beats * CYCLES_PER_BEAT + len(terms) * DDR_LATENCY - computing
    chosen = _knapsack(savings, sizes, free)
    return [
        *in_patches,
        *sorted(savings, key=lambda task: (task not in chosen, -savings[task] / sizes[task])),
    ]


def _knapsack(values: Mapping[Task, float], sizes: Mapping[Task, int], free: int) -> set[Task]:
    best, takes = np.zeros(free + 1), {}
    for task, value in values.items():
        with_it = np.concatenate([np.full(sizes[task], -np.inf), best + value])[: free + 1]
        takes[task], best = with_it > best, np.maximum(with_it, best)
    chosen = set()
    for task in reversed(takes):
        if takes[task][free]:
            chosen.add(task)
            free -= sizes[task]
    return chosen
