"""Int8 ONNX from onnxruntime's quantizer and from Brevitas, judged by onnxruntime itself."""

import numpy as np
import onnx
import pytest
import torch
from brevitas import nn as qnn
from brevitas.export import export_onnx_qcdq
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    QuantType,
    quantize_dynamic,
    quantize_static,
)
from torch import nn

from bitvgg.batches import exact_images
from bitvgg.qonnx import import_model
from bitvgg_golden import BitvggError
from support import onnx_graphs
from support.brevitas_networks import fitted
from support.on_rtl import assert_rtl_equals_golden
from support.onnx_graphs import as_input, model_outputs, random_images

SAMPLES = as_input(random_images((10, 12, 3), 32))

pytestmark = pytest.mark.filterwarnings("ignore")


class FloatNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6(), nn.Conv2d(8, 8, 1))
        self.neck = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(16, 12, 3, stride=2), nn.ReLU())
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(12), nn.Linear(12, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(self.neck(torch.cat([torch.relu(x + self.block(x)), x], 1)))


class Samples(CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": sample[None]} for sample in SAMPLES)

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A float network, and its ONNX file."""
    torch.manual_seed(0)
    network, path = fitted(FloatNetwork(), SAMPLES.shape[1:]), tmp_path_factory.mktemp("float") / "float.onnx"
    torch.onnx.export(network.eval(), (torch.from_numpy(SAMPLES[:1]),), path, input_names=["x"])
    return network, path


def assert_as_onnxruntime(path):
    assert_rtl_equals_golden(*exact_images(onnx_graphs.assert_as_onnxruntime(path, SAMPLES), SAMPLES[:1]))


def test_it_follows_the_float_network(exported, tmp_path):
    network, path = exported
    quantize_static(path, tmp_path / "int8.onnx", Samples(), per_channel=True)
    model = import_model(tmp_path / "int8.onnx", inputs=SAMPLES)
    with torch.no_grad():
        logits = network(torch.from_numpy(SAMPLES)).numpy()
    assert np.corrcoef(model_outputs(model, SAMPLES)[0].ravel(), logits.ravel())[0, 1] > 0.98
    assert model.source_input.is_picture
    assert_as_onnxruntime(tmp_path / "int8.onnx")


@pytest.mark.parametrize(
    "options",
    [
        {"activation_type": QuantType.QUInt8},
        {"quant_format": QuantFormat.QOperator},
        {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}},
    ],
)
def test_other_settings_of_the_quantizer(exported, tmp_path, options):
    quantize_static(exported[1], tmp_path / "a.onnx", Samples(), **options)
    assert_as_onnxruntime(tmp_path / "a.onnx")


def test_forms_without_fixed_scales_are_told_what_to_do(exported, tmp_path):
    with pytest.raises(BitvggError, match="give --data with a training split, or typical --inputs"):
        import_model(exported[1])
    bare = onnx.load(exported[1])
    # onnxruntime 1.23 transposes a weight, and then trips over its stated shape.
    del bare.graph.value_info[:]
    quantize_dynamic(bare, tmp_path / "dynamic.onnx", op_types_to_quantize=["Conv"])
    with pytest.raises(BitvggError, match="import the float graph"):
        import_model(tmp_path / "dynamic.onnx")


def test_brevitas_qcdq(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(
        qnn.QuantIdentity(),
        qnn.QuantConv2d(3, 8, 3, padding=1, weight_bit_width=4, weight_scaling_per_output_channel=True),
        nn.BatchNorm2d(8),
        qnn.QuantReLU(bit_width=3),
        nn.MaxPool2d(2),
        nn.Flatten(),
        qnn.QuantLinear(240, 5, weight_bit_width=3),
    )
    path = str(tmp_path / "a.onnx")
    export_onnx_qcdq(fitted(network, SAMPLES.shape[1:]), torch.from_numpy(SAMPLES[:1]), path, dynamo=False)
    assert_as_onnxruntime(path)
    assert import_model(path).layers[0].top_code == 7
