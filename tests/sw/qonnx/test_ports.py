"""What import makes of a graph's input and its end, and that it says so."""

import json

import numpy as np
import pytest
from onnx import TensorProto

from bitvgg import load_model
from bitvgg.cli.main import main
from bitvgg.qonnx import import_model
from bitvgg_golden import BitvggError, predict
from support.onnx_graphs import Graph, as_input, differing_inputs, model_outputs, random_images, run_qonnx


@pytest.fixture
def command(tmp_path, capsys):
    """From a graph and options to the model and the JSON."""

    def run(graph, *options, inputs=None):
        if inputs is not None:
            np.save(tmp_path / "x.npy", inputs)
            options = (*options, "--inputs", tmp_path / "x.npy")
        arguments = ("import", graph.save(tmp_path), "-o", tmp_path / "a.bvgg", "--json", *options)
        assert main([*map(str, arguments)]) == 0
        result = json.loads(capsys.readouterr().out)
        return load_model(tmp_path / "a.bvgg"), {**result, "notes": " ".join(result["notes"])}

    return run


def noise(*shape):
    return np.random.default_rng(0).normal(size=(24, *shape)).astype(np.float32)


def assert_runs_as_the_graph(model, graph, folder, values):
    assert differing_inputs(model, values, [run_qonnx(graph.save(folder), values)]) == 0


def test_a_square_number_of_features_is_a_vector_with_every_code(command, tmp_path):
    graph = (
        Graph(64).op("Sub", np.arange(64) / 50).op("Div", 1 + np.arange(64) / 9).quant(0.034, 8).dense(64, 3)
    )
    model, result = command(graph)
    assert (model.input_shape, model.source_input.is_picture) == ((1, 1, 64), False)
    assert "a vector" in result["notes"]
    assert len(np.unique(model.source_input.codes(20 * noise(64), (1, 1, 64)))) > 240
    assert_runs_as_the_graph(model, graph, tmp_path, 5 * noise(64))


def test_a_flat_picture(command, tmp_path):
    graph = Graph(30).quant(0.25, 2, signed=0).dense(30, 4)
    model, _ = command(graph, "--input-shape", "2,5,3")
    images = random_images((2, 5, 3))
    assert np.array_equal(
        predict(model, images) * model.score_scale, run_qonnx(graph.save(tmp_path), as_input(images))
    )
    with pytest.raises(BitvggError, match="--input-shape"):
        import_model(graph.save(tmp_path), scale=1 / 256)
    model, result = command(Graph(784).quant(0.25, 2, signed=0).dense(784, 4))
    assert model.input_shape == (28, 28, 1)
    assert "picture of 28×28×1" in result["notes"]


def test_a_map_that_pixels_would_barely_move_is_no_picture(command, tmp_path):
    graph = Graph(1, 5, 7).quant(0.34, 8, narrow=1).dense(35, 3)
    model, result = command(graph)
    assert not model.source_input.is_picture
    assert "numbers from -43.18 to 43.18" in result["notes"]
    assert_runs_as_the_graph(model, graph, tmp_path, 20 * noise(1, 5, 7))
    assert command(graph, "--scale", "1/25")[1]["is_picture"]


def test_a_picture_takes_values_beyond_its_pixels(command, tmp_path):
    graph = (
        Graph(3, 5, 7).op("Mul", np.array([1.0, -1, 1]).reshape(3, 1, 1)).quant(1 / 64, 8).conv(3, 2, pad=1)
    )
    model, _ = command(graph, "--scale", "1/255")
    assert model.source_input.is_picture
    assert_runs_as_the_graph(model, graph, tmp_path, noise(3, 5, 7))


def test_values_on_a_threshold_get_the_graphs_code(command, tmp_path):
    graph = Graph(1).quant(0.1, 8).op("MatMul", [[1.0, 2.0]])
    port = (model := command(graph)[0]).source_input
    edges = port.thresholds.astype(np.float32).reshape(-1, 1)
    assert_runs_as_the_graph(
        model, graph, tmp_path, np.vstack([edges, np.nextafter(edges, np.float32(-np.inf))])
    )


def test_pixels_that_all_get_one_code_are_refused(tmp_path):
    with pytest.raises(BitvggError, match=r"only a sliver.*--mean"):
        import_model(Graph(1, 4, 4).bipolar().dense(16, 3).save(tmp_path), scale=1 / 255)


