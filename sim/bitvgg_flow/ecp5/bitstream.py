"""From the engine's Verilog and a board's file to a bitstream."""

from pathlib import Path

from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write, check_writable
from bitvgg_target.ecp5_board import Ecp5Board

from ..design import Design
from .netlists import engine_netlist, system_netlist
from .routing import LOG, PACKED, REPORT, RoutedSystem, place_and_route, read_reports
from .system import SYSTEM, elaborated

BITSTREAM = "bitvgg.bit"
# A lane takes six multipliers, and the largest ECP5 has 156.
_MOST_LANES = 16


def build_bitstream(design: Design, board: Ecp5Board, folder: Path) -> RoutedSystem:
    """Writes `reports/` into `folder`, and BITSTREAM only if the layout meets timing."""
    require(
        design.config.lanes <= _MOST_LANES,
        f"no ECP5 has the multipliers for {design.config.name}; choose a size of at most {_MOST_LANES} lanes",
    )
    bitstream, reports = folder / BITSTREAM, folder / "reports"
    for path in (bitstream, reports / REPORT):
        check_writable(path)
    system = elaborated(board)
    # Or what an earlier build left would pass for this one's result.
    for path in (bitstream, bitstream.with_suffix(".hwh")):
        path.unlink(missing_ok=True)
    engine = engine_netlist(design, board.clock_hz // 1000)
    netlist = system_netlist(system, engine)
    routed = place_and_route(system, netlist, board.clock_mhz)
    layout = read_reports(routed)
    copies = {
        reports / f"{SYSTEM}.v": system / f"{SYSTEM}.v",
        reports / f"{SYSTEM}.lpf": system / f"{SYSTEM}.lpf",
        reports / "yosys-engine.log": engine.with_name("yosys.log"),
        reports / "yosys-system.log": netlist.with_name("yosys.log"),
        reports / LOG: routed / LOG,
        reports / REPORT: routed / REPORT,
    }
    if layout.meets_timing:
        copies[bitstream] = routed / PACKED
    for target, source in copies.items():
        with atomic_write(target) as file:
            file.write(source.read_bytes())
    return layout
