"""DDR and the RAMs on chip, with the instructions that move data between them. Nothing here takes time."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from bitvgg_golden.maps import Array
from bitvgg_target.config import BEAT_BYTES, MAP_ADDRESS_BITS, TAPS
from bitvgg_target.cores import parameter_repeats_log2
from bitvgg_target.executable import Executable
from bitvgg_target.isa import (
    ADDITION_FACTOR_BITS,
    ADDITION_SHIFT,
    ADDITION_SUM_BITS,
    RESULT_TABLES,
    TABLE_ENTRIES,
    Block,
    Hop,
    LoadMap,
    LoadTable,
    LoadWeights,
    Region,
    Residual,
    Store,
    Transfer,
)

from .common import join_bits, split_bits


class Memories:
    """For a traced run of one image. `banks` and `tiles` hold only what has been written."""

    def __init__(self, executable: Executable, image: Array) -> None:
        self.config = executable.config
        self.banks: list[dict[int, int]] = [{} for _ in range(TAPS)]
        self.tiles: dict[int, int] = {}
        self.ddr = {
            Region.CONSTANTS: np.frombuffer(executable.constants, np.uint8),
            Region.INPUT: image.ravel(),
            Region.OUTPUT: np.zeros(executable.traced.output_bytes, np.uint8),
            Region.SCRATCH: np.zeros(executable.traced.scratch_bytes, np.uint8),
        }
        self._tables = np.zeros((0, BEAT_BYTES), np.uint8)
        self._result_tables = np.zeros((RESULT_TABLES, TABLE_ENTRIES, BEAT_BYTES), np.uint8)

    def load(self, instruction: LoadMap | LoadTable | LoadWeights) -> None:
        data = self.ddr[Region(instruction.transfer.region)][_offsets(instruction.transfer)]
        if isinstance(instruction, LoadTable) and instruction.for_results:
            tables = data.reshape(-1, TABLE_ENTRIES, BEAT_BYTES)
            self._result_tables[instruction.table : instruction.table + len(tables)] = tables
        elif isinstance(instruction, LoadTable):
            self._tables = data.reshape(-1, BEAT_BYTES)
        elif isinstance(instruction, LoadWeights):
            self._load_weights(instruction, data)
        elif instruction.is_input:
            self._write(instruction.block, list(self._input_words(instruction, data)))
        else:
            self._write(instruction.block, data.view("<u8").tolist())

    def store(self, instruction: Store, results: Sequence[int]) -> None:
        """Each result is a group's codes, packed."""
        bits, count = self.config.word_bits, instruction.block.last_word + 1
        words = [result >> bits * word & 2**bits - 1 for result in results for word in range(count)]
        if instruction.through_table:
            tables = [word if instruction.table_by_word else instruction.table for word in range(count)]
            words = list(map(self._looked_up, words, tables * len(results)))
        if instruction.to_map:
            self._write(instruction.block, words, (instruction.row_hop, instruction.column_hop))
        if instruction.to_ddr:
            region = self.ddr[Region(instruction.transfer.region)]
            region[_offsets(instruction.transfer)] = np.array(words, "<u8").view(np.uint8)

    def added(self, residual: Residual, results: Sequence[int]) -> list[int]:
        """Each result is a group's bytes. So is its sum, but packed as it will be stored."""
        how, lanes, finish = residual.addition, self.config.lanes, residual.addition.finish
        first, second = (
            _signed(own, ADDITION_FACTOR_BITS) for own in (how.result_factor, how.residual_factor)
        )
        places, sums = _places(residual.block, Hop(1), Hop(1)), []
        for result in results:
            words = [
                self.banks[bank][address] for bank, address in islice(places, residual.block.last_word + 1)
            ]
            stored = split_bits(join_bits(words, self.config.word_bits), 2**how.residual_bits_log2, lanes)
            values = (
                code * first
                + (stored[lane] if lane < how.channels else how.pad_code) * second
                + _signed(how.addend, ADDITION_SUM_BITS)
                for lane, code in enumerate(split_bits(result, 8, lanes))
            )
            codes = (
                min(max(value >> ADDITION_SHIFT, finish.bottom_code), finish.top_code) for value in values
            )
            sums.append(join_bits(codes, 2**finish.bits_log2))
        return sums

    def _looked_up(self, word: int, table: int) -> int:
        codes = word.to_bytes(self.config.word_bytes, "little")
        return join_bits((self._result_tables[table, code, byte] for byte, code in enumerate(codes)), 8)

    def _write(self, block: Block, words: Sequence[int], hops: tuple[Hop, Hop] = (Hop(1), Hop(1))) -> None:
        for (bank, address), word in zip(_places(block, *hops), words, strict=True):
            self.banks[bank][address] = word

    def _input_words(self, load: LoadMap, data: Array) -> Iterator[int]:
        size = self.config.word_bytes
        for pixel in data.reshape(-1, load.block.last_word * size + load.last_byte + 1):
            for start in range(0, len(pixel), size):
                codes = [self._tables[byte, lane] for lane, byte in enumerate(pixel[start : start + size])]
                yield join_bits([*codes, *[load.fill] * size][:size], 8)

    def _load_weights(self, load: LoadWeights, data: Array) -> None:
        """Of each nine beats, the first has the top bytes of the columns that the others start."""
        beats, stream = data.reshape(-1, BEAT_BYTES), bytearray()
        for first in range(0, len(beats), BEAT_BYTES + 1):
            for column, top in zip(beats[first + 1 :], beats[first], strict=False):
                stream += bytes([*column, top])
        tile = 0
        while stream:
            is_parameters = tile < load.parameter_tiles
            repeats = 1 << (parameter_repeats_log2(self.config) if is_parameters else load.repeats_log2)
            size = self.config.tile_bits // 8 // repeats
            self.tiles[load.address + tile] = int.from_bytes(stream[:size] * repeats, "little")
            del stream[:size]
            tile += 1


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _offsets(transfer: Transfer) -> Array:
    plane, run, byte = np.indices((transfer.last_plane + 1, transfer.last_run + 1, transfer.last_byte + 1))
    return (transfer.offset + plane * transfer.plane_stride + run * transfer.run_stride + byte).ravel()


def _places(block: Block, down: Hop, across: Hop) -> Iterator[tuple[int, int]]:
    """Each word's bank and address."""
    lasts = (block.last_group, block.last_row, block.last_column, block.last_word)
    for group, row, column, own_word in product(*(range(last + 1) for last in lasts)):
        y, x = block.row_phase + row * down.turn, block.column_phase + column * across.turn
        word = group * (lasts[3] + 1) + own_word
        skew = 3 * (block.word_phase >> 2) + block.word_phase % 4 + word
        address = block.address + y // 3 * block.row_stride + x // 3 * block.column_stride + word
        address += (row - y // 3) * down.jump + (column - x // 3) * across.jump
        yield (y + skew) % 3 * 3 + (x + skew // 3) % 3, address % 2**MAP_ADDRESS_BITS
