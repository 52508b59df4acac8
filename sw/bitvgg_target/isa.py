"""The instruction set. A program is a list of 32-byte instructions in DDR, run once for each image.

Three units work side by side: the loader (LOAD_*), the walker (COMPUTE) and the writer (STORE). Instructions
start in order, each when its own unit is free and its `wait_*` flags are met; a WALK or a RESIDUAL waits
for nothing. A `last_*` field is a count less one.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .config import BEAT_BYTES, MAP_ADDRESS_BITS, TAPS, WEIGHT_ADDRESS_BITS
from .record import Record, bits, part

# Raised whenever a program or a driver for one version would misbehave on another.
ENGINE_VERSION = 4
INSTRUCTION_BEATS = 4
INSTRUCTION_BYTES = INSTRUCTION_BEATS * BEAT_BYTES
OFFSET_BITS = 29
RUN_BITS = 22
COUNT_BITS = 10
# The most rows, columns or words of one buffer or block.
MAX_EXTENT = 2**COUNT_BITS
# A row or column of a buffer, moved past its padding; and the same as `thirds`.
COORDINATE_BITS = COUNT_BITS + 1
THIRDS_BITS = COORDINATE_BITS + 1
# Sums that can wait in the lanes for a later COMPUTE to resume them.
SUM_SLOTS = 32
# Results that may be in flight. More than the round trip, so that credits never slow a steady stream.
RESULT_CREDITS = 32
TABLE_ENTRIES = 256
# The writer has a table for each word of a group, or else room for so many layers' tables.
RESULT_TABLES = 4
# Of a weight's greatest place value, and of what the shared lane is multiplied by.
PLACE_BITS = 9
# Words of a residual that may be read before the writer has added them.
RESIDUAL_WORDS = 64
# An addition's factors and its addend are signed, with so many bits after the point and in all.
ADDITION_SHIFT = 21
ADDITION_FACTOR_BITS = 25
ADDITION_SUM_BITS = 35


def thirds(number: int) -> int:
    """The quotient by three above the remainder: a pixel's block and its bank, with no division on chip."""
    return number // 3 << 2 | number % 3


class Opcode(IntEnum):
    END = 0
    LOAD_MAP = 1
    LOAD_WEIGHTS = 2
    LOAD_TABLE = 3
    WALK = 4
    COMPUTE = 5
    STORE = 6
    RESIDUAL = 7


class Region(IntEnum):
    """The DDR buffers. INPUT and OUTPUT move on with each image. Only OUTPUT and SCRATCH can be written."""

    CONSTANTS = 0
    INPUT = 1
    OUTPUT = 2
    SCRATCH = 3


class Form(IntEnum):
    """What a step's nine taps read. Words run down the taps' rows first, from a multiple of three."""

    SQUARE = 0  # one word of 3×3 pixels
    ROW = 1  # three words of 1×3 pixels
    PIXEL = 2  # nine words of one pixel
    TRIPLE = 3  # three words of one pixel, three times over: one copy for a plane, and two for the next


class Arithmetic(IntEnum):
    """How nine words are multiplied. The first two use the array, and the others DSPs."""

    PLANES = 0  # a step for each plane of the weights, with a tile of its own
    DIGITS = (
        1  # bytes by bytes: each digit takes the even planes' tile, then the odd; a TRIPLE has both in one
    )
    CHANNELWISE = 2  # a quarter of the lanes multiply their own channel by factors
    PRODUCT = 3  # the same, but the second tap's factor is the code that the last COMPUTE read for this sum


@dataclass
class Transfer(Record):
    """Bytes in DDR, as planes of runs. Only a load may start or end inside a beat."""

    region: int = bits(2)
    offset: int = bits(OFFSET_BITS)
    last_byte: int = bits(RUN_BITS)
    last_run: int = bits(COUNT_BITS)
    run_stride: int = bits(24)
    last_plane: int = bits(COUNT_BITS)
    plane_stride: int = bits(24)


@dataclass
class Block(Record):
    """Words in the map banks, in the order groups, rows, columns, words.

    Word w of pixel (y, x) is in bank ((y + w) mod 3, (x + w // 3) mod 3), at the buffer's address plus
    `(y // 3) * row_stride + (x // 3) * column_stride + w`. So each `Form` reads every bank once.
    """

    last_group: int = bits(COUNT_BITS)
    last_row: int = bits(COUNT_BITS)
    last_column: int = bits(COUNT_BITS)
    last_word: int = bits(COUNT_BITS)
    row_stride: int = bits(MAP_ADDRESS_BITS)
    column_stride: int = bits(MAP_ADDRESS_BITS)
    # Of the first word: its address, y mod 3, x mod 3, and `thirds(w % 9)`.
    address: int = bits(MAP_ADDRESS_BITS)
    row_phase: int = bits(2)
    column_phase: int = bits(2)
    word_phase: int = bits(4)

    @property
    def pixels(self) -> int:
        """Of all the groups."""
        return (self.last_group + 1) * (self.last_row + 1) * (self.last_column + 1)


