"""The quick suite: what CI runs on the RTL, and what coverage and mutation measure."""

from collections.abc import Callable
from dataclasses import dataclass

from bitvgg_target.config import Config

from . import (
    crossing_scenarios,
    datapath_scenarios,
    fault_scenarios,
    interrupt_scenarios,
    planning_scenarios,
    refusal_scenarios,
    register_scenarios,
)
from .cases import Case
from .rig import Rig, StartBus

_OF_HARDWARE = (*register_scenarios.SCENARIOS, *interrupt_scenarios.SCENARIOS, *fault_scenarios.SCENARIOS)
_OF_BOTH = (*datapath_scenarios.SCENARIOS, *crossing_scenarios.SCENARIOS, *planning_scenarios.SCENARIOS)
_OF_COMPILER = refusal_scenarios.SCENARIOS
SCENARIOS = {scenario.__name__: scenario for scenario in (*_OF_HARDWARE, *_OF_BOTH, *_OF_COMPILER)}

# Cheap seeds that together hit every point of the test plan. The `seeds` command chooses them.
QUICK_SEEDS = (
    172, 434, 402, 582, 444, 38, 288, 518, 464, 664, 63, 445, 71, 103, 479, 566, 475, 592, 563, 279, 142,
    637, 214, 693, 324, 429, 319, 90, 239, 22, 139, 658, 282, 15, 581, 162, 468, 198, 674, 364, 193, 221,
    104, 555, 435, 167, 453, 572, 16, 631, 562, 388, 489, 597, 675, 191, 396, 35, 368, 323, 178, 107, 514,
    262, 200, 313, 256, 336, 403, 543, 48, 211, 223, 557, 976,
)  # fmt: skip


@dataclass(frozen=True)
class Scenario:
    name: str
    check: Callable[[Rig], None]

    @property
    def tests_hardware(self) -> bool:
        return self.check not in _OF_COMPILER

    @property
    def tests_compiler(self) -> bool:
        return self.check not in _OF_HARDWARE

    def run(self, start: StartBus) -> None:
        with Rig(start(1)) as rig:
            self.check(rig)


def quick_suite(config: Config) -> list[Case | Scenario]:
    """The cheap checks come first, because a mutant stops at its first failure."""
    cases = [Case.from_seed(seed, config) for seed in QUICK_SEEDS]
    scenarios = [Scenario(name, check) for name, check in SCENARIOS.items()]
    return [*cases[:24], *scenarios, *cases[24:]]
