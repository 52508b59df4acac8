"""Each operator and option. Scales are powers of two where they can be, so qonnx's outputs are exact."""

import numpy as np
import onnxruntime
import pytest
from packaging.version import Version

from bitvgg.batches import exact_images
from bitvgg.importing import ImportOptions, convert
from bitvgg.qonnx import export_model, import_model
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden.weights import weight_bits
from support.on_rtl import assert_rtl_equals_golden
from support.onnx_graphs import DATA, Graph, differing_inputs, qonnx_outputs, random_images

BATCH = 12
PER_CHANNEL = np.array([0.31, 0.47, 0.83, 1.0]).reshape(1, 4, 1, 1)


def start(*sizes):
    """Four channels of signed 4-bit codes, from a convolution."""
    graph = Graph(2, *(sizes or (7, 9)), batch=BATCH).quant(1 / 32, 8)
    return graph.op("Conv", graph.wide(4, 2, *[1] * len(sizes or (7, 9)))).quant(0.25, 4)


def branch(graph, source, channels=4, inputs=4):
    return graph.at(source).op("Conv", graph.wide(channels, inputs, 3, 3), pads=[1] * 4)


def imported(graph, folder, opset=13):
    """The model, once it has given qonnx's outputs with no code left to rounding, and run on the RTL."""
    path = graph.save(folder, opset)
    values = np.random.default_rng(1).normal(
        size=[side.dim_value for side in graph.input.type.tensor_type.shape.dim]
    )
    values = values.astype(np.float32)
    conversion = convert(OnnxNetwork(path), ImportOptions(inputs=values))
    agreement = conversion.check(values)
    assert (agreement.mismatches, agreement.rounded) == (0, 0)
    assert differing_inputs(conversion.model, values, qonnx_outputs(path, values)) == 0
    assert_rtl_equals_golden(*exact_images(conversion.model, values[:2]))
    return conversion.model


def kinds(model):
    return " ".join(layer.kind for layer in model.layers[1:])


@pytest.mark.parametrize(("bits", "narrow"), [(2, 1), *((bits, 0) for bits in range(2, 9))])
def test_weights_keep_their_width_whatever_the_sign_of_their_scale(tmp_path, bits, narrow):
    graph = start().op("Flatten")
    scale = np.array([0.5, -0.25, 2.0])
    model = imported(graph.op("MatMul", graph.wide(252, 3, bits=bits, scale=scale, narrow=narrow)), tmp_path)
    assert weight_bits(model.layers[1].weights) == bits


