"""The steps that a COMPUTE and its WALK stand for, as the walker gives them to the conv core."""

from collections.abc import Iterator
from itertools import product

from bitvgg_target.config import TAPS, Config
from bitvgg_target.cores import Position, SharedCount, StepControl, parameter_tiles
from bitvgg_target.isa import SUM_SLOTS, Arithmetic, Compute, Form, Walk, thirds

# The kernel rows, kernel columns and words of one step.
_REACH = {Form.SQUARE: (3, 3, 1), Form.ROW: (1, 3, 3), Form.PIXEL: (1, 1, 9), Form.TRIPLE: (1, 1, 3)}
_ALL_TAPS = 2**TAPS - 1


def walk_steps(compute: Compute, walk: Walk, config: Config) -> Iterator[tuple[Position, StepControl]]:
    kernel = _turns(walk.last_kernel_row, walk.last_kernel_column, walk.last_word, walk.last_plane)
    kernel = (
        kernel
        if not walk.triple_tail
        else [turn for turn in kernel if turn[2] < walk.last_word or turn[3] < 4]
    )
    pool = _turns(walk.last_pool_row, walk.last_pool_column)
    sums = list(product(_turns(compute.last_row, compute.last_column), pool))
    rows, columns, words = _REACH[Form(walk.form)]
    channelwise, headers = walk.is_channelwise, parameter_tiles(config)
    tiles, by_digits = _tiles(walk, kernel, headers), walk.arithmetic == Arithmetic.DIGITS

    for group in range(compute.last_group + 1):
        for tile in range(0 if compute.resume else headers):
            address = compute.parameter_address + group * headers + tile
            yield Position(), StepControl(weight_address=address, is_parameters=True, same_words=True)
        for number, (result, place) in enumerate(sums):
            y, x = _corner(compute, walk, result, place)
            for tile, (row, column, word, plane) in zip(tiles, kernel, strict=True):
                own_word = 4 * group + word >> 3 - walk.input_bits_log2 if channelwise else word * words
                in_tail = walk.triple_tail and word == walk.last_word
                triple = _is_triple(walk, word)
                position = Position(
                    source=compute.source,
                    y=thirds(y + row * rows),
                    x=thirds(x + column * columns),
                    word=compute.word + own_word,
                    form=Form.TRIPLE if in_tail else walk.form,
                    taps=(walk.bottom_taps if row == walk.last_kernel_row else _ALL_TAPS)
                    & (walk.right_taps if column == walk.last_kernel_column else _ALL_TAPS)
                    & (walk.last_word_taps if word == walk.last_word or channelwise else _ALL_TAPS),
                )
                ends_sum = (row, column, word, plane) == kernel[-1]
                both, neither = (
                    walk.both_factor * (plane == 0),
                    walk.neither_factor * (plane == (3 if in_tail else walk.last_plane)),
                )
                step = StepControl(
                    weight_address=compute.weight_address
                    + (0 if walk.one_tile else group * (tiles[-1] + 1) + tile),
                    pad_byte=walk.pad_byte,
                    input_bits_log2=walk.input_bits_log2,
                    same_words=plane > 0,
                    digits=(plane if triple else plane // 2) * 0b01010101 if by_digits else 0b11100100,
                    place=walk.first_place << plane * (2 if triple else 1),
                    folds_log2=walk.folds_log2,
                    shared=SharedCount(both > 0, neither > 0, triple),
                    shared_factor=max(both, neither),
                    times_kept=walk.arithmetic == Arithmetic.PRODUCT,
                    channelwise=channelwise,
                    quarter=word % 4,
                    first=(row, column, 0 if channelwise else word, plane) == kernel[0],
                    resume=compute.resume,
                    slot=number % SUM_SLOTS,
                    ends_sum=ends_sum,
                    last=ends_sum and not compute.unfinished,
                    skip_padding=walk.skip_padding,
                    last_of_pool=ends_sum and place == pool[-1],
                    finish=walk.finish,
                )
                yield position, step


def _turns(*lasts: int) -> list[tuple[int, ...]]:
    return list(product(*(range(last + 1) for last in lasts)))


def _is_triple(walk: Walk, word: int) -> bool:
    return walk.form == Form.TRIPLE or bool(walk.triple_tail and word == walk.last_word)


def _pixels(in_thirds: int) -> int:
    return 3 * (in_thirds >> 2) + in_thirds % 4


def _corner(compute: Compute, walk: Walk, result: tuple[int, ...], place: tuple[int, ...]) -> tuple[int, int]:
    """The first pixel of the sum at that `place` in the pool of that `result`."""
    down = (result[0] + compute.row_repeat) // (walk.last_row_repeat + 1)
    across = (result[1] + compute.column_repeat) // (walk.last_column_repeat + 1)
    return (
        _pixels(compute.y) + down * _pixels(walk.row_hop) + place[0] * _pixels(walk.pool_row_hop),
        _pixels(compute.x) + across * _pixels(walk.column_hop) + place[1] * _pixels(walk.pool_column_hop),
    )


def _tiles(walk: Walk, kernel: list[tuple[int, ...]], factor_tiles: int) -> list[int]:
    """Which of its group's tiles each step of a sum reads."""

    def tile(row: int, column: int, word: int, plane: int) -> tuple[int, ...]:
        if walk.is_channelwise:
            return row, column, word * factor_tiles // 4
        if walk.arithmetic == Arithmetic.DIGITS:
            return row, column, word, 0 if _is_triple(walk, word) else plane % 2
        return row, column, word, plane

    numbers: dict[tuple[int, ...], int] = {}
    return [numbers.setdefault(tile(*turn), len(numbers)) for turn in kernel]
