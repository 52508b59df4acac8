"""Yosys's netlists for the ECP5. The engine is mapped alone, so that the one simulated is the one routed."""

import shutil
from pathlib import Path

from .. import tools
from ..builds import cached_build, copy_sources
from ..design import TOP, Design
from ..synthesis import REPEATED
from .system import SYSTEM


def _mapping(top: str) -> list[str]:
    return [
        f"synth_ecp5 -top {top} -run :map_luts",
        # synth_ecp5 would take a wire for 300 ps, and save area with chains that no placement can make short.
        # Wider LUTs repeat each input on several of the fabric's, which is short of wires.
        "abc9 -W 1000 -maxlut 4",
        "clean",
        "techmap -map +/lattice/cells_map_trellis.v",
        "opt_lut_ins -tech lattice",
        "clean",
        "blackbox =A:whitebox",
    ]


def engine_netlist(design: Design, clock_khz: int) -> Path:
    """One flat module, in RTLIL."""
    script = [
        f"chparam -set CLOCK_KHZ {clock_khz} {TOP}",
        f"hierarchy -top {TOP}",
        "setattr -mod -set keep_hierarchy 1 " + " ".join(f"bitvgg_{module}" for module in REPEATED),
        *_mapping(TOP),
        "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy",
        "flatten",
        "delete t:$scopeinfo",
        "opt_clean -purge",
        f"select -assert-none {TOP}/t:*bitvgg_*",
        f"select {TOP}",
        "write_rtlil -selected engine.il",
    ]

    def make(folder: Path) -> None:
        sources = " ".join(copy_sources(design, design.sources, folder))
        tools.run_yosys([f"read_verilog -I./generated {sources}", *script], folder)

    settings = [tools.require(tools.YOSYS).version, *script]
    name, sources = f"ecp5-engine-{design.config.name}", [design.header, *design.sources]
    return cached_build(name, sources, settings, make) / "engine.il"


def system_netlist(system: Path, engine: Path) -> Path:
    """The elaborated `system` around the mapped `engine`, flat, in nextpnr's JSON."""
    script = [
        f"read_rtlil -lib {engine.name}",
        f"read_verilog {SYSTEM}.v",
        f"setparam -unset CLOCK_KHZ t:{TOP}",
        *_mapping(SYSTEM),
        f"delete ={TOP}",
        f"read_rtlil {engine.name}",
        "flatten",
        "delete t:$scopeinfo",
        "opt_clean -purge",
        f"hierarchy -check -purge_lib -top {SYSTEM}",
        "stat",
        "write_json system.json",
    ]
    files = [engine, system / f"{SYSTEM}.v", *sorted(system.glob("*.init"))]

    def make(folder: Path) -> None:
        for path in files:
            shutil.copyfile(path, folder / path.name)
        tools.run_yosys(script, folder)
        (folder / engine.name).unlink()

    return (
        cached_build("ecp5-system", files, [tools.require(tools.YOSYS).version, *script], make)
        / "system.json"
    )
