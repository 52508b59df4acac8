"""Networks as Brevitas exports them, judged by PyTorch and by qonnx."""

import numpy as np
import pytest
import torch

from bitvgg.data import load_split
from bitvgg.qonnx import import_model
from bitvgg_golden import Conv, Pool, predict
from support import brevitas_networks
from support.onnx_graphs import as_input, assert_same_logits, random_images, run_qonnx

RANDOM = [f"random-{seed}" for seed in range(12)]


@pytest.mark.parametrize("name", ["cnv-w1a1", "cnv-w1a2", *RANDOM])
def test_logits_are_those_of_pytorch_and_qonnx(brevitas_case, name):
    network, path, model = brevitas_case(name)
    images = random_images(model.input_shape, 8)
    assert_same_logits(model, images, run_qonnx(path, as_input(images)))
    with torch.no_grad():
        assert_same_logits(model, images, network(torch.from_numpy(as_input(images))).numpy())


def test_random_networks_reach_the_hard_cases(brevitas_case):
    layers = [layer for name in RANDOM for layer in brevitas_case(name)[2].layers]
    convs = [layer for layer in layers if isinstance(layer, Conv)]
    assert any(layer.minimum.any() for layer in layers if isinstance(layer, Pool))
    assert any(layer.pad_code for layer in convs)
    assert any(layer.top_code < 2**layer.bits - 1 for layer in convs)
    assert {layer.bits for layer in convs} == {1, 2, 4, 8}


def test_cnv_keeps_its_layers_and_widths(brevitas_case):
    for name, bits in (("cnv-w1a1", 1), ("cnv-w1a2", 2)):
        model = brevitas_case(name)[2]
        assert [layer.kind for layer in model.layers] == ["conv", "conv", "pool"] * 2 + ["conv"] * 2 + [
            "fc"
        ] * 3
        assert model.bits == [8, *[bits] * 10, 32]


def test_the_dynamo_exporter_gives_the_same_scores(brevitas_case, tmp_path):
    network, _, model = brevitas_case("random-1")
    other = import_model(
        brevitas_networks.export(network, tmp_path / "dynamo.onnx", dynamo=True), scale=1 / 255
    )
    images = random_images(model.input_shape)
    assert np.array_equal(predict(other, images), predict(model, images))


@pytest.mark.parametrize(("name", "accuracy"), [("TFC_1W1A", 92.96), ("TFC_2W2A", 96.6)])
def test_tfc_predicts_as_qonnx_does_on_all_of_mnist(zoo, mnist, name, accuracy):
    split, path = load_split(mnist, "test"), zoo / f"{name}.onnx"
    predictions = predict(import_model(path), split.images).argmax(axis=1)
    assert np.array_equal(predictions, run_qonnx(path, as_input(split.images)).argmax(axis=1))
    assert split.accuracy(predictions) == pytest.approx(accuracy, abs=0.005)
