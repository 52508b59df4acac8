"""What PyTorch's exporters and onnxruntime's quantizer write, judged by onnxruntime on the untouched file."""

import onnx
import pytest
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from torch import nn
from torch.ao import quantization

from support.onnx_graphs import as_input, assert_as_onnxruntime, random_images

SAMPLES = as_input(random_images((11, 12, 3), 24))
EXAMPLE = (torch.from_numpy(SAMPLES[:1]),)
UNSIGNED = {"activation_type": QuantType.QUInt8}
OPERATORS = {"quant_format": QuantFormat.QOperator}
SETTINGS = {
    "defaults": {},
    "operators": OPERATORS,
    "operators on uint8": {**OPERATORS, **UNSIGNED, "per_channel": True},
    "operators with uint8 weights": {**OPERATORS, **UNSIGNED, "weight_type": QuantType.QUInt8},
    "uint8 weights": {**UNSIGNED, "weight_type": QuantType.QUInt8},
    "uint8 weights by channel": {**UNSIGNED, "weight_type": QuantType.QUInt8, "per_channel": True},
    "int4 weights": {"weight_type": QuantType.QInt4, "per_channel": True},
    "Microsoft's int4": {"weight_type": QuantType.QInt4, "extra_options": {"UseQDQContribOps": True}},
    "external data": {"use_external_data_format": True},
}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Samples(CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": sample[None]} for sample in SAMPLES)

    def get_next(self):
        return next(self.feeds, None)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2, 2, 1, ceil_mode=True))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.LeakyReLU(0.1))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        # A mean of nine values is never on a tie, where float32 may take either code.
        self.head = nn.Sequential(
            nn.AvgPool2d(3, 4), nn.Flatten(), nn.Linear(16, 9), nn.ReLU(), nn.Linear(9, 1)
        )

    def forward(self, x):
        x = self.stem(x)
        return self.head(torch.cat([x + self.block(x), x * self.gate(x)], 1)).squeeze(1)


class Eager(nn.Module):
    def __init__(self):
        super().__init__()
        self.quantize, self.dequantize = quantization.QuantStub(), quantization.DeQuantStub()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.Hardswish())
        self.add, self.join = nn.quantized.FloatFunctional(), nn.quantized.FloatFunctional()
        self.head = nn.Sequential(nn.AvgPool2d(3), nn.Flatten(), nn.Linear(16, 5))

    def forward(self, x):
        x = self.stem(self.quantize(x))
        return self.dequantize(self.head(self.join.cat([self.add.add_relu(x, self.block(x)), x], 1)))


@pytest.fixture(scope="module", params=[False, True], ids=["torchscript", "dynamo"])
def float_graph(request, tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("float") / "float.onnx"
    torch.onnx.export(Branching().eval(), EXAMPLE, path, input_names=["x"], dynamo=request.param)
    graph = onnx.load(path)
    # The quantizer trips over stated shapes that its own rewrites change.
    del graph.graph.value_info[:]
    onnx.save(graph, path)
    return path


@pytest.mark.parametrize("name", SETTINGS)
def test_onnxruntimes_quantizer(float_graph, tmp_path, name):
    quantize_static(float_graph, tmp_path / "int8.onnx", Samples(), **SETTINGS[name])
    assert_as_onnxruntime(tmp_path / "int8.onnx", SAMPLES)


@pytest.mark.parametrize("engine", ["x86", "qnnpack"])
def test_pytorchs_eager_quantization(tmp_path, engine):
    torch.manual_seed(0)
    network = quantization.fuse_modules(Eager().eval(), ["stem.0", "stem.1", "stem.2"])
    network.qconfig = quantization.get_default_qconfig(engine)
    quantization.prepare(network, inplace=True)(torch.from_numpy(SAMPLES))
    torch.onnx.export(quantization.convert(network), EXAMPLE, tmp_path / "int8.onnx", dynamo=False)
    assert_as_onnxruntime(tmp_path / "int8.onnx", SAMPLES)
