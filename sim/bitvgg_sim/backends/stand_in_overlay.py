"""An overlay for `pynq-sim`: a bitstream without frames, and the least that pynq takes as a .hwh."""

import struct
from collections.abc import Mapping
from pathlib import Path

from bitvgg_flow.design import TOP
from bitvgg_target.board import DEFAULT_BOARD, PROCESSORS, Board, named_board
from bitvgg_target.registers import ADDRESS_BITS

from .clock_registers import CLOCK_REGISTERS

MODULE_REFERENCE = f"xilinx.com:module_ref:{TOP}:1.0"
_BIT_MAGIC = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")
_SYNC_WORD = bytes.fromhex("aa995566")
_AXI = "xilinx.com:interface:aximm:1.0"


def write_stand_in(
    bitstream: Path,
    clock_khz: int | None = None,
    divisors: tuple[int, int] | None = None,
    board: str | Board = DEFAULT_BOARD,
    engines: Mapping[str, str] | None = None,
) -> Path:
    """The cores are built for `clock_khz`, and `divisors` make their clock from the PLL.

    Both default to the board's. `engines` gives the type of each by its path in the block design.
    """
    board = named_board(board)
    fields = {b"a": b"stand_in;Version=0", b"b": board.part.encode()}
    header = b"".join(key + struct.pack(">h", len(text) + 1) + text + b"\0" for key, text in fields.items())
    bitstream.write_bytes(_BIT_MAGIC + header + b"e" + struct.pack(">i", len(_SYNC_WORD)) + _SYNC_WORD)
    engines = engines or {"engine": MODULE_REFERENCE}
    clock_khz = clock_khz or round(1000 * board.pll_mhz / board.clock_divisor)
    modules = [
        _processor(board, divisors or (board.clock_divisor, 1), list(engines)),
        *(_engine(path, core_type, clock_khz) for path, core_type in engines.items()),
    ]
    bitstream.with_suffix(".hwh").write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?>
<EDKSYSTEM>
  <SYSTEMINFO NAME="bitvgg"/>
  <EXTERNALPORTS/>
  <MODULES>{"".join(modules)}
  </MODULES>
</EDKSYSTEM>
""",
        encoding="utf-8",
    )
    return bitstream


def _processor(board: Board, divisors: tuple[int, int], engines: list[str]) -> str:
    names, core = CLOCK_REGISTERS[board.processor], PROCESSORS[board.processor].core
    clocks = "".join(
        f'<PARAMETER NAME="{name.format(clock)}" VALUE="{value}"/>'
        for clock in range(4)
        for name, value in zip(names.parameters, (int(clock == 0), *divisors), strict=True)
    )
    size = 2**ADDRESS_BITS
    bases = {path: board.control_address + place * size for place, path in enumerate(engines)}
    ranges = "".join(
        f"""
        <MEMRANGE ADDRESSBLOCK="reg0" INSTANCE="{_instance(path)}" MEMTYPE="REGISTER"
                  BASEVALUE="{base:#x}" HIGHVALUE="{base + size - 1:#x}"
                  MASTERBUSINTERFACE="{board.control_port}" SLAVEBUSINTERFACE="s_axi"/>"""
        for path, base in bases.items()
    )
    return f"""
    <MODULE FULLNAME="/ps" INSTANCE="ps" IS_PL="FALSE" MODTYPE="{core}" VLNV="xilinx.com:ip:{core}:1.0">
      <PARAMETERS>{clocks}</PARAMETERS>
      <BUSINTERFACES><BUSINTERFACE NAME="{board.control_port}" TYPE="MASTER" VLNV="{_AXI}"/></BUSINTERFACES>
      <MEMORYMAP>{ranges}
      </MEMORYMAP>
    </MODULE>"""


def _engine(path: str, core_type: str, clock_khz: int) -> str:
    return f"""
    <MODULE FULLNAME="/{path}" INSTANCE="{_instance(path)}" MODTYPE="{TOP}" VLNV="{core_type}">
      <PARAMETERS><PARAMETER NAME="CLOCK_KHZ" VALUE="{clock_khz}"/></PARAMETERS>
      <BUSINTERFACES><BUSINTERFACE NAME="s_axi" TYPE="SLAVE" VLNV="{_AXI}"/></BUSINTERFACES>
    </MODULE>"""


def _instance(path: str) -> str:
    return path.replace("/", "_")
