"""Vectors on the netlists that Yosys maps the engine to, in Icarus, with Yosys's models of the cells.

Yosys has none of either block RAM, nor of the ECP5's multiplier, so those in hdl/ are ours.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bitvgg_flow import tools
from bitvgg_flow.builds import cached_build, copy_sources
from bitvgg_flow.design import TOP, Design
from bitvgg_flow.ecp5.netlists import engine_netlist
from bitvgg_target.ecp5_board import named_ecp5_board

from .checks import GateResult
from .four_state import check_sources

_MODELS = Path(__file__).parent / "hdl"

# block_ram.sv starts with noise of its own, and no port here both reads and writes, resets, or is chained.
_UNMODELLED_ON_XC7 = (
    *(f"INIT_{row:02X}" for row in range(128)),
    *(f"INITP_{row:02X}" for row in range(16)),
    *(f"{name}_{port}" for name in ("INIT", "SRVAL", "WRITE_MODE", "RAM_EXTENSION") for port in "AB"),
)
_UNMODELLED_ON_ECP5 = (
    *(f"INITVAL_{row:02X}" for row in range(64)),
    *("WRITEMODE_A", "WRITEMODE_B", "RESETMODE", "ASYNC_RESET_RELEASE", "GSR"),
)


def _writing(cell: str, unmodelled: Sequence[str]) -> list[str]:
    return [
        # The chip's registers start at some value. One wide wire would wake all its readers for each bit.
        "setundef -params -random 1; splitnets; opt_clean -purge",
        f"setparam {' '.join(f'-unset {name}' for name in unmodelled)} t:{cell}",
        "write_verilog -noattr netlist.v",
    ]


def xc7_sources(design: Design) -> list[Path]:
    script = [
        f"synth_xilinx -family xc7 -flatten -nowidelut -noiopad -noclkbuf -top {TOP}",
        *_writing("RAMB36E1", _UNMODELLED_ON_XC7),
        "write_file cells.v +/xilinx/cells_sim.v",
    ]

    def make(folder: Path) -> None:
        sources = " ".join(copy_sources(design, design.sources, folder))
        tools.run_yosys([f"read_verilog -I./generated {sources}", *script], folder)
        cells = (folder / "cells.v").read_text(encoding="utf-8")
        (folder / "cells.v").write_text(re.sub(r"\bRAMB36E1\b", "RAMB36E1_without_behaviour", cells), "utf-8")

    name, files = f"netlist-{design.config.name}", [design.header, *design.sources]
    folder = cached_build(name, files, [tools.require(tools.YOSYS).version, *script], make)
    return [folder / "netlist.v", folder / "cells.v", _MODELS / "block_ram.sv"]


def ecp5_sources(design: Design) -> list[Path]:
    """Of the very netlist that `make bitstream` places and routes for the default board."""
    engine = engine_netlist(design, named_ecp5_board().clock_hz // 1000)
    script = [
        "read_verilog -lib +/lattice/cells_sim_ecp5.v +/lattice/cells_bb_ecp5.v",
        f"read_rtlil {engine.name}",
        # Icarus takes quadratic time over the generate blocks of this model, so Yosys inlines it.
        "techmap -autoproc -D NO_INCLUDES -map +/lattice/common_sim.vh t:TRELLIS_FF; opt_expr -keepdc",
        *_writing("DP16KD", _UNMODELLED_ON_ECP5),
        "write_file cells.v <<END\n`define NO_INCLUDES\nEND",
        "write_file -a cells.v +/lattice/common_sim.vh",
        "write_file -a cells.v +/lattice/ccu2c_sim.vh",
    ]

    def make(folder: Path) -> None:
        shutil.copyfile(engine, folder / engine.name)
        tools.run_yosys(script, folder)
        (folder / engine.name).unlink()

    folder = cached_build(f"ecp5-netlist-{design.config.name}", [engine], script, make)
    return [folder / "netlist.v", folder / "cells.v", _MODELS / "ecp5_blocks.sv"]


FAMILIES = {"xc7": ("7 series", xc7_sources), "ecp5": ("ECP5", ecp5_sources)}


def check_netlists(design: Design, families: Sequence[str]) -> GateResult:
    """One graph, with every operator: Icarus runs a netlist at a few dozen cycles a second."""
    figures, failures = [], []
    for name, sources_of in (FAMILIES[family] for family in families):
        result = check_sources(f"netlist for the {name}", design, sources_of(design), seeds=())
        figures += result.figures
        failures += [f"{name}: {failure}" for failure in result.failures]
    return GateResult(figures, failures)
