"""What the engine cannot run is refused by node and reason, and a file gets no further than its own bytes."""

import contextlib
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitvgg.importing import ImportOptions, import_network
from bitvgg.lowering.refusals import Refusals
from bitvgg.qonnx import import_model
from bitvgg.qonnx.importer import loading
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden import BitvggError
from support.onnx_graphs import DATA, Graph

BAD = {"name": "culprit"}
PER_CHANNEL = np.sqrt([0.31, 0.47, 0.83, 1.0]).reshape(1, 4, 1, 1)


def start():
    """Four bipolar maps of 8×8."""
    return Graph(1, 8, 8).quant(1 / 16, 4, signed=0).conv(1, 4, pad=1).bipolar()


def residual(graph):
    shortcut = graph.tensor
    return (
        graph.op("Conv", graph.wide(4, 4, 3, 3, bits=8), pads=[1] * 4, **BAD)
        .op("Add", shortcut)
        .bipolar()
        .dense(256, 3)
    )


def two_scales(graph):
    one, other = (
        graph.side("Quant", DATA, scale, 0.0, 4.0, signed=1, narrow=0) for scale in (0.3141, 0.2718)
    )
    return finished(graph.at(one).op("Concat", other, axis=1).conv(8, 4, pad=1, **BAD))


def finished(graph, inputs=256):
    return graph.bipolar().dense(inputs, 3)


REFUSALS = {
    "not integers": lambda g: g.op("Flatten").op("MatMul", g.random.normal(size=(256, 3)), **BAD),
    "at most 8 bits": lambda g: g.op("Flatten").op("MatMul", g.wide(256, 3, bits=10), **BAD),
    "not quantized before": residual,
    "different scales": two_scales,
    "nor bilinearly": lambda g: finished(g.op("Resize", "", [1.0, 1, 2, 2], mode="cubic", **BAD), 1024),
    "across channels": lambda g: finished(g.op("ReduceMean", axes=[1], **BAD), 64),
    "window is dilated": lambda g: finished(g.pool(dilations=[2, 2], **BAD), 36),
    "two different maps": lambda g: finished(
        g.op("Max", g.side("Mul", g.side("Transpose", DATA, perm=[0, 1, 3, 2]), 0.3), **BAD)
    ),
    "neither first nor last": lambda g: g.conv(4, 4).op("Transpose", perm=[0, 2, 1, 3], **BAD),
    "cannot change": lambda g: g.conv(4, 4, pad=1).op("Relu").op("BipolarQuant", 1.0, **BAD).dense(256, 3),
    "so nor can": lambda g: finished(g.conv(4, 4, pad=1, **BAD).op("Add", 100.0)),
    "nor can the network's": lambda g: g.dense(256, 3, **BAD).op("Mul", 0.0),
    "no code among": lambda g: finished(
        g.conv(4, 4, pad=1).quant(3.0, 2).op("Add", 0.3141).conv(4, 4, pad=1, **BAD)
    ),
    "no such operation": lambda g: finished(g.op("LpNormalization", **BAD)),
    "depend on the data": lambda g: finished(g.op("MatMul", DATA, DATA, **BAD)),
    "divides by zero": lambda g: finished(g.op("Div", 0.0, **BAD)),
    "not finite": lambda g: finished(g.op("Add", np.nan, **BAD)),
    "differ from pixel to pixel": lambda g: finished(g.op("Add", g.random.normal(size=(8, 8)), **BAD)),
    "not quantized": lambda g: (
        g.conv(4, 4, pad=1).quant(1.0, 8).conv(4, 4, pad=1, **BAD).op("Relu").dense(256, 3)
    ),
    "output is not quantized": lambda g: (
        g.conv(4, 4, pad=1).quant(1.0, 8).conv(4, 4, pad=1, **BAD).quant(0.01, 12).dense(256, 3)
    ),
    "one quantizer with one scale": lambda g: g.conv(4, 4, pad=1).quant(PER_CHANNEL, 4).dense(256, 3, **BAD),
    "uneven": lambda g: g.conv(4, 4, pad=1).op("LeakyRelu", alpha=0.1, **BAD).quant(0.7, 4).dense(256, 3),
    "towards or away from zero": lambda g: (
        g.conv(4, 4).quant(8.0, 4, rounding_mode="DOWN", **BAD).dense(144, 3)
    ),
    "malformed": lambda g: g.quant(1.0, 2, rounding_mode="SIDEWAYS", **BAD).dense(256, 3),
    "unquantized output is clamped": lambda g: g.dense(256, 3).op("Relu", **BAD),
    "batch as the first axis": lambda g: g.op("Reshape", [4, 64], **BAD).dense(64, 3),
    "sizes fit its input": lambda g: g.dense(100, 3, **BAD),
}

