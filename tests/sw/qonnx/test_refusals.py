"""What the engine cannot run is refused by node and reason, and a file gets no further than its own bytes."""

import contextlib
import sys

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitvgg.qonnx import import_model, loading
from bitvgg_golden import BitvggError
from support.onnx_graphs import DATA, Graph

BAD = {"name": "culprit"}
PER_CHANNEL = np.array([0.31, 0.47, 0.83, 1.0]).reshape(1, 4, 1, 1)


def start():
    """Four bipolar maps of 8×8."""
    return Graph(1, 8, 8).quant(1 / 16, 4, signed=0).conv(1, 4, pad=1).bipolar()


def wide_weights(graph):
    weights = graph.side("Quant", graph.random.normal(size=(4, 4, 3, 3)), 0.5, 0.0, 4.0, signed=1, narrow=1)
    return graph.op("Conv", weights, pads=[1] * 4, **BAD).bipolar().dense(256, 3)


def residual(graph):
    shortcut = graph.tensor
    return graph.conv(4, 4, pad=1).op("Add", shortcut, **BAD).bipolar().dense(256, 3)


def finished(graph, inputs=256):
    return graph.bipolar().dense(inputs, 3)


REFUSALS = {
    "4-bit weights": wide_weights,
    "weights that differ in size": lambda g: g.op("Flatten").op(
        "MatMul", g.random.normal(size=(256, 3)), **BAD
    ),
    "residual connection": residual,
    r"strides \[2, 2\]": lambda g: finished(g.conv(4, 4, pad=1, strides=[2, 2], **BAD), 64),
    "dilations": lambda g: finished(g.conv(4, 4, dilations=[2, 2], **BAD), 64),
    "group 2": lambda g: finished(g.conv(2, 4, pad=1, group=2, **BAD)),
    "5×5 kernel": lambda g: finished(g.conv(4, 4, kernel=5, **BAD), 64),
    "1×3 kernel": lambda g: finished(g.op("Conv", g.weights(4, 4, 1, 3), **BAD), 192),
    "all four sides": lambda g: finished(g.conv(4, 4, pads=[0, 0, 1, 1], **BAD), 196),
    "constant only": lambda g: finished(g.op("Pad", [0, 0, 1, 1] * 2, mode="edge", **BAD).conv(4, 4)),
    "pads only once": lambda g: finished(g.op("Pad", [0, 0, 1, 1] * 2).pool(**BAD), 100),
    "no code among the levels": lambda g: finished(
        g.conv(4, 4, pad=1).quant(3.0, 2).op("Add", 0.3).conv(4, 4, pad=1, **BAD)
    ),
    "pools 2×2 with stride 2": lambda g: finished(g.pool(kernel_shape=[3, 3], **BAD), 36),
    "drops an odd row": lambda g: finished(g.conv(4, 4).bipolar().pool().pool(ceil_mode=1, **BAD), 16),
    "no such operation": lambda g: finished(g.op("AveragePool", kernel_shape=[2, 2], **BAD), 196),
    "cannot apply this operation": lambda g: finished(g.op("Abs", **BAD)),
    "first input": lambda g: finished(g.op("Div", 1.0, DATA, **BAD)),
    "divides by zero": lambda g: finished(g.op("Div", 0.0, **BAD)),
    "not finite": lambda g: finished(g.op("Add", np.nan, **BAD)),
    "differ between pixels": lambda g: finished(g.op("Add", g.random.normal(size=(8, 8)), **BAD)),
    "not quantized": lambda g: g.conv(4, 4, pad=1, **BAD).op("Relu").dense(256, 3),
    "8 bits or fewer": lambda g: g.conv(4, 4, pad=1, **BAD).quant(0.01, 12).dense(256, 3),
    "one scale for all channels": lambda g: g.conv(4, 4, pad=1).quant(PER_CHANNEL, 4, **BAD).dense(256, 3),
    "ties round to even": lambda g: g.conv(4, 4, pad=1).quant(4.0, 4, **BAD).dense(256, 3),
    "malformed": lambda g: g.quant(1.0, 2, rounding_mode="SIDEWAYS", **BAD).dense(256, 3),
    "only scales and shifts": lambda g: g.dense(256, 3).quant(1.0, 8, **BAD),
    "one score per class": lambda g: g.conv(4, 4, **BAD).op("Flatten"),
    "1025 channels": lambda g: finished(g.dense(256, 1025, **BAD), 1025),
    "NCHW order": lambda g: finished(g.op("Transpose", perm=[0, 1, 3, 2]).conv(4, 4, pad=1, **BAD)),
    "batch as the first axis": lambda g: g.op("Reshape", [4, 64], **BAD).dense(64, 3),
    "takes? 100 inputs": lambda g: g.dense(100, 3, **BAD),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_names_the_node_and_the_reason(tmp_path, reason):
    with pytest.raises(BitvggError, match=f"^node 'culprit' .*{reason}"):
        import_model(REFUSALS[reason](start()).save(tmp_path))


def test_an_unquantized_input_must_fit_one_scale(tmp_path):
    path = finished(Graph(2, 8, 8).conv(2, 4, pad=1, **BAD)).save(tmp_path)
    with pytest.raises(BitvggError, match=r"'culprit'.*one scale for all channels"):
        import_model(path, std=[0.2, 0.31])
    with pytest.raises(BitvggError, match=r"'culprit'.*its padding"):
        import_model(path, mean=0.5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"std": 0}, "must not be zero"),
        ({"mean": np.inf}, "finite"),
        ({"mean": [1, 2]}, "mean has 2 values"),
        ({"input_shape": (4, 16, 1)}, "no image of shape"),
        ({"class_names": ["a"]}, "1 class names for 3 scores"),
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


@pytest.mark.parametrize("in_attribute", [False, True])
def test_a_tensor_in_another_file_is_not_read(tmp_path, monkeypatch, in_attribute):
    graph = start()
    constant = graph.side("Constant", value=onnx.numpy_helper.from_array(np.ones((256, 3), "f"), "ones"))
    proto = graph.op("Flatten").op("MatMul", constant).proto()
    if in_attribute:
        del proto.graph.initializer[:]
    monkeypatch.chdir(tmp_path)
    onnx.save(
        proto, "split.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=in_attribute
    )
    with pytest.raises(BitvggError, match="another file"):
        import_model("split.onnx")


def test_a_small_file_cannot_ask_for_endless_memory(tmp_path):
    graph = start()
    huge = graph.side("ConstantOfShape", graph.side("Mul", [2**10, 2**10], 2**10))
    with pytest.raises(BitvggError, match="the limit is"):
        import_model(graph.op("Flatten").op("MatMul", huge).save(tmp_path))


def test_limits_of_size(tmp_path, monkeypatch):
    with pytest.raises(BitvggError, match="the limit is 256×256"):
        import_model(Graph(1, 300, 2).dense(600, 3).save(tmp_path))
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
