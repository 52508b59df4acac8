"""What every simulator offers the driver: the `Bus`, and ways to make its DDR misbehave."""

from abc import abstractmethod

from bitvgg.runtime.bus import Buffer, Bus
from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array
from bitvgg_target.registers import WINDOW_BYTES

from .protocol import DDR_BASE, DDR_BYTES, Fault, Operation

_PAGE = 4096
_POISON = 0xA5


class SimulatedBuffer(Buffer):
    """The CPU and the engine share one view. `pynq-sim` is the back end that models caches."""

    def __init__(self, bus: "SimulatedBus", offset: int, size: int) -> None:
        self._bus, self._offset = bus, offset
        self.address, self.data = bus.ddr_address + offset, bus.ddr[offset : offset + size]

    def flush(self) -> None:
        pass

    def invalidate(self) -> None:
        pass

    def free(self) -> None:
        if self._bus.allocations.pop(self._offset, None) is not None:
            self._bus.set_writable(self.address, 0)


class SimulatedBus(Bus):
    """`ddr` is the memory from `ddr_address` up, and `allocations` the size of each buffer by its offset."""

    def __init__(self, ddr: Array) -> None:
        self.ddr, self.ddr_address = ddr, DDR_BASE
        self.allocations: dict[int, int] = {}
        self._unsent_writable: list[tuple[int, int]] = []

    @abstractmethod
    def request(self, operation: Operation, first: int = 0, second: int = 0) -> int: ...

    def read(self, offset: int) -> int:
        return self.request(Operation.READ, offset)

    def write(self, offset: int, value: int) -> None:
        self._send_writable()
        self.request(Operation.WRITE, offset, value)

    def wait(self, cycles: int) -> None:
        self._send_writable()
        self.request(Operation.WAIT, min(cycles, 2**32 - 1))

    def set_writable(self, address: int, size: int) -> None:
        """Let the engine write there; a size of 0 withdraws that. Any other write stops the simulator.

        It is sent with the next write or wait, so that a finalizer may free a buffer at any moment.
        """
        self._unsent_writable.append((address % WINDOW_BYTES, size))

    def _send_writable(self) -> None:
        while self._unsent_writable:
            self.request(Operation.SET_WRITABLE, *self._unsent_writable.pop(0))

    def move_ddr(self, address_high: int) -> None:
        """Give every address of DDR these upper 32 bits, before anything is allocated."""
        self._send_writable()
        self.request(Operation.SET_WINDOW, address_high)
        self.ddr_address = address_high * WINDOW_BYTES + DDR_BASE

    def irq(self) -> bool:
        return bool(self.request(Operation.READ_IRQ))

    def set_stalls(self, percent: int) -> None:
        self.request(Operation.SET_STALLS, percent)

    def set_faults(self, faults: Fault) -> None:
        self.request(Operation.SET_FAULTS, faults)

    def pulse_reset(self) -> None:
        self.request(Operation.RESET)

    def allocate(self, size: int, *, engine_writes: bool) -> SimulatedBuffer:
        """First fit, with a page left free after each buffer, and filled with a value that is not zero."""
        offset = 0
        for start, length in sorted(self.allocations.items()):
            if offset + size + _PAGE <= start:
                break
            offset = (start + length + 2 * _PAGE - 1) // _PAGE * _PAGE
        if offset + size > DDR_BYTES:
            raise BitvggError(f"the simulated DDR has no room for {size:,} more bytes")
        self.allocations[offset] = size
        buffer = SimulatedBuffer(self, offset, size)
        buffer.data[:] = _POISON
        if engine_writes:
            self.set_writable(buffer.address, size)
        return buffer
