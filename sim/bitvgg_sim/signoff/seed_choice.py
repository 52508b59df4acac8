"""Chooses the quick suite's seeds: cheap cases that together hit every point of the test plan."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

from tqdm import tqdm

from bitvgg_target.config import Config

from .cases import LIMIT_PERIOD, Case
from .checks import GateResult
from .graph_points import graph_points
from .program_points import program_points

# Compiling and starting a case takes about as long as simulating this many cycles, and as many again a layer.
_OVERHEAD_CYCLES = 1000


def choose(config: Config, seeds: Sequence[int]) -> GateResult:
    """A point that rests on the compiler's choices gets two small cases, so tuning seldom loses it."""
    hits, costs, wanted = {}, {}, Counter[str]()
    for seed in tqdm(seeds, "seeds", unit="case", disable=None):
        case = Case.from_seed(seed, config)
        of_graph, of_program = list(graph_points(case)), list(program_points(case))
        hits[seed] = {name for name, hit in (*of_graph, *of_program) if hit}
        cycles = len(case.vectors.images) * case.executable.traced.cycles * 100 / (100 - case.stall_percent)
        costs[seed] = cycles + _OVERHEAD_CYCLES * (1 + len(case.model.layers))
        wanted |= Counter({name for name, _ in (*of_graph, *of_program)})
        if seed % LIMIT_PERIOD:
            wanted |= Counter({name: 2 for name, hit in of_program if hit})
    chosen = sorted(cover(hits, costs, wanted), key=costs.__getitem__)
    missed = [name for name in wanted if not any(name in hits[seed] for seed in chosen)]
    return GateResult([f"QUICK_SEEDS = {tuple(chosen)}"], [f"no case hits: {name}" for name in missed])


def cover(hits: Mapping[int, Set[str]], costs: Mapping[int, float], wanted: Counter[str]) -> list[int]:
    """Greedily, until each point has its `wanted` hits or no seed adds one. Then drops the needless."""

    def lacking(seeds: Sequence[int]) -> Counter[str]:
        return wanted - Counter(name for seed in seeds for name in hits[seed])

    chosen: list[int] = []
    while True:
        needed = lacking(chosen).keys()
        gains = {seed: len(hits[seed] & needed) / costs[seed] for seed in hits if seed not in chosen}
        if not any(gains.values()):
            break
        chosen.append(max(gains, key=gains.__getitem__))
    for seed in sorted(chosen, key=costs.__getitem__, reverse=True):
        if lacking(rest := [other for other in chosen if other != seed]) == lacking(chosen):
            chosen = rest
    return chosen
