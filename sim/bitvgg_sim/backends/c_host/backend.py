"""The back end itself. The C runtime loads, runs and unpacks; Python only reads the engine's profile."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from bitvgg.backends.accelerator import Accelerator
from bitvgg.runtime.batch import input_stride
from bitvgg.runtime.driver import BATCH_BYTES
from bitvgg.runtime.errors import HardwareError
from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array
from bitvgg_target.config import Config
from bitvgg_target.executable import Executable
from bitvgg_target.executable_file import encode_executable

from .. import verilator_bus
from ..simulated_bus import SimulatedBus
from .build import Toolchain, build_program, host_compiler, server_files
from .calls import Command
from .program import HostProgram

MOST_SLOTS = 16


class CAccelerator(Accelerator):
    """`command` runs server.c."""

    bus: SimulatedBus

    def __init__(self, bus: SimulatedBus, command: Sequence[str | Path], interrupts: bool = False) -> None:
        super().__init__(bus)
        self._command, self._interrupts = command, interrupts
        self.program: HostProgram | None = None
        # Whether the server holds the traced program, or None if it holds neither.
        self._is_traced: bool | None = None
        self._slots = 0

    def load_executable(self, executable: Executable) -> None:
        self._check_open()
        self._load(executable, traced=False)
        self._executable = executable

    def load_bytes(self, data: bytes, slots: int = 1, traced: bool = False) -> None:
        """Hand the C runtime a file, whatever it holds."""
        self._is_traced = None
        self.engine.ensure_idle()
        self._ask(Command.LOAD, (len(data), slots, traced), data)

    def run_program(self, images: Array, traced: bool = False) -> list[Array]:
        executable = self.executable
        # An empty batch asks for the weights to be in place.
        if self._is_traced != traced or not len(images):
            self._load(executable, traced)
        places = (executable.traced if traced else executable.untraced).results
        results, cycles = [np.empty((len(images), *place.shape), place.dtype) for place in places], 0
        for start in range(0, len(images), self._slots):
            chosen = images[start : start + self._slots]
            # The last slots, so that a run which starts past the first is checked too.
            sent = self._ask(Command.RUN, (self._slots - len(chosen), len(chosen), 0), chosen.tobytes())
            cycles += self.cycles
            for result, data in zip(results, sent, strict=True):
                result[start : start + len(chosen)].reshape(-1)[:] = np.frombuffer(data, result.dtype)
        self.cycles = cycles
        return results

    def close(self) -> None:
        self._end_program()
        super().close()

    def _allocate_images(self, count: int) -> Array:
        """The engine's memory is the C program's, in another process."""
        return np.zeros((count, *self.executable.input_shape), np.uint8)

    def _load(self, executable: Executable, traced: bool) -> None:
        output_bytes = (executable.traced if traced else executable.untraced).output_bytes
        slots = max(1, min(MOST_SLOTS, BATCH_BYTES // (input_stride(executable.input_shape) + output_bytes)))
        self.load_bytes(encode_executable(executable), slots, traced)
        self._is_traced, self._slots = traced, slots

    def _ask(self, command: Command, arguments: tuple[int, int, int], data: bytes) -> list[bytes]:
        try:
            if self.program is None:
                self.program = HostProgram(self._command, self.bus, self._interrupts)
                self.program.serve_until_idle()
            self.program.send(struct.pack("<4I", command, *arguments) + data)
            hardware_failed = self.program.serve_until_idle()
        except BaseException:
            # The program is in the middle of a call, so the next needs a new one.
            self._end_program()
            raise
        *results, counts, message = self.program.received
        self.cycles, self.load_cycles = struct.unpack("<2Q", counts)
        if message:
            raise (HardwareError if hardware_failed else BitvggError)(message.decode(errors="replace"))
        return results

    def _end_program(self) -> None:
        program, self.program, self._is_traced = self.program, None, None
        if program:
            program.close()
            with suppress(BitvggError):
                if self.engine.reset():
                    program.free_memory()


def start(config: Config, toolchain: Toolchain | None = None, interrupts: bool = False) -> CAccelerator:
    command = build_program(server_files(), toolchain or Toolchain(host_compiler()))
    return CAccelerator(verilator_bus.connect(config), command, interrupts)