def test_samples_choose_the_scale_of_an_input_without_a_quantizer(command, tmp_path):
    graph = Graph(10).op("Div", 1 + np.arange(10.0)).dense(10, 3)
    with pytest.raises(BitvggError, match=r"no quantizer.*--inputs"):
        import_model(graph.save(tmp_path))
    values = noise(10) * np.arange(1, 11, dtype=np.float32)
    model, result = command(graph, inputs=values)
    assert "the samples chose" in result["notes"]
    assert np.ptp(model.source_input.codes(values, model.input_shape)) >= 254
    errors = np.abs(model_outputs(model, values)[0] - run_qonnx(graph.save(tmp_path), values))
    assert 0 < errors.max() == pytest.approx(result["largest_difference"], abs=1e-5)
    assert errors.max() < 10 * np.ptp(noise(10)) / 254 / 2


def test_whole_samples_keep_their_values(command, tmp_path):
    graph, values = Graph(10).dense(10, 3), np.rint(20 * noise(10))
    assert_runs_as_the_graph(command(graph, inputs=values.astype(np.int16))[0], graph, tmp_path, values)


def test_samples_quantize_a_picture_whose_channels_differ_in_scale(command):
    graph = Graph(3, 5, 7).conv(3, 2, pad=1)
    model, result = command(
        graph, "--mean", "0.49,0.48,0.45", "--std", ".25,.24,.26", inputs=random_images((5, 7, 3))
    )
    assert model.source_input.is_picture
    assert result["largest_difference"] < 27 * (1 / 0.24 / 254) / 2


def test_a_graph_that_takes_bytes(command, tmp_path):
    graph = Graph(2, 5, 7, kind=TensorProto.INT8).op("DequantizeLinear", 0.25, np.int8(-3)).conv(2, 3, pad=1)
    model, result = command(graph)
    assert "numbers from -31.25 to 32.5" in result["notes"]
    assert_runs_as_the_graph(model, graph, tmp_path, (40 * noise(2, 5, 7)).clip(-128, 127).astype(np.int8))


def test_inputs_of_the_wrong_shape(tmp_path):
    with pytest.raises(
        BitvggError, match=r"\(24, 5, 7, 2\); the graph takes float32 of shape \(n, 2, 5, 7\)"
    ):
        import_model(Graph(2, 5, 7).quant(0.1, 8).conv(2, 3).save(tmp_path), inputs=noise(5, 7, 2))


def test_no_agreement_is_reported_on_an_output_that_never_changed(command):
    assert command(Graph(8).quant(0.5, 4).dense(8, 3), inputs=np.ones((5, 8)))[1]["agreement"] is None


ENDINGS = {
    "Softmax": lambda g: g.op("Softmax").op("QuantizeLinear", 1 / 255).op("DequantizeLinear", 1 / 255),
    "Sigmoid": lambda g: g.op("Sigmoid").op("Greater", 0.5),
    "ArgMax": lambda g: g.op("LogSoftmax").op("ArgMax", axis=1).op("Cast", to=TensorProto.FLOAT),
    "TopK": lambda g: g.op("TopK", [1]).nodes[-1].output.insert(0, "values") or g,
}


@pytest.mark.parametrize("name", ENDINGS)
def test_post_processing_is_dropped_and_named(command, tmp_path, name):
    model, result = command(ENDINGS[name](Graph(8).quant(0.5, 4).dense(8, 3)))
    assert f"({name})" in result["notes"]
    assert_runs_as_the_graph(model, Graph(8).quant(0.5, 4).dense(8, 3), tmp_path, noise(8))


@pytest.mark.parametrize("quantized", [False, True])
def test_one_logit_splits_two_classes_at_zero(command, tmp_path, quantized):
    graph = Graph(8).quant(0.5, 4).dense(8, 1).op("Add", 0.3)
    graph = graph.quant(0.25, 6) if quantized else graph
    logits = run_qonnx(graph.save(tmp_path), noise(8))
    model, result = command(graph.op("Sigmoid"), "--classes", "no,yes")
    assert (model.class_names, result["agreement"]) == (("no", "yes"), 100)
    classes = predict(model, model.source_input.codes(noise(8), model.input_shape)).argmax(axis=1)
    assert np.array_equal(classes, logits[:, 0] > 0)
    assert differing_inputs(model, noise(8), [logits]) == 0


def test_an_old_export_without_a_domain(tmp_path):
    old = import_model(Graph(8).quant(0.5, 4, domain="").dense(8, 3).save(tmp_path, opset=11))
    assert_runs_as_the_graph(old, Graph(8).quant(0.5, 4).dense(8, 3), tmp_path, noise(8))
