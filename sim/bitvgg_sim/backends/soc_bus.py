"""The `soc-sim` back end: a board's whole LiteX system in Verilator, behind a pseudo-terminal."""

import os
import pty
import subprocess
import tempfile
import tty
import weakref
from pathlib import Path

from bitvgg.runtime.serial_bus import SerialBus
from bitvgg.runtime.serial_port import LinkError, SerialPort
from bitvgg_flow.builds import verilate
from bitvgg_flow.design import Design
from bitvgg_flow.ecp5.system import SYSTEM, elaborated
from bitvgg_flow.tools import cause_of_exit
from bitvgg_target.config import Config
from bitvgg_target.ecp5_board import DEFAULT_ECP5_BOARD, Ecp5Board, named_ecp5_board

from .verilator_bus import HARNESS

_SOURCES = (HARNESS / "system" / "main.cpp", HARNESS / "system" / "litex.vlt", HARNESS / "fail.h")
# The longest pause of the link, on a slow and busy machine.
_PATIENCE_SECONDS = 900


class SimulatedBoard:
    """Serves `device` until it is closed. Its clock runs only while the link has work.

    Bytes go straight to the bridge, or at `uart_baud` over the UART's pins, which is far slower.
    """

    def __init__(self, design: Design, board: Ecp5Board, uart_baud: float | None = None) -> None:
        system = elaborated(board, simulated=True) / f"{SYSTEM}.v"
        program = verilate("system", design, SYSTEM, ["--timescale", "1ns/1ps"], [*_SOURCES, system])
        cycles_a_bit = board.clock_hz / uart_baud if uart_baud else 0
        folder = tempfile.TemporaryDirectory(prefix="bitvgg-")
        self._log = Path(folder.name, "simulator.log")
        theirs, ours = pty.openpty()
        tty.setraw(ours)
        self.device = os.ttyname(ours)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program, str(cycles_a_bit)], stdin=theirs, stdout=log, stderr=log
            )
        os.close(theirs)
        self.close = weakref.finalize(self, _stop, self._process, ours, folder)

    def cause_of_stop(self) -> str | None:
        try:
            return cause_of_exit(self._process.wait(timeout=1), self._log) if self.close.alive else None
        except subprocess.TimeoutExpired:
            return None


def _stop(
    process: "subprocess.Popen[bytes]", terminal: int, folder: "tempfile.TemporaryDirectory[str]"
) -> None:
    process.kill()
    process.wait()
    os.close(terminal)
    folder.cleanup()


class _SimulatedPort(SerialPort):
    """Owns its board, and tells a stopped simulator from a pulled cable."""

    def __init__(self, simulated: SimulatedBoard, baud: int) -> None:
        self._simulated = simulated
        super().__init__(simulated.device, baud, _PATIENCE_SECONDS)

    def _failed(self, cause: str) -> LinkError:
        failure = super()._failed(cause)
        stopped = self._simulated.cause_of_stop()
        return LinkError(f"the simulator stopped: {stopped}") if stopped else failure

    def close(self) -> None:
        super().close()
        self._simulated.close()


def connect(config: Config, board: str | os.PathLike[str] = DEFAULT_ECP5_BOARD) -> SerialBus:
    chosen = named_ecp5_board(board)
    return SerialBus(_SimulatedPort(SimulatedBoard(Design(config), chosen), chosen.baud), chosen.memory)
