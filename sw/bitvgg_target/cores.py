"""The interfaces of the DSLX cores, and when a step reaches each of them."""

from dataclasses import dataclass
from enum import IntEnum

from .config import MAP_ADDRESS_BITS, TAPS, WEIGHT_ADDRESS_BITS, Config
from .isa import COORDINATE_BITS, SUM_SLOTS, THIRDS_BITS, Finish, Source
from .limits import ACCUMULATOR_BITS, ADDEND_BITS, DROPS, FACTOR_BITS, MULTIPLIER_BITS
from .record import Record, bits, part

# Registers between each function's inputs and its output. Its `pipeline` calls must mark exactly this many.
LATENCIES = {
    "locate": 2,
    "choose": 1,
    "count": 4,
    "scale": 2,
    "share": 0,
    "weigh": 1,
    "channelwise": 7,
    "accumulate": 0,
    "requantize": 6,
    "pool": 0,
    "pack": 0,
}

# Cycles after a step enters the conv core.
AT_BANKS = LATENCIES["locate"]
AT_ARRAY = AT_BANKS + 1 + 2 * LATENCIES["choose"]
AT_SCALE = AT_ARRAY + LATENCIES["count"]
AT_WEIGH = AT_SCALE + LATENCIES["scale"]
AT_ACCUMULATE = AT_WEIGH + LATENCIES["weigh"]
AT_POOL = AT_ACCUMULATE + 1 + LATENCIES["requantize"]
AT_RESULT = AT_POOL + 1

# A lane holds the next parameters while their step travels from weight RAM to its accumulator. So a step that
# reads new ones must come at least this many cycles after the step that finished reading the old ones.
PARAMETER_SPACING = AT_ACCUMULATE - AT_ARRAY

SLOT_BITS = SUM_SLOTS.bit_length() - 1
RISE_SHIFT = DROPS.step.bit_length() - 1


class Shared(IntEnum):
    """What the array's extra lane counts of each pair of input bits: see count.x."""

    DIFFERENT = 0
    BOTH = 1
    EITHER = 2


class Term(IntEnum):
    """What a lane adds to its sum."""

    NOTHING = 0
    LOW_PLANE = 1
    HIGH_PLANE = 2
    CHANNEL = 3


@dataclass
class Position(Record):
    """Where a step reads."""

    source: Source = part(Source)
    y: int = bits(THIRDS_BITS)
    x: int = bits(THIRDS_BITS)
    word: int = bits(COORDINATE_BITS)
    form: int = bits(2)
    taps: int = bits(TAPS)  # those in the kernel


@dataclass
class Location(Record):
    addresses: int = bits(TAPS * MAP_ADDRESS_BITS)  # bank 0 lowest
    # For each tap, the bank row that it reads; and the bank column, or 3 for the pad code.
    rows: int = bits(2 * TAPS)
    columns: int = bits(2 * TAPS)
    starts_inside: int = bits(1)  # the first tap's pixel is no padding


@dataclass
class Step(Record):
    """What a step does with its nine words."""

    weight_address: int = bits(WEIGHT_ADDRESS_BITS)
    is_parameters: int = bits(1)  # the tile holds the next group's parameters; nothing is summed
    pad_byte: int = bits(8)
    input_bits_log2: int = bits(2)
    shared: int = bits(2)
    plane: int = bits(3)
    channelwise: int = bits(1)
    quarter: int = bits(2)
    first: int = bits(1)  # start new sums
    resume: int = bits(1)  # from those in `slot`, and not from the bias
    slot: int = bits(SLOT_BITS)
    last: int = bits(1)  # send the sums to the pool
    skip_padding: int = bits(1)
    last_of_pool: int = bits(1)  # send the pool's codes on
    finish: Finish = part(Finish)


@dataclass
class LaneControl(Record):
    """One cycle of a lane. Each field belongs to the step that is then at its stage."""

    keep_parameters: int = bits(1)
    input_bits_log2: int = bits(2)
    shift: int = bits(2)
    read_slot: int = bits(SLOT_BITS)
    use_parameters: int = bits(1)
    add: int = bits(1)
    term: int = bits(2)
    first: int = bits(1)
    resume: int = bits(1)
    write: int = bits(1)
    write_slot: int = bits(SLOT_BITS)


@dataclass
class ChannelParameters(Record):
    """The first three are in two's complement."""

    multiplier: int = bits(MULTIPLIER_BITS)
    addend: int = bits(ADDEND_BITS)
    bias: int = bits(ACCUMULATOR_BITS)  # that a sum starts from
    rise: int = bits(
        len(DROPS).bit_length() - 1
    )  # joins the addend, at RISE_SHIFT, unless the sum is negative
    shift: int = bits(3)  # which of SHIFTS
    ties: int = bits(1)  # where every dropped bit equals `parity`, so does the code's lowest
    parity: int = bits(1)
    minimum: int = bits(1)  # pool by minimum


@dataclass
class Code(Record):
    code: int = bits(8)
    minimum: int = bits(1)


RECORDS: tuple[type[Record], ...] = (Position, Location, Step, LaneControl, ChannelParameters, Code)


def parameter_tiles(config: Config) -> int:
    """Tiles that one group's parameters take. Each gives every lane an equal slice, the lowest bits first."""
    return -(-config.lanes * ChannelParameters.width() // config.tile_bits)


def parameter_repeats_log2(config: Config) -> int:
    return _repeats_log2(config, config.lanes * ChannelParameters.width())


def factor_repeats_log2(config: Config) -> int:
    """Of a CHANNELWISE tile. From bit 0 it has, for each channel of a quarter, a factor for each tap."""
    return _repeats_log2(config, config.word_bytes * TAPS * FACTOR_BITS)


def _repeats_log2(config: Config, used_bits: int) -> int:
    """What fills only a half or a quarter of a tile needs no more than that from DDR."""
    return sum(used_bits <= config.tile_bits >> halvings for halvings in (1, 2))
