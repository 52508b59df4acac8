"""What passes between a C program and the simulator, in the form of `protocol.REQUEST` and `REPLY`."""

from enum import IntEnum


class HostCall(IntEnum):
    """From the program. Offsets count from the start of its memory."""

    READ = 0  # offset; replies with the value
    WRITE = 1  # offset, value
    WAIT = 2  # cycles
    WAIT_FOR_INTERRUPT = 3  # the most cycles
    FLUSH = 4  # offset, bytes
    INVALIDATE = 5  # offset, bytes
    ALLOCATE = 6  # bytes, in place of any earlier memory; replies with the size of the file that they end
    ADDRESS = 7  # a shift; replies with those 32 bits of the memory's address
    HAS_INTERRUPT = 8
    WRITABLE = 9  # offset, bytes: all that the engine may write to
    SEND = 10  # so many bytes follow the reply
    IDLE = 11  # whether the last command met a hardware failure; the reply is the next


class Command(IntEnum):
    """To server.c. Three arguments follow, and then the data."""

    LOAD = 0  # the executable's bytes, slots, traced
    RUN = 1  # the first slot, images
