"""One graph for each way in which a converter goes wrong. Each must give qonnx's own output."""

from dataclasses import replace

import numpy as np
import pytest

from bitvgg.conventions import UNIT
from bitvgg.importing import ImportOptions, convert
from bitvgg.lowering import builder
from bitvgg.qonnx import import_model
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden import BitvggError, predict
from support.onnx_graphs import DATA, Graph, as_input, assert_same_logits, random_images, run_qonnx

GAINS = [1.0, -1.0, 0.0, 0.7, -1.3]


def start(**options):
    """Five maps of 5×7 whole sums, about 5 in size."""
    return Graph(2, 5, 7, **options).op("Mul", 4.0).op("Sub", 2.0).quant(1.0, 2).conv(2, 5, pad=1)


def channels(*values):
    return np.array(values, float).reshape(1, -1, 1, 1)


def imported(graph, folder, opset=13, inputs=as_input, **options):
    """The model, once it has given the graph's output on fresh images."""
    path = graph.save(folder, opset)
    model = import_model(path, **{"scale": 1 / 255, **options})
    images = random_images(model.input_shape, seed=1)
    assert_same_logits(model, images, run_qonnx(path, inputs(images)).reshape(len(images), -1))
    return model


@pytest.mark.parametrize("narrow", [0, 1])
@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("bits", [2, 3, 8])
def test_padding_is_a_true_zero_for_every_quantizer(tmp_path, bits, signed, narrow):
    graph = start().norm(GAINS).quant(2.0 ** (1 - bits), bits, signed, narrow)
    model = imported(graph.conv(5, 3, pad=1).bipolar().dense(105, 4), tmp_path)
    assert model.layers[0].top_code == 2**bits - 1 - narrow
    assert model.layers[1].pad_code == signed * (2 ** (bits - 1) - narrow)


@pytest.mark.parametrize(("pad", "bits"), [(0, 1), (1, 2)])
def test_bipolar_codes_widen_only_where_padded(tmp_path, pad, bits):
    graph = start().norm(GAINS).bipolar(0.5).conv(5, 3, pad=pad).bipolar().dense(105 if pad else 45, 4)
    assert imported(graph, tmp_path).layers[0].bits == bits


def test_a_pad_node_of_minus_one_keeps_one_bit(tmp_path):
    graph = start().norm(GAINS).bipolar().op("Pad", [0, 0, 1, 1] * 2, -1.0).conv(5, 3).bipolar().dense(105, 4)
    model = imported(graph, tmp_path)
    assert (model.layers[0].bits, model.layers[1].padding, model.layers[1].pad_code) == (1, 1, 0)


def test_padding_before_the_quantizer_is_quantized(tmp_path):
    graph = start().norm(GAINS).op("Pad", [0, 0, 1, 1] * 2).bipolar().conv(5, 3).bipolar().dense(105, 4)
    assert imported(graph, tmp_path).layers[1].pad_code == 1


def test_same_padding_and_a_zero_point(tmp_path):
    graph = start().norm(GAINS).quant(0.25, 4, signed=0, zero_point=5.0)
    graph.op("Conv", graph.weights(3, 5, 3, 3), auto_pad="SAME_UPPER").bipolar().dense(105, 4)
    assert imported(graph, tmp_path).layers[1].pad_code == 5


def test_pooling_before_a_negative_scale_takes_the_minimum(tmp_path):
    model = imported(start().pool().norm(GAINS).quant(0.5, 2).dense(30, 4), tmp_path)
    assert model.layers[1].minimum.tolist() == [False, True, False, False, True]


def test_pooling_after_the_normalisation_takes_the_maximum(tmp_path):
    assert (
        not imported(start().norm(GAINS).pool().quant(0.5, 2).dense(30, 4), tmp_path).layers[1].minimum.any()
    )


def test_two_pools_on_either_side_of_a_sign_change(tmp_path):
    graph = start().pool().op("Sub", 4.25, DATA).pool().quant(1.0, 4).dense(5, 4)
    assert [layer.minimum.all() for layer in imported(graph, tmp_path).layers[1:3]] == [True, False]


