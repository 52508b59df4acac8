from dataclasses import replace

import numpy as np
import pytest

from bitvgg.compiler import BrokenLimit, check_model, compile_model, refusals
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.lower import input_view
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.split import weight_bytes
from bitvgg_golden import (
    Add,
    AveragePool,
    BitvggError,
    Concat,
    Multiply,
    Pool,
    Requantizer,
    Reshape,
    Upsample,
)
from bitvgg_golden.model import identity_table
from bitvgg_target.config import CONFIGS
from support.networks import blank, blank_conv, blank_dense, graph_of, model_of, small_model


def pool(channels, **window):
    return Pool(np.zeros(channels, bool), **window)


@pytest.mark.parametrize(
    ("input_shape", "layers", "said"),
    [
        ((641, 8, 1), [pool(1)], "input: 641×8 pixels; the limit is 640×640"),
        ((1, 65537, 1), [blank_conv(1, 1, (1, 1))], "input: 1×65537 pixels"),
        ((2, 2, 2049), [blank_conv(2049, 1, (1, 1))], "input: 2049 channels; the limit is 2048"),
        ((4, 4, 1), [blank_conv(1, 2049)], "conv1: 2049 channels; the limit is 2048"),
        ((33, 33, 1), [blank_conv(1, 8, (33, 1))], "conv1: a 33×1 kernel; the limit is 32×32"),
        ((8, 8, 1), [blank_conv(1, 8, stride=33)], "conv1: a stride of 33; the limit is 32"),
        ((8, 8, 1), [blank_conv(1, 8, padding=33)], "conv1: padding of 33; the limit is 32"),
        ((64, 64, 9), [blank_dense(36864, 2)], "fc1: 36864 inputs; the limit is 32768"),
        ((1, 257, 1), [pool(1, size=(1, 257))], "pool1: a window or stride of 257; the limit is 256"),
        ((99, 99, 1), [pool(1, size=99)], "pool1: one 99×99 window does not fit in the full engine"),
        ((1, 4, 1), [Upsample((1, 1025))], "upsample1: a factor of 1025; the limit is 1024"),
        (
            (1, 1, 16385),
            [Reshape((1, 16385, 1))],
            "reshape1: it reads its pixels in at least 16,385 patterns",
        ),
        ((2, 2, 1), [Multiply((0, 0), blank(1), 32, sources=(0, 0))], "mul1: it gives scores"),
        ((400, 4, 1), [Upsample(2)], "upsample1: 800×8 pixels"),
        ((4, 4, 1), [Add(np.array([[2**21], [1]]), blank(1), 8, sources=(0, 0))], "add1: its factors reach"),
        ((1, 1, 2), [blank_dense(2, 2)] * 256, "model: 256 layers; the limit is 255"),
        ((640, 640, 1), [blank_conv(1, 1024, bits=8)], "conv1: the maps of one image take about 398 MiB"),
        (
            (128, 256, 1),
            [blank_conv(1, 1, (1, 1)), blank_dense(32768, 512, weight_bits=8)],
            "fc1: the weights take about 520 MiB",
        ),
    ],
)
def test_a_refusal_names_the_layer_and_the_limit(input_shape, layers, said):
    (refusal,) = refusals(model_of(input_shape, *layers))
    assert str(refusal).startswith(said)


def test_every_refused_layer_is_reported_as_data_with_each_cause():
    model = model_of(
        (40, 40, 1), blank_conv(1, 2, (33, 33), stride=33), blank_conv(2, 2, (1, 1)), Upsample(641)
    )
    first, last = refusals(model)
    assert first == BrokenLimit(
        0, "conv1", "a 33×33 kernel; the limit is 32×32; and a stride of 33; the limit is 32"
    )
    assert (last.layer, last.name) == (2, "upsample1")
    with pytest.raises(BitvggError) as raised:
        check_model(model)
    assert raised.value.refusals == [first, last]


