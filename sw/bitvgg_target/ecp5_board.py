"""Boards with a Lattice ECP5 and SDRAM. LiteX knows their pins, clocks and memory. See boards/ecp5/."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bitvgg_golden.errors import BitvggError, require

from .memory_timing import MemoryTiming, litedram_sdram
from .settings_file import check_keys, read_settings

DEFAULT_ECP5_BOARD = "ulx3s-85f"
# No ECP5 has the multipliers for `full`.
DEFAULT_ECP5_CONFIG = "tiny"
_FOLDER = Path(__file__).with_name("boards") / "ecp5"
ECP5_BOARD_NAMES = tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))
# These choose among a board's variants. LiteX's other options add cores, and some run programs.
_OPTIONS = ("device", "board", "revision", "sdram_module_cls")
_FEWEST_CYCLES_A_BIT = 8


@dataclass(frozen=True)
class Ecp5Board:
    """`litex_target` is a module of `litex_boards.targets`, and `options` go to its `BaseSoC`."""

    name: str
    litex_target: str
    clock_mhz: float
    baud: int
    memory_bits: int
    options: Mapping[str, str]

    def __post_init__(self) -> None:
        require(self.name.strip() and self.name.isprintable(), f"name is {self.name!r}, not a line of text")
        for key in self.options:
            require(key in _OPTIONS, f"options has {key!r}; choose from {', '.join(_OPTIONS)}")
        require(
            re.fullmatch(r"[a-z]\w*", self.litex_target, re.ASCII),
            f"litex_target is {self.litex_target!r}; it must name a module of litex_boards.targets",
        )
        require(
            10 <= self.clock_mhz <= 200, f"the clock is {self.clock_mhz:g} MHz; it must be from 10 to 200"
        )
        fastest = self.clock_hz // _FEWEST_CYCLES_A_BIT
        require(
            115_200 <= self.baud <= fastest,
            f"baud is {self.baud}; at {self.clock_mhz:g} MHz it must be from 115200 to {fastest}",
        )
        require(self.memory_bits in (8, 16, 32), f"memory_bits is {self.memory_bits}; it must be 8, 16 or 32")

    @property
    def clock_hz(self) -> int:
        return round(self.clock_mhz * 1e6)

    @property
    def memory(self) -> MemoryTiming:
        return litedram_sdram(self.memory_bits)


def is_ecp5_board(board: str | os.PathLike[str]) -> bool:
    name = os.fspath(board)
    try:
        return name.lower() in ECP5_BOARD_NAMES or "litex_target" in read_settings(Path(name))
    except BitvggError:
        return False


def named_ecp5_board(board: str | os.PathLike[str] = DEFAULT_ECP5_BOARD) -> Ecp5Board:
    """A shipped board, or the one that a TOML file describes."""
    name = os.fspath(board)
    path = _FOLDER / f"{name.lower()}.toml" if name.lower() in ECP5_BOARD_NAMES else Path(name)
    if not name or not os.path.exists(path):
        raise BitvggError(
            f"{name!r} is no ECP5 board; choose from {', '.join(ECP5_BOARD_NAMES)}, or give a TOML file"
        )
    try:
        values: dict[str, Any] = {"options": {}} | read_settings(path)
        kinds = {"name": str, "litex_target": str, "clock_mhz": float, "baud": int, "memory_bits": int}
        check_keys(values, {**kinds, "options": dict})
        check_keys(values["options"], dict.fromkeys(values["options"], str), "options.")
        return Ecp5Board(**values)
    except BitvggError as error:
        raise BitvggError(f"{path}: {error}") from error
