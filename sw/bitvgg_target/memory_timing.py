"""How fast a board's memory serves the engine, in the engine's cycles."""

from dataclasses import dataclass

from .config import BEAT_BYTES


@dataclass(frozen=True)
class MemoryTiming:
    """`latency` runs from a read's request to its first beat, and `write_latency` from a write's last beat to
    its answer. Where the memory `is_shared`, reads and writes take turns on the same wires.
    """

    latency: float
    write_latency: float
    cycles_per_beat: float
    is_shared: bool = False


# A Zynq's HP port at 100 MHz answers after about this many cycles, and moves three beats in four.
ZYNQ_DDR = MemoryTiming(40, 40, 4 / 3)


def litedram_sdram(bits: int) -> MemoryTiming:
    """A word a cycle, less what refreshes and changes of row take. Fitted to `soc-sim`, at 16 bits."""
    return MemoryTiming(16, 12, 1.04 * 8 * BEAT_BYTES / bits, is_shared=True)
