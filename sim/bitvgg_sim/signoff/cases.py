"""A random case: a graph, the on-chip RAM it is compiled for, and the trouble it meets on the bus.

- A roomy case has every operator in any order, with branches and several outputs.
- A squeezed one is the same for as little as 32 words a bank and 16 tiles. The engine has more, so its
  program's addresses are also checked against that size.
- A whimsical one is squeezed, with its plan picked at random instead of by cost.
- A chained one is deep, narrow and whimsical, so that several layers run patch by patch.
- The rest lie at a limit, at the real depths.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bitvgg.compiler.link import link
from bitvgg.compiler.plan import Plan, plan_model
from bitvgg.compiler.residence import USUAL_RING
from bitvgg.compiler.segments import Chain
from bitvgg_golden import Model, Vectors, make_vectors
from bitvgg_golden.maps import Array
from bitvgg_target.config import MAP_DEPTHS, WEIGHT_DEPTHS, Config
from bitvgg_target.executable import Executable

from ..stimulus.architectures import AT_LIMITS, deep_and_narrow
from ..stimulus.random_graphs import random_graph
from .checks import require
from .footprint import footprint
from .interruptions import Interruption
from .rig import Rig, StartBus

# Cases at the real limits take far longer than the others, so only one seed in this many is one.
LIMIT_PERIOD = 16
_SMALL_FAMILIES = ("roomy", "squeezed", "whimsical", "chained", "squeezed") * 3
_RING_SHARES = (USUAL_RING, 1 / 16, USUAL_RING, 1)


@dataclass(frozen=True, eq=False)
class Case:
    """`planned_for` is `config`, or the same with less RAM, where a small graph streams as a large one."""

    seed: int
    config: Config
    family: str
    model: Model
    vectors: Vectors
    planned_for: Config
    stall_percent: int
    interruption: Interruption | None
    interrupted_at: float

    @classmethod
    def from_seed(cls, seed: int, config: Config) -> Case:
        rng = np.random.default_rng(seed)
        turn, place = divmod(seed, LIMIT_PERIOD)
        family = _SMALL_FAMILIES[place - 1] if place else list(AT_LIMITS)[turn % len(AT_LIMITS)]
        if generate := {**AT_LIMITS, "chained": deep_and_narrow}.get(family):
            graph = generate(rng, config)
            model, images = graph.model(), graph.images
        else:
            model, images = random_graph(rng, config.lanes)
        # Noise, and one of the extremes. The large cases take only the one that is hardest for them.
        images = images[[0, rng.integers(1, 3)]]
        if not place:
            images = images[1:] if family == "most dense inputs" else images[:1]
        return cls(
            seed=seed,
            config=config,
            family=family,
            model=model,
            vectors=make_vectors(model, images),
            planned_for=config if not place or family == "roomy" else _squeezed(config, rng),
            stall_percent=int(rng.choice([0, 0, 10, 40, 80] if place else [0, 10])),
            interruption=list(Interruption)[rng.integers(len(Interruption))] if rng.random() < 0.3 else None,
            interrupted_at=rng.uniform(0, 0.9),
        )

    @property
    def name(self) -> str:
        return f"case {self.seed}"

    @cached_property
    def plan(self) -> Plan:
        ring_share = _RING_SHARES[self.seed % LIMIT_PERIOD % len(_RING_SHARES)]
        if self.family not in ("whimsical", "chained"):
            return plan_model(self.model, self.planned_for, ring_share=ring_share)
        # Any plan must give the right result, not only those that today's cost estimate likes.
        rng = np.random.default_rng(self.seed)

        def whim(chain: Chain, computing: Array, loading: Array, *others: object) -> Array:
            return rng.uniform(50, 150) + computing * rng.uniform(0.01, 0.1, loading.shape)

        return plan_model(self.model, self.planned_for, whim, ring_share)

    @cached_property
    def executable(self) -> Executable:
        """The engine may have more RAM than was planned for, so a run alone would not show an overflow."""
        executable = link(self.plan)
        for used in (footprint(own, self.config) for own in (executable.untraced, executable.traced)):
            fits = (
                used.map_depth <= self.planned_for.map_depth
                and used.weight_depth <= self.planned_for.weight_depth
            )
            require(fits, f"the program overflows its RAM: {used}")
        return executable

    def run(self, start: StartBus) -> None:
        """Raises unless every value of every layer equals the golden model's."""
        with Rig(start(self.seed + 1)) as rig:
            rig.bus.set_stalls(self.stall_percent)
            rig.prepare_compiled(self.model, self.executable, self.vectors)
            if self.interruption:
                rig.interrupt(self.interruption, self.interrupted_at)
            rig.require_match()

    def __str__(self) -> str:
        model = self.model
        layers = [
            f"{name} {'×'.join(map(str, shape))} ({bits} bits)"
            for name, shape, bits in zip(["input", *model.layer_names], model.shapes, model.bits, strict=True)
        ]
        trouble = f", {self.interruption.value} in mid-run" if self.interruption else ""
        return (
            f"{self.name} ({self.family}) on {self.config.name},"
            f" with {self.planned_for.map_depth} words a bank and {self.planned_for.weight_depth} tiles,"
            f" {self.stall_percent}% stalls{trouble}: {', '.join(layers)}"
        )


def replay_command(seed: int, config: Config) -> str:
    return f"make replay CONFIG={config.name} SEED={seed}"


def _squeezed(config: Config, rng: np.random.Generator) -> Config:
    """Depths from the least that can be built to a few times that."""

    def depth(least: int, real: int) -> int:
        return min(int(rng.choice([least, *rng.integers(least, [2 * least, 3 * least, 8 * least])])), real)

    return replace(
        config,
        map_depth=depth(MAP_DEPTHS[0], config.map_depth),
        weight_depth=depth(WEIGHT_DEPTHS[0], config.weight_depth),
    )
