"""`bitvgg import` on float ONNX and LiteRT files, judged by their runtimes."""

import json
import math
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from bitvgg import litert, qonnx
from bitvgg.cli.main import main
from bitvgg.importing.agreement import Agreement, WholeRuns
from bitvgg.importing.loss import unlabelled_loss
from bitvgg.lowering.calibration import twin
from bitvgg.outputs import listed
from bitvgg.tails import final_outputs
from bitvgg_golden import Output, load_model, predict
from support import litert_graphs, onnx_graphs
from support.colour_networks import COLOURS, FEEDS, SIDE, write_pictures


class FloatLitert(litert_graphs.Graph):
    def __init__(self, *shape, stored="float32"):
        super().__init__(shape, "float32")
        self.stored = stored

    def floats(self, values):
        constant = self.constant(values, self.stored)
        return constant if self.stored == "float32" else self.quantize(constant, "float32")

    def _weighted(self, x, shape, axis, sides):
        weights = self.rng.normal(size=shape) / math.sqrt(math.prod(shape) / shape[axis])
        bias = self.rng.normal(size=shape[axis]) / 4
        return [x, self.floats(weights), self.floats(bias)], self.like(x, (*sides, shape[axis]))


@pytest.fixture
def bitvgg(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert found == status, out + err
        return json.loads(out) if "--json" in line else out + err

    return run


def colour_classifier(folder):
    """It names the colour that lies nearest to a picture's mean, if it is fed ImageNet's statistics."""
    centres = FEEDS["imagenet"](np.array([COLOURS[name] for name in sorted(COLOURS)]))
    both_signs = np.vstack([np.eye(3), -np.eye(3)])
    graph = onnx_graphs.Graph(3, SIDE, SIDE)
    graph.op("Conv", both_signs[..., None, None] * 0.37).op("Relu").op("GlobalAveragePool").op("Flatten")
    graph.op("Gemm", both_signs @ centres.T / 0.37, -np.square(centres).sum(axis=1) / 2)
    return graph.op("Softmax").save(folder)


def variance_lost(model, values, wanted):
    codes = listed(predict(model, model.source_input.codes(values, model.input_shape)))
    pairs = zip(final_outputs(model, codes), wanted, strict=True)
    return max(100 * np.square(ours - theirs).mean() / theirs.var(axis=0).mean() for ours, theirs in pairs)


def noise(count, *sizes, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, (count, *sizes)).astype(np.float32)


def test_a_float_file_becomes_a_model_that_runs_on_the_rtl(bitvgg, tmp_path):
    for split in ("train", "test"):
        write_pictures(Path("data", split))
    path = colour_classifier(tmp_path)
    report = bitvgg(f"import {path} --data data -o m.bvgg --json")
    assert (report["accuracy"], report["float_accuracy"], report["loss"]) == (100, 100, 0)
    assert report["convention"]["known_from"] == "data"
    assert [layer["kind"] for layer in report["layers"]] == ["conv", "avgpool", "fc"]
    assert report["predicted_cycles"] == bitvgg("info m.bvgg --json")["predicted_cycles"]
    assert bitvgg("eval m.bvgg --data data --backend verilator --config tiny --json")["accuracy"] == 100
    text = bitvgg(f"import {path} --data data -o m.bvgg")
    assert "Accuracy: 100.00%; the float network under ONNX Runtime: 100.00%" in text
    assert f"{report['predicted_cycles']:,} cycles" in text


def test_the_test_split_sets_no_scale(bitvgg, tmp_path):
    write_pictures(Path("data/test"))
    line = f"import {colour_classifier(tmp_path)} --scale 1/255 -o m.bvgg --max-loss 100"
    assert "give --data with a training split, or typical --inputs" in bitvgg(line, 2)
    assert "data has no pictures for the train split" in bitvgg(f"{line} --data data", 2)
    write_pictures(Path("data/train"), {name: np.divide(colour, 2) for name, colour in COLOURS.items()})
    bitvgg(f"{line} --data data")
    first = Path("m.bvgg").read_bytes()
    for picture in Path("data/test/light").iterdir():
        picture.write_bytes(Path("data/test/dark/0.png").read_bytes())
    bitvgg(f"{line} --data data")
    assert Path("m.bvgg").read_bytes() == first


def test_a_layer_that_loses_is_named_and_nothing_is_written_unless_allowed(bitvgg, tmp_path):
    graph, rng = onnx_graphs.Graph(4), np.random.default_rng(0)
    graph.op("Gemm", rng.normal(size=(4, 4)), name="harmless").op("Relu")
    # The next layer takes the small difference of two large values.
    large, small = rng.normal(size=(2, 4, 2))
    graph.op("Gemm", np.hstack([large + small / 60, large]), name="cancelling")
    path = graph.op("Gemm", np.vstack([np.eye(2), -np.eye(2)])).save(tmp_path)
    np.save("x.npy", noise(200, 4))
    line = f"import {path} --inputs x.npy -o m.bvgg"
    report = bitvgg(f"{line} --json", 1)
    assert report["loss"] > 5 and report["file"] is None and not Path("m.bvgg").exists()
    assert report["losing_layers"][0]["layer"] == "node 'cancelling' (Gemm)"
    assert sum("compensated" in note for note in report["notes"]) == 2
    text = bitvgg(f"{line} --max-loss 100")
    assert "most of them in: node 'cancelling'" in text and load_model("m.bvgg")
    assert "0 points or more" in bitvgg(f"{line} --max-loss nan", 2)


def test_given_inputs_that_set_a_scale_do_not_judge_it(bitvgg, tmp_path):
    rng = np.random.default_rng(0)
    graph = onnx_graphs.Graph(4).op("Gemm", rng.normal(size=(4, 8))).op("Relu")
    line = f"import {graph.op('Gemm', rng.normal(size=(8, 3))).save(tmp_path)} --inputs x.npy -o m.bvgg"
    for count, unseen in ((40, 10), (1100, 1100 - 768)):
        np.save("x.npy", noise(count, 4))
        assert f"on {unseen} held-out inputs" in bitvgg(line)
    values = noise(40, 4)
    values[3::4] *= 3
    np.save("x.npy", values)
    report, model = bitvgg(f"{line} --max-loss 100 --json"), load_model("m.bvgg")
    proto = graph.proto()
    proto.ir_version = 10
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    wanted = np.concatenate([session.run(None, {"x": one[None]})[0] for one in values[3::4]])
    assert 5 < report["loss"] == pytest.approx(variance_lost(model, values[3::4], [wanted]), rel=1e-3)
    np.save("x.npy", values[:3])
    assert "at least 4 samples" in bitvgg(line, 2)


@pytest.mark.parametrize(
    ("logits", "points"),
    [
        ([[9, 0], [9, 0], [9, 0], [9, 0]], 25),
        ([[9, 0], [9, 0], [9, 0], [0.02, 0]], 0.33),
        ([[0.02, 0], [0.02, 0], [0.02, 0], [0.02, 0]], 25),
    ],
)
def test_a_changed_prediction_costs_by_how_sure_the_float_network_was(logits, points):
    # What all the logits have in common varies so much that hardly any variance is lost.
    theirs = np.array(logits) + 1000 * np.arange(4)[:, None]
    ours = np.rint(100 * np.vstack([theirs[:3], theirs[3:, ::-1]]))
    model = SimpleNamespace(results=[Output(1, "scores", scale=0.01)])
    agreement = Agreement("", is_exact=False)
    agreement.add(WholeRuns([ours], [theirs], []), model, 0)
    assert unlabelled_loss(agreement, has_classes=True) == pytest.approx(points, abs=0.01)


def test_max_loss_is_refused_for_a_quantized_file(bitvgg, tmp_path):
    path = onnx_graphs.Graph(4).bipolar().dense(4, 2).save(tmp_path)
    assert "is for a float network" in bitvgg(f"import {path} -o m.bvgg --max-loss 1", 2)


def test_a_fault_that_rounding_would_hide_is_a_mismatch(bitvgg, tmp_path, monkeypatch):
    np.save("x.npy", noise(16, 3, SIDE, SIDE))
    right = twin.real_values
    monkeypatch.setattr(twin, "real_values", lambda *given: right(*given) * np.float32(1.003))
    assert bitvgg(f"import {colour_classifier(tmp_path)} --inputs x.npy -o m.bvgg --json", 1)["mismatches"]


def test_onnx_with_a_silu_a_resize_several_outputs_and_a_tail(tmp_path):
    graph, rng = onnx_graphs.Graph(3, 8, 8), np.random.default_rng(0)
    sums = graph.op("Conv", rng.normal(size=(8, 3, 3, 3)) / 4, rng.normal(size=8), pads=[1] * 4).tensor
    fine = graph.op("Sigmoid").op("Mul", sums).tensor
    graph.pool().op("Resize", "", np.array([1.0, 1, 2, 2])).op("Add", fine).output()
    graph.op("Conv", rng.normal(size=(2, 8, 1, 1))).op("Mul", rng.uniform(1, 2, (8, 8)))
    path, values = graph.save(tmp_path), noise(80, 3, 8, 8)
    model = qonnx.import_model(path, inputs=values[:64])
    assert [layer.kind for layer in model.layers][:5] == ["conv", "table", "pool", "upsample", "add"]
    assert model.tail
    proto = graph.proto()
    proto.ir_version = 10
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    runs = zip(*(session.run(None, {"x": one[None]}) for one in values[64:]), strict=True)
    assert variance_lost(model, values[64:], list(map(np.concatenate, runs))) < 0.5


@pytest.mark.parametrize("stored", ["float32", "float16"])
def test_litert(tmp_path, stored):
    graph = FloatLitert(8, 8, 3, stored=stored)
    x = graph.combine("SUB", graph.floats([0.5, 0, -0.5]), graph.input)
    x = graph.pool(graph.conv(graph.pad(x, [(1, 1), (1, 1), (0, 0)]), 8, padding="VALID", activation="RELU6"))
    y = graph.unary("HARD_SWISH", graph.depthwise(x))
    y = graph.combine("MUL", y, graph.logistic(graph.conv(graph.mean(y, keep=True), 8, (1, 1))))
    x = graph.concat([graph.combine("ADD", x, y, "RELU"), x])
    graph.dense(graph.pool(graph.resize(x, (8, 8), halfPixelCenters=True), "AVERAGE", (4, 4)))
    path, values = graph.save(tmp_path / "float.tflite"), noise(80, 8, 8, 3)
    model = litert.import_model(path, inputs=values[:64], max_loss=10)
    assert variance_lost(model, values[64:], litert_graphs.litert_values(path, values[64:])) < 0.5
    kinds = "conv pool conv table avgpool conv table mul add concat interpolate avgpool fc"
    assert [layer.kind for layer in model.layers] == kinds.split()
