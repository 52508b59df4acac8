import json
from dataclasses import replace

import numpy as np
import pytest

from bitvgg import load_model
from bitvgg.cli.main import main
from bitvgg.lowering import inputs
from bitvgg.qonnx import import_model
from bitvgg.qonnx.exporter import graph as exporter
from bitvgg_golden import model_hash, predict
from support.onnx_graphs import Graph, random_images, run_qonnx


@pytest.fixture
def graph(tmp_path):
    return (
        Graph(3, 6, 6)
        .quant(1 / 32, 8)
        .conv(3, 4, pad=1)
        .norm([1, -1, 1, 1])
        .bipolar()
        .dense(144, 2)
        .save(tmp_path)
    )


def run(capsys, *arguments):
    status = main([*map(str, arguments)])
    return status, *capsys.readouterr()


def test_import_export_import(capsys, tmp_path, graph):
    first, exported, second = (tmp_path / name for name in ("a.bvgg", "a.onnx", "b.bvgg"))
    status, text, _ = run(capsys, "import", graph, "-o", first, "--classes", "cat, dog")
    assert status == 0
    assert "100.00% (64 of 64" in text
    status, text, _ = run(capsys, "export", first, "-o", exported, "--json")
    assert (status, json.loads(text)["agreement"]) == (0, 100)
    status, text, _ = run(capsys, "import", exported, "-o", second, "--json")
    assert (status, json.loads(text)["mismatches"]) == (0, 0)
    images = random_images((6, 6, 3))
    assert np.array_equal(predict(load_model(first), images), predict(load_model(second), images))
    assert load_model(second).class_names == ("cat", "dog")


def test_input_options_reach_the_model(capsys, tmp_path, graph):
    options = ("--scale", "1/128", "--mean", "1, 0.9,0.8", "--std", "0.5", "--input-shape", "6X6X3")
    assert run(capsys, "import", graph, "-o", tmp_path / "a.bvgg", *options)[0] == 0
    wanted = import_model(graph, scale=1 / 128, mean=[1, 0.9, 0.8], std=0.5)
    assert (
        model_hash(load_model(tmp_path / "a.bvgg")) == model_hash(wanted) != model_hash(import_model(graph))
    )


@pytest.mark.parametrize("options", [("--scale", "1/0"), ("--mean", "a"), ("--limit", "3"), ("--std", "1,2")])
def test_bad_options_give_one_line_and_no_file(capsys, tmp_path, graph, options):
    status, _, error = run(capsys, "import", graph, "-o", tmp_path / "a.bvgg", *options)
    assert (status, error.count("\n")) == (2, 1)
    assert not (tmp_path / "a.bvgg").exists()


def test_the_source_is_never_overwritten(capsys, tmp_path, graph):
    run(capsys, "import", graph, "-o", tmp_path / "a.bvgg")
    for command, path in (("import", graph), ("export", tmp_path / "a.bvgg")):
        before = path.read_bytes()
        assert run(capsys, command, path, "-o", path)[0] == 2
        assert path.read_bytes() == before


def test_a_failed_check_gives_status_1_and_no_file(capsys, tmp_path, graph, monkeypatch):
    run(capsys, "import", graph, "-o", tmp_path / "a.bvgg")
    build, fold = exporter.build_graph, inputs.float32_thresholds
    monkeypatch.setattr(
        exporter, "build_graph", lambda model, _: build(replace(model, input_table=model.input_table // 2))
    )

    monkeypatch.setattr(inputs, "float32_thresholds", lambda *given: fold(*given) + 0.25)
    for command, path in (("import", graph), ("export", tmp_path / "a.bvgg")):
        assert run(capsys, command, path, "-o", tmp_path / "output")[0] == 1
        assert not (tmp_path / "output").exists()


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=["as the graph has them", "channels last"])
def test_labelled_arrays_check_a_signal(capsys, tmp_path, axes):
    graph = Graph(2, 16).quant(1 / 32, 8)
    path = graph.op("Conv", graph.wide(4, 2, 3)).quant(0.5, 4).dense(56, 3).save(tmp_path)
    signals = np.random.default_rng(0).normal(size=(30, 2, 16)).astype(np.float32)
    x, y = signals.transpose(axes), np.array(["a", "b", "c"])[run_qonnx(path, signals).argmax(axis=1)]
    np.savez(data := tmp_path / "signals.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    result = json.loads(run(capsys, "import", path, "-o", tmp_path / "a.bvgg", "--data", data, "--json")[1])
    assert (result["is_picture"], result["accuracy"], result["executor_accuracy"]) == (False, 100, 100)
    assert load_model(tmp_path / "a.bvgg").class_names == ("a", "b", "c")


def test_predictions_that_differ_on_a_tie_are_told_apart(capsys, tmp_path):
    graph = Graph(3, 6, 6).quant(1 / 32, 8)
    weights = graph.side("BipolarQuant", graph.random.normal(size=(108, 1)).repeat(2, axis=1), 1.0)
    # The second class leads by much less than a score's step.
    graph.op("Mul", 2.0**-6).op("Flatten").op("MatMul", weights).op("Add", [0, 2.0**-24])
    result = json.loads(run(capsys, "import", graph.save(tmp_path), "-o", tmp_path / "a.bvgg", "--json")[1])
    assert result["ties"] == round(result["images"] * (1 - result["agreement"] / 100)) > 0


def test_import_reports_both_accuracies(capsys, tmp_path, zoo, mnist):
    arguments = ("import", zoo / "TFC_1W1A.onnx", "-o", tmp_path / "a.bvgg", "--data", mnist, "--limit", 300)
    result = json.loads(run(capsys, *arguments, "--json")[1])
    assert (result["images"], result["agreement"]) == (300, 100)
    assert result["accuracy"] == result["executor_accuracy"] > 85