@dataclass
class Hop(Record):
    """How far apart a block's rows, or its columns, lie.

    Each is `turn` banks on from the last. Its address is `jump` further, or the block's stride if that turn
    passes the third bank. Neighbours have a turn of one, and no jump.
    """

    turn: int = bits(2)
    jump: int = bits(MAP_ADDRESS_BITS)


@dataclass
class Instruction(Record):
    opcode: int = bits(3)
    layer: int = bits(8)  # for time-outs and the cycle profile
    wait_loader: int = bits(1)
    wait_walker: int = bits(1)
    wait_writer: int = bits(1)
    wait_stores: int = bits(1)  # until DDR has acknowledged every write


def _always(opcode: Opcode) -> Any:
    return field(default=opcode, metadata={"width": 3})


@dataclass
class End(Instruction):
    """Waits for everything, then moves the input and output regions on to the next image."""

    opcode: int = _always(Opcode.END)


@dataclass
class Move(Instruction):
    """What the instructions that reach DDR share."""

    transfer: Transfer = part(Transfer)


@dataclass
class LoadMap(Move):
    """A stored map has a word in each beat. In the input, each pixel's bytes follow those of the last."""

    opcode: int = _always(Opcode.LOAD_MAP)
    block: Block = part(Block)
    is_input: int = bits(1)  # each byte of a word goes through its own input table
    last_byte: int = bits(3)  # of the last word of an input pixel
    fill: int = bits(8)  # the code for the rest of that word


@dataclass
class LoadWeights(Move):
    """Tiles of parameters, then of weights. DDR may hold a half or a quarter of each, to be repeated."""

    opcode: int = _always(Opcode.LOAD_WEIGHTS)
    address: int = bits(WEIGHT_ADDRESS_BITS)
    parameter_tiles: int = bits(WEIGHT_ADDRESS_BITS)
    repeats_log2: int = bits(2)  # of the weights


@dataclass
class LoadTable(Move):
    """A table has a beat for each entry, with a code for each byte of a word.

    The writer's tables are filled one after another from `table`, while no STORE uses any of them.
    """

    opcode: int = _always(Opcode.LOAD_TABLE)
    for_results: int = bits(1)  # and not for the input
    table: int = bits(2)


@dataclass
class Finish(Record):
    """How a requantized value becomes a code."""

    top_code: int = bits(8)
    bottom_code: int = bits(8)
    unclamped: int = bits(1)  # keep the low byte: four such channels make a score
    bits_log2: int = bits(2)  # of a stored code: 1, 2 or 3


@dataclass
class Walk(Instruction):
    """The loops that make one result, for every COMPUTE until the next WALK. From the outside in:

    the pool's rows and columns; then for each of those sums, the kernel's rows and columns, words and planes.
    """

    opcode: int = _always(Opcode.WALK)
    # Between results and between a pool's sums, in `thirds` of source pixels.
    row_hop: int = bits(THIRDS_BITS)
    column_hop: int = bits(THIRDS_BITS)
    pool_row_hop: int = bits(3)
    pool_column_hop: int = bits(3)
    last_row_repeat: int = bits(COUNT_BITS)  # hop only after so many results
    last_column_repeat: int = bits(COUNT_BITS)
    last_pool_row: int = bits(8)
    last_pool_column: int = bits(8)
    skip_padding: int = bits(1)  # the pool ignores a sum whose first tap is padding
    form: int = bits(2)
    last_kernel_row: int = bits(COUNT_BITS)
    last_kernel_column: int = bits(COUNT_BITS)
    last_word: int = bits(COUNT_BITS)  # on DSPs, this loop is over quarters of the group
    last_plane: int = bits(4)
    triple_tail: int = bits(1)  # of DIGITS: the last turn over the words is a TRIPLE, in four steps
    # The taps in use on the last turn of those three loops; bit 3·row + column. The rest read `pad_byte`.
    # On DSPs, every turn over the words counts as the last.
    bottom_taps: int = bits(TAPS)
    right_taps: int = bits(TAPS)
    last_word_taps: int = bits(TAPS)
    pad_byte: int = bits(8)  # the pad code, repeated to fill a byte
    input_bits_log2: int = bits(2)
    arithmetic: int = bits(2)
    one_tile: int = bits(1)  # every step has the same weights
    first_place: int = bits(2)  # the first plane's value, which each step doubles, or with TRIPLE quadruples
    # So many parts of the lanes hold other planes of the first part's channels: see fold.x.
    folds_log2: int = bits(2)
    # What the shared lane's count is worth on the first plane and on the last: see count.x.
    both_factor: int = bits(PLACE_BITS)
    neither_factor: int = bits(PLACE_BITS)
    finish: Finish = part(Finish)

    @property
    def is_channelwise(self) -> bool:
        return self.arithmetic in (Arithmetic.CHANNELWISE, Arithmetic.PRODUCT)

    @property
    def reads(self) -> int:
        """Of the banks, for one result. Only a first plane reads them."""
        sums = (self.last_pool_row + 1) * (self.last_pool_column + 1)
        return sums * (self.last_kernel_row + 1) * (self.last_kernel_column + 1) * (self.last_word + 1)

    @property
    def steps(self) -> int:
        """Of one result."""
        tails = self.triple_tail * self.reads // (self.last_word + 1)
        return self.reads * (self.last_plane + 1) - 4 * tails