CONVOLUTIONS = [
    ((5, 3, 3), {"strides": [2, 3], "pads": [0, 1, 2, 0]}),
    ((5, 1, 7), {"pads": [0, 3, 0, 3]}),
    ((5, 2, 4), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ((5, 2, 4), {"strides": [1, 2], "auto_pad": "SAME_LOWER"}),
    ((5, 3, 2), {"dilations": [2, 3], "pads": [2, 1, 2, 1]}),
    ((4, 3, 3), {"group": 4, "pads": [1] * 4}),
    ((8, 3, 3), {"group": 4}),
    ((6, 1, 1), {"group": 2}),
]


@pytest.mark.parametrize(("sizes", "options"), CONVOLUTIONS)
def test_convolutions(tmp_path, sizes, options):
    graph = start()
    weights = graph.wide(sizes[0], 4 // options.get("group", 1), *sizes[1:])
    graph.op("Conv", weights, np.arange(sizes[0]) / 8, **options).quant(0.5, 5)
    assert kinds(imported(graph, tmp_path)) == "conv"


def test_ties_round_to_even_on_both_sides_of_zero(tmp_path):
    for zero_point in (0.0, 1.0):
        graph = start().conv(4, 4).op("Mul", np.array([1.0, -1, 1, 3]).reshape(4, 1, 1))
        model = imported(graph.quant(1.0, 5, zero_point=zero_point), tmp_path)
        assert set(model.layers[1].requantizer.tie_parity) == {0}
    narrow = imported(start().conv(4, 4).quant(1.0, 5, narrow=1), tmp_path)
    assert set(narrow.layers[1].requantizer.tie_parity) == {1}


@pytest.mark.parametrize("mode", ["HALF_UP", "HALF_DOWN"])
def test_ties_that_mirror_at_zero(tmp_path, mode):
    imported(start().conv(4, 4).quant(1.0, 5, rounding_mode=mode), tmp_path)


def test_ties_that_no_multiplier_holds_are_announced(tmp_path):
    graph = start().op("AveragePool", kernel_shape=[2, 3], name="mean").quant(0.25, 4, name="sixths")
    conversion = convert(OnnxNetwork(graph.save(tmp_path)), ImportOptions())
    agreement = conversion.check()
    assert agreement.mismatches == 0 < agreement.rounded
    assert any("'sixths'" in note and "tie" in note for note in conversion.notes)


def test_scales_per_channel_suit_a_depthwise_layer(tmp_path):
    graph = start()
    branch(graph, graph.tensor).op("Relu").quant(PER_CHANNEL, 4, signed=0)
    imported(graph.op("Conv", graph.wide(4, 1, 3, 3), group=4, pads=[1] * 4), tmp_path)


def test_a_signal(tmp_path):
    graph = start(30)
    graph.op("Conv", graph.wide(5, 4, 5), strides=[2], pads=[2, 1]).quant(0.5, 4)
    graph.op("MaxPool", kernel_shape=[3], strides=[2]).op("Pad", [0, 0, 1, 0, 0, 2])
    model = imported(graph.op("AveragePool", kernel_shape=[4]).quant(0.25, 6), tmp_path)
    assert (model.input_shape, model.source_input.is_picture) == ((1, 30, 2), False)


@pytest.mark.parametrize("axis", [2, 3])
def test_a_signal_as_keras_writes_it(tmp_path, axis):
    graph = Graph(30, 2, batch=BATCH).quant(1 / 32, 8).op("Transpose", perm=[0, 2, 1]).op("Unsqueeze", [axis])
    kernel = np.roll([1, 3], axis).tolist()
    graph.op("Conv", graph.wide(4, 2, *kernel)).op("Squeeze", [axis]).op("Transpose", perm=[0, 2, 1])
    graph.op("Add", np.arange(4) / 4).quant(0.5, 4).op("MatMul", graph.wide(4, 6)).quant(0.5, 4)
    model = imported(graph.op("ReduceMax", axes=[1], keepdims=0), tmp_path)
    assert (model.input_shape, model.source_input.channels_first) == ((1, 30, 2), False)


def test_padding_with_the_channels_last(tmp_path):
    graph = Graph(7, 9, 3, batch=BATCH).quant(1 / 32, 8).op("Pad", [0, 0, 1, 0, 0, 1, 2, 0])
    graph.op("Transpose", perm=[0, 3, 1, 2]).op("Conv", graph.wide(4, 3, 3, 3), pads=[1, 0, 0, 0])
    model = imported(graph.op("Transpose", perm=[0, 2, 3, 1]), tmp_path)
    assert (model.input_shape, model.layers[0].window.padding) == ((7, 9, 3), (1, 1, 1, 2))


@pytest.mark.parametrize(("scale", "factors"), [(0.25, [1, 1]), (0.375, [3, 2]), (2.0, [8, 1])])
@pytest.mark.parametrize("operator", ["Add", "Sub"])
def test_residual_addition(tmp_path, scale, factors, operator):
    graph = start()
    shortcut = graph.tensor
    branch(graph, shortcut).quant(0.25, 4).op("Mul", 4 * scale).op(operator, shortcut).op("Relu").quant(
        0.5, 3, signed=0
    )
    model = imported(graph, tmp_path)
    assert (kinds(model), np.abs(model.layers[2].factors[:, 0]).tolist()) == ("conv add", factors)


def test_unrelated_scales_are_added_within_the_engines_sums(tmp_path):
    graph = start()
    shortcut = graph.tensor
    branch(graph, shortcut).quant(PER_CHANNEL / np.pi, 8).op("Add", shortcut).quant(0.0713, 8)
    assert imported(graph, tmp_path).layers[2].factors.sum(axis=0).max() * 255 < 2**24


def test_narrow_sums_need_no_quantizer(tmp_path):
    graph = start()
    first = graph.tensor
    second = branch(graph, first).quant(0.25, 4).tensor
    branch(graph, second).quant(0.5, 3).op("Add", first).op("Add", second).op("Relu")
    model = imported(branch(graph, graph.tensor), tmp_path)
    assert (kinds(model), len(model.layers[3].factors)) == ("conv conv add conv", 3)


def test_a_shortcut_around_a_fully_connected_layer(tmp_path):
    graph = Graph(6, batch=BATCH).quant(0.25, 4)
    shortcut = graph.tensor
    imported(graph.op("MatMul", graph.wide(6, 6)).quant(0.25, 4).op("Add", shortcut).quant(0.5, 4), tmp_path)


def test_bipolar_codes_are_renumbered_for_one_reader_that_pads(tmp_path):
    graph = start().bipolar()
    shortcut = graph.tensor
    assert (
        kinds(imported(branch(graph, shortcut).quant(1.0, 4).op("Add", shortcut), tmp_path)) == "add conv add"
    )


@pytest.mark.parametrize(
    ("scale", "signed", "layers"),
    [(0.25, 1, "conv concat conv"), (0.5, 1, "conv concat conv"), (0.25, 0, "conv concat add conv")],
)
def test_concatenation(tmp_path, scale, signed, layers):
    graph = start()
    first = graph.tensor
    branch(graph, first, 3).quant(scale, 4, signed).op("Concat", first, axis=1)
    assert kinds(imported(branch(graph, graph.tensor, inputs=7), tmp_path)) == layers


def test_one_quantizer_after_a_concatenation_folds_into_each_branch(tmp_path):
    graph = start()
    source = graph.tensor
    left = branch(graph, source, 3).tensor
    branch(graph, source, 2).op("Concat", left, axis=1).pool().op(
        "Mul", np.array([1, -1, 2, 0.5, -2]).reshape(5, 1, 1)
    )
    model = imported(graph.quant(0.5, 4).dense(60, 3), tmp_path)
    assert kinds(model) == "conv pool conv pool concat fc"


@pytest.mark.parametrize("reader", ["conv", "fc"])
def test_a_coarse_branch_is_renumbered_where_wide_weights_cannot_take_its_scale(tmp_path, reader):
    graph = start().quant(2.0, 2, signed=0)
    coarse = graph.tensor
    branch(graph, coarse, 3).op("Concat", coarse, axis=1).op("Relu").quant(1 / 32, 8, signed=0)
    if reader == "conv":
        graph.op("Conv", graph.wide(4, 7, 3, 3, bits=8), pads=[1] * 4)
    else:
        graph.op("Flatten").op("MatMul", graph.wide(441, 4, bits=8))
    assert kinds(imported(graph, tmp_path)).endswith(f"concat add {reader}")


def test_rounding_twice_takes_a_second_layer(tmp_path):
    graph = start()
    assert kinds(imported(branch(graph, graph.tensor).quant(0.25, 6).quant(0.625, 4), tmp_path)) == "conv add"


WINDOWS = [
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4},
    {"kernel_shape": [2, 3], "strides": [1, 2], "pads": [0, 2, 1, 0]},
    {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [2, 4], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
]


@pytest.mark.parametrize("window", WINDOWS)
def test_max_pools_ahead_of_scales_of_both_signs(tmp_path, window):
    graph = start()
    branch(graph, graph.tensor).op("MaxPool", **window).op("Mul", np.array([1.0, -1, 2, -2]).reshape(4, 1, 1))
    assert imported(graph.quant(0.5, 4), tmp_path).layers[2].minimum.tolist() == [False, True] * 2


@pytest.mark.parametrize("counted", [0, 1])
@pytest.mark.parametrize("window", WINDOWS)
def test_average_pools(tmp_path, window, counted):
    if counted and window.get("ceil_mode") and Version(onnxruntime.__version__) < Version("1.24"):
        pytest.skip("this onnxruntime, unlike PyTorch and later ones, counts what lies beyond the padding")
    graph = start().op("AveragePool", **window, count_include_pad=counted).op("Add", 0.001).quant(0.125, 5)
    assert kinds(imported(graph, tmp_path)) == "avgpool"


def test_zeros_around_a_relu_never_win_a_max_pool(tmp_path):
    graph = start().op("Relu").op("Pad", [0, 0, 1, 1] * 2).pool(kernel_shape=[3, 3])
    assert imported(graph, tmp_path).layers[1].window.padding == (1, 1, 1, 1)


GLOBAL_POOLS = {
    "GlobalAveragePool": lambda g: g.op("GlobalAveragePool"),
    "GlobalMaxPool": lambda g: g.op("GlobalMaxPool"),
    "ReduceMean": lambda g: g.op("ReduceMean", axes=[-1, -2], keepdims=0),
    "ReduceSum": lambda g: g.op("ReduceSum", [2, 3]),
    "channels last": lambda g: g.op("Transpose", perm=[0, 2, 3, 1]).op("ReduceMean", axes=[1, 2], keepdims=0),
}


@pytest.mark.parametrize("name", GLOBAL_POOLS)
def test_a_global_pool_and_a_linear_layer_are_one_layer(tmp_path, name):
    graph = start()
    branch(graph, graph.tensor).quant(1 / 8, 8)
    assert kinds(imported(GLOBAL_POOLS[name](graph).dense(4, 3), tmp_path)) in ("conv fc", "conv pool fc")


def test_a_global_pool_gives_flat_scores(tmp_path):
    assert imported(start().op("GlobalAveragePool").op("Flatten"), tmp_path).shapes[-1] == (4,)


def test_a_mean_along_one_axis(tmp_path):
    model = imported(start(8, 5).op("ReduceMean", axes=[2], keepdims=0).quant(0.125, 4), tmp_path)
    assert model.shapes[-1] == (1, 5, 4)


def test_an_unquantized_average_pool_widens_the_next_kernel(tmp_path):
    graph = start(6, 8)
    branch(graph, graph.tensor).quant(1 / 8, 8).op("AveragePool", kernel_shape=[2, 2], strides=[2, 2])
    assert imported(branch(graph, graph.tensor), tmp_path).layers[2].window == ((6, 6), (2, 2), (2, 2, 2, 2))


def test_the_first_version_of_trunc(tmp_path):
    graph = start().op("AveragePool", kernel_shape=[2, 2]).op("Mul", 4.0)
    graph.op("Trunc", 0.25, 0.0, 6.0, 4.0, rounding_mode="FLOOR")
    path = graph.save(tmp_path)
    conversion = convert(OnnxNetwork(path), ImportOptions())
    agreement = conversion.check()
    assert (agreement.mismatches, agreement.rounded, agreement.largest_difference) == (0, 0, 0)
    assert conversion.model.bits[-1] == 4
    assert_rtl_equals_golden(conversion.model, random_images(conversion.model.input_shape, 2))


@pytest.mark.parametrize(
    ("opset", "upsample"),
    [
        (9, lambda g: g.op("Upsample", [1.0, 1, 2, 2])),
        (10, lambda g: g.op("Resize", [1.0, 1, 2, 2])),
        (13, lambda g: g.op("Resize", "", [1.0, 1, 2, 2])),
        (
            13,
            lambda g: g.op("Resize", "", "", [BATCH, 4, 14, 18], coordinate_transformation_mode="asymmetric"),
        ),
    ],
)
def test_upsampling(tmp_path, opset, upsample):
    graph = upsample(start())
    assert kinds(imported(branch(graph, graph.tensor), tmp_path, opset)) == "upsample conv"
    assert import_model(tmp_path / "graph.onnx").shapes[2] == (14, 18, 4)


def test_a_curve_fits_ahead_of_few_steps(tmp_path):
    graph = start()
    imported(branch(graph, graph.tensor).op("Tanh").quant(1.0, 2, narrow=1), tmp_path)


def test_several_outputs_of_every_kind_survive_an_export(tmp_path):
    graph = start().output()
    source = graph.tensor
    branch(graph, source, 3).op("Mul", 0.37).op("Transpose", perm=[0, 2, 3, 1]).output()
    branch(graph, source).quant(PER_CHANNEL, 4).op("Flatten").output()
    model = imported(graph.at(source).op("Sub", 1.5, DATA).dense(252, 1), tmp_path)
    assert [output.name for output in model.outputs] == [*graph.earlier_outputs, graph.tensor]
    assert [model.bits[output.source] for output in model.outputs] == [4, 32, 32, 32]
    export_model(model, tmp_path / "again.onnx")
    again = import_model(tmp_path / "again.onnx")
    assert [output.name for output in again.outputs] == [output.name for output in model.outputs]
