"""What the driver needs from a board or a simulator."""

from abc import ABC, abstractmethod

from bitvgg_golden.maps import Array
from bitvgg_target.memory_timing import ZYNQ_DDR, MemoryTiming


class Buffer(ABC):
    """Contiguous memory that the engine sees at `address`, a multiple of 128. `data` is the CPU's view."""

    address: int
    data: Array

    @abstractmethod
    def flush(self) -> None:
        """Make the CPU's writes visible to the engine."""

    @abstractmethod
    def invalidate(self) -> None:
        """Make the engine's writes visible to the CPU."""

    @abstractmethod
    def free(self) -> None: ...


class Bus(ABC):
    memory: MemoryTiming = ZYNQ_DDR

    @abstractmethod
    def read(self, offset: int) -> int: ...

    @abstractmethod
    def write(self, offset: int, value: int) -> None: ...

    @abstractmethod
    def allocate(self, size: int, *, engine_writes: bool) -> Buffer:
        """`size` bytes. A simulator reports any write outside the buffers that have `engine_writes`."""

    @abstractmethod
    def wait(self, cycles: int) -> None:
        """Let about that many of the engine's cycles pass."""

    @abstractmethod
    def close(self) -> None: ...

    def clock_khz(self) -> int | None:
        """The clock that the engine really gets, where that has a meaning."""
        return None
