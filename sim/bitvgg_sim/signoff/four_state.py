"""Vectors on the RTL in Icarus, under the bus rules and their check for X on outputs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from cocotb_tools import config as cocotb_config
from tqdm import tqdm

from bitvgg.runtime.errors import HardwareError
from bitvgg_flow import tools
from bitvgg_flow.builds import cached_build, copy_sources
from bitvgg_flow.design import TOP, Design

from ..backends.cocotb_bus import server_environment
from ..backends.process_bus import ProcessBus
from ..backends.verilator_bus import BUS_RULES
from ..stimulus.architectures import every_operator
from .cases import LIMIT_PERIOD, Case
from .checks import CheckFailed, GateResult
from .rig import Rig
from .suite import Scenario

# Icarus is slow, so it takes only the random cases that are this short.
_SEEDS, _MOST_CYCLES = range(64), 500


def _every_operator_matches(rig: Rig) -> None:
    graph = every_operator(np.random.default_rng(0), rig.config)
    rig.prepare_model(graph.model(), graph.images[:1])
    rig.require_match()


_EVERY_OPERATOR = Scenario("a graph with every operator", _every_operator_matches)


def check_rtl(design: Design, seeds: Sequence[int] = _SEEDS) -> GateResult:
    """Every register and RAM starts unknown."""
    return check_sources("RTL", design, design.sources, seeds)


def check_sources(what: str, design: Design, sources: Sequence[Path], seeds: Sequence[int]) -> GateResult:
    """`sources` hold the top of `design`, in whatever form."""
    cases = [Case.from_seed(seed, design.config) for seed in seeds if seed % LIMIT_PERIOD]
    short = [case for case in cases if case.executable.traced.cycles < _MOST_CYCLES]
    return _run(what, _compile(design, sources), [_EVERY_OPERATOR, *short])


def _compile(design: Design, sources: Sequence[Path]) -> Path:
    icarus, files = tools.require(tools.ICARUS), [*sources, *BUS_RULES]

    def make(folder: Path) -> None:
        (folder / "settings").write_text("+timescale+1ns/1ps\n", encoding="utf-8")
        flags = ["-g2012", "-f", "settings", "-I./generated", "-s", TOP, "-s", "bus_watch", "-o", "top.vvp"]
        tools.run(
            icarus, [icarus.path, *flags, *copy_sources(design, files, folder)], folder / "build.log", folder
        )

    return (
        cached_build(f"icarus-{design.config.name}", [design.header, *files], [icarus.version], make)
        / "top.vvp"
    )


def _run(what: str, program: Path, checks: Sequence[Case | Scenario]) -> GateResult:
    vvp = tools.require(tools.ICARUS).path.with_name("vvp")
    command: list[str | Path] = [vvp, "-n", "-m", cocotb_config.lib_name_path("vpi", "icarus"), program]
    failures = []
    for check in tqdm(checks, f"{what} in Icarus", unit="graph", disable=None):
        try:
            check.run(partial(ProcessBus, command, server_environment()))
        except (CheckFailed, HardwareError) as error:
            failures.append(f"{check.name}: {error}")
    passed = len(checks) - len(failures)
    return GateResult(
        [f"{passed} of {len(checks)} graphs match on the {what}, with no unknown output"], failures
    )
