"""Forms of a graph that change no value, each judged by onnxruntime on the file as it is."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from bitvgg.cli.main import main
from bitvgg.importing import ImportOptions, convert
from bitvgg.qonnx import import_model
from bitvgg.qonnx.importer import external_data, respelling
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden import BitvggError
from support.onnx_graphs import DATA, Graph, as_input, assert_as_onnxruntime, random_images

MICROSOFT = {"domain": "com.microsoft"}
SAMPLES = as_input(random_images((7, 6, 3), 16))


def terms(scale, zero=128, dtype=np.uint8):
    return np.float32(scale), dtype(zero)


def rounded(graph, scale, zero=128, **options):
    return graph.op("QuantizeLinear", *terms(scale, zero), **options).op(
        "DequantizeLinear", *terms(scale, zero), **options
    )


def start():
    return rounded(Graph(3, 7, 6), 0.00393, 0)


def weights(graph, *shape, scale=0.00213):
    return graph.side("DequantizeLinear", graph.random.integers(-127, 128, shape, np.int8), np.float32(scale))


def convolved(graph, outputs=4, **options):
    return rounded(graph.op("Conv", weights(graph, outputs, 3, 3, 3), **options), 0.0171)


def saved(graph, folder, opset=17):
    proto, path = graph.proto(opset), folder / "graph.onnx"
    proto.ir_version = 10
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(proto, path)
    return path


def integer_graph(dtype):
    """It has every integer operator."""
    graph, middle = Graph(3, 7, 6), 128 * (dtype == np.uint8)
    given, wide, narrow = (terms(scale, middle - 3, dtype) for scale in (0.00813, 0.0171, 0.0113))

    def kernel(*shape, count):
        scales = graph.random.uniform(0.001, 0.003, count)
        return graph.random.integers(-127, 128, shape, np.int8), scales, np.zeros(count, np.int8)

    bias = graph.random.integers(-999, 999, 4, np.int32)
    graph.op("QuantizeLinear", *given).op("QLinearConv", *given, *kernel(4, 3, 3, 3, count=4), *wide, bias)
    stem = graph.tensor
    graph.op("QLinearLeakyRelu", *wide, *narrow, alpha=0.2, **MICROSOFT)
    graph.op("QLinearAdd", *narrow, stem, *wide, *wide, **MICROSOFT)
    gate = graph.side("QLinearGlobalAveragePool", DATA, *wide, *narrow, **MICROSOFT)
    gate = graph.side("QLinearSigmoid", gate, *narrow, *given, **MICROSOFT)
    graph.op("QLinearMul", *wide, gate, *given, *narrow, **MICROSOFT)
    graph.op("QLinearConcat", *wide, DATA, *narrow, stem, *wide, axis=1, **MICROSOFT)
    graph.op("QLinearAveragePool", *wide, *narrow, kernel_shape=[3, 3], **MICROSOFT).op("Flatten")
    graph.op("QLinearMatMul", *narrow, *kernel(48, 6, count=6), *wide)
    graph.op("QGemm", *wide, *kernel(4, 6, count=4), bias, *narrow, transB=1, alpha=0.75, **MICROSOFT)
    return graph, narrow


@pytest.mark.parametrize(("dtype", "opset"), [(np.uint8, 12), (np.int8, 17)])
def test_integer_operators(tmp_path, dtype, opset):
    graph, last = integer_graph(dtype)
    assert_as_onnxruntime(saved(graph.op("DequantizeLinear", *last), tmp_path, opset), SAMPLES)


def test_a_final_integer_softmax_is_dropped(tmp_path):
    graph, last = integer_graph(np.uint8)
    graph.op("QLinearSoftmax", *last, *terms(1 / 256, 0), axis=-1, opset=17, **MICROSOFT)
    model = import_model(saved(graph.op("DequantizeLinear", *terms(1 / 256, 0)), tmp_path), inputs=SAMPLES)
    assert len(model.class_names) == 4
    assert {node.op_type for node in graph.nodes} >= respelling.INTEGER_OPERATORS.keys()


def test_the_check_runs_integer_operators_as_written(tmp_path, monkeypatch):
    monkeypatch.setitem(respelling.INTEGER_OPERATORS, "QLinearAdd", "Mul")
    graph, last = integer_graph(np.uint8)
    network = OnnxNetwork(saved(graph.op("DequantizeLinear", *last), tmp_path))
    assert convert(network, ImportOptions()).check(SAMPLES).mismatches


def test_a_cast_to_the_same_type(tmp_path):
    graph = Graph(3, 7, 6).op("QuantizeLinear", *terms(0.00393, 0)).op("Cast", to=TensorProto.UINT8)
    assert_as_onnxruntime(
        saved(convolved(graph.op("DequantizeLinear", *terms(0.00393, 0))), tmp_path), SAMPLES
    )


@pytest.mark.parametrize("count", [1, 4])
def test_unsigned_weights_with_a_zero_point(tmp_path, count):
    graph = start()
    values, zeros = graph.random.integers(256, size=(4, 3, 3, 3), dtype=np.uint8), np.uint8([90, 0, 255, 131])
    scales = graph.random.uniform(0.001, 0.002, count)
    kernels = graph.side("DequantizeLinear", values, scales.squeeze(), zeros[:count].squeeze(), axis=0)
    assert_as_onnxruntime(saved(rounded(graph.op("Conv", kernels), 0.0371), tmp_path), SAMPLES)


@pytest.mark.parametrize(("opset", "domain"), [(21, {}), (17, MICROSOFT)])
def test_weights_and_activations_of_four_bits(tmp_path, opset, domain):
    graph = rounded(Graph(3, 7, 6), 0.00393, 0, **domain)
    graph.constants += [
        helper.make_tensor("w", TensorProto.INT4, (4, 3, 3, 3), graph.random.integers(-8, 8, 108)),
        helper.make_tensor("zero", TensorProto.UINT4, (), [9]),
    ]
    graph.op("Conv", graph.side("DequantizeLinear", "w", [0.031, 0.027, 0.043, 0.05], axis=0, **domain))
    graph.op("QuantizeLinear", 0.0713, "zero", **domain).op("DequantizeLinear", 0.0713, "zero", **domain)
    assert assert_as_onnxruntime(saved(graph, tmp_path, opset), SAMPLES).layers[0].bits == 4


@pytest.mark.parametrize(("outputs", "axes"), [(1, [[1]]), (1, []), (3, [])])
def test_a_final_squeeze(tmp_path, outputs, axes):
    graph = start().op("Flatten")
    graph.op("MatMul", weights(graph, 126, outputs)).op("Squeeze", *axes)
    assert_as_onnxruntime(saved(graph, tmp_path), SAMPLES)


@pytest.mark.parametrize(
    ("kind", "window"),
    itertools.product(
        [{}, {"count_include_pad": 0}, {"count_include_pad": 1}],
        [([2, 2], [2, 2], [1] * 4), ([2, 3], [2, 2], [1] * 4), ([1, 3], [3, 2], [0] * 4)],
    ),
)
def test_ceil_mode_leaves_out_a_window_that_starts_past_the_map(tmp_path, kind, window):
    options = dict(zip(("kernel_shape", "strides", "pads"), window, strict=True))
    graph = convolved(start()).op("AveragePool" if kind else "MaxPool", ceil_mode=1, **options, **kind)
    assert_as_onnxruntime(saved(rounded(graph, 0.0137), tmp_path), SAMPLES)


@pytest.mark.parametrize("groups", [1, 3])
def test_a_dilation_past_the_longest_kernel(tmp_path, groups):
    graph = start()
    graph.op(
        "Conv", weights(graph, 6, 3 // groups, 2, 3), dilations=[2, 20], pads=[1, 38, 0, 2], group=groups
    )
    assert_as_onnxruntime(saved(rounded(graph, 0.0071), tmp_path), SAMPLES)


@pytest.mark.parametrize("kind", ["Max", "Min"])
def test_the_greater_of_two_maps(tmp_path, kind):
    graph = start()
    stem, first = graph.tensor, convolved(graph).tensor
    rounded(graph.at(stem).op("Conv", weights(graph, 4, 3, 3, 3)), 0.0213, 99).op(kind, first)
    graph.op("QuantizeLinear", *terms(0.0149, -9, np.int8)).op(
        "DequantizeLinear", *terms(0.0149, -9, np.int8)
    )
    assert_as_onnxruntime(saved(graph, tmp_path), SAMPLES)


@pytest.fixture
def split(tmp_path):
    """A graph whose tensors lie beside it. One is a node's attribute."""
    graph = convolved(start()).op("Flatten")
    graph.op(
        "MatMul", graph.side("Constant", value=onnx.numpy_helper.from_array(np.eye(80, 3, 0, "f"), "eye"))
    )
    whole, path = saved(graph, tmp_path), tmp_path / "folder" / "split.onnx"
    path.parent.mkdir()
    options = {"location": "weights", "size_threshold": 64, "convert_attribute": True}
    onnx.save(onnx.load(whole), path, save_as_external_data=True, **options)
    return path


