"""Boards: what the Vivado scripts, the area check and `pynq-sim` need to know of each. See boards/."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bitvgg_golden.errors import BitvggError, require

from .ecp5_board import ECP5_BOARD_NAMES, is_ecp5_board
from .registers import ADDRESS_BITS
from .settings_file import check_keys, read_settings

DEFAULT_BOARD = "pynq-z2"
_FOLDER = Path(__file__).with_name("boards")
BOARD_NAMES = tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))
# The fabric's clock is the PLL's over one of these.
DIVISORS = range(4, 64)
HIGH_DDR_ADDRESS = 0x8_0000_0000
# Vivado takes these as they are, and may read them as Tcl.
_PLAIN_TEXT = re.compile(r"[A-Za-z0-9_ .:*()/+-]*")


@dataclass(frozen=True)
class Area:
    lut: int = 0
    ff: int = 0
    bram36: float = 0
    dsp: int = 0


@dataclass(frozen=True)
class Processor:
    """`core` is its name in Vivado, and `machine` its name in Linux."""

    core: str
    machine: str
    control_ports: tuple[str, ...]
    memory_ports: tuple[str, ...]


PROCESSORS = {
    "zynq-7000": Processor(
        "processing_system7", "armv7l", ("M_AXI_GP0", "M_AXI_GP1"), tuple(f"S_AXI_HP{n}" for n in range(4))
    ),
    "zynq-ultrascale": Processor(
        "zynq_ultra_ps_e",
        "aarch64",
        ("M_AXI_HPM0_FPD", "M_AXI_HPM1_FPD", "M_AXI_HPM0_LPD"),
        tuple(f"S_AXI_HP{n}_FPD" for n in range(4)),
    ),
}


@dataclass(frozen=True)
class Board:
    """`low_ddr_mib` lie from address 0, and `high_ddr_mib` from HIGH_DDR_ADDRESS.

    `preset` is the board in Vivado's catalogue, if it is there, and `settings` go to the processor after it.
    `control_port` drives the registers at `control_address`, and the engine reaches DDR by `memory_port`.
    `pll_mhz` is the IO PLL as the board boots, since pynq copies only an overlay's divisors onto it, and
    `clock_mhz` the default clock. `chip` is the area that there is, and `budget` what `synth` allows.
    """

    name: str
    part: str
    processor: str
    control_port: str
    control_address: int
    memory_port: str
    low_ddr_mib: int
    pll_mhz: float
    clock_mhz: float
    chip: Area
    budget: Area
    high_ddr_mib: int = 0
    preset: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(
            self.name.strip() and self.name.isprintable() and not set('"\\') & set(self.name),
            f"name is {self.name!r}; it must be a line of text, with no double quote or backslash",
        )
        require(self.part, "part is empty")
        for key, text in (("part", self.part), ("preset", self.preset), *self.settings.items()):
            require(
                _PLAIN_TEXT.fullmatch(text),
                f"{key} is {text!r}; it may hold only letters, digits, spaces and _.:*()/+-",
            )
        for key in self.settings:
            require(re.fullmatch(r"\w+", key, re.ASCII), f"settings has {key!r}, which names no property")
        _check_choice("processor", self.processor, tuple(PROCESSORS))
        _check_choice("control_port", self.control_port, PROCESSORS[self.processor].control_ports)
        _check_choice("memory_port", self.memory_port, PROCESSORS[self.processor].memory_ports)
        require(
            self.control_address > 0 and not self.control_address % 2**ADDRESS_BITS,
            f"control_address is {self.control_address:#x}; it must be a multiple of {2**ADDRESS_BITS:#x}",
        )
        require(
            self.low_ddr_mib.bit_count() == 1 and self.low_ddr_mib > 0, "low_ddr_mib must be a power of two"
        )
        require(
            not self.high_ddr_mib
            or (
                self.high_ddr_mib.bit_count() == 1 and self.high_ddr_mib > 0 and self.processor != "zynq-7000"
            ),
            "high_ddr_mib must be a power of two, and a zynq-7000 has none",
        )
        require(0 < self.pll_mhz < math.inf, f"pll_mhz is {self.pll_mhz}; it must be above 0")
        require(
            0 < self.clock_mhz < math.inf and self.clock_divisor in DIVISORS,
            f"clock_mhz is {self.clock_mhz}; it must be from {self.pll_mhz / DIVISORS[-1]:.4g}"
            f" to {self.pll_mhz / DIVISORS[0]:.4g}, which the PLL can be divided to",
        )
        for kind, most in vars(self.chip).items():
            require(
                0 <= getattr(self.budget, kind) <= most, f"budget.{kind} must be from 0 to the chip's {most}"
            )

    @property
    def clock_divisor(self) -> int:
        """For the fastest clock that is not above `clock_mhz`, which may have been rounded down."""
        return math.ceil(self.pll_mhz / self.clock_mhz / 1.001)


def named_board(board: str | os.PathLike[str] | Board = DEFAULT_BOARD) -> Board:
    """A shipped board, or the one that a TOML file describes."""
    if isinstance(board, Board):
        return board
    name = os.fspath(board)
    path = _FOLDER / f"{name.lower()}.toml" if name.lower() in BOARD_NAMES else Path(name)
    require(
        not is_ecp5_board(name),
        f"{name} is an ECP5 board, which `bitstream`, `info`, soc-sim and serial take; this needs a Zynq",
    )
    if not name or not os.path.exists(path):
        raise BitvggError(
            f"unknown board {name!r}; choose from {', '.join(BOARD_NAMES)}, or give a TOML file."
            f" For an ECP5 there is {', '.join(ECP5_BOARD_NAMES)}"
        )
    try:
        return _board_from({"high_ddr_mib": 0, "preset": "", "settings": {}} | read_settings(path))
    except BitvggError as error:
        raise BitvggError(f"{path}: {error}") from error


def _board_from(values: dict[str, Any]) -> Board:
    check_keys(
        values,
        {
            **dict.fromkeys(("name", "part", "preset", "processor", "control_port", "memory_port"), str),
            **dict.fromkeys(("control_address", "low_ddr_mib", "high_ddr_mib"), int),
            **dict.fromkeys(("pll_mhz", "clock_mhz"), float),
            **dict.fromkeys(("chip", "budget", "settings"), dict),
        },
    )
    for table in ("chip", "budget"):
        check_keys(values[table], {"lut": int, "ff": int, "bram36": float, "dsp": int}, f"{table}.")
        values[table] = Area(**values[table])
    settings = {
        key: str(value) if type(value) in (int, float) else value for key, value in values["settings"].items()
    }
    check_keys(settings, dict.fromkeys(settings, str), "settings.")
    values["settings"] = settings
    return Board(**values)


def _check_choice(key: str, value: str, choices: tuple[str, ...]) -> None:
    require(value in choices, f"{key} is {value!r}; choose from {', '.join(choices)}")
