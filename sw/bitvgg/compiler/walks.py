"""The WALK and the COMPUTE that carry out a term."""

from itertools import product

from bitvgg_golden.maps import Shape
from bitvgg_target.isa import MAX_EXTENT, Finish, Form, Walk, thirds
from bitvgg_target.layout import Layout

from .encodings import Encoding
from .tasks import POINT, Task
from .terms import STEP_SIZES, Term

# The taps that a lane on DSPs multiplies.
_OWN_TAPS = {Form.SQUARE: 0b111111111, Form.PIXEL: 0b1, Form.TRIPLE: 0b11}


def walk_for(task: Task, term: Term, source: Layout, pooled: bool) -> Walk:
    """Unless `pooled`, it gives the sums of a fused task as they are before its pool."""
    pool, stride, encoding = task.pool_window if pooled else POINT, strides(task, term), term.encoding
    rows, columns, words = term.turns
    bottom, right, last_words = _last_taps(term)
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
        finish=Finish(unclamped=True, bits_log2=3)
        if task.is_scores
        else Finish(task.code_range[1], task.code_range[0], bits_log2=max(task.bits, 2).bit_length() - 1),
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