def test_a_pool_on_the_input(tmp_path):
    imported(Graph(2, 6, 7).pool().op("Neg").quant(1 / 8, 4).dense(18, 4), tmp_path)


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "half_down"])
def test_sums_exactly_on_a_threshold_follow_the_rounding_mode(tmp_path, mode):
    graph = start().quant(2.0, 2, signed=0, narrow=1, rounding_mode=mode)
    imported(graph.dense(175, 4), tmp_path)


def test_a_threshold_falls_where_float32_puts_it(tmp_path):
    # 5 × -0.1 + 0.5 is zero in float32, and negative in float64.
    assert 5 * float(np.float32(-0.1)) + 0.5 < 0
    imported(start().op("Mul", -0.1).op("Add", 0.5).bipolar().dense(175, 4), tmp_path)


def test_operations_after_the_quantizer(tmp_path):
    graph = start().norm(GAINS).quant(0.25, 4).op("Relu").op("Mul", channels(2, -2, 2, 2, -2))
    graph.op("Add", channels(0.3, 1, 2, -3, 0.7)).op("Identity").dense(175, 4)
    assert imported(graph, tmp_path).layers[0].top_code == 7


def test_clip_in_both_spellings(tmp_path):
    imported(start().norm(GAINS).op("Clip", -0.5, 1.0).quant(0.5, 4).dense(175, 4), tmp_path)
    imported(start().norm(GAINS).op("Clip", min=-0.5).quant(0.5, 4).dense(175, 4), tmp_path, opset=9)


def test_clip_with_its_lower_bound_left_out(tmp_path):
    imported(start().norm(GAINS).op("Clip", "", 1.0).quant(0.5, 4).dense(175, 4), tmp_path)


def test_a_relu_ahead_of_a_signed_quantizer(tmp_path):
    graph = start().norm(GAINS).op("Relu").quant(0.25, 3).conv(5, 3, pad=1).bipolar().dense(105, 4)
    assert imported(graph, tmp_path).layers[0].bits == 2


@pytest.mark.parametrize(("first", "second"), [((0.5, 2), (1 / 64, 8)), ((1 / 64, 8), (0.75, 2))])
def test_two_quantizers_in_a_row(tmp_path, first, second):
    graph = start().norm(GAINS).quant(*first).quant(*second, narrow=1).dense(175, 4)
    assert imported(graph, tmp_path).layers[0].bits == 2


def test_multithreshold(tmp_path):
    thresholds = np.array([[-2.0, 0, 2], [1, 1, 1], [0, 3, 6], [-1, 0, 1], [3, 1, 2]])
    graph = start().op("MultiThreshold", thresholds, out_dtype="INT2", out_scale=2.0, out_bias=-3.0)
    imported(graph.dense(175, 4), tmp_path)


def test_weight_scales_of_any_sign_and_biases(tmp_path):
    graph = Graph(2, 5, 7).quant(1 / 16, 4, signed=0)
    weights = graph.weights(4, 2, 3, 3, scale=np.array([0.5, -0.25, 0.0, 2.0]).reshape(4, 1, 1, 1))
    graph.op("Conv", weights, [0.11, -0.23, 0.3, 1.7]).quant(0.37, 4).op("Flatten")
    weights = graph.side(
        "Quant", graph.random.normal(size=(3, 60)), [[0.3], [1.0], [2.0]], 0.0, 1.0, signed=1, narrow=0
    )
    imported(graph.op("Gemm", weights, [0.5, 0.1, -2.0], transB=1, alpha=-0.5, beta=2.0), tmp_path)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2]])
def test_any_flatten_order(tmp_path, order):
    graph = start().norm(GAINS).bipolar().op("Transpose", perm=order).op("Reshape", [1, -1])
    imported(graph.op("MatMul", graph.weights(175, 4)), tmp_path)


def test_convolutions_that_leave_one_pixel_become_fully_connected(tmp_path):
    graph = Graph(1, 5, 5).quant(1 / 16, 4, signed=0).conv(1, 9, kernel=5).bipolar().conv(9, 4, kernel=1)
    assert imported(graph.op("Flatten"), tmp_path).layer_names == ["fc1", "fc2"]


