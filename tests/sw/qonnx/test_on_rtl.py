"""Imported networks on the RTL: every layer's output must equal the golden model's."""

import numpy as np
import pytest

from bitvgg import open_backend
from bitvgg.data import load_split
from bitvgg.qonnx import import_model
from bitvgg_golden import trace
from support.onnx_graphs import random_images


def assert_matches(model, images, config):
    wanted = trace(model, images)
    with open_backend("verilator", model, config=config) as backend:
        for name, found, expected in zip(model.layer_names, backend.trace(images), wanted, strict=True):
            assert np.array_equal(found, expected), name
        assert np.array_equal(backend.predict(images), wanted[-1])


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(brevitas_case, seed):
    model = brevitas_case(f"random-{seed}")[2]
    assert_matches(model, random_images(model.input_shape, 2), "tiny")


@pytest.mark.parametrize("name", ["cnv-w1a1", "cnv-w1a2"])
def test_cnv(brevitas_case, name):
    model = brevitas_case(name)[2]
    assert_matches(model, random_images(model.input_shape, 1), "full")


def test_tfc(zoo, mnist):
    assert_matches(import_model(zoo / "TFC_1W1A.onnx"), load_split(mnist, "test").images[:16], "full")
