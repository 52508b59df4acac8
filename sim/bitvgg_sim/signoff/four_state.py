"""Vectors on the RTL and on its netlist in Icarus, under the bus rules and their check for X on outputs."""

import re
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

_BLOCK_RAM = Path(__file__).parent / "hdl" / "block_ram.sv"
# Icarus is slow, so it takes only the random cases that are this short.
_SEEDS, _MOST_CYCLES = range(64), 500

# block_ram.sv starts with noise of its own, and no port here both reads and writes, resets, or is chained.
_UNMODELLED_PARAMETERS = (
    *(f"INIT_{row:02X}" for row in range(128)),
    *(f"INITP_{row:02X}" for row in range(16)),
    *(f"{name}_{port}" for name in ("INIT", "SRVAL", "WRITE_MODE", "RAM_EXTENSION") for port in "AB"),
)
_MAPPING = (
    f"synth_xilinx -family xc7 -flatten -nowidelut -noiopad -noclkbuf -top {TOP}",
    # The chip's registers start at some value. One wide wire would wake all its readers for each bit.
    "setundef -params -random 1; splitnets; opt_clean -purge",
    f"setparam {' '.join(f'-unset {name}' for name in _UNMODELLED_PARAMETERS)} t:RAMB36E1",
    "write_verilog -noattr netlist.v",
    "write_file cells.v +/xilinx/cells_sim.v",
)


def _every_operator_matches(rig: Rig) -> None:
    graph = every_operator(np.random.default_rng(0), rig.config)
    rig.prepare_model(graph.model(), graph.images[:1])
    rig.require_match()


_EVERY_OPERATOR = Scenario("a graph with every operator", _every_operator_matches)


def check_rtl(design: Design, seeds: Sequence[int] = _SEEDS) -> GateResult:
    """Every register and RAM starts unknown."""
    cases = [Case.from_seed(seed, design.config) for seed in seeds if seed % LIMIT_PERIOD]
    short = [case for case in cases if case.executable.traced.cycles < _MOST_CYCLES]
    return _run("RTL", _compile("icarus", design, design.sources), [_EVERY_OPERATOR, *short])


def check_netlist(design: Design) -> GateResult:
    yosys = tools.require(tools.YOSYS)

    def make(folder: Path) -> None:
        sources = " ".join(copy_sources(design, design.sources, folder))
        (folder / "map.ys").write_text(
            "\n".join([f"read_verilog -I./generated {sources}", *_MAPPING]), "utf-8"
        )
        tools.run(yosys, [yosys.path, "map.ys"], folder / "yosys.log", folder)
        cells = (folder / "cells.v").read_text(encoding="utf-8")
        (folder / "cells.v").write_text(re.sub(r"\bRAMB36E1\b", "RAMB36E1_without_behaviour", cells), "utf-8")

    name, files = f"netlist-{design.config.name}", [design.header, *design.sources]
    folder = cached_build(name, files, [yosys.version, *_MAPPING], make)
    program = _compile("icarus-netlist", design, [folder / "netlist.v", folder / "cells.v", _BLOCK_RAM])
    return _run("netlist", program, [_EVERY_OPERATOR])


def _compile(name: str, design: Design, sources: Sequence[Path]) -> Path:
    icarus, files = tools.require(tools.ICARUS), [*sources, *BUS_RULES]

    def make(folder: Path) -> None:
        (folder / "settings").write_text("+timescale+1ns/1ps\n", encoding="utf-8")
        flags = ["-g2012", "-f", "settings", "-I./generated", "-s", TOP, "-s", "bus_watch", "-o", "top.vvp"]
        tools.run(
            icarus, [icarus.path, *flags, *copy_sources(design, files, folder)], folder / "build.log", folder
        )

    return (
        cached_build(f"{name}-{design.config.name}", [design.header, *files], [icarus.version], make)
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
