"""The driver's bus to an ECP5 board on a serial port. A flush sends only what the board lacks."""

import os
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_target.ecp5_board import DEFAULT_ECP5_BOARD, named_ecp5_board
from bitvgg_target.memory_timing import MemoryTiming
from bitvgg_target.registers import ALIGNMENT_BYTES, Interrupt, Register, aligned
from bitvgg_target.serial_link import ENGINE_BASE, LINK_BASE, MEMORY_BASE, PAUSE_BITS, LinkRegister

from ..progress import progress_bar
from .bus import Buffer, Bus
from .errors import HardwareError
from .serial_port import SerialPort, known_ports

_LINE = ALIGNMENT_BYTES
_LONGEST_PAUSE = 2**PAUSE_BITS - 1
# The driver expects the cycles of a Zynq's DDR. The interrupt ends a pause, so a long one costs nothing.
_PAUSE_MARGIN = 8


class SerialBuffer(Buffer):
    def __init__(self, bus: "SerialBus", offset: int, size: int, engine_writes: bool) -> None:
        self._bus, self._offset, self._engine_writes = bus, offset, engine_writes
        lines = slice(offset // _LINE, (offset + aligned(size)) // _LINE)
        self._held, self._is_known = bus.held[lines], bus.is_known[lines]
        self._lines = self._held.copy()
        self.address, self.data = MEMORY_BASE + offset, self._lines.reshape(-1)[:size]
        # What the engine will overwrite needs sending only where the host changes it.
        self._is_known |= engine_writes

    def flush(self) -> None:
        stale = ~self._is_known | (self._lines != self._held).any(axis=1)
        edges = np.flatnonzero(np.diff(stale, prepend=False, append=False)).tolist()
        with _transfer("Sending to the board", int(stale.sum()) * _LINE) as bar:
            for start, stop in zip(edges[::2], edges[1::2], strict=True):
                words = self._lines[start:stop].reshape(-1).view("<u4")
                self._bus.port.write(self.address + start * _LINE, words, bar.update)
        self._held[:], self._is_known[:] = self._lines, True

    def invalidate(self) -> None:
        with _transfer("Reading from the board", self._lines.size) as bar:
            words = self._bus.port.read(self.address, self._lines.size // 4, bar.update)
        self._held[:] = self._lines[:] = words.view(np.uint8).reshape(-1, _LINE)

    def free(self) -> None:
        if self._bus.allocations.get(self._offset) is self:
            self._is_known &= not self._engine_writes
            del self._bus.allocations[self._offset]


def _transfer(title: str, size: int) -> AbstractContextManager[Any]:
    return progress_bar(desc=title, total=size, unit="B", unit_scale=True, leave=False, delay=0.3)


class SerialBus(Bus):
    """`held` is what the SDRAM holds, line by line, where `is_known` says so. It outlives the buffers."""

    def __init__(self, port: SerialPort, memory: MemoryTiming) -> None:
        self.port, self.memory = port, memory
        self.held = np.zeros((port.memory_bytes // _LINE, _LINE), np.uint8)
        self.is_known = np.zeros(len(self.held), bool)
        self.allocations: dict[int, SerialBuffer] = {}
        self._memory_works = False

    def read(self, offset: int) -> int:
        return int(self.port.read(ENGINE_BASE + offset, 1)[0])

    def write(self, offset: int, value: int) -> None:
        self._write_word(ENGINE_BASE + offset, value)

    def wait(self, cycles: int) -> None:
        """The board keeps the time: it answers the next read after a pause, or once the run has ended."""
        self.write(Register.INTERRUPT_ENABLE.offset, int(Interrupt.DONE | Interrupt.ERROR))
        for left in range(cycles * _PAUSE_MARGIN, 0, -_LONGEST_PAUSE):
            self._write_word(LINK_BASE + 4 * LinkRegister.PAUSE, min(left, _LONGEST_PAUSE))
            if left > _LONGEST_PAUSE and self.read(Register.INTERRUPT_PENDING.offset):
                break

    def allocate(self, size: int, *, engine_writes: bool) -> SerialBuffer:
        # Not earlier: until the driver has stopped it, the engine may be writing for another program.
        if not self._memory_works:
            self._test_memory()
        size, offset = max(size, 1), 0
        for start, buffer in sorted(self.allocations.copy().items()):
            if offset + size <= start:
                break
            offset = start + aligned(len(buffer.data))
        if offset + size > self.port.memory_bytes:
            mib = self.port.memory_bytes // 2**20
            raise BitvggError(f"the board's {mib} MiB of SDRAM have no room for {size:,} more bytes")
        buffer = self.allocations[offset] = SerialBuffer(self, offset, size, engine_writes)
        return buffer

    def close(self) -> None:
        self.port.close()

    def _write_word(self, address: int, value: int) -> None:
        self.port.write(address, np.array([value], np.uint32))

    def _test_memory(self) -> None:
        """Each address wire and each data wire, so that a bad chip is not taken for a wrong engine."""
        offsets = [0, *(1 << bit for bit in range(2, self.port.memory_bytes.bit_length() - 1))]
        patterns = [(0x9E3779B1 * (number + 1)) % 2**32 for number in range(len(offsets))]
        for offset, pattern in zip(offsets, patterns, strict=True):
            self._write_word(MEMORY_BASE + offset, pattern)
        for offset, pattern in zip(offsets, patterns, strict=True):
            if (found := int(self.port.read(MEMORY_BASE + offset, 1)[0])) != pattern:
                raise HardwareError(
                    f"the board's SDRAM does not work: {pattern:#010x} at byte {offset:#x} came back as"
                    f" {found:#010x}; check the board file's chip, or build for a slower clock"
                )
        self._memory_works = True


def connect(
    port: str | os.PathLike[str] | None = None, board: str | os.PathLike[str] = DEFAULT_ECP5_BOARD
) -> SerialBus:
    if not port:
        raise BitvggError(
            f"the serial back end needs the board's port, as in --port /dev/ttyUSB0; {known_ports()}"
        )
    chosen = named_ecp5_board(board)
    return SerialBus(SerialPort(os.fspath(port), chosen.baud), chosen.memory)
