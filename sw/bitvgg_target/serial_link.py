"""What the host sees through an ECP5 system's serial port.

The bridge is LiteX's UARTBone: a command, a count of words and a word address, then the words, all
big-endian. It has no check of its own, so the system keeps a CRC-32 of every access that it has made, and
the host keeps one of every access as it meant or saw it.
"""

from enum import IntEnum

# Byte addresses.
MEMORY_BASE = 0x4000_0000
ENGINE_BASE = 0x8000_0000
LINK_BASE = 0x9000_0000

LINK_IDENTITY = int.from_bytes(b"BVLK", "big")
LINK_VERSION = 1
# An access enters the checksum as two little-endian words: its word address, with this bit for a write,
# and its data.
WRITE_BIT = 31
PAUSE_BITS = 22
# The bridge queues this many bytes while it answers, waits for SDRAM, or pauses.
QUEUE_BYTES = 2048


class LinkRegister(IntEnum):
    """By word, from LINK_BASE."""

    IDENTITY = 0
    VERSION = 1
    MEMORY_BYTES = 2
    CHECKSUM = 3  # of all accesses before this one
    PAUSE = 4  # the bridge takes no byte for the cycles written here, or until the engine interrupts
