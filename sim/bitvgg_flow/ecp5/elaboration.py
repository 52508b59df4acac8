"""Writes the system's Verilog into the current folder. It runs apart, since LiteX prints and changes folder.

The system is the board's own `BaseSoC` with no processor, plus the engine and the link to the host.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from litedram.frontend.axi import LiteDRAMAXI2Native
from litedram.phy.model import SDRAMPHYModel
from litex.build.generic_platform import Pins, Subsignal
from litex.build.sim import SimPlatform
from litex.soc.cores.uart import RS232PHY
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi
from migen import ClockDomain, ClockSignal, Constant, If, Instance, ResetSignal, Signal

from bitvgg_golden.errors import BitvggError, require
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.ecp5_board import Ecp5Board
from bitvgg_target.registers import ADDRESS_BITS
from bitvgg_target.serial_link import ENGINE_BASE, LINK_BASE, MEMORY_BASE

from ..design import TOP
from .cores import Fence, HostLink, SdramStart
from .system import DEVICE_FILE, SYSTEM

_BARE = {"cpu_type": None, "integrated_sram_size": 0, "with_uart": False, "with_timer": False}
# In words of the SDRAM: enough to cover the controller's latency and a change of row.
_BUFFER_WORDS = 32
_CONTROL_PINS = {
    "i": "awvalid awaddr wvalid wdata wstrb bready arvalid araddr rready",
    "o": "awready wready bvalid bresp arready rvalid rdata rresp",
}
_MEMORY_PINS = {
    "o": "awvalid awid awaddr awlen awsize awburst wvalid wdata wstrb wlast bready"
    " arvalid arid araddr arlen arsize arburst rready",
    "i": "awready wready bvalid bid bresp arready rvalid rid rdata rresp rlast",
}
_SIMULATED_PINS = [
    ("clk", 0, Pins(1)),
    ("rst", 0, Pins(1)),
    ("serial", 0, Subsignal("tx", Pins(1)), Subsignal("rx", Pins(1))),
    (
        "bytes",
        0,
        *(Subsignal(name, Pins(1)) for name in ("used", "hungry", "in_valid", "out_valid")),
        *(Subsignal(name, Pins(8)) for name in ("in_data", "out_data")),
    ),
]


def board_system(board: Ecp5Board) -> Any:
    try:
        target = import_module(f"litex_boards.targets.{board.litex_target}")
        soc = target.BaseSoC(
            sys_clk_freq=board.clock_hz, l2_size=0, toolchain="trellis", **_BARE, **board.options
        )
    except Exception as error:  # LiteX refuses with bare assertions, and with errors of every kind
        raise BitvggError(
            f"LiteX cannot make {board.litex_target} at {board.clock_mhz:g} MHz"
            f" with the options {dict(board.options)}: {error!r}"
        ) from error
    require(soc.platform.device.upper().startswith("LFE5U"), f"{soc.platform.device} is not an ECP5")
    phy = soc.sdram.controller.settings.phy if hasattr(soc, "sdram") else None
    if phy is None or phy.memtype != "SDR" or phy.nphases != 1:
        raise BitvggError(f"{board.litex_target} has no SDR SDRAM; DDR needs a processor to calibrate it")
    require(
        phy.databits == board.memory_bits,
        f"memory_bits is {board.memory_bits}, but the SDRAM of {board.litex_target} has {phy.databits}",
    )
    return soc


def simulated_system(board: Ecp5Board) -> Any:
    """The same controller, set up as on the board, on LiteDRAM's model of the PHY and the chip."""
    settings = board_system(board).sdram.controller.settings
    chip = type("Chip", (), {"geom_settings": settings.geom, "timing_settings": settings.timing})
    soc = SoCCore(SimPlatform("SIM", _SIMULATED_PINS), board.clock_hz, **_BARE)
    soc.clock_domains.cd_sys = ClockDomain()
    soc.comb += [ClockSignal().eq(soc.platform.request("clk")), ResetSignal().eq(soc.platform.request("rst"))]
    soc.sdrphy = SDRAMPHYModel(chip, settings.phy)
    soc.add_sdram("sdram", phy=soc.sdrphy, module=chip, l2_cache_size=0)
    return soc


