"""Area and logic delay on the XC7Z020, estimated by Yosys. Nothing is placed or routed."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bitvgg_golden import BitvggError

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
    "pool",
    "weight_ram",
    "map_ram",
    "walker",
    "result_writer",
    "loader",
    "fetcher",
    "dispatcher",
    "axi_reader",
    "axi_writer",
    "run_control",
)
_OTHER = "registers"
_TIMED_LUT_RAM = Path(__file__).with_name("timed_lut_ram.v")


@dataclass(frozen=True)
class Area:
    lut: int = 0
    ff: int = 0
    bram36: float = 0
    dsp: int = 0


XC7Z020 = Area(lut=53_200, ff=106_400, bram36=140, dsp=220)
# What each configuration may take. The rest is for the interconnect, for routing, and for the user.
BUDGETS = {
    "full": Area(lut=42_560, ff=85_120, bram36=138, dsp=200),
    "compact": Area(lut=21_280, ff=42_560, bram36=69, dsp=100),
    "tiny": Area(lut=21_280, ff=42_560, bram36=69, dsp=100),
}
# Routing takes most of a 10 ns period.
LOGIC_DELAY_BUDGET_NS = 4.0


@dataclass(frozen=True)
class Synthesis:
    """`critical_path` is (arrival in ns, cell type, net) from the clock on."""

    total: Area
    blocks: Mapping[str, Area]
    logic_delay_ns: float
    critical_path: list[tuple[float, str, str]]
    tool: str

    def excesses(self, budget: Area) -> list[str]:
        figures = [(name, used, getattr(budget, name)) for name, used in vars(self.total).items()]
        figures.append(("logic_delay_ns", self.logic_delay_ns, LOGIC_DELAY_BUDGET_NS))
        return [f"{name} is {used:g}, over {most:g}" for name, used, most in figures if used > most]


def synthesize(design: Design) -> Synthesis:
    yosys = tools.require(tools.YOSYS)
    script = [
        "synth_xilinx -family xc7 -flatten -nowidelut -noiopad -noclkbuf -top " + TOP,
        "tee -q -o blocks.json stat -json",
        "setattr -mod -unset keep_hierarchy",
        "flatten",
        "opt_clean",
        "tee -q -o total.json stat -json",
        f"techmap -map {_TIMED_LUT_RAM.name}",
        # Without the timing models that this reads, sta takes carry chains to have no delay.
        "read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v",
        "tee -q -o timing.txt sta",
    ]
    kept = " ".join(f"bitvgg_{block}" for block in BLOCKS)

    def make(folder: Path) -> None:
        sources = " ".join(copy_sources(design, [_TIMED_LUT_RAM, *design.sources], folder)[1:])
        steps = [
            f"read_verilog -I./generated {sources}",
            f"setattr -mod -set keep_hierarchy 1 {kept}",
            *script,
        ]
        (folder / "synth.ys").write_text("\n".join(steps), encoding="utf-8")
        tools.run(yosys, [yosys.path, "synth.ys"], folder / "yosys.log", folder)

    name, files = f"synthesis-{design.config.name}", [design.header, _TIMED_LUT_RAM, *design.sources]
    folder = cached_build(name, files, [yosys.version, kept, *script], make)
    blocks = {
        module.rpartition("bitvgg_")[2].replace("top", _OTHER): area
        for module, area in _areas(folder / "blocks.json").items()
    }
    path = _critical_path((folder / "timing.txt").read_text(encoding="utf-8"))
    total = _areas(folder / "total.json")[f"\\{TOP}"]
    return Synthesis(total, blocks, path[-1][0], path, f"Yosys {yosys.version}")


def _areas(statistics: Path) -> dict[str, Area]:
    areas = {}
    for module, entry in json.loads(statistics.read_text(encoding="utf-8"))["modules"].items():
        used: Counter[str] = Counter()
        for cell, count in entry["num_cells_by_type"].items():
            if cell in _COSTS:
                used[_COSTS[cell][0]] += _COSTS[cell][1] * count
            elif cell not in _FREE and "bitvgg_" not in cell:
                raise BitvggError(f"Yosys left a {cell} cell, whose area is unknown")
        areas[module] = Area(**used)
    return areas


def _critical_path(report: str) -> list[tuple[float, str, str]]:
    if untimed := re.search(r"Module '(\w+)' has no timing arcs", report):
        raise BitvggError(f"Yosys has no delays for {untimed[1]}, so paths through it would be missed")
    hops = re.findall(r"^ +(\d+) +\S+ \((\S+?)\..*\)\n +(\S+)", report.partition("Latest arrival")[2], re.M)
    if not hops:
        raise BitvggError("Yosys reported no timing path")
    return [(int(arrival) / 1000, cell, net.lstrip("\\")) for arrival, cell, net in reversed(hops)]