def with_terms(*terms):
    model = small_model()
    first = replace(model.layers[0], requantizer=Requantizer(*(np.full(9, term) for term in terms)))
    return replace(model, layers=[first, *model.layers[1:]])


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        (
            (2**34, 0, 24),
            "the multiplier is 17179869184 at a shift of 24; the limit is from -2^34 to 2^34 - 1",
        ),
        ((2**10, 0, 0), "the multiplier is 17179869184 at a shift of 24"),
        ((1, 2**58, 48), "the addend is"),
        ((1, 0, 49), "a shift of 49; the limit is 48"),
    ],
)
def test_a_requantizer_too_wide_for_a_lane_is_refused(terms, said):
    (refusal,) = refusals(with_terms(*terms))
    assert str(refusal).startswith(f"conv1: channel 0: {said}")


@pytest.mark.parametrize("terms", [(2**34 - 1, 2**58 - 1, 48), (-(2**34), -(2**58), 24)])
def test_the_widest_requantizers_compile(terms):
    assert compile_model(with_terms(*terms), CONFIGS["tiny"]).constants


AT_LIMITS = {
    "largest image": lambda: model_of((640, 640, 3), blank_conv(3, 8, stride=4), pool(8)),
    "most channels": lambda: model_of(
        (2, 2, 2048), blank_conv(2048, 64, (1, 1), 8), blank_conv(64, 2048, (2, 2))
    ),
    "most dense inputs": lambda: model_of((128, 256, 1), blank_conv(1, 1, (1, 1), 1), blank_dense(32768, 8)),
    "most layers": lambda: model_of((1, 1, 2), *[blank_dense(2, 2)] * 255),
}


@pytest.mark.parametrize("config", ["full", "tiny"])
@pytest.mark.parametrize("name", AT_LIMITS)
def test_a_network_at_the_limits_compiles(name, config):
    model = AT_LIMITS[name]()
    traced = compile_model(model, CONFIGS[config]).traced
    assert [result.shape for result in traced.results] == model.shapes[1:]


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize(
    "model",
    [
        model_of((1, 1, 4096), blank_dense(4096, 256, weight_bits=8)),
        model_of(
            (5, 5, 3), blank_conv(3, 70, padding=1), blank_conv(70, 200, (1, 1)), blank_conv(200, 9, (5, 5))
        ),
    ],
)
def test_the_size_that_weights_are_judged_by_is_their_true_size(model, config):
    plan = plan_model(model, config)
    judged = sum(weight_bytes(task, plan.maps.layouts, config) for task in legalise(model, config))
    assert judged == pytest.approx(plan.weights.stored_bytes, rel=0.01)


@pytest.mark.parametrize(("also_convolved", "view"), [(False, (1, 1, 32)), (True, (4, 4, 2))])
def test_an_input_is_one_pixel_only_if_no_reader_minds(also_convolved, view):
    graph = graph_of(4, 4, 2)
    dense = graph.dense(0, 3, 2)
    if also_convolved:
        graph.append(Concat(), dense, graph.dense(graph.conv(0, 3, 2), 3, 2))
    model = replace(graph.model(), input_table=identity_table(2))
    assert input_view(model) == view


def test_a_drop_that_is_too_fine_for_a_lane_is_refused_and_not_lost():
    def with_drop(drop):
        multiplier, addend, shift, pivot, drop = np.array([[1], [0], [24], [-7], [drop]])
        terms = Requantizer(multiplier, addend, shift, pivot=pivot, drop=drop)
        return refusals(model_of((1, 1, 1), replace(blank_conv(1, 1, (1, 1)), requantizer=terms)))

    assert not with_drop(0) and not with_drop(2**27)
    assert "the drop is 1 at a shift of 24" in str(with_drop(1)[0])


@pytest.mark.parametrize(("length", "padding", "refused"), [(300, 0, False), (298, (0, 1, 0, 1), True)])
def test_only_a_global_average_may_pass_the_limit_of_a_pools_window(length, padding, refused):
    model = model_of((1, length, 1), AveragePool((1, 300), blank(1), 8, padding=padding))
    assert bool(refusals(model)) == refused