def test_a_graph_exported_with_a_larger_batch(tmp_path):
    graph = start(batch=3).bipolar().op("Reshape", [3, 175])
    imported(graph.op("MatMul", graph.weights(175, 4)), tmp_path)


def test_a_symbolic_batch_and_a_final_softmax_change_nothing(tmp_path):
    plain = imported(start().bipolar().dense(175, 4), tmp_path)
    model = import_model(start(batch="N").bipolar().dense(175, 4).op("Softmax").save(tmp_path), scale=1 / 255)
    images = random_images(model.input_shape)
    assert np.array_equal(predict(model, images), predict(plain, images))


def test_scores_that_tie_in_the_graph_tie_in_the_model(tmp_path):
    graph = start().bipolar().dense(175, 200)
    sums = run_qonnx(graph.save(tmp_path), as_input(images := random_images((5, 7, 2), 500)))
    scores = predict(
        import_model(graph.op("Mul", 0.0137).op("Add", 0.3).save(tmp_path), scale=1 / 255), images
    )
    assert np.array_equal(np.unique(scores, return_inverse=True)[1], np.unique(sums, return_inverse=True)[1])


def test_mean_and_deviation_move_into_the_table(tmp_path):
    mean, std = np.array([0.49, 0.4], "f"), np.array([0.25, 0.5], "f")

    def normalised(images):
        return (as_input(images) - mean[:, None, None]) / std[:, None, None]

    graph = Graph(2, 5, 7).quant(1 / 64, 8).conv(2, 5, pad=1).bipolar().dense(175, 4)
    table = imported(graph, tmp_path, inputs=normalised, mean=mean, std=std).input_table
    assert not np.array_equal(table[0], table[1])


def test_an_input_without_a_quantizer_is_the_pixel(tmp_path):
    graph = Graph(2, 5, 7).conv(2, 5, pad=1).op("Add", 0.002).bipolar().dense(175, 4)
    assert imported(graph, tmp_path).input_table[1].tolist() == list(range(256))
    imported(graph, tmp_path, inputs=lambda images: np.rint(as_input(images) * 255), scale=1)


def test_the_default_input_is_what_torchvision_computes():
    assert np.array_equal(UNIT.values(1)[0], np.arange(256, dtype="f") / np.float32(255))


def test_rounding_in_the_executor_is_counted_and_excused(tmp_path):
    # Sums of ±0.1 that are zero on paper come out a little above or below zero in float32.
    graph = start().bipolar(0.1).dense(175, 64).bipolar(0.1).dense(64, 64).bipolar().dense(64, 4)
    agreement = convert(OnnxNetwork(graph.save(tmp_path)), ImportOptions()).check()
    assert agreement.rounded > 0
    assert agreement.mismatches == 0


@pytest.mark.parametrize("fault", ["threshold", "pad code", "pool", "score"])
def test_the_check_catches_a_wrong_conversion(tmp_path, monkeypatch, fault):
    def spoiled(layer):
        if layer.kind == "pool":
            return replace(layer, minimum=~layer.minimum) if fault == "pool" else layer
        if fault == "pad code" and layer.kind == "conv":
            return replace(layer, pad_code=0)
        if fault == {"conv": "threshold", "fc": "score"}[layer.kind]:
            terms = layer.requantizer
            return replace(layer, requantizer=replace(terms, addend=terms.addend + terms.multiplier))
        return layer

    build = builder.Model
    monkeypatch.setattr(
        builder,
        "Model",
        lambda *given, **named: build(*given[:3], [*map(spoiled, given[3])], *given[4:], **named),
    )
    path = start().norm(GAINS).bipolar().pool().dense(30, 4).op("Mul", 0.3).save(tmp_path)
    with pytest.raises(
        BitvggError, match=f"beyond rounding, first after.*{'MatMul' if fault == 'score' else 'MaxPool'}"
    ):
        import_model(path)
