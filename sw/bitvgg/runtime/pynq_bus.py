"""The `pynq` back end: the driver's bus on a board, through `Overlay`, `MMIO` and `allocate`."""

from __future__ import annotations

import asyncio
import atexit
import fcntl
import os
import tempfile
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pynq

from bitvgg_golden import BitvggError
from bitvgg_target.registers import ADDRESS_BITS, Control, Register, Status

from ..signals import add_last_act, remove_last_act
from .bus import Buffer, Bus
from .engine import RESET_POLLS, WATCHDOG_CYCLES
from .errors import OverlayReplacedError
from .overlay_files import DEFAULT_BITSTREAM, choose_engine

# Linux wakes a sleeper up to about this late, and one small image takes less.
_SHORTEST_SLEEP_SECONDS = 200e-6
# Results this small are read faster past the cache than it is flushed and invalidated. Larger ones are not,
# since unpacking works byte by byte.
UNCACHED_BYTES = 256

# pynq's buffers store a `device`, and NumPy 2 gave every array a read-only attribute of that name.
if hasattr(np.ndarray, "device"):
    pynq.buffer.PynqBuffer.device = None

_buses_by_device: weakref.WeakValueDictionary[Any, PynqBus] = weakref.WeakValueDictionary()


def pause(seconds: float) -> None:
    deadline = time.perf_counter() + seconds
    if seconds > _SHORTEST_SLEEP_SECONDS:
        time.sleep(seconds - _SHORTEST_SLEEP_SECONDS)
    while time.perf_counter() < deadline:
        pass


class ContiguousBuffer(Buffer):
    def __init__(self, array: Any) -> None:
        # The array's own `flush` works these out afresh, which takes the ARM longer than a small flush does.
        self._array, self._device = array, array.device
        self._extent: tuple[Any, ...] = (array.bo, array.offset, array.virtual_address, array.nbytes)
        self.address, self.data = int(array.device_address), array.view(np.ndarray)

    def flush(self) -> None:
        self._device.flush(*self._extent)

    def invalidate(self) -> None:
        self._device.invalidate(*self._extent)

    def free(self) -> None:
        # pynq frees the memory with its last view. `freebuffer` would unmap it under any view that is left.
        self._array, self._extent, self.data = None, (), np.empty(0, np.uint8)


class UncachedBuffer(ContiguousBuffer):
    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass


