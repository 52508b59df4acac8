"""How the driver talks to a simulator process: requests and replies on two pipes, and DDR in a shared file.

A request is an `Operation` and two arguments, and each gets one reply. All are little-endian 32-bit words.
"""

import struct
from enum import IntEnum, IntFlag

REQUEST = struct.Struct("<III")
REPLY = struct.Struct("<I")

# Not zero, so that a lost upper address bit shows.
DDR_BASE = 0x1000_0000
DDR_BYTES = 0x3000_0000
# The simulated DDR answers after this many cycles, and each data channel rests for one cycle after so many
# beats in a row. That is about what a Zynq's HP port does at 100 MHz.
DDR_LATENCY = 40
BEATS_BETWEEN_RESTS = 3


class Operation(IntEnum):
    READ = 0  # offset; replies with the value
    WRITE = 1  # offset, value
    WAIT = 2  # cycles
    SET_STALLS = 3  # the percentage of cycles on which each channel pauses
    SET_FAULTS = 4  # Fault bits
    RESET = 5  # pulses aresetn
    SET_WRITABLE = 6  # lower 32 address bits, bytes (0 withdraws it); any other write stops the simulator
    WRITE_LOW_BYTE = 7  # offset, value
    RECORD = 8  # layer, most cycles; the C++ harness, when built with tracing, then writes a waveform
    READ_IRQ = 9  # replies with the pin
    SET_WINDOW = 10  # the upper 32 bits of the addresses at which DDR answers


class Fault(IntFlag):
    """Ways for the simulated DDR to misbehave."""

    NONE = 0
    STALL_READS = 1
    STALL_WRITES = 2
    REFUSE_READS = 4
    REFUSE_WRITES = 8
    STALL_WRITE_DATA = 16