@dataclass
class Addition(Record):
    """code = clamp((result * its factor + residual * its factor + addend) >> ADDITION_SHIFT)

    The results come as bytes, and the writer adds a quarter of a group at a time.
    """

    result_factor: int = bits(ADDITION_FACTOR_BITS)
    residual_factor: int = bits(ADDITION_FACTOR_BITS)
    addend: int = bits(ADDITION_SUM_BITS)
    residual_bits_log2: int = bits(2)
    channels: int = bits(6)  # of each group, that the residual has; the rest read `pad_code`
    pad_code: int = bits(8)
    last_quarter: int = bits(2)
    finish: Finish = part(Finish)


@dataclass
class Residual(Instruction):
    """A block in the banks, and how it is added, for the next COMPUTE and STORE that say so.

    The block is read in the cycles that the steps leave free, and each result waits for its words.
    """

    opcode: int = _always(Opcode.RESIDUAL)
    block: Block = part(Block)
    addition: Addition = part(Addition)


@dataclass
class Source(Record):
    """A buffer in the banks. Taps outside rows [top, bottom) or columns [left, right) are padding."""

    address: int = bits(MAP_ADDRESS_BITS)  # that pixel (0, 0) would have
    row_stride: int = bits(MAP_ADDRESS_BITS)
    column_stride: int = bits(MAP_ADDRESS_BITS)
    top: int = bits(COORDINATE_BITS)
    bottom: int = bits(COORDINATE_BITS)
    left: int = bits(COORDINATE_BITS)
    right: int = bits(COORDINATE_BITS)


@dataclass
class Compute(Instruction):
    """For each group, its parameters; then a WALK for each row and column."""

    opcode: int = _always(Opcode.COMPUTE)
    last_group: int = bits(COUNT_BITS)
    last_row: int = bits(COUNT_BITS)
    last_column: int = bits(COUNT_BITS)
    source: Source = part(Source)
    # Where the first step reads: y and x in `thirds`, and the word.
    y: int = bits(THIRDS_BITS)
    x: int = bits(THIRDS_BITS)
    word: int = bits(COORDINATE_BITS)
    row_repeat: int = bits(COUNT_BITS)  # that the block starts on
    column_repeat: int = bits(COUNT_BITS)
    parameter_address: int = bits(WEIGHT_ADDRESS_BITS)
    weight_address: int = bits(WEIGHT_ADDRESS_BITS)
    resume: int = bits(1)  # go on from the last COMPUTE's sums, with its parameters
    unfinished: int = bits(1)  # leave the sums for the next, and give no results
    # The first row may start with so many earlier results still unwritten. The second waits for them all.
    unwritten: int = bits(6)
    # If not zero, stay behind the load in flight. The first row of results needs `rows_needed` of its rows,
    # and each further row `more_rows` more.
    rows_needed: int = bits(COORDINATE_BITS)
    more_rows: int = bits(COORDINATE_BITS)
    reads_residual: int = bits(1)

    @property
    def results(self) -> int:
        return (self.last_group + 1) * (self.last_row + 1) * (self.last_column + 1)


@dataclass
class Store(Move):
    """Takes the results of the COMPUTE before it to the banks, to DDR, or both."""

    opcode: int = _always(Opcode.STORE)
    block: Block = part(Block)
    to_map: int = bits(1)
    to_ddr: int = bits(1)
    row_hop: Hop = part(Hop)
    column_hop: Hop = part(Hop)
    through_table: int = bits(1)
    table: int = bits(2)
    table_by_word: int = bits(1)  # each word of a result goes through its own table instead
    adds_residual: int = bits(1)  # before any table


INSTRUCTIONS: tuple[type[Instruction], ...] = (
    End,
    LoadMap,
    LoadWeights,
    LoadTable,
    Walk,
    Compute,
    Store,
    Residual,
)


def encode(program: list[Instruction]) -> bytes:
    return b"".join(instruction.pack().to_bytes(INSTRUCTION_BYTES, "little") for instruction in program)


def decode(code: bytes) -> list[Instruction]:
    starts = range(0, len(code), INSTRUCTION_BYTES)
    words = (int.from_bytes(code[start : start + INSTRUCTION_BYTES], "little") for start in starts)
    return [INSTRUCTIONS[Instruction.unpack(word).opcode].unpack(word) for word in words]
