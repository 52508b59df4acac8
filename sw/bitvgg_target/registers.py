"""The AXI4-Lite register map. Every access is answered OKAY; an unknown address reads as zero.

Registers are written whole. While the engine is busy they ignore writes, except `CONTROL` and the interrupt's
two, which are 0 after a reset. The address registers hold the lower 32 bits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntFlag

from bitvgg_golden import BitvggError

from .record import Record, bits

IDENTITY = int.from_bytes(b"BVGG", "big")
ADDRESS_BITS = 12
# Buffers and strides are multiples of one whole burst, so no burst crosses a 4 KiB boundary.
ALIGNMENT_BYTES = 128
PROFILE_ENTRIES = 256
# The address registers are offsets into one window of this size, which ADDRESS_HIGH picks.
WINDOW_BYTES = 2**32


@dataclass(frozen=True)
class _Entry:
    offset: int
    access: str
    meaning: str


class Register(_Entry, Enum):
    IDENTITY = 0x00, "R", "`BVGG` in ASCII"
    VERSION = 0x04, "R", "Version of the instruction set and of this map"
    LANES = 0x08, "R", "Output channels computed at once"
    MAP_DEPTH = 0x0C, "R", "Words in each map bank"
    WEIGHT_DEPTH = 0x10, "R", "Tiles in weight RAM"
    CLOCK_KHZ = 0x14, "R", "The clock that the design was built for"
    CONTROL = 0x18, "W", "`Control` bits"
    STATUS = 0x1C, "R", "`Status` bits"
    LAYER = 0x20, "R", "The oldest unfinished layer; it keeps its value when a run stops"
    CYCLES_LOW = 0x24, "R", "Cycles from the start command until DDR acknowledged the last score"
    CYCLES_HIGH = 0x28, "R", "Their upper 32 bits"
    INTERRUPT_ENABLE = 0x2C, "RW", "The `Interrupt` bits that drive the `irq` pin"
    INTERRUPT_PENDING = 0x30, "RW", "`Interrupt` bits. Writing a 1 clears one, and a start clears both"
    PROGRAM_ADDRESS = 0x40, "RW", "The first instruction"
    PROGRAM_LENGTH = 0x44, "RW", "Instructions in the program, at least 1"
    IMAGES = 0x48, "RW", "Times to run the program, at least 1"
    CONSTANTS_ADDRESS = 0x4C, "RW", "Weights and input tables"
    INPUT_ADDRESS = 0x50, "RW", "The first image"
    INPUT_STRIDE = 0x54, "RW", "Bytes between images"
    OUTPUT_ADDRESS = 0x58, "RW", "The first image's results"
    OUTPUT_STRIDE = 0x5C, "RW", "Bytes between results, and the bound on each image's writes"
    SCRATCH_ADDRESS = 0x60, "RW", "Room for maps that do not fit on chip"
    SCRATCH_SIZE = 0x64, "RW", "The bound on writes there, in bytes"
    WATCHDOG = 0x68, "RW", "Cycles without progress that stop a run"
    ADDRESS_HIGH = 0x6C, "RW", "The upper 32 bits of every address in DDR"
    PROFILE = 0x400, "R", "256 words: a running total of the cycles spent in each layer"

    __hash__ = Enum.__hash__


class Control(IntFlag):
    START = 1
    ABORT = 2


class Status(IntFlag):
    BUSY = 1
    DONE = 2
    READ_ERROR = 4
    WRITE_ERROR = 8
    OUT_OF_BOUNDS = 16
    TIMED_OUT = 32
    READS_PENDING = 64
    WRITES_PENDING = 128


class Interrupt(IntFlag):
    """How a run ended. An abort raises neither."""

    DONE = 1
    ERROR = 2


_BLOCK_BITS = 33 - ALIGNMENT_BYTES.bit_length()


@dataclass
class Settings(Record):
    """The registers that a run reads, as the RTL carries them. Addresses and sizes count aligned blocks."""

    program_address: int = bits(_BLOCK_BITS)
    program_length: int = bits(32)
    images: int = bits(32)
    constants_address: int = bits(_BLOCK_BITS)
    input_address: int = bits(_BLOCK_BITS)
    input_stride: int = bits(_BLOCK_BITS)
    output_address: int = bits(_BLOCK_BITS)
    output_stride: int = bits(_BLOCK_BITS)
    scratch_address: int = bits(_BLOCK_BITS)
    scratch_size: int = bits(_BLOCK_BITS)


def address_high(buffers: Iterable[tuple[int, int]]) -> int:
    """ADDRESS_HIGH for a run on these buffers, each (address, bytes)."""
    ends = [end for address, size in buffers for end in (address, address + max(size, 1) - 1)]
    if min(ends) // WINDOW_BYTES != max(ends) // WINDOW_BYTES:
        raise BitvggError(
            f"the buffers reach from {min(ends):#x} to {max(ends):#x}, but a run's addresses must all have"
            " the same upper 32 bits"
        )
    return min(ends) // WINDOW_BYTES


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
