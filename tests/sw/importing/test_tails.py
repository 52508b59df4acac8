"""What the engine cannot run stays on the host, and `run` still gives what the source's runtime gives."""

import gc
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from onnx import TensorProto

from bitvgg import BitvggError, litert, load_model, open_backend, qonnx, save_model
from bitvgg.tails import process
from bitvgg_golden import Tail, predict
from support import litert_graphs, onnx_graphs
from support.litert_graphs import litert_values

INT8 = np.random.default_rng(1).integers(-128, 128, (6, 8, 8, 3), dtype=np.int8)
FLOATS = onnx_graphs.as_input(onnx_graphs.random_images((8, 8, 3), 6))


def body():
    graph = litert_graphs.Graph((8, 8, 3))
    return graph, graph.conv(graph.conv(graph.input, 16), 16)


def anchor_rows(graph, x, width):
    """Of two heads of different sizes, as a detector lists them."""
    heads = [graph.conv(x, 2 * width, stride=(step, step), scale=0.05, zero=1) for step in (1, 2)]
    return graph.concat([graph.reshape(h, np.prod(graph.shape(h)) // width, width) for h in heads], 1)


def normalised(graph, x):
    return graph.operator("L2_NORMALIZATION", [x], graph.like(x, scale=1 / 128, zero=0), "L2Norm")


def decoded(graph, x):
    rows = anchor_rows(graph, x, 4)
    anchors = graph.constant(graph.rng.integers(-128, 128, graph.shape(rows)), "int8", 0.03)
    return graph.combine("ADD", graph.softmax(rows), anchors)


def in_floats(graph, x):
    real = graph.quantize(x, "float32")
    return graph.reshape(
        graph.combine("MUL", graph.unary("SIN", real), graph.constant([3], "float32")), 64, 16
    )


def best_places(graph, x):
    """As a pose network ends: integers that are data, and no sizes."""
    inputs = [graph.reshape(x, 64, 16), graph.constant(1)]
    best = graph.operator("ARG_MAX", inputs, graph.tensor([1, 16], "int32"), "ArgMax", outputType=2)
    return graph.operator("MUL", [best, graph.constant([4])], graph.tensor([1, 16], "int32"), "Mul")


def sized_by_an_earlier_map(graph, x):
    sizes = graph.operator("SHAPE", [x], graph.tensor([4], "int32"), "Shape", outType=2)
    unit = normalised(graph, graph.reshape(graph.conv(x, 16), 32, 32))
    return graph.operator("RESHAPE", [unit, sizes], graph.like(unit, graph.shape(x)))


LITERT_TAILS = {
    "rows": (lambda g, x: [anchor_rows(g, x, 4), anchor_rows(g, x, 1)], "numpy"),
    "channels in the middle": (lambda g, x: [g.transpose(g.reshape(x, 8, 8, 4, 4), 4, 1, 3, 2)], "numpy"),
    "beside an output": (lambda g, x: [normalised(g, x), x], "litert"),
    "decoding": (lambda g, x: [decoded(g, x)], "litert"),
    "floats": (lambda g, x: [in_floats(g, x)], "litert"),
    "integers": (lambda g, x: [best_places(g, x)], "litert"),
    "sizes": (lambda g, x: [sized_by_an_earlier_map(g, x)], "litert"),
    "a limit of the engine": (lambda g, x: [g.conv(g.conv(x, 1), 1, size=(1, 40))], "litert"),
}


def litert_file(folder, name):
    graph, x = body()
    return graph.save(folder / "a.tflite", *LITERT_TAILS[name][0](graph, x))


def run(model, batch, **options):
    with open_backend("golden", model) as backend:
        outputs = backend.run(batch, **options)
    return outputs if isinstance(outputs, list) else [outputs]


def stored(model, folder):
    save_model(model, folder / "m.bvgg")
    return load_model(folder / "m.bvgg")


@pytest.mark.parametrize("name", LITERT_TAILS)
def test_run_gives_litert_s_own_outputs(tmp_path, name):
    path = litert_file(tmp_path, name)
    model = stored(litert.import_model(path), tmp_path)
    assert model.tail.runtime == LITERT_TAILS[name][1]
    for ours, theirs in zip(run(model, INT8, per_call=4), litert_values(path, INT8), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert len(np.unique(ours, axis=0)) > 3
    assert [part.shape[1:] for part in run(model, INT8[:0])] == [one.shape for one in model.tail.outputs]


def quantized(graph, scale=1 / 16):
    return graph.op("QuantizeLinear", scale, np.int8(0)).op("DequantizeLinear", scale, np.int8(0))


def onnx_body(batch=1):
    graph = onnx_graphs.Graph(3, 8, 8, batch=batch).quant(1 / 255, 8, signed=0)
    return quantized(graph.op("Conv", graph.wide(8, 3, 3, 3, scale=1 / 16), pads=[1] * 4))


def onnx_rows(graph, scale=1 / 16):
    x, heads = graph.tensor, []
    for step in (1, 2):
        quantized(graph.at(x).op("Conv", graph.wide(6, 8, 1, 1, scale=1 / 32), strides=[step] * 2))
        heads.append(quantized(graph.op("Transpose", perm=[0, 2, 3, 1]).op("Reshape", [0, -1, 3])).tensor)
    return quantized(graph.at(heads[0]).op("Concat", heads[1], axis=1), scale)


ONNX_TAILS = {
    "rows": (lambda: onnx_rows(onnx_body()), "numpy"),
    "rows on another scale": (lambda: onnx_rows(onnx_body(), 0.1), "onnx"),
    "decoding": (lambda: onnx_rows(onnx_body()).op("Softmax").op("Add", np.arange(160.0)[:, None]), "onnx"),
    "a quantizer of QONNX": (lambda: onnx_body().op("LpNormalization", axis=1).quant(1 / 8, 4), "onnx"),
    "a fixed batch": (lambda: onnx_body(2).output().op("CumSum", np.int64(2)), "onnx"),
    "no batch axis": (lambda: onnx_body().op("Reshape", [8, 64]).op("CumSum", np.int64(0)), "onnx"),
    "a threshold": (lambda: onnx_body().dense(512, 9).op("Sigmoid").op("Greater", 0.9), "onnx"),
}


@pytest.mark.parametrize("name", ONNX_TAILS)
def test_run_gives_the_onnx_graph_s_own_outputs(tmp_path, name):
    graph = ONNX_TAILS[name][0]()
    path, batch = graph.save(tmp_path), graph.input.type.tensor_type.shape.dim[0].dim_value
    model = stored(qonnx.import_model(path), tmp_path)
    assert model.tail.runtime == ONNX_TAILS[name][1]
    runs = [onnx_graphs.untouched_outputs(path, FLOATS[at : at + batch]) for at in range(0, 6, batch)]
    for ours, *theirs in zip(run(model, FLOATS), *runs, strict=True):
        assert ours.dtype == theirs[0].dtype and len(np.unique(ours, axis=0)) > 1
        np.testing.assert_allclose(ours.ravel(), np.ravel(theirs), rtol=1e-6, atol=1e-6)


def test_ssd_s_post_processing_leaves_no_stale_boxes(tmp_path):
    graph, x = body()
    anchors = graph.constant(graph.rng.uniform(0.2, 0.8, (160, 4)), "float32")
    inputs = [*(graph.quantize(anchor_rows(graph, x, width), "float32") for width in (4, 3)), anchors]
    outputs = [graph.tensor((), "float32") for _ in range(4)]
    graph.operator("TFLite_Detection_PostProcess", inputs, outputs)
    options = {"max_detections": 100, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 0.8, "nms_iou_threshold": 0.5}
    options |= {f"{side}_scale": 10.0 for side in "yxhw"}
    graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    path = graph.save(tmp_path / "a.tflite")
    ours, theirs = run(litert.import_model(path), INT8), litert_values(path, INT8)
    counts = theirs[3].astype(int)
    assert np.array_equal(ours[3], counts) and 0 < counts.min() < counts.max() < 100
    for mine, wanted in zip(ours[:3], theirs[:3], strict=True):
        for index, count in enumerate(counts):
            assert (
                np.array_equal(mine[index, :count], wanted[index, :count]) and not mine[index, count:].any()
            )


def test_each_command_says_what_stays_on_the_host(bitvgg, tmp_path):
    path = litert_file(tmp_path, "beside an output")
    text = bitvgg.text(f"import {path} -o m.bvgg")
    assert "stops ahead of L2_NORMALIZATION (operator 2): the engine has no such" in text
    report = bitvgg(f"import {path} -o m.bvgg")
    assert (report["tail"]["runtime"], report["tail"]["operators"]) == (
        "litert",
        ["L2_NORMALIZATION (operator 2)"],
    )
    assert [len(report["outputs"]), len(report["tail"]["engine_outputs"])] == [2, 1]
    np.save("x.npy", INT8)
    bitvgg("run m.bvgg x.npy -o y.npz")
    assert list(np.load("y.npz")) == [output["name"] for output in report["outputs"]]
    commands = ("vectors m.bvgg -o v.bvec", "validate m.bvgg v.bvec", "compile m.bvgg -o c", "info m.bvgg")
    for line in (*commands, "export m.bvgg -o e.onnx"):
        assert "tail of 1 operator" in bitvgg.text(line)
        assert bitvgg(line)["tail"] == report["tail"]["operators"]
    assert "tail" in Path("c/model.h").read_text()
    with pytest.warns(UserWarning, match="tail"):
        qonnx.export_model(load_model("m.bvgg"), "e.onnx")


def test_a_tail_may_hold_a_tenth_of_the_multiplications(bitvgg, tmp_path):
    graph, x = body()
    graph.conv(normalised(graph, x), 2)
    report = bitvgg(f"import {graph.save(tmp_path / 'a.tflite')} -o m.bvgg")
    assert report["tail"]["share_of_multiplications"] == pytest.approx(2 / (3 + 16 + 2))


@pytest.mark.parametrize("front_end", ["litert", "onnx"])
def test_a_costly_tail_is_refused_with_advice_that_works(bitvgg, tmp_path, front_end):
    graph, x = body()
    graph.conv(normalised(graph, x), 3)
    path, share, batch = graph.save(tmp_path / "a.tflite"), 14, INT8
    wanted = litert_values(path, batch, x)[0]
    if front_end == "onnx":
        wanted = onnx_graphs.run_qonnx(onnx_body().save(tmp_path), FLOATS)
        graph = quantized(onnx_body().op("CumSum", np.int64(2)))
        path, share, batch = graph.conv(8, 3, pad=1).save(tmp_path), 50, FLOATS
    refusal = bitvgg.refusal(f"import {path} -o m.bvgg")
    assert "no such operation" in refusal and f"leave {share}% of the multiplications" in refusal
    assert not bitvgg(f"import {path} -o m.bvgg {re.search('`(--outputs .*)`', refusal)[1]}")["tail"]
    np.testing.assert_allclose(run(load_model("m.bvgg"), batch)[0], wanted, rtol=1e-6)


def test_outputs_cut_at_named_tensors_ahead_of_a_custom_operator(bitvgg, tmp_path):
    graph, x = body()
    odds = graph.logistic(x)
    graph.tensors[x].name, graph.tensors[odds].name = "head/conv;head/bias", "head/odds"
    wanted = litert_values(graph.save(tmp_path / "b.tflite"), INT8, odds, x)
    graph.operator("Decode", [odds], graph.like(odds))
    path = graph.save(tmp_path / "a.tflite")
    assert "`--outputs head/odds`" in bitvgg.refusal(f"import {path} -o m.bvgg")
    assert "nearest are 'head/odds'" in bitvgg.refusal(f"import {path} -o m.bvgg --outputs head/ods")
    for name in (f"tensor_{x}", "head/conv;head/bias"):
        model = litert.import_model(path, outputs=["head/odds", name])
        assert [output.name for output in model.outputs] == ["head/odds", name]
        assert all(map(np.array_equal, run(model, INT8), wanted))


def test_outputs_cut_an_onnx_graph_ahead_of_a_custom_operator(tmp_path):
    graph = onnx_body()
    name, path = graph.tensor, graph.op("Decode", domain="acme").save(tmp_path)
    with pytest.raises(BitvggError, match=f"'acme' is neither.*`--outputs {name}`"):
        qonnx.import_model(path)
    with pytest.raises(BitvggError, match=f"no tensor 'T{name[1:]}'; the nearest are '{name}'"):
        qonnx.import_model(path, outputs=[name.upper()])
    assert [output.name for output in qonnx.import_model(path, outputs=[name]).outputs] == [name]


def hybrid(graph, x):
    real, weights = graph.quantize(x, "float32"), graph.constant(np.ones((1, 1024)), "int8", 0.1)
    graph.operator("FULLY_CONNECTED", [real, weights, -1], graph.tensor((1, 1), "float32"), "FullyConnected")


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        ("hybrid", hybrid),
        ("reads the input; `--outputs", lambda g, x: g.combine("ADD", g.input, normalised(g, g.conv(x, 3)))),
        ("damaged", lambda g, x: g.operator("RESHAPE", [x, g.constant([1, 5])], g.like(x, (1, 5)))),
        ("cannot change", lambda g, x: normalised(g, g.dense(x, 2, weights=np.zeros((2, 1024))))),
    ],
)
def test_what_no_tail_gets_round(tmp_path, reason, ending):
    graph, x = body()
    ending(graph, x)
    with pytest.raises(BitvggError, match=reason):
        litert.import_model(graph.save(tmp_path / "a.tflite"))


@pytest.mark.parametrize("name", ["rows", "decoding"])
@pytest.mark.parametrize("front_end", [litert, qonnx])
def test_the_check_covers_the_tail(tmp_path, monkeypatch, front_end, name):
    path = litert_file(tmp_path, name) if front_end is litert else ONNX_TAILS[name][0]().save(tmp_path)
    honest = process.RuntimeProcess.run
    monkeypatch.setattr(process.RuntimeProcess, "run", lambda *given: [a[:, ::-1] for a in honest(*given)])
    with pytest.raises(BitvggError, match="first after the tail"):
        front_end.import_model(path)


def test_only_a_tail_that_computes_needs_an_extra_and_it_starts_one_process(tmp_path, monkeypatch):
    layout, decoding = (litert.import_model(litert_file(tmp_path, name)) for name in ("rows", "decoding"))
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    decoding = stored(decoding, tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(process, "find_spec", lambda _: None)
        run(layout, INT8)
        with pytest.raises(BitvggError, match=r'tail needs LiteRT.*pip install "bitvgg\[litert\]"'):
            run(decoding, INT8)
    first = run(decoding, INT8, per_call=1)
    assert len(started) == 1
    started[0].kill()
    with pytest.raises(BitvggError, match="cannot run the model's tail: it crashed"):
        run(decoding, INT8)
    assert np.array_equal(run(decoding, INT8), first)
    del decoding
    gc.collect()
    assert started[1].poll() is not None


def with_graph(model, content):
    return replace(model, tail=replace(model.tail, graph=np.frombuffer(content, np.uint8)))


def test_a_stored_tail_is_screened(tmp_path, monkeypatch):
    model = qonnx.import_model(ONNX_TAILS["a quantizer of QONNX"][0]().save(tmp_path))
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    custom, external = (onnx.load_from_string(model.tail.graph.tobytes()) for _ in range(2))
    custom.graph.node[0].domain = "planted"
    external.graph.initializer[0].data_location = TensorProto.EXTERNAL
    for reason, graph in {"custom operator": custom, "another file": external}.items():
        with pytest.raises(BitvggError, match=reason):
            run(stored(with_graph(model, graph.SerializeToString()), tmp_path), FLOATS)
    assert not (tmp_path / "ran").exists()

    model, (graph, x) = litert.import_model(litert_file(tmp_path, "decoding")), body()
    graph.operator("Decode", [x], graph.like(x))
    content = graph.save(tmp_path / "a.tflite").read_bytes()
    for reason, other in {"custom operator 'Decode'": content, "not a .tflite": content[8:]}.items():
        with pytest.raises(BitvggError, match=reason):
            run(with_graph(model, other), INT8)


def test_a_model_checks_its_tail(tmp_path):
    model = litert.import_model(litert_file(tmp_path, "channels in the middle"))
    (output,), size = model.tail.outputs, predict(model, INT8.view(np.uint8))[0].size
    for reason, tail in {
        "a place among": replace(model.tail, outputs=[replace(output, places=output.places + size)]),
        "must be outputs": replace(model.tail, inputs=["other"]),
        "needs a graph": Tail(model.tail.inputs, [output], (), "onnx"),
    }.items():
        with pytest.raises(BitvggError, match=f"^tail: .*{reason}"):
            replace(model, tail=tail)
