"""The integer kernels against PyTorch's own convolution and pool, in float64."""

import itertools
import os

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import conv2d, max_pool2d, pad

from bitvgg.nn import Quantizer
from bitvgg.training.detector.network import DetectorNetwork
from bitvgg.training.int8 import kernels
from bitvgg.training.int8.activation import normalized_codes
from bitvgg.training.int8.convolution import Codes, Stepping, convolve
from bitvgg.training.network import VGG
from bitvgg.training.normalizer import Normalizer
from bitvgg.training.recipe import Recipe
from bitvgg_golden import BitvggError


def plain(x, weights, codes, stepping):
    (rows, columns), (down, across) = (side // 2 for side in weights.shape[2:]), stepping.corner
    padded = pad(x.double(), (columns - across, columns, rows - down, rows))
    return max_pool2d(conv2d(padded, weights.double(), stride=stepping.stride), stepping.pool)


def results(function, x, weights, gradient, *options):
    x, weights = x.clone().requires_grad_(), weights.clone().requires_grad_()
    sums = function(x, weights, *options)
    sums.backward(gradient.to(sums.dtype))
    return sums.detach().float(), x.grad, weights.grad


def operands(images, channels, outputs, size, kernel, top_code=3, top_weight=1, zero=0):
    x = torch.randint(top_code + 1, (images, channels, *size)).float() - zero
    if top_weight == "signs":
        return x, 2.0 * torch.randint(2, (outputs, channels, *kernel)) - 1
    weights = torch.randint(-top_weight, top_weight + 1, (outputs, channels, *kernel)).float()
    weights[0, 0, 0, 0] = top_weight
    return x, weights


@st.composite
def cases(draw):
    def pair(values):
        return draw(values), draw(values)

    stride, pool = pair(st.integers(1, 4)), pair(st.integers(1, 2))
    size = tuple(
        (window - 1) * step + draw(st.integers(1, 7)) for window, step in zip(pool, stride, strict=True)
    )
    counts = [draw(st.integers(1, most)) for most in (6, 40, 70)]
    ranges = [draw(st.sampled_from(values)) for values in ([1, 3, 255], ["signs", 1, 7, 127], [0, 128])]
    kernel = pair(st.sampled_from([1, 3, 5]))
    axes = zip(size, stride, kernel, strict=True)
    corner = tuple(draw(st.integers(0, min((side - 1) % step, taps // 2))) for side, step, taps in axes)
    return (*counts, size, kernel, *ranges), stride, pool, corner


def check_exactly(shape, *stepping):
    torch.manual_seed(0)
    x, weights = operands(*shape)
    options = Codes(0.5, shape[-1]), Stepping(*stepping)
    # Whole gradients that reach 127 in every channel need no rounding, so every bit must agree.
    gradient = torch.randint(-3, 4, plain(x, weights, *options).shape).float()
    gradient[0, :, 0, 0] = 127
    gradient *= 127 // int(weights.abs().max())
    ours, theirs = (results(function, x / 2, weights, gradient, *options) for function in (convolve, plain))
    assert list(map(torch.equal, ours, theirs)) == [True] * 3


@settings(max_examples=150, derandomize=True, deadline=None)
@given(cases())
def test_sums_and_gradients_that_need_no_rounding_are_exact(case):
    check_exactly(*case)


def test_rounding_moves_gradients_little_and_keeps_their_means():
    torch.manual_seed(0)
    x, weights = operands(8, 32, 32, (16, 16), (3, 3))
    channel_sizes = torch.logspace(-6, -4, 32)[:, None, None]
    arguments = x, weights, torch.randn(8, 32, 8, 8) * channel_sizes, Codes(), Stepping(pool=(2, 2))
    _, *wanted = results(plain, *arguments)
    draws = [results(convolve, *arguments)[1:] for _ in range(100)]
    for exact, rounded in zip(wanted, zip(*draws, strict=True), strict=True):
        one, mean = (float((g - exact).norm() / exact.norm()) for g in (rounded[0], sum(rounded) / 100))
        assert 0.005 < one < 0.02 and mean < one / 9
    # The faintest channel keeps its own precision.
    assert (draws[0][1] - wanted[1])[0].norm() < 0.03 * wanted[1][0].norm()


def test_the_largest_sums_of_a_long_batch_do_not_overflow():
    x, weights = torch.full((8, 1, 256, 256), 255.0), torch.ones(1, 1, 1, 1)
    by_weight = results(convolve, x, weights, torch.ones_like(x), Codes(), Stepping())[2]
    assert float(by_weight) == pytest.approx(255 * x.numel(), rel=1e-5)


def test_a_top_code_that_bfloat16_rounded_up_does_not_wrap():
    x = (torch.full((1, 1, 1, 1), 255.0) / 0.9).bfloat16()
    assert float(x) * 0.9 > 255.5
    assert float(convolve(x, torch.ones(1, 1, 1, 1), Codes(1 / 0.9), Stepping())) == pytest.approx(255 / 0.9)


@pytest.mark.parametrize("value", [0.0, float("nan"), float("inf")])
def test_no_gradient_stays_none_and_a_diverged_one_shows(value):
    x, weights = operands(2, 4, 4, (4, 4), (3, 3))
    gradient = torch.zeros(2, 4, 4, 4)
    gradient[1, 2, 3, 0] = value
    for result in results(convolve, x, weights, gradient, Codes(), Stepping())[1:]:
        assert not (result.isfinite().all() if value else result.any())


def test_the_number_of_threads_changes_nothing():
    x, weights = operands(9, 24, 40, (24, 24), (3, 3))
    gradient, before, seen = torch.randn(9, 40, 12, 12), torch.get_num_threads(), []
    for threads in (1, 3, before):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        seen.append(results(convolve, x, weights, gradient, Codes(), Stepping(pool=(2, 2))))
    assert all(map(torch.equal, seen[0], seen[1]))


@pytest.mark.parametrize(
    ("bits", "channels", "step", "shortcut"),
    [
        (1, 5, 1.0, False),
        (2, 32, 1.0, False),
        (8, 41, 2.0**-12, False),
        (4, 9, 1.0, True),
        (2, 32, 1.0, True),
    ],
)
def test_the_fused_layer_is_the_convolution_the_normalizer_and_the_quantizer(bits, channels, step, shortcut):
    torch.manual_seed(0)
    quantizer = Quantizer(bits, 1, rounding="down")
    normalizer = Normalizer("batch", channels, 1, gain=0.4 * quantizer.top_code, offset=1)
    normalizer.scale.data.normal_()
    depth, pool = (channels, (1, 1)) if shortcut else (9, (2, 2))
    x, weights = (part.requires_grad_() for part in operands(7, depth, channels, (10, 7), (3, 3)))
    window, inputs = (Codes(), Stepping(pool=pool)), (x, weights, normalizer.scale, normalizer.shift)
    wanted_levels = normalizer(plain(x, weights, *window).float() * step) + (x if shortcut else 0)
    wanted, steps = quantizer(wanted_levels), torch.full((channels,), step)
    codes, levels = normalized_codes(x, weights, window, steps, normalizer, quantizer, True, shortcut)
    assert torch.equal(codes, wanted) and len(codes.unique()) > min(quantizer.top_code, 100)
    torch.testing.assert_close(levels, wanted_levels, rtol=1e-5, atol=1e-3)

    # The statistics take much of this gradient back, so faults in their terms show, as does the rounding.
    gradient = torch.randn(codes.shape) + 1 + wanted_levels.detach() / quantizer.top_code
    draws = [torch.autograd.grad(codes, inputs, gradient, retain_graph=True) for _ in range(100)]
    for exact, rounded, most in zip(
        torch.autograd.grad(wanted, inputs, gradient),
        zip(*draws, strict=True),
        (4e-2, 4e-2, 1e-4, 1e-4),
        strict=True,
    ):
        one, mean = (float((g - exact).norm() / exact.norm()) for g in (rounded[0], sum(rounded) / 100))
        assert one < most and mean < max(one / 7, 1e-4)


SMALL = {"groups": [[8, 8], [16, 16]], "dense": [16], "input_size": [16, 16]}
DETECTOR = {
    **SMALL,
    "pools": "none",
    "strides": [4, 2],
    "dense": [8, 8],
    "weight_bits": [4, 1, 1, 1, 1, 1, 8],
}


@pytest.mark.parametrize(
    ("network", "dropout", "in_integers"),
    [
        (SMALL, {"kind": "none"}, 4),
        (SMALL, {"kind": "cfar", "first_layer": 1}, 4),
        (SMALL, {"kind": "standard", "first_layer": 1}, 4),
        (SMALL, {"kind": "cfar", "first_layer": 2, "rescale": "node"}, 2),
        (SMALL, {"kind": "dropconnect", "first_layer": 2}, 2),
        ({**SMALL, "weights": "float"}, {}, 0),
        ({**SMALL, "normalization": "none"}, {}, 4),
        ({**SMALL, "shortcuts": True, "weight_bits": 2, "pools": ["max", "global"]}, {}, 4),
        (DETECTOR, {"kind": "none"}, 7),
        (DETECTOR, {"first_layer": 3}, 6),
    ],
)
def test_a_whole_network_learns_the_same_either_way(network, dropout, in_integers):
    # Doubled codes stay exact in floats too, so that both ways break ties alike.
    recipe = Recipe().changed(network=network, dropout={**dropout, "keep": 0.5})
    torch.manual_seed(0)
    settings = recipe.network, recipe.dropout
    module = DetectorNetwork(recipe, 2) if "strides" in network else VGG(*settings, (16, 16, 3), 4)
    pixels = torch.randint(256, (6, 16, 16, 3), dtype=torch.uint8)

    def step():
        torch.manual_seed(1)
        output = module(pixels)
        return output, torch.autograd.grad(output.sin().sum(), module.weights)

    wanted_output, wanted = step()
    with module.integer_kernels():
        assert sum(layer.input_codes is not None for layer in module.layers) == in_integers
        output, gradients = step()
    assert not any(layer.input_codes for layer in module.layers)
    torch.testing.assert_close(output, wanted_output, rtol=1e-4, atol=1e-4)
    for ours, theirs in zip(gradients, wanted, strict=True):
        assert (ours - theirs).norm() <= 0.1 * theirs.norm()


@pytest.fixture
def build_again():
    kernels._library.cache_clear()
    yield
    kernels._library.cache_clear()


@pytest.mark.parametrize("without", ["-mno-avx512f", "-mno-avx2"])
def test_an_older_processor_gets_the_same_results(build_again, monkeypatch, without):
    monkeypatch.setattr(kernels, "FLAGS", (*kernels.FLAGS, without))
    assert kernels.look_up_pays() == (without == "-mno-avx512f" and torch.cpu._is_avx2_supported())
    check_exactly((5, 9, 33, (7, 6), (3, 3), 255, 127, 128), (1, 1), (2, 2))
    check_exactly((5, 40, 70, (7, 6), (3, 3), 3, 1, 0), (1, 2), (1, 1))
    check_exactly((5, 40, 70, (7, 6), (3, 3), 3, "signs", 0), (1, 1), (2, 2))
    # The largest sums that narrow accumulators meet. The look-up holds those of 21,845 inputs.
    for channels, code, weight in itertools.product(
        (21_844, 21_848), (0, 3, 42, 255), (-127, -64, -1, 1, 64, 65, 127)
    ):
        x, weights = (
            torch.full((1, channels, 1, 1), float(code)),
            torch.full((1, channels, 1, 1), float(weight)),
        )
        sums = convolve(x, weights, Codes(), Stepping())
        assert sums == torch.tensor(channels * code * weight).float()


@pytest.mark.parametrize("compiler", ["false", os.devnull])
def test_a_failed_build_says_what_to_do(build_again, monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(BitvggError, match=r"did not build \(.+\); set CC .* or training.precision"):
        convolve(*operands(1, 1, 1, (1, 1), (1, 1)), Codes(), Stepping())