SMALL_TAILS = (
    *(
        "not quantized before",
        "across channels",
        "window is dilated",
        "neither first nor last",
        "not quantized",
    ),
    *("output is not quantized", "uneven", "towards or away from zero", "unquantized output is clamped"),
)


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_or_a_tail_names_the_node_and_the_reason(tmp_path, reason):
    path = REFUSALS[reason](start()).save(tmp_path)
    if reason in SMALL_TAILS:
        report = import_network(OnnxNetwork(path), ImportOptions())
        assert report.checked_model().tail and report.host_work.causes[0].startswith("node 'culprit' ")
        assert reason in report.host_work.causes[0]
        return
    with pytest.raises(BitvggError, match=f"^node 'culprit' .*{reason}"):
        import_model(path)


def test_one_run_gives_every_reason_with_what_to_do(tmp_path):
    graph = (
        start()
        .op("LpNormalization", name="a")
        .quant(0.25, 4)
        .op("Gelu", name="b", domain="com.microsoft")
        .quant(0.25, 8)
    )
    graph.op("Conv", graph.random.normal(size=(4, 4, 3, 3)), name="c").op("Relu").dense(144, 3).op(
        "Relu", name="d"
    )
    with pytest.raises(Refusals, match=r"^5 reasons.*\(5\)") as caught:
        import_model(graph.save(tmp_path))
    assert sorted(reason.label.split("'")[1] for reason in caught.value.reasons) == [*"abccd"]
    assert all(reason.advice in str(caught.value) for reason in caught.value.reasons)


def test_a_constant_branch_is_no_reason_to_refuse(tmp_path):
    graph = start()
    shortcut = graph.tensor
    graph.conv(4, 4, pad=1).op("Mul", 0.0).quant(1.0, 4).op("Add", shortcut).dense(256, 3)
    assert "add1" in import_model(graph.save(tmp_path)).layer_names


def test_an_unquantized_input_must_fit_one_scale(tmp_path):
    path = finished(Graph(2, 8, 8).conv(2, 4, pad=1, **BAD)).save(tmp_path)
    with pytest.raises(BitvggError, match=r"'culprit'.*different scales.*--inputs"):
        import_model(path, std=[0.2291, 0.2243])
    with pytest.raises(BitvggError, match=r"'culprit'.*its padding"):
        import_model(path, mean=0.5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"std": 0}, "must not be zero"),
        ({"mean": np.inf}, "finite"),
        ({"mean": [1, 2]}, "mean has 2 values"),
        ({"input_shape": (4, 16, 1)}, "no image of shape"),
        ({"class_names": ["a"]}, "1 class names for 3 classes"),
    ],
)
def test_bad_options(tmp_path, options, reason):
    with pytest.raises(BitvggError, match=reason):
        import_model(start().dense(256, 3).save(tmp_path), **options)


def test_a_domain_is_never_imported_as_a_module(tmp_path, monkeypatch):
    (tmp_path / "planted_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BitvggError, match="neither ONNX nor QONNX"):
        import_model(start().op("BipolarQuant", 1.0, domain="planted_module").dense(256, 3).save(tmp_path))
    assert "planted_module" not in sys.modules


def test_a_small_file_cannot_ask_for_endless_memory(tmp_path):
    graph = start()
    huge = graph.side("ConstantOfShape", graph.side("Mul", [2**10, 2**10], 2**10))
    with pytest.raises(BitvggError, match="the limit is"):
        import_model(graph.op("Flatten").op("MatMul", huge).save(tmp_path))


def test_limits_of_size(tmp_path, monkeypatch):
    for limit in ("MAX_NODES", "MAX_FILE_BYTES"):
        monkeypatch.setattr(loading, limit, 3)
        with pytest.raises(BitvggError, match="limit"):
            import_model(start().dense(256, 3).save(tmp_path))


def test_files_that_are_no_graph(tmp_path):
    whole = start().dense(256, 3).proto().SerializeToString()
    for contents, reason in (
        (b"", "no ONNX graph"),
        (b"hello\n", "not an ONNX"),
        (whole[:2000], "truncated"),
    ):
        (tmp_path / "bad.onnx").write_bytes(contents)
        with pytest.raises(BitvggError, match=reason):
            import_model(tmp_path / "bad.onnx")
    with pytest.raises(BitvggError, match="cannot read"):
        import_model(tmp_path / "missing.onnx")
    with pytest.raises(BitvggError, match="not a file"):
        import_model(tmp_path)


@given(place=st.integers(0, 10**6), value=st.integers(0, 255))
def test_a_damaged_file_imports_or_is_refused(tmp_path_factory, place, value):
    graph = Graph(1, 4, 4).quant(0.25, 2).conv(1, 2, pad=1).norm([1, -1]).bipolar().pool().dense(8, 2)
    data = bytearray(graph.proto().SerializeToString())
    data[place % len(data)] = value
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(data)
    with contextlib.suppress(BitvggError):
        assert import_model(path).layers
