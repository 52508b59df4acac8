import numpy as np
import pytest

from bitvgg import open_backend, to_images
from bitvgg.importing import ImportOptions, convert
from bitvgg.litert import import_model
from bitvgg.litert.graph import load_graph
from bitvgg.litert.importer import LitertNetwork
from bitvgg.litert.operators import reads
from bitvgg_target import limits
from support.litert_cases import CASES, case, int8_batch
from support.litert_graphs import Graph, litert_values
from support.on_rtl import assert_rtl_equals_golden

EVERY_VALUE = np.arange(-128, 128).astype(np.int8)


def converted(path):
    return convert(LitertNetwork(path), ImportOptions()).model


def assert_equals_litert(model, path, batch):
    (expected,), found = litert_values(path, batch), open_backend("golden", model).run(batch)
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_the_golden_model_and_the_rtl_equal_litert(name, tmp_path):
    path, batch = case(name, tmp_path)
    model = converted(path)
    assert " ".join(layer.kind for layer in model.layers) == CASES[name][2]
    assert_equals_litert(model, path, batch)
    assert_rtl_equals_golden(model, to_images(model, batch[:4]))


@pytest.mark.parametrize(
    "name", ["add", "conv1d", "flatten any batch", "pad before max", "concatenate vectors"]
)
def test_the_check_passes_on_every_layer(name, tmp_path):
    path, batch = case(name, tmp_path)
    assert_equals_litert(import_model(path), path, batch)


def test_every_operator_has_a_case(tmp_path):
    kinds = {operator.kind for name in CASES for operator in load_graph(case(name, tmp_path)[0]).operators}
    assert set(reads.functions) - kinds == set()


@pytest.mark.parametrize("kind", ["ADD", "SUB"])
@pytest.mark.parametrize(
    "scales",
    [
        (0.03171893, 0.08413779, 0.07023417),
        (2**-4, 2**-4, 2**-3),
        (0.05, 0.0123, 0.1),
        (0.9, 0.0007, 0.85),
        (0.07, 0.03, 0.04),
        (0.026, 0.04, 0.076),
    ],
)
def test_an_addition_equals_litert_on_all_pairs(kind, scales, tmp_path):
    graph = Graph((256, 256, 2), scale=1, zero=0)
    parts = [
        graph.conv(0, 1, (1, 1), weights=[[[pick]]], weight_scale=[scale], bias=False, scale=scale, zero=0)
        for pick, scale in zip(([1, 0], [0, 1]), scales, strict=False)
    ]
    graph.combine(kind, *parts, scale=scales[2], zero=-7)
    model = converted(path := graph.save(tmp_path / "add.tflite"))
    assert_equals_litert(model, path, np.stack(np.meshgrid(EVERY_VALUE, EVERY_VALUE), -1)[None])
    for factors in (abs(layer.factors) for layer in model.layers[2:]):
        assert factors.max() < 2 ** (limits.FACTOR_BITS - 1)
        assert 255 * factors.sum() < 2 ** (limits.SUM_BITS - 1)


@pytest.mark.parametrize("layer", ["conv", "dense"])
def test_a_requantizer_equals_litert_at_every_reachable_sum(layer, tmp_path):
    """Weights of 1 and 127 reach every sum between their extremes."""
    graph = Graph((256, 256, 2), scale=1, zero=-20)
    scales = np.array([0.6, 2**-7, 0.0051, 3e-5, 2**-19, 1.1e-7, 5e-10])
    # Each bias puts a step of its channel within reach.
    bias = np.rint(np.array([0, 0, 1, -2.5, 30.5, -60.5, 0.5]) / scales)
    options = {"weight_scale": scales, "bias": bias, "scale": 1, "zero": 3}
    if layer == "conv":
        graph.conv(0, 7, (1, 1), weights=[[[[1, 127]]]] * 7, **options)
    else:
        graph.dense(0, 7, each_pixel=True, weights=[[1, 127]] * 7, **options)
    path, batch = (
        graph.save(tmp_path / "sums.tflite"),
        np.stack(np.meshgrid(EVERY_VALUE, EVERY_VALUE), -1)[None],
    )
    assert np.ptp(litert_values(path, batch)[0].astype(int), axis=(0, 1, 2)).all()
    assert_equals_litert(converted(path), path, batch)


def test_floats_are_quantized_as_litert_does_on_each_side_of_each_step(tmp_path):
    graph = Graph((256,), "float32")
    graph.unary("RELU", graph.quantize(0, scale=0.0123, zero=-128), scale=0.0123, zero=-127)
    halves = ((np.arange(256) + 0.5) * np.float32(0.0123)).astype(np.float32)
    batch = np.stack([halves, np.nextafter(halves, np.float32(0)), np.nextafter(halves, np.float32(9))])
    assert_equals_litert(import_model(path := graph.save(tmp_path / "f.tflite"), inputs=batch), path, batch)


