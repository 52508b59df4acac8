"""A running C program, and the board that it sees: the simulator, behind the poisoned cache."""

import mmap
import os
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from bitvgg.runtime.errors import HardwareError
from bitvgg_flow.tools import cause_of_exit
from bitvgg_target.isa import INSTRUCTION_BYTES
from bitvgg_target.registers import ALIGNMENT_BYTES, WINDOW_BYTES, Control, Register

from ..cache_model import CachedBuffer
from ..protocol import REPLY, REQUEST
from ..simulated_bus import SimulatedBus
from .calls import HostCall

# A multiple of every system's page.
_FILE_STEP = 2**16
_INTERRUPT_LATENCY = 256


class HostProgram:
    """With `interrupts` it sleeps on the `irq` pin. What it prints goes to `log`."""

    def __init__(
        self, command: Sequence[str | Path], simulator: SimulatedBus, interrupts: bool = False
    ) -> None:
        self.simulator, self.interrupts = simulator, interrupts
        self._written: dict[int, int] = {}
        self.received: list[bytes] = []
        self._cleanup, self._allocation = ExitStack(), ExitStack()
        self.close = weakref.finalize(self, self._cleanup.close)
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bitvgg-")))
        self.log, self._memory_file = folder / "program.log", folder / "memory"
        calls, their_calls = os.pipe()
        their_replies, replies = os.pipe()
        self._calls = self._cleanup.enter_context(open(calls, "rb"))  # noqa: SIM115
        self._replies = self._cleanup.enter_context(open(replies, "wb", buffering=0))  # noqa: SIM115
        settings = {"CALLS": their_calls, "REPLIES": their_replies, "MEMORY": self._memory_file}
        with self.log.open("wb") as log, open(their_calls, "wb"), open(their_replies, "rb"):
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **{f"BITVGG_{name}": str(value) for name, value in settings.items()}},
                pass_fds=(their_calls, their_replies),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._cleanup.callback(self._process.wait)
        self._cleanup.callback(self._process.kill)

    def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        # If the program has ended, the next read says why.
        with suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[self._replies.write(unsent) :]

    def serve_to_end(self) -> int:
        """Returns its exit status."""
        self._serve()
        return self._process.wait()

    def serve_until_idle(self) -> bool:
        """Returns whether the hardware has failed. `received` then has what the program sent on the way."""
        failed = self._serve()
        if failed is None:
            raise HardwareError(f"the C runtime stopped: {cause_of_exit(self._process.wait(), self.log)}")
        return failed

    def _serve(self) -> bool | None:
        self.received = []
        while len(message := self._calls.read(REQUEST.size)) == REQUEST.size:
            call, first, second = REQUEST.unpack(message)
            if call == HostCall.IDLE:
                return bool(first)
            self.send(REPLY.pack(self._answer(HostCall(call), first, second)))
            if call == HostCall.SEND:
                self.received.append(self._calls.read(first))
        return None

    def _answer(self, call: HostCall, first: int, second: int) -> int:
        match call:
            case HostCall.READ:
                return self.simulator.read(first)
            case HostCall.WRITE:
                if first == Register.CONTROL.offset and second & Control.START:
                    self._check_flushed()
                self._written[first] = second
                self.simulator.write(first, second)
            case HostCall.WAIT:
                self.simulator.wait(first)
            case HostCall.WAIT_FOR_INTERRUPT:
                for _ in range(0, first, _INTERRUPT_LATENCY):
                    if self.simulator.irq():
                        break
                    self.simulator.wait(_INTERRUPT_LATENCY)
            case HostCall.FLUSH:
                self.memory.flush(self._span(first, second))
            case HostCall.INVALIDATE:
                self.memory.invalidate(self._span(first, second))
            case HostCall.ALLOCATE:
                return self._allocate(first)
            case HostCall.ADDRESS:
                return self.memory.ddr.address >> first & 2**32 - 1
            case HostCall.HAS_INTERRUPT:
                return self.interrupts
            case HostCall.WRITABLE:
                self.simulator.set_writable(self.memory.ddr.address, 0)
                self.simulator.set_writable(self.memory.ddr.address + first, second)
                self._allocation.callback(self.simulator.set_writable, self.memory.ddr.address + first, 0)
        return 0

    def _check_flushed(self) -> None:
        """Only what this run uses, since the CPU may be filling other slots."""
        held = {register.name: self._written.get(register.offset, 0) for register in Register}
        for role, size in {
            "PROGRAM": held["PROGRAM_LENGTH"] * INSTRUCTION_BYTES,
            "CONSTANTS": ALIGNMENT_BYTES,
            "INPUT": held["IMAGES"] * held["INPUT_STRIDE"],
            "OUTPUT": held["IMAGES"] * held["OUTPUT_STRIDE"],
            "SCRATCH": held["SCRATCH_SIZE"],
        }.items():
            start = (held[f"{role}_ADDRESS"] - self.memory.ddr.address) % WINDOW_BYTES
            self.memory.check_flushed(role.lower(), slice(start, start + size))

    def _span(self, offset: int, size: int) -> slice:
        if offset % ALIGNMENT_BYTES or size % ALIGNMENT_BYTES or offset + size > len(self.memory.cpu):
            raise HardwareError(f"cache fault: {size:,} bytes at {offset:,} are no whole lines of the memory")
        return slice(offset, offset + size)

    def _allocate(self, size: int) -> int:
        self.free_memory()
        ddr = self.simulator.allocate(size, engine_writes=True)
        self._allocation.callback(ddr.free)
        file_bytes = -(-size // _FILE_STEP) * _FILE_STEP
        self._memory_file.unlink(missing_ok=True)
        with self._memory_file.open("w+b") as file:
            file.truncate(file_bytes)
            shared = np.frombuffer(mmap.mmap(file.fileno(), file_bytes), np.uint8)
        self.memory = CachedBuffer(ddr, shared[file_bytes - size :])
        return file_bytes

    def free_memory(self) -> None:
        self._allocation.close()
