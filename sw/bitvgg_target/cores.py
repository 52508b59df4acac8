"""The interfaces of the DSLX cores, and when a step reaches each of them."""

from dataclasses import dataclass

from .config import MAP_ADDRESS_BITS, TAPS, WEIGHT_ADDRESS_BITS, Config
from .isa import COORDINATE_BITS, PLACE_BITS, SUM_SLOTS, THIRDS_BITS, Finish, Source
from .limits import ACCUMULATOR_BITS, ADDEND_BITS, DROPS, MULTIPLIER_BITS
from .record import Record, bits, part

# Registers between each function's inputs and its output. Its `pipeline` calls must mark exactly this many.
LATENCIES = {
    "locate": 2,
    "choose": 1,
    "deal": 1,
    "count": 4,
    "scale": 1,
    "fold": 1,
    "share": 1,
    "weigh": 1,
    "unpack": 0,
    "channelwise": 6,
    "accumulate": 0,
    "requantize": 6,
    "pool": 0,
    "pack": 0,
    "add": 5,
    "gather": 0,
}

# Cycles after a step enters the conv core.
AT_BANKS = LATENCIES["locate"]
AT_ARRAY = AT_BANKS + 1 + LATENCIES["choose"] + LATENCIES["deal"]
AT_SCALE = AT_ARRAY + LATENCIES["count"]
AT_FOLD = AT_SCALE + LATENCIES["scale"]
AT_WEIGH = AT_FOLD + LATENCIES["fold"]
AT_ACCUMULATE = AT_WEIGH + LATENCIES["weigh"]
AT_POOL = AT_ACCUMULATE + 1 + LATENCIES["requantize"]
AT_RESULT = AT_POOL + 1
ADD_LATENCY = LATENCIES["add"]
# Words that may be on their way from the adder. More than the round trip.
QUEUED_SUMS = 16

# A lane holds the next parameters while their step travels from weight RAM to its accumulator. So a step that
# reads new ones must come at least this many cycles after the step that finished reading the old ones.
PARAMETER_SPACING = AT_ACCUMULATE - AT_ARRAY

SLOT_BITS = SUM_SLOTS.bit_length() - 1
RISE_SHIFT = DROPS.step.bit_length() - 1
COARSE_BITS = 4

# A channel's factors, in signed bits: the first tap's, then the others'. A tile gives it room for more.
WIDE_FACTOR_BITS = 22
NARROW_FACTOR_BITS = 10
CHANNEL_BITS = 144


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
class SharedCount(Record):
    """What the array's extra lane counts of each pair of input bits: see count.x."""

    both: int = bits(1)
    neither: int = bits(1)
    first_copy: int = bits(1)  # only in the first column of taps


@dataclass
class StepControl(Record):
    """What a step does with its nine words."""

    weight_address: int = bits(WEIGHT_ADDRESS_BITS)
    is_parameters: int = bits(1)  # the tile holds the next group's parameters; nothing is summed
    same_words: int = bits(1)  # as the last step's, so that the banks are free
    pad_byte: int = bits(8)
    input_bits_log2: int = bits(2)
    digits: int = bits(8)  # which digit of each byte goes to each quarter of the array
    place: int = bits(PLACE_BITS)  # what the array's count is worth
    folds_log2: int = bits(2)
    shared: SharedCount = part(SharedCount)
    shared_factor: int = bits(PLACE_BITS)
    channelwise: int = bits(1)
    times_kept: int = bits(1)  # the second tap's factor is the code kept for this slot and quarter
    quarter: int = bits(2)
    first: int = bits(1)  # start new sums
    resume: int = bits(1)  # from those in `slot`, and not from the bias
    slot: int = bits(SLOT_BITS)
    ends_sum: int = bits(1)  # keep the sums in `slot`
    last: int = bits(1)  # send them to the pool
    skip_padding: int = bits(1)
    last_of_pool: int = bits(1)  # send the pool's codes on
    finish: Finish = part(Finish)


@dataclass
class LaneControl(Record):
    """One cycle of a lane. Each field belongs to the step that is then at its stage."""

    keep_parameters: int = bits(1)
    input_bits_log2: int = bits(2)
    place: int = bits(PLACE_BITS)
    read_slot: int = bits(SLOT_BITS)
    use_parameters: int = bits(1)
    add: int = bits(1)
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
    coarse: int = bits(1)  # the sum first loses COARSE_BITS, and the next bit is set unless all were zero
    ties: int = bits(1)  # where every dropped bit equals `parity`, so does the code's lowest
    parity: int = bits(1)
    minimum: int = bits(1)  # pool by minimum


@dataclass
class Code(Record):
    code: int = bits(8)
    minimum: int = bits(1)


RECORDS: tuple[type[Record], ...] = (
    Position,
    Location,
    SharedCount,
    StepControl,
    LaneControl,
    ChannelParameters,
    Code,
)


def parameter_tiles(config: Config) -> int:
    """Tiles that a group's parameters take, or its factors for nine taps: CHANNEL_BITS for each lane.

    Each tile of parameters gives every lane an equal slice, the lowest bits first. Factors lie lane by lane.
    """
    return -(-config.lanes * CHANNEL_BITS // config.tile_bits)


def parameter_repeats_log2(config: Config) -> int:
    """What fills only half of a tile needs no more than that from DDR."""
    return int(2 * config.lanes * CHANNEL_BITS <= config.tile_bits)
