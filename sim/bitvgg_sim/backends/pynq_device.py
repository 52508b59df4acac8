"""The `pynq-sim` back end: the board's driver and the real pynq package, on the Verilated RTL."""

from __future__ import annotations

import itertools
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import pynq
from pynq.buffer import PynqBuffer
from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
from pynq.pl_server.embedded_device import bit2bin
from pynqmetadata.frontends import Metadata

from bitvgg.runtime.bus import Buffer
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.overlay_files import DEFAULT_BITSTREAM, is_engine
from bitvgg.runtime.pynq_bus import PynqBus
from bitvgg_golden import BitvggError
from bitvgg_target.board import DEFAULT_BOARD, HIGH_DDR_ADDRESS, PROCESSORS, Board, named_board
from bitvgg_target.config import Config
from bitvgg_target.registers import WINDOW_BYTES, Control, Register

from . import verilator_bus
from .cache_model import CachedBuffer, CoherentBuffer
from .clock_registers import CLOCK_REGISTERS
from .simulated_bus import SimulatedBus
from .stand_in_overlay import write_stand_in

# The contiguous pool of the PYNQ images.
POOL_BYTES = 128 * 2**20
_ADDRESS_REGISTERS = [register for register in Register if register.name.endswith("_ADDRESS")]


class SimulatedDevice(pynq.Device):
    """A board, as pynq sees it, with `simulator` for its fabric and DDR. Making one makes it pynq's device.

    With `check_flushes` a start command over dirty cache lines is an error. Without, it gives wrong results.
    """

    name = "pynq-sim"

    def __init__(self, simulator: SimulatedBus, board: str | Board = DEFAULT_BOARD) -> None:
        self.board = named_board(board)
        self.arch = PROCESSORS[self.board.processor].machine
        super().__init__(self.name)
        self.capabilities = {"MEMORY_MAPPED": True}
        self.simulator = simulator
        if self.board.high_ddr_mib:
            # Linux may put its pool in either half of DDR, and the upper one is the harder.
            simulator.move_ddr(HIGH_DDR_ADDRESS // WINDOW_BYTES)
        self.check_flushes = True
        self.pool_bytes = POOL_BYTES
        # pynq's `allocate` cannot say so, and the simulator checks the engine's writes against it.
        self.engine_writes_next_buffer = True
        self.buffers: set[CachedBuffer] = set()
        self._written: dict[int, int] = {}
        self.timestamp = ""
        self._folder = tempfile.TemporaryDirectory(prefix="bitvgg-")
        self.folder = Path(self._folder.name)
        self.BS_FPGA_MAN = str(self.folder / "firmware")
        self.mapped_engine: dict[str, Any] | None = None
        self._engines: dict[int, dict[str, Any]] = {}
        self._clocks = CLOCK_REGISTERS[self.board.processor]
        self._clock_blocks = self._clocks.at_boot(self.board.pll_mhz)
        self.activate()

    def activate(self) -> None:
        pynq.Device.active_device = self
        # pynq 3.0.1 picks its clock driver by the CPU, and every version keeps the first device's.
        pynq.ps.CPU_ARCH = self.arch
        pynq.Clocks.device = self
        if "_real_instance" in vars(pynq.Clocks):
            del pynq.Clocks._real_instance

    def close(self) -> None:
        if getattr(pynq.Device, "_active_device", None) is self:
            del pynq.Device._active_device
        self.simulator.close()
        # pynq's objects keep a device until a full collection, and 32 bits have room for few DDR mappings.
        self.simulator.ddr = np.empty(0, np.uint8)
        self._folder.cleanup()

    def get_bitfile_metadata(self, bitfile_name: str, partial: bool = False) -> Any:
        bit2bin(Path(bitfile_name).read_bytes())
        parser = RuntimeMetadataParser(Metadata(input=Path(bitfile_name).with_suffix(".hwh")))
        if parser.family_ps != PROCESSORS[self.board.processor].core:
            raise BitvggError(
                f"wrong bitstream: {bitfile_name} is for a {parser.family_ps}, which the {self.board.name}"
                " lacks; name its board with --board"
            )
        return parser

    def shutdown(self) -> None:
        """pynq's own reads a board's FPGA manager, and acts on overlays that a board has loaded."""

    def download(self, bitstream: Any, parser: Any = None) -> None:
        cores = [core for core in parser.ip_dict.values() if is_engine(core["type"])]
        self._engines = {core["phys_addr"]: core for core in cores}
        self.simulator.pulse_reset()
        self.post_download(bitstream, parser, self.name)

    def mmap(self, base_addr: int, length: int) -> Any:
        if base_addr in self._clock_blocks:
            return self._clock_blocks[base_addr][: length // 4]
        # Of several engines, the one that was mapped last is simulated.
        self.mapped_engine = self._engines.get(base_addr)
        if not self.mapped_engine or length > self.mapped_engine["addr_range"]:
            raise HardwareError(f"nothing answers at {base_addr:#x}: a board would hang")
        return _Registers(self)

    def allocate(self, shape: Any, dtype: Any, cacheable: bool = False) -> Any:
        size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
        if size + sum(len(buffer.cpu) for buffer in self.buffers) > self.pool_bytes:
            raise RuntimeError("BO allocation failed")
        memory = self.simulator.allocate(size, engine_writes=self.engine_writes_next_buffer)
        buffer = CachedBuffer(memory) if cacheable else CoherentBuffer(memory)
        self.buffers.add(buffer)
        array = PynqBuffer(
            shape, dtype, buffer=buffer.cpu.data, device=self, device_address=buffer.ddr.address, bo=buffer
        )
        weakref.finalize(array, self._free, buffer).atexit = False
        return array

    def flush(self, bo: CachedBuffer, offset: int, ptr: int, size: int) -> None:
        bo.flush()

    def invalidate(self, bo: CachedBuffer, offset: int, ptr: int, size: int) -> None:
        bo.invalidate()

    def pause(self, seconds: float) -> None:
        """The RTL runs only while the driver waits for it."""
        self.simulator.wait(round(seconds * self._hertz()))

    def read_register(self, offset: int) -> int:
        # CLOCK_KHZ is a parameter that the RTL only reports, so one Verilator build serves every clock.
        if offset == Register.CLOCK_KHZ.offset and self.mapped_engine:
            return int(self.mapped_engine["parameters"]["CLOCK_KHZ"])
        return self.simulator.read(offset)

    def write_register(self, offset: int, value: int) -> None:
        self._written[offset] = value
        if offset == Register.CONTROL.offset and value & Control.START and self.check_flushes:
            # Only the buffers of this run: the CPU may be filling others.
            for buffer, register in itertools.product(self.buffers, _ADDRESS_REGISTERS):
                place = (self._written.get(register.offset, 0) - buffer.ddr.address) % WINDOW_BYTES
                if place < len(buffer.cpu):
                    buffer.check_flushed(register.name.lower().removesuffix("_address"))
        self.simulator.write(offset, value)

    def _hertz(self) -> float:
        return 1e6 * self.board.pll_mhz / self._clocks.divisor(self._clock_blocks)

    def _free(self, buffer: CachedBuffer) -> None:
        self.buffers.discard(buffer)
        buffer.ddr.free()


class _Registers:
    """The array of words behind an `MMIO`."""

    def __init__(self, device: SimulatedDevice) -> None:
        self._device = device

    def __getitem__(self, index: int) -> int:
        return self._device.read_register(4 * index)

    item = __getitem__

    def __setitem__(self, index: int, value: int) -> None:
        self._device.write_register(4 * index, int(value))


class SimulatedPynqBus(PynqBus):
    """The board's bus on `device`, which it closes at the end. Only the passing of time differs."""

    def __init__(self, device: SimulatedDevice, bitstream: Path, engine: str | None = None) -> None:
        self.device = device
        super().__init__(bitstream, device.pause, engine)

    def allocate(self, size: int, *, engine_writes: bool) -> Buffer:
        self.device.engine_writes_next_buffer = engine_writes
        return super().allocate(size, engine_writes=engine_writes)

    def clock_khz(self) -> int:
        # pynq has one set of clocks, and a process may have several of these devices.
        self.device.activate()
        return super().clock_khz()

    def close(self) -> None:
        super().close()
        self.device.close()


def connect(
    config: Config,
    bitstream: str | Path | None = None,
    engine: str | None = None,
    board: str | Path | Board = DEFAULT_BOARD,
) -> SimulatedPynqBus:
    """A real `bitstream` has its files parsed and its clock set, but the RTL that runs is `config`'s."""
    board = named_board(board)
    device = SimulatedDevice(verilator_bus.connect(config), board)
    try:
        overlay = Path(bitstream or write_stand_in(device.folder / DEFAULT_BITSTREAM, board=board))
        return SimulatedPynqBus(device, overlay, engine)
    except BitvggError:
        device.close()
        raise
