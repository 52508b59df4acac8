"""The WALK that carries out a term, and the addition that follows it."""

from itertools import product

from bitvgg_golden.maps import Shape
from bitvgg_target.isa import (
    ADDITION_FACTOR_BITS,
    ADDITION_SHIFT,
    ADDITION_SUM_BITS,
    MAX_EXTENT,
    Addition,
    Finish,
    Form,
    Walk,
    thirds,
)
from bitvgg_target.layout import Layout

from .encodings import Encoding
from .tasks import POINT, FusedAddition, Task
from .terms import STEP_SIZES, Part, Term

# The taps that a lane on DSPs multiplies.
_OWN_TAPS = {Form.SQUARE: 0b111111111, Form.PIXEL: 0b1, Form.TRIPLE: 0b11}


def walk_for(task: Task, term: Term, source: Layout, pooled: bool, bits: int) -> Walk:
    """Its codes take so many `bits`. Unless `pooled`, they are those of a fused task before its pool."""
    pool, stride, encoding = task.pool_window if pooled else POINT, strides(task, term), term.encoding
    rows, columns, words = term.turns
    bottom, right, last_words = _last_taps(term.body_and_tail[1] if term.body_and_tail else term)
    first_place, both, neither = _factors(encoding)
    return Walk(
        row_hop=thirds(pool.stride[0] * stride[0]),
        column_hop=thirds(pool.stride[1] * stride[1]),
        pool_row_hop=thirds(stride[0]) if pool.size[0] > 1 else 0,
        pool_column_hop=thirds(stride[1]) if pool.size[1] > 1 else 0,
        last_row_repeat=task.repeats[0] - 1,
        last_column_repeat=task.repeats[1] - 1,
        last_pool_row=pool.size[0] - 1,
        last_pool_column=pool.size[1] - 1,
        skip_padding=any(pool.padding),
        form=term.form,
        last_kernel_row=rows - 1,
        last_kernel_column=columns - 1,
        last_word=(encoding.steps if encoding.is_channelwise else words) - 1,
        last_plane=0 if encoding.is_channelwise else encoding.steps - 1,
        triple_tail=term.body_and_tail is not None,
        bottom_taps=bottom,
        right_taps=right,
        last_word_taps=last_words,
        pad_byte=encoding.pad_code * 255 // (2**source.bits - 1),
        input_bits_log2=source.bits.bit_length() - 1,
        arithmetic=encoding.arithmetic,
        one_tile=encoding.one_tile,
        first_place=first_place,
        folds_log2=encoding.folds.bit_length() - 1,
        both_factor=both,
        neither_factor=neither,
        finish=Finish(unclamped=True, bits_log2=3) if task.is_scores else finish_for(task.code_range, bits),
    )


def finish_for(code_range: tuple[int, int], bits: int) -> Finish:
    return Finish(code_range[1], code_range[0], bits_log2=max(bits, 2).bit_length() - 1)


def addition_for(
    shortcut: FusedAddition, part: Part, source: Layout, made: Layout, only_pads: bool
) -> Addition:
    """If it `only_pads`, it gives the residual itself, with the channels that it lacks."""
    factors, addend = ((0, 1 << ADDITION_SHIFT), 0) if only_pads else (shortcut.factors, shortcut.addend)
    return Addition(
        result_factor=factors[0] % 2**ADDITION_FACTOR_BITS,
        residual_factor=factors[1] % 2**ADDITION_FACTOR_BITS,
        addend=addend % 2**ADDITION_SUM_BITS,
        residual_bits_log2=source.bits.bit_length() - 1,
        channels=source.group_channels(part.groups[0]),
        pad_code=shortcut.pad_code,
        last_quarter=len(made.group_words(part.groups[0])) * 8 // made.bits - 1,
        finish=finish_for((0, 2**made.bits - 1) if only_pads else shortcut.code_range, made.bits),
    )


def strides(task: Task, term: Term) -> Shape:
    """Between the sums, in source pixels. No buffer holds two that lie further apart than this limit."""
    lines = term.operand.lines
    return tuple(min(line.hop, MAX_EXTENT) for line in lines) if lines else task.window.stride


def _factors(encoding: Encoding) -> tuple[int, int, int]:
    """Of the lanes' first count, and of the shared lane's two: see count.x."""
    if encoding.is_channelwise:
        return 0, 0, 0
    return (2, 1, 1) if encoding.signs else (1, 2**encoding.planes - 1 - encoding.offset, encoding.offset)


def tap_offsets(form: Form) -> list[tuple[int, int, int]]:
    """How far each tap's kernel row, kernel column and word lie from those of its step."""
    return [
        {
            Form.SQUARE: (row, column, 0),
            Form.ROW: (0, column, row),
            Form.PIXEL: (0, 0, row + 3 * column),
            Form.TRIPLE: (0, 0, row),
        }[form]
        for row, column in product(range(3), range(3))
    ]


def _last_taps(term: Term) -> list[int]:
    """The taps that are inside the term on the last turn over its rows, its columns and its words."""
    rows, columns, _ = term.extent
    firsts, masks = (rows.start, columns.start, term.first_word), []
    for axis, span in enumerate(term.extent):
        last = firsts[axis] + (term.turns[axis] - 1) * STEP_SIZES[term.form][axis]
        inside = [last + offsets[axis] in span for offsets in tap_offsets(term.form)]
        masks.append(sum(is_inside << tap for tap, is_inside in enumerate(inside)))
    if term.encoding.is_channelwise:
        masks[2] = _OWN_TAPS[term.form]
    return masks
