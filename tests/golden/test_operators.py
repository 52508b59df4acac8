"""Each operator's sums against PyTorch in float64, and each way of rounding against Python's fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    BitvggError,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Input,
    Interpolate,
    Model,
    Multiply,
    Output,
    Pool,
    Requantizer,
    Reshape,
    Slice,
    Table,
    Upsample,
    predict,
    trace,
)
from bitvgg_golden.model import identity_table
from bitvgg_golden.requantizer import NO_TIES
from bitvgg_golden.weights import weight_bits

GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
SUMS = np.arange(-300, 301)


def unchanged(channels):
    return Requantizer(*np.repeat([[1], [0], [0]], channels, axis=1))


def output_of(images, *layers):
    """Channels first, once the shape that the model declares is seen to be the one that it computes."""
    model = Model(images.shape[1:], identity_table(images.shape[-1]), 8, layers, ())
    output = predict(model, images)
    assert output.shape[1:] == model.shapes[-1]
    return np.moveaxis(output, -1, 1)


def tensor(array):
    return torch.tensor(np.asarray(array, np.float64)).movedim(-1, 1)


def padded(images, padding, value):
    top, left, bottom, right = padding
    return functional.pad(tensor(images), (left, right, top, bottom), value=value)


def any_window(rng, channels, most_size):
    """Images, and a size, a stride and an uneven padding that fit them."""
    size, stride = rng.integers(1, most_size + 1, 2), rng.integers(1, 5, 2)
    padding = rng.integers(0, np.tile(size, 2))
    sides = np.maximum(size - padding[:2] - padding[2:], 1) + rng.integers(0, 7, 2)
    return rng.integers(0, 256, (2, *sides, channels), np.uint8), *map(tuple, (size, stride, padding))


def any_weights(rng, *shape):
    half = 2 ** rng.integers(1, 8)
    return rng.integers(-half, half, shape, np.int8)


@given(GENERATORS)
def test_convolutions_of_any_window_groups_and_weights(rng):
    groups, inputs, outputs = rng.integers(1, 4, 3)
    images, size, stride, padding = any_window(rng, groups * inputs, 11)
    weights, code = any_weights(rng, groups * outputs, *size, inputs), int(rng.integers(256))
    layer = Conv(weights, unchanged(len(weights)), SCORE_BITS, padding, code, stride=stride, groups=groups)
    wanted = functional.conv2d(padded(images, padding, code), tensor(weights), stride=stride, groups=groups)
    np.testing.assert_array_equal(output_of(images, layer), wanted)


def test_a_convolution_too_large_for_one_band_of_rows():
    rng = np.random.default_rng(0)
    images, weights = rng.integers(0, 256, (3, 61, 40, 16), np.uint8), any_weights(rng, 4, 5, 5, 16)
    wanted = functional.conv2d(tensor(images), tensor(weights))
    np.testing.assert_array_equal(output_of(images, Conv(weights, unchanged(4), SCORE_BITS)), wanted)


@pytest.mark.parametrize("inputs", [2**24 // (255 * 127), 2**24 // (255 * 127) + 1, 5001])
def test_wide_weights_on_both_sides_of_what_float32_holds(inputs):
    layer = Dense(np.repeat([[127], [-127]], inputs, axis=1), unchanged(2), SCORE_BITS)
    found = output_of(np.full((1, 1, inputs, 1), 255, np.uint8), layer)
    assert found.tolist() == [[255 * 127 * inputs, -255 * 127 * inputs]]


@pytest.mark.parametrize("inputs", [2047, 2048, 2049])
def test_narrow_sums_on_both_sides_of_what_half_a_float32_holds(inputs):
    signs = [1, 1, -1, -1, 1, -1, 1, -1]
    layer = Dense(np.repeat(np.array(signs)[:, None], inputs, axis=1), unchanged(8), SCORE_BITS)
    assert output_of(np.ones((1, 1, inputs, 1), np.uint8), layer).tolist() == [[inputs * n for n in signs]]


def test_padding_counts_towards_the_width_of_a_sum():
    layer = Conv(np.full((2, 3, 3, 1), 127), unchanged(2), SCORE_BITS, 1, 255)
    assert output_of(np.ones((1, 1, 1, 1), np.uint8), layer).ravel().tolist() == [127 * (8 * 255 + 1)] * 2


@pytest.mark.parametrize(
    ("weights", "bits"),
    [([1, -1], 1), ([1, 0, -1], 2), ([0], 2), ([-2, 1], 2), ([2], 3), ([-4, 3], 3), ([64], 8), ([-128], 8)],
)
def test_the_width_of_weights(weights, bits):
    assert weight_bits(np.array(weights, np.int8)) == bits


@given(GENERATORS)
def test_padding_wins_no_maximum_and_no_minimum(rng):
    images, size, stride, padding = any_window(rng, 2, 5)
    greatest = functional.max_pool2d(padded(images, padding, -math.inf), size, stride)
    least = -functional.max_pool2d(-padded(images, padding, math.inf), size, stride)
    found = output_of(images, Pool(np.array([False, True]), size=size, stride=stride, padding=padding))
    np.testing.assert_array_equal(found, torch.stack([greatest[:, 0], least[:, 1]], 1))


@given(GENERATORS, st.none() | st.integers(0, 255))
def test_an_average_pool_gives_one_multiple_of_every_mean(rng, pad_code):
    images, size, stride, padding = any_window(rng, 2, 5)
    layer = AveragePool(size, unchanged(2), SCORE_BITS, stride=stride, padding=padding, pad_code=pad_code)
    totals, counts = (
        functional.avg_pool2d(padded(values, padding, border), size, stride, divisor_override=1).numpy()
        for values, border in ((images, pad_code or 0), (np.ones_like(images), pad_code is not None))
    )
    multiple = math.lcm(*counts.astype(int).ravel().tolist())
    assert layer.multiple(images.shape[1:]) % multiple == 0
    np.testing.assert_array_equal(
        output_of(images, layer) * counts, totals * layer.multiple(images.shape[1:])
    )


def test_a_pools_stride_is_by_default_its_size():
    images = np.random.default_rng(0).integers(0, 256, (2, 7, 9, 1), np.uint8)
    found = output_of(images, Pool(np.array([False]), size=(3, 2)))
    np.testing.assert_array_equal(found, functional.max_pool2d(tensor(images), (3, 2)))
    found = output_of(images, AveragePool((7, 9), unchanged(1), SCORE_BITS))
    np.testing.assert_array_equal(found, tensor(images).sum((2, 3), keepdim=True))


@given(GENERATORS)
def test_branches_are_upsampled_added_and_joined(rng):
    images, factor = rng.integers(0, 256, (2, 6, 12, 3), np.uint8), tuple(rng.integers(1, 4, 2).tolist())
    factors = rng.integers(-(2**17), 2**17, (3, 6))
    found = output_of(
        images,
        Pool(np.zeros(3, bool), size=factor),
        Upsample(factor),
        Concat(sources=(0, 2)),
        Concat(sources=(2, 0)),
        Add(factors, unchanged(6), SCORE_BITS, sources=(3, 4, 3)),
    )
    blocks = functional.interpolate(functional.max_pool2d(tensor(images), factor), scale_factor=factor)
    left, right = torch.cat([tensor(images), blocks], 1), torch.cat([blocks, tensor(images)], 1)
    wanted = torch.einsum("snchw,sc->nchw", torch.stack([left, right, left]), torch.tensor(factors).double())
    np.testing.assert_array_equal(found, wanted)


def test_codes_are_clamped_at_both_ends_and_outputs_keep_their_order():
    terms = Requantizer(*np.array([[1], [-100], [0]]))
    layers = [Add(np.array([[1]]), terms, 4, 11, bottom_code=3), Upsample((2, 1))]
    model = Model((1, 256, 1), identity_table(1), 8, layers, (), outputs=[Output(2, "b"), Output(1, "a")])
    images = np.arange(256, dtype=np.uint8).reshape(1, 1, 256, 1)
    wanted = [min(max(pixel - 100, 3), 11) for pixel in range(256)]
    assert [output.ravel().tolist() for output in predict(model, images)] == [2 * wanted, wanted]
    assert [output.ravel().tolist() for output in trace(model, images)] == [wanted, 2 * wanted]


@given(GENERATORS, st.sampled_from([(0, 1), (0, 3), (1, 3), (2, 2)]), st.sampled_from([0, 3, 40, 60]))
def test_narrow_codes_step_at_the_very_sums_that_the_requantizer_does(rng, codes, shift):
    multipliers = [0, 1, -1, *rng.integers(-(2**shift), 2**shift, 9) // 300]
    # Each channel is on a step, or just short of one, at some pixel's sum.
    addends = [
        (int(rng.integers(4)) << shift) - int(rng.integers(256) * m + rng.integers(2)) for m in multipliers
    ]
    terms = Requantizer(np.array(multipliers), np.array(addends), np.full(12, shift))
    layer = Conv(np.ones((12, 1, 1, 1), np.int8), terms, 2, top_code=codes[1], bottom_code=codes[0])
    lines = [
        [(x * int(m) + a) >> shift for x in range(256)] for m, a in zip(multipliers, addends, strict=True)
    ]
    found = output_of(np.arange(256, dtype=np.uint8).reshape(1, 1, 256, 1), layer)
    np.testing.assert_array_equal(found[0, :, 0], np.clip(lines, *codes))


def rounded(multiplier, addend, shift, **options):
    terms = {name: np.array([term]) for name, term in options.items()}
    return Requantizer(*np.array([[multiplier], [addend], [shift]]), **terms)(SUMS[:, None]).ravel().tolist()


def away_from_zero(value):
    return math.floor(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)


@given(st.integers(-40, 40), st.integers(1, 6), st.integers(-9, 9))
def test_ties_go_to_even_about_any_zero_point(multiplier, shift, zero):
    exact, addend = (
        [Fraction(total * multiplier, 2**shift) for total in SUMS.tolist()],
        (2 * zero + 1) << shift - 1,
    )
    assert rounded(multiplier, addend, shift, tie_parity=zero % 2) == [round(x) + zero for x in exact]
    halves_up = [math.floor(x + Fraction(1, 2)) + zero for x in exact]
    assert rounded(multiplier, addend, shift, tie_parity=NO_TIES) == halves_up


@given(st.integers(1, 40), st.integers(1, 6), st.integers(-200, 200))
def test_a_drop_of_one_rounds_halves_away_from_the_pivot(multiplier, shift, pivot):
    found = rounded(multiplier, 2 ** (shift - 1) - pivot * multiplier, shift, pivot=pivot, drop=1)
    assert found == [away_from_zero(Fraction((x - pivot) * multiplier, 2**shift)) for x in SUMS.tolist()]


@given(st.integers(2**30, 2**31 - 1), st.integers(1, 6))
def test_a_drop_gives_the_two_roundings_of_an_int8_convolution(multiplier, shift):
    first = (math.floor(Fraction(total * multiplier, 2**31) + Fraction(1, 2)) for total in SUMS.tolist())
    found = rounded(multiplier, 2**30 + 2 ** (30 + shift), 31 + shift, pivot=0, drop=2**31)
    assert found == [away_from_zero(Fraction(value, 2**shift)) for value in first]


@pytest.mark.parametrize("channels_first", [False, True])
def test_an_inputs_code_counts_the_thresholds_that_it_reaches(channels_first):
    thresholds = np.array([[-1, 0, 0], [0, 1, np.inf]])
    values = np.random.default_rng(0).integers(-4, 5, (5, 3, 4, 2)) / 2
    given = tensor(values).numpy() if channels_first else values
    codes = Input(given.shape[1:], thresholds, channels_first).codes(given, (3, 4, 2))
    np.testing.assert_array_equal(codes, (values[..., None] >= thresholds).sum(axis=-1))


def test_an_output_takes_the_source_networks_form():
    codes = np.arange(12, dtype=np.uint8).reshape(1, 2, 2, 3)
    port = Output(1, scale=0.5, zero=4, shape=(2, 4), channels_first=True, first_channel=1)
    assert port.values(codes).tolist() == [[[-1.5, 0, 1.5, 3], [-1, 0.5, 2, 3.5]]]
    assert Output(1, zero=128, dtype="int8").values(np.array([[0, 255]], np.uint8)).tolist() == [[-128, 127]]


def noise(rng, *shape):
    return rng.integers(0, 256, (2, *shape), dtype=np.uint8)


@given(GENERATORS, st.booleans())
def test_a_table_serves_all_channels_or_each_has_its_own(rng, is_shared):
    images, table = noise(rng, 2, 3, 4), rng.integers(0, 256, (1 if is_shared else 4, 256), dtype=np.uint8)
    expected = [table[channel % len(table)][images[..., channel]] for channel in range(4)]
    assert np.array_equal(output_of(images, Table(table)), np.stack(expected, axis=1))


@pytest.mark.parametrize("stops", [(3, 4, 5), (1, 1, 5), (3, 4, 1), (3, 1, 5)])
def test_a_product_spreads_its_second_map(stops):
    images = noise(np.random.default_rng(0), 3, 4, 5)
    product = Multiply((100, 7), unchanged(5), SCORE_BITS, sources=(0, 1))
    second = tensor(images[:, : stops[0], : stops[1], : stops[2]])
    assert np.array_equal(
        output_of(images, Slice((0, 0, 0), stops), product), (tensor(images) - 100) * (second - 7)
    )
    low, high = product.reach(*Model((3, 4, 5), identity_table(5), 8, [Reshape((60,))], ()).maps[:1] * 2)
    assert (set(low), set(high)) == ({-100 * 248}, {155 * 248})


@given(GENERATORS, st.booleans())
def test_interpolation_is_pytorchs(rng, align_corners):
    images, sizes = noise(rng, *rng.integers(1, 7, 2), 2), rng.integers(2, 12, 2).tolist()
    lines, whole = [], 1
    for source, size in zip(images.shape[1:3], sizes, strict=True):
        unit = size - 1 if align_corners else 2 * size
        steps = np.arange(size)
        places = steps * (source - 1) if align_corners else (2 * steps + 1) * source - size
        first, rest = np.divmod(places.clip(0, (source - 1) * unit), unit)
        lines.append(np.stack([first, unit - rest, rest], axis=1))
        whole *= unit
    expected = functional.interpolate(tensor(images), sizes, mode="bilinear", align_corners=align_corners)
    found = output_of(images, Interpolate(*lines, unchanged(2), SCORE_BITS))
    assert np.array_equal(found, (expected * whole).round())


def test_depth_to_space_is_a_pixel_shuffle_with_the_channels_last():
    images = noise(np.random.default_rng(0), 2, 3, 18)
    by_channel = images.reshape(2, 2, 3, 9, 2).swapaxes(3, 4).reshape(images.shape)
    assert np.array_equal(output_of(images, DepthToSpace(3)), functional.pixel_shuffle(tensor(by_channel), 3))


@pytest.mark.parametrize("axis", range(-3, 3))
def test_slices_join_again_along_any_axis(axis):
    images = noise(np.random.default_rng(0), 4, 4, 4)
    half = np.arange(3) == axis % 3
    halves = [Slice((0, 0, 0), tuple(4 - half)), Slice(tuple(3 * half), (4, 4, 4), sources=(0,))]
    assert np.array_equal(output_of(images, *halves, Concat(axis, sources=(1, 2))), tensor(images))


def test_a_slice_has_steps_and_a_vector_becomes_a_map():
    images = noise(np.random.default_rng(0), 5, 4, 3)
    layers = Slice((1, 0, 0), (5, 4, 3), (3, 1, 2)), Reshape((16,)), Slice((2,), (14,)), Reshape((2, 3, 2))
    expected = images[:, 1::3, :, ::2].reshape(2, 16)[:, 2:14].reshape(2, 2, 3, 2)
    assert np.array_equal(output_of(images, *layers), tensor(expected))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Table(np.zeros((2, 256), np.uint8)), "table1: its table must be uint8 of shape"),
        (Table(np.full((1, 256), 4, np.uint8), 2), "with 2-bit codes"),
        (Multiply((0, 256), unchanged(3), 8, sources=(0, 0)), "mul1: 256 is no 8-bit code"),
        (Multiply((0, 0), unchanged(3), 8), "it needs two sources"),
        (Slice((0, 0, 0), (2, 5, 3)), "slice1: .* is no part of its input"),
        (Slice((0,), (2,)), "is no part of its input"),
        (Concat(3), "concat1: it has no axis 3"),
        (DepthToSpace(2), "3 channels do not fill 2×2 pixels"),
        (Reshape((4, 6)), "is no map or vector of 24 values"),
        (Interpolate(np.array([[1, 1, 1]]), np.array([[0, 1, 0]]), unchanged(3), 8), "its rows reach past"),
    ],
)
def test_a_malformed_layer_is_refused(layer, message):
    with pytest.raises(BitvggError, match=message):
        Model((2, 4, 3), identity_table(3), 8, [layer], ())
