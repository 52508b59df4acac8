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
    856, 795, 696, 434, 449, 380, 358, 342, 611, 444, 323, 288, 464, 664, 63, 445, 486, 763, 589, 341, 999,
    661, 592, 34, 142, 525, 637, 655, 778, 732, 104, 90, 984, 120, 239, 520, 822, 175, 139, 585, 536, 961,
    603, 282, 232, 681, 806, 503, 581, 917, 805, 451, 52, 765, 198, 897, 126, 57, 643, 723, 555, 149, 568,
    673, 647, 656, 415, 409, 16, 773, 11, 867, 523, 454, 886, 284, 771, 717, 113, 37, 468, 368, 745, 178,
    893, 921, 543, 256, 336, 48, 386, 435, 93, 976,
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