def relocated(path, **fields):
    proto = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in proto.graph.initializer for entry in tensor.external_data):
        entry.value = fields.get(entry.key, entry.value)
    path.write_bytes(proto.SerializeToString())
    return path


def test_external_data(split):
    assert_as_onnxruntime(split, SAMPLES)


@pytest.mark.parametrize("location", ["../outside", "..\\outside", "link", "{}/folder/weights", "up/outside"])
def test_external_data_is_read_only_beside_the_graph(split, tmp_path, location):
    (tmp_path / "outside").write_bytes(split.with_name("weights").read_bytes())
    split.with_name("link").symlink_to(tmp_path / "outside")
    split.with_name("up").symlink_to(tmp_path)
    with pytest.raises(BitvggError, match="leads out of the graph's folder"):
        import_model(relocated(split, location=location.format(tmp_path)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"location": "missing"}, "not beside the graph"),
        ({"location": "."}, "not beside the graph"),
        ({"length": str(2**60)}, "truncated"),
        ({"offset": "-1"}, "truncated"),
        ({"offset": "one"}, "cannot be read"),
    ],
)
def test_external_data_that_is_not_there(split, fields, cause):
    with pytest.raises(BitvggError, match=cause):
        import_model(relocated(split, **fields))


def test_external_data_counts_towards_the_limit(split, monkeypatch):
    monkeypatch.setattr(external_data, "MAX_FILE_BYTES", split.stat().st_size + 1000)
    with pytest.raises(BitvggError, match="limit"):
        import_model(split)


def test_import_does_not_write_over_external_data(split, capsys):
    before = split.with_name("weights").read_bytes()
    assert main(["import", str(split), "-o", str(split.with_name("weights"))]) == 2
    assert "this command reads it" in capsys.readouterr().err
    assert split.with_name("weights").read_bytes() == before
