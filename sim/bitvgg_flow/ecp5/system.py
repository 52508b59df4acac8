"""The Verilog of a board's LiteX system, which holds the engine as a black box."""

import json
import subprocess
import sys
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_target import serial_link
from bitvgg_target.ecp5_board import Ecp5Board

from ..builds import cached_build

SYSTEM = "bitvgg_system"
DEVICE_FILE = "device.json"
_LIBRARIES = ("migen", "litex", "litedram", "litex_boards")


def elaborated(board: Ecp5Board, simulated: bool = False) -> Path:
    """A folder with SYSTEM.v. For the real board it also has the pins in SYSTEM.lpf, and DEVICE_FILE."""
    for library in _LIBRARIES:
        if not find_spec(library):
            raise ModuleNotFoundError(f"No module named {library!r}", name=library)
    arguments = [json.dumps(asdict(board)), "simulated" if simulated else "board"]

    def make(folder: Path) -> None:
        log = folder / "litex.log"
        command = [sys.executable, "-m", f"{__package__}.elaboration", *arguments]
        with log.open("w", encoding="utf-8") as output:
            if subprocess.run(command, stdout=output, stderr=output, cwd=folder).returncode:
                reason = ["no output", *log.read_text(encoding="utf-8").strip().splitlines()][-1]
                raise BitvggError(f"{board.name}: {reason} (see {log})")

    here = Path(__file__)
    sources = [here.with_name("elaboration.py"), here.with_name("cores.py"), Path(serial_link.__file__)]
    return cached_build(f"litex-{arguments[1]}", sources, [*arguments, *map(version, _LIBRARIES)], make)
