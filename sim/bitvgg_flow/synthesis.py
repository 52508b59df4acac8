"""Area and logic delay in 7-series cells, estimated by Yosys. Nothing is placed or routed."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_target.board import DEFAULT_BOARD, Area, Board, named_board

from . import tools
from .builds import cached_build, copy_sources
from .design import TOP, Design

# What each primitive takes of the chip. LUT RAM and shift registers count as the LUTs that they occupy.
_COSTS: dict[str, tuple[str, float]] = {
    **{f"LUT{inputs}": ("lut", 1) for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), ("lut", 1)),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), ("lut", 2)),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), ("lut", 4)),
    **dict.fromkeys(("FDRE", "FDSE", "FDCE", "FDPE"), ("ff", 1)),
    "RAMB36E1": ("bram36", 1),
    "RAMB18E1": ("bram36", 0.5),
    "DSP48E1": ("dsp", 1),
}
_FREE = {"CARRY4", "MUXF7", "MUXF8", "VCC", "GND", "$scopeinfo"}

# These stay apart through synthesis, so that each has an area of its own. That costs a little area.
BLOCKS = (
    "conv_core",
    "pool_core",
    "weight_ram",
    "map_ram",
    "walker",
    "pacer",
    "residual_reader",
    "result_writer",
    "loader",
    "fetcher",
    "dispatcher",
    "axi_reader",
    "axi_writer",
    "run_control",
)
# These are each mapped once and placed many times, which is several times quicker. The RTL keeps `share`.
REPEATED = ("lane", "count", "channelwise", "share")
_OTHER = "registers"
_TIMED_LUT_RAM = Path(__file__).with_name("timed_lut_ram.v")


# Routing takes most of a 10 ns period.
LOGIC_DELAY_BUDGET_NS = 4.0
# A net with more loads than this spans too much of the chip to route in time.
FANOUT_BUDGET = 256
_NETS_LISTED = 10


@dataclass(frozen=True)
class Synthesis:
    """`critical_path` is (arrival in ns, cell type, net) from the clock on.

    `widest_nets` are (net, loads), the widest first, leaving out the clock.
    """

    total: Area
    blocks: Mapping[str, Area]
    logic_delay_ns: float
    critical_path: list[tuple[float, str, str]]
    widest_nets: list[tuple[str, int]]
    tool: str

    @property
    def max_fanout(self) -> int:
        return self.widest_nets[0][1]

    def excesses(self, budget: Area) -> list[str]:
        figures = [(name, used, getattr(budget, name)) for name, used in vars(self.total).items()]
        figures.append(("logic_delay_ns", self.logic_delay_ns, LOGIC_DELAY_BUDGET_NS))
        figures.append(("max_fanout", self.max_fanout, FANOUT_BUDGET))
        return [f"{name} is {used:g}, over {most:g}" for name, used, most in figures if used > most]


def synthesize(design: Design, board: str | Board = DEFAULT_BOARD) -> Synthesis:
    yosys = tools.require(tools.YOSYS)
    header = design.header.read_text(encoding="utf-8")
    if named_board(board).processor == "zynq-7000":
        header = _with_rounded_depths(header)
    script = [
        "synth_xilinx -family xc7 -flatten -nowidelut -noiopad -noclkbuf -top " + TOP,
        "tee -q -o blocks.json stat -json",
        "setattr -mod -unset keep_hierarchy",
        "setattr -unset keep_hierarchy",
        "flatten",
        "opt_clean",
        "tee -q -o total.json stat -json",
        "write_blif -noalias nets.blif",
        f"techmap -map {_TIMED_LUT_RAM.name}",
        # Without the timing models that this reads, sta takes carry chains to have no delay.
        "read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v",
        "tee -q -o timing.txt sta",
    ]
    kept = " ".join(f"bitvgg_{block}" for block in (*BLOCKS, *REPEATED))

    def make(folder: Path) -> None:
        sources = " ".join(copy_sources(design, [_TIMED_LUT_RAM, *design.sources], folder)[1:])
        (folder / "generated" / design.header.name).write_text(header, encoding="utf-8")
        steps = [
            f"read_verilog -I./generated {sources}",
            f"hierarchy -top {TOP}",
            f"setattr -mod -set keep_hierarchy 1 {kept}",
            *script,
        ]
        (folder / "synth.ys").write_text("\n".join(steps), encoding="utf-8")
        tools.run(yosys, [yosys.path, "synth.ys"], folder / "yosys.log", folder)
        (folder / "nets.json").write_text(json.dumps(_widest_nets(folder / "nets.blif")), encoding="utf-8")
        (folder / "nets.blif").unlink()

    name, files = f"synthesis-{design.config.name}", [design.header, _TIMED_LUT_RAM, *design.sources]
    folder = cached_build(name, files, [yosys.version, header, kept, *script], make)
    blocks = {
        name.replace("top", _OTHER): area
        for name, area in _areas(folder / "blocks.json").items()
        if name not in REPEATED
    }
    path = _critical_path((folder / "timing.txt").read_text(encoding="utf-8"))
    total = _areas(folder / "total.json")["top"]
    nets = [(net, loads) for net, loads in json.loads((folder / "nets.json").read_text(encoding="utf-8"))]
    return Synthesis(total, blocks, path[-1][0], path, nets, f"Yosys {yosys.version}")


def _with_rounded_depths(header: str) -> str:
    """On the 7 series Vivado gives a block RAM the next power of two in depth (AR 61995). Yosys does not."""
    return re.sub(
        r"(`define (?:MAP|WEIGHT)_DEPTH) (\d+)",
        lambda found: f"{found[1]} {1 << (int(found[2]) - 1).bit_length()}",
        header,
    )


def _widest_nets(netlist: Path) -> list[tuple[str, int]]:
    """Every pin on a net is a load, but for the one that drives it. An input port has no such pin."""
    text = netlist.read_text(encoding="utf-8")
    cells = re.findall(r"^\.subckt \S+ (.*)", text, re.M)
    pins = Counter(pin.partition("=")[2] for cell in cells for pin in cell.split())
    pins.update(re.findall(r"^\.inputs (.*)", text, re.M)[0].split())
    for exempt in ("aclk", "$false", "$true", "$undef"):
        del pins[exempt]
    return [(net, count - 1) for net, count in pins.most_common(_NETS_LISTED)]


def _areas(statistics: Path) -> dict[str, Area]:
    """Of each module, with the repeated modules inside it."""
    modules = json.loads(statistics.read_text(encoding="utf-8"))["modules"]
    cells = {module.rpartition("bitvgg_")[2]: entry["num_cells_by_type"] for module, entry in modules.items()}

    def used(module: str) -> Counter[str]:
        total: Counter[str] = Counter()
        for cell, count in cells[module].items():
            if cell in _COSTS:
                total[_COSTS[cell][0]] += _COSTS[cell][1] * count
            elif (inner := cell.rpartition("bitvgg_")[2]) in REPEATED:
                total.update({kind: count * amount for kind, amount in used(inner).items()})
            elif cell not in _FREE and "bitvgg_" not in cell:
                raise BitvggError(f"Yosys left a {cell} cell, whose area is unknown")
        return total

    return {module: Area(**used(module)) for module in cells}


def _critical_path(report: str) -> list[tuple[float, str, str]]:
    if untimed := re.search(r"Module '(\w+)' has no timing arcs", report):
        raise BitvggError(f"Yosys has no delays for {untimed[1]}, so paths through it would be missed")
    hops = re.findall(r"^ +(\d+) +\S+ \((\S+?)\..*\)\n +(\S+)", report.partition("Latest arrival")[2], re.M)
    if not hops:
        raise BitvggError("Yosys reported no timing path")
    return [(int(arrival) / 1000, cell, net.lstrip("\\")) for arrival, cell, net in reversed(hops)]
