"""Every encoding that is offered can hold its weights, and none that could is left out."""

from itertools import product

import numpy as np
import pytest

from bitvgg.compiler.encodings import on_dsps, on_the_array
from bitvgg.compiler.tasks import Operand
from bitvgg_target.config import CONFIGS
from bitvgg_target.cores import NARROW_FACTOR_BITS
from bitvgg_target.isa import Arithmetic, Form
from bitvgg_target.layout import Layout

FULL = CONFIGS["full"]


def operand_of(values, channels=8, kernel=(1, 1)):
    weights = np.resize(np.array(values), (2, *kernel, channels))
    return Operand(0, (4, 4, channels), weights, np.zeros(2, np.int64))


def offered(values, share=1, pad_code=None, channels=8, outputs=32):
    source = Layout(FULL.lanes, 4, 4, channels, 8)
    return list(on_the_array(operand_of(values, channels), share, pad_code, source, 3, outputs))


@pytest.mark.parametrize("share", [1, 3])
def test_weights_take_the_fewest_planes_that_hold_them_and_zero(share):
    for least, greatest in product(range(-4, 4), repeat=2):
        if least <= greatest and {least, greatest} not in ({-1}, {-1, 1}):
            low, high = min(least * share, 0), max(greatest * share, 0)
            planes = next(count for count in range(1, 9) if high - low < 2**count)
            found = {one.form: (one.steps, one.offset) for one in offered([least, greatest], share)}
            wanted = dict.fromkeys((Form.SQUARE, Form.ROW, Form.PIXEL), (planes, -low))
            # In one step the shared lane has one count, for weights that lie at an end of the planes' range.
            if planes > 2 or low in (0, -3):
                wanted[Form.TRIPLE] = (-(-planes // 2), -low)
            assert found == wanted, (least, greatest)


@pytest.mark.parametrize(
    ("values", "pad_code", "channels", "signs"),
    [
        ([-1, 1], None, 5, True),
        ([-1], None, 5, True),
        ([-1, 1], 3, 5, True),
        ([-1, 1], 4, 5, False),
        ([-1, 1], 4, 9, False),
        ([-1, 1], 4, 8, True),
        ([-1, 1], 4, 16, True),
        ([1], None, 8, False),
        ([-1, 0, 1], None, 8, False),
    ],
)
def test_signs_serve_where_spare_channels_and_padding_read_one_code(values, pad_code, channels, signs):
    found = offered(values, pad_code=pad_code, channels=channels)
    assert {one.signs for one in found} == {signs}
    assert {one.pad_code for one in found} == {pad_code or 3 * signs}


@pytest.mark.parametrize(
    ("greatest", "outputs", "folds"),
    [(255, 17, {1}), (255, 16, {1, 2}), (255, 9, {1, 2}), (255, 8, {1, 2, 4}), (256, 8, {1})],
)
def test_bytes_fold_into_the_lanes_that_are_left_over(greatest, outputs, folds):
    found = offered([0, greatest], outputs=outputs)
    assert {one.folds for one in found} == folds
    assert {one.planes for one in found} == {greatest.bit_length()}
    assert any(one.arithmetic == Arithmetic.DIGITS for one in found) == (greatest < 256)


@pytest.mark.parametrize(
    ("kernel", "form"), [((1, 2), Form.PIXEL), ((2, 1), Form.PIXEL), ((1, 1), Form.SQUARE)]
)
def test_only_a_kernel_of_wide_factors_goes_tap_by_tap(kernel, form):
    def form_of(*values, share=1):
        return on_dsps(operand_of(values, kernel=kernel), share, 0, 4, FULL).form

    half = 2 ** (NARROW_FACTOR_BITS - 1)
    assert form_of(-half, half - 1) == form_of(1, share=half - 1) == Form.SQUARE
    assert form_of(-half - 1, 0) == form_of(0, half) == form_of(4, share=half // 4) == form