def add_engine(soc: Any) -> None:
    soc.engine_interrupt = Signal()
    control = axi.AXILiteInterface(data_width=32, address_width=32)
    soc.bus.add_slave("engine", control, SoCRegion(ENGINE_BASE, 2**ADDRESS_BITS, cached=False))
    port = soc.sdram.crossbar.get_port()
    memory = axi.AXIInterface(data_width=8 * BEAT_BYTES, address_width=32)
    narrow = axi.AXIInterface(data_width=port.data_width, address_width=32)
    # LiteDRAM's own converter rests for a cycle after every beat.
    soc.engine_narrowing = axi.AXIDownConverter(memory, narrow)
    soc.engine_memory = LiteDRAMAXI2Native(narrow, port, _BUFFER_WORDS, _BUFFER_WORDS, MEMORY_BASE)
    soc.specials += Instance(
        TOP,
        name="engine",
        p_CLOCK_KHZ=Constant(soc.sys_clk_freq // 1000, 32),
        i_aclk=ClockSignal(),
        i_aresetn=~ResetSignal(),
        o_irq=soc.engine_interrupt,
        **_connections("s_axi", control, _CONTROL_PINS),
        **_connections("m_axi", memory, _MEMORY_PINS),
    )


def _connections(prefix: str, interface: Any, pins: dict[str, str]) -> dict[str, Any]:
    connections = {}
    for direction, names in pins.items():
        for name in names.split():
            channel = name[:2] if name.startswith("a") else name[0]
            signal = getattr(getattr(interface, channel), name.removeprefix(channel))
            narrower = prefix == "s_axi" and name.endswith("addr")
            connections[f"{direction}_{prefix}_{name}"] = signal[:ADDRESS_BITS] if narrower else signal
    return connections


def add_link(soc: Any, baud: int, simulated: bool) -> None:
    memory = soc.bus.regions["main_ram"]
    require(memory.origin == MEMORY_BASE, f"LiteX puts this board's SDRAM at {memory.origin:#x}")
    soc.sdram_start = SdramStart(soc.sdram, soc.sys_clk_freq)
    soc.link = link = HostLink(soc.sys_clk_freq, memory.size, soc.sdram_start.done, soc.engine_interrupt)
    soc.bus.add_slave("link", link.registers, SoCRegion(LINK_BASE, 2**ADDRESS_BITS, cached=False))
    soc.fence = Fence(
        link.bridge.wishbone, [soc.bus.regions[name] for name in ("main_ram", "engine", "link")]
    )
    soc.bus.add_master("link", soc.fence.master)
    soc.link_uart = uart = RS232PHY(soc.platform.request("serial"), soc.sys_clk_freq, baud)
    through_uart = [uart.source.connect(link.sink), link.source.connect(uart.sink)]
    if not simulated:
        soc.comb += through_uart
        return
    # A byte takes hundreds of cycles on the wire, so a simulation may hand bytes straight to the bridge.
    pins = soc.platform.request("bytes")
    straight = [
        link.sink.valid.eq(pins.in_valid),
        link.sink.data.eq(pins.in_data),
        pins.out_valid.eq(link.source.valid),
        pins.out_data.eq(link.source.data),
        link.source.ready.eq(1),
    ]
    soc.comb += [pins.hungry.eq(link.hungry), If(pins.used, *straight).Else(*through_uart)]


def elaborate(board: Ecp5Board, simulated: bool) -> None:
    soc = simulated_system(board) if simulated else board_system(board)
    add_engine(soc)
    add_link(soc, board.baud, simulated)
    soc.finalize()
    platform = soc.platform
    if simulated:
        fragment = soc.get_fragment()
        platform.finalize(fragment)
        platform.get_verilog(fragment, name=SYSTEM, regular_comb=False).write(f"{SYSTEM}.v")
        return
    platform.build(soc, build_dir=".", build_name=SYSTEM, run=False)
    family, size, speed, package = platform.toolchain.nextpnr_ecp5_parse_device(platform.device)
    chip = platform.toolchain.nextpnr_ecp5_architectures[f"{family}-{size}"]
    device = {"part": platform.device, "flags": [f"--{chip}", "--package", package, "--speed", speed]}
    Path(DEVICE_FILE).write_text(json.dumps(device), encoding="utf-8")


if __name__ == "__main__":
    try:
        elaborate(Ecp5Board(**json.loads(sys.argv[1])), simulated=sys.argv[2] == "simulated")
    except BitvggError as refusal:
        sys.exit(str(refusal))