class PynqBus(Bus):
    """Programs pynq's active device. It takes the board over from an older bus in this process, as when a
    notebook cell runs again, and refuses a board that another process is using."""

    _unlock: Callable[[], object]
    _registers: Any

    def __init__(
        self, bitstream: Path, pause: Callable[[float], None] = pause, engine: str | None = None
    ) -> None:
        engine = choose_engine(bitstream, engine)
        self._device, self._pause = _active_device(), pause
        if older := _buses_by_device.get(self._device):
            older._unlock()
        lock = _lock(self._device)
        stop = partial(_stop_for_good, weakref.ref(self), os.getpid())
        self._unlock = unlock = weakref.finalize(self, _let_go, lock, stop)
        # The lock goes with the process. A daemon thread may be running the engine when Python exits.
        unlock.atexit = False
        atexit.register(stop)
        add_last_act(stop)
        try:
            self._overlay = _program(self._device, bitstream)
            core = self._overlay.ip_dict.get(engine, {})
            if "phys_addr" not in core:
                raise BitvggError(f"wrong bitstream: the engine in {bitstream} has no address on the bus")
            self._registers = pynq.MMIO(int(core["phys_addr"]), 2**ADDRESS_BITS).array
            self._read_word: Callable[[int], int] = self._registers.item
            self._loaded_at = self._overlay.timestamp
            self._hertz = self.clock_khz() * 1000
        except BaseException:
            self._unlock()
            raise
        _buses_by_device[self._device] = self

    def read(self, offset: int) -> int:
        # `Overlay.is_loaded` and `MMIO.read`, without the calls.
        if self._device.timestamp != self._loaded_at:
            raise OverlayReplacedError
        return self._read_word(offset >> 2)

    def write(self, offset: int, value: int) -> None:
        if self._device.timestamp != self._loaded_at:
            raise OverlayReplacedError
        self._registers[offset >> 2] = value

    def allocate(self, size: int, *, engine_writes: bool) -> Buffer:
        cached = not engine_writes or size > UNCACHED_BYTES
        try:
            array = pynq.allocate((size,), np.uint8, target=self._device, cacheable=cached)
        except RuntimeError as error:
            raise BitvggError(
                f"the board has no {size / 2**20:.1f} MiB of contiguous memory free ({error});"
                " close other programs that use the FPGA, or reboot"
            ) from error
        return ContiguousBuffer(array) if cached else UncachedBuffer(array)

    def wait(self, cycles: int) -> None:
        self._pause(cycles / self._hertz)

    def clock_khz(self) -> int:
        return round(pynq.Clocks.fclk0_mhz * 1000)

    def close(self) -> None:
        self._unlock()

    def stop_for_good(self) -> None:
        """Linux is about to take the buffers back. No other thread can start the engine after this."""
        registers, self._registers = self._registers, {}
        if self.read(Register.STATUS.offset) & Status.BUSY:
            registers[Register.CONTROL.offset >> 2] = int(Control.ABORT)
            for _ in range(RESET_POLLS):
                self.wait(WATCHDOG_CYCLES // RESET_POLLS)
                if not self.read(Register.STATUS.offset) & Status.BUSY:
                    return


def connect(bitstream: str | Path | None = None, engine: str | None = None) -> PynqBus:
    return PynqBus(Path(bitstream or DEFAULT_BITSTREAM), engine=engine)


def _active_device() -> Any:
    if not hasattr(pynq.Device, "_active_device"):
        _find_devices()
    return pynq.Device.active_device


def _find_devices() -> None:
    # pynq would remember an earlier search that failed, for good.
    if getattr(pynq.Device, "_devices", None) == []:
        del pynq.Device._devices
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No devices found|There is no current event loop")
        # A device takes this thread's event loop. A new thread has none, and `asyncio.run` leaves none.
        try:
            asyncio.get_event_loop()
        except RuntimeError:
            asyncio.set_event_loop(asyncio.new_event_loop())
        try:
            devices = pynq.Device.devices
        except (RuntimeError, OSError) as error:
            raise BitvggError(f"pynq cannot open the FPGA: {error}") from error
    if not devices:
        raise BitvggError(
            "pynq finds no FPGA. On a board, run this in a root login shell (`sudo -i`), which sets"
            " XILINX_XRT; elsewhere, use --backend pynq-sim"
        )


def _lock(device: Any) -> int:
    descriptor = os.open(Path(device.BS_FPGA_MAN).parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise BitvggError(
            "another process has the board open; close its back end or notebook first"
        ) from None
    return descriptor


def _let_go(lock: int, stop: Callable[[], None]) -> None:
    atexit.unregister(stop)
    remove_last_act(stop)
    os.close(lock)


def _stop_for_good(reference: weakref.ref[PynqBus], owner: int) -> None:
    # A forked worker inherits the handlers, but its end is not the engine's.
    if (bus := reference()) and os.getpid() == owner:
        with suppress(BitvggError, OSError, ValueError):
            bus.stop_for_good()


@contextmanager
def _in_a_scratch_folder() -> Iterator[None]:
    """pynq writes `loaded.xclbin` into the current folder, which may be read-only or hold one already."""
    before = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        with tempfile.TemporaryDirectory(prefix="bitvgg-") as scratch:
            os.chdir(scratch)
            yield
    finally:
        os.fchdir(before)
        os.close(before)


def _program(device: Any, bitstream: Path) -> Any:
    try:
        # First: pynq finds the last overlay's buses in the state that the reset deletes.
        # That state may be damaged, or name a bitstream that is gone, which pynq 3.0.1 would open.
        with suppress(FileNotFoundError, ValueError):
            device.shutdown()
        # Or pynq reuses the description that it cached for the overlay before, with that one's clock.
        pynq.PL.reset()
        overlay = pynq.Overlay(str(bitstream.absolute()), download=False)
        with _in_a_scratch_folder():
            overlay.download()
        return overlay
    except BitvggError:
        raise
    except Exception as error:  # pynq's parsers fail on a damaged file with whatever they meet first
        cause = str(error) or type(error).__name__
        advice = "; run this as root" if isinstance(error, PermissionError) else ""
        raise BitvggError(f"pynq cannot load {bitstream}: {cause}{advice}") from error
