"""The quick suite: what CI runs on the RTL, and what coverage and mutation measure."""

from collections.abc import Callable
from dataclasses import dataclass

from bitvgg_target.config import Config

from . import (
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
_OF_BOTH = (*datapath_scenarios.SCENARIOS, *planning_scenarios.SCENARIOS)
_OF_COMPILER = refusal_scenarios.SCENARIOS
SCENARIOS = {scenario.__name__: scenario for scenario in (*_OF_HARDWARE, *_OF_BOTH, *_OF_COMPILER)}

# Cheap seeds that together hit every point of the test plan. The `seeds` command chooses them.
QUICK_SEEDS = (
    968, 289, 101, 770, 662, 408, 72, 288, 210, 464, 997, 282, 3, 146, 215, 696, 239, 610, 661, 268, 814,
    592, 237, 127, 931, 621, 862, 383, 290, 104, 61, 996, 468, 332, 15, 228, 694, 905, 875, 204, 231, 225,
    981, 16, 368, 435, 313, 256, 48, 976, 336,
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