def test_several_outputs_keep_their_order_and_shapes(tmp_path):
    graph = Graph((6, 5, 3))
    stem = graph.conv(0)
    path = graph.save(tmp_path / "two.tflite", graph.dense(stem), graph.reshape(stem, 30, 4))
    batch = int8_batch((6, 5, 3))
    found = open_backend("golden", import_model(path)).run(batch)
    for ours, theirs in zip(found, litert_values(path, batch), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_a_product_equals_litert_on_all_pairs(seed, tmp_path):
    graph = Graph((256, 256, 2), scale=np.random.default_rng(seed).uniform(0.01, 0.1), seed=seed)
    parts = [graph.sliced(0, slice(None), slice(None), slice(channel, channel + 1)) for channel in (0, 1)]
    graph.combine(
        "MUL",
        parts[0],
        graph.unary("QUANTIZE", parts[1]),
        scale=graph.scale(0) ** 2 * graph.rng.uniform(9, 99),
    )
    path = graph.save(tmp_path / "mul.tflite")
    assert_equals_litert(converted(path), path, np.stack(np.meshgrid(EVERY_VALUE, EVERY_VALUE), -1)[None])


@pytest.mark.parametrize("kind", ["conv", "dense"])
@pytest.mark.parametrize("seed", range(4))
def test_the_older_kernels_are_matched_at_every_reachable_sum(kind, seed, tmp_path):
    graph = Graph((256, 256, 2), "uint8", 0.0371, 100, seed)
    weights, options = (
        np.array([[-127, 1], [127, -128], [3, 90]]),
        {"weight_scale": [graph.rng.uniform(0.002, 0.02)]},
    )
    if kind == "conv":
        graph.conv(0, 3, (1, 1), weights=weights[:, None, None], **options)
    else:
        graph.dense(0, 3, each_pixel=True, weights=weights, **options)
    path, batch = (
        graph.save(tmp_path / "old.tflite"),
        np.indices((256, 256), np.uint8).transpose(1, 2, 0)[None],
    )
    assert_equals_litert(converted(path), path, batch)


def test_a_channel_that_is_above_its_floor_at_every_sum_keeps_its_rounding(tmp_path):
    """As in MobileNets: the bias outweighs the weights, so even the least sum has passed many steps."""
    graph = Graph((256, 1, 1), scale=1, zero=-128)
    scales, bias = np.geomspace(0.002, 0.4, 64), np.arange(64) % 2 * 2 - 1
    graph.conv(
        0,
        64,
        (1, 1),
        weights=np.ones((64, 1, 1, 1)),
        weight_scale=scales,
        bias=np.rint(bias * 70 / scales),
        scale=1,
        zero=0,
    )
    path = graph.save(tmp_path / "biased.tflite")
    assert_equals_litert(converted(path), path, EVERY_VALUE.reshape(1, 256, 1, 1))


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("kind", ["conv", "depthwise", "dense"])
def test_the_scales_are_multiplied_in_float64(kind, dtype, tmp_path):
    """Each channel's sums pass a step so far out that a product in float32 would move it."""
    given, weight, made = (float(np.float32(scale)) for scale in (0.25916848, 0.00122088, 20.3))
    middle, bias = 128 * (dtype == "uint8"), np.rint((np.arange(250) + 0.5) * made / (given * weight))
    graph = Graph((1, 1, 1), dtype, given, middle)
    sizes = {"conv": (250, 1, 1, 1), "depthwise": (1, 1, 1, 250), "dense": (250, 1)}[kind]
    options = {"weights": np.ones(sizes), "weight_scale": [weight], "bias": bias, "scale": made}
    getattr(graph, kind)(
        graph.input, 250, **options, zero=middle - 128, **{"size": (1, 1)} if sizes[2:] else {}
    )
    graph.tensors[graph.operators[0].inputs[1]].quantization.zeroPoint = [middle]
    path, batch = graph.save(tmp_path / "a.tflite"), (np.arange(-8, 8) + middle).astype(dtype)
    assert_equals_litert(converted(path), path, batch.reshape(-1, 1, 1, 1))


@pytest.mark.parametrize("scale", [1.0, 1.3])
def test_raw_bytes_may_be_cast_to_floats_and_quantized(scale, tmp_path):
    graph = Graph((6, 6, 3), "uint8", None)
    real = graph.operator("CAST", [graph.input], graph.tensor((1, 6, 6, 3), "float32"))
    graph.conv(graph.quantize(real, scale=scale, zero=-128))
    path, pixels = (
        graph.save(tmp_path / "a.tflite"),
        graph.rng.integers(256, size=(8, 6, 6, 3), dtype=np.uint8),
    )
    model = import_model(path)
    assert model.source_input.is_picture
    assert_equals_litert(model, path, pixels)
