"""What TensorFlow's converter makes of `keras_networks.py`, equal to LiteRT in every bit."""

import os
from pathlib import Path

import numpy as np
import pytest

from bitvgg import open_backend, to_images
from bitvgg.litert import import_model
from bitvgg.litert.graph import load_graph
from support.litert_graphs import litert_values
from support.on_rtl import assert_rtl_equals_golden

FOLDER = os.environ.get("KERAS_FILES")
FILES = sorted(Path(FOLDER).glob("*.tflite")) if FOLDER else []

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FOLDER, reason="KERAS_FILES is not set")]


def test_the_networks_were_converted():
    assert len(FILES) >= 31


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_equals_litert(path):
    graph = load_graph(path)
    batch = np.random.default_rng(1).random((12, *graph.inputs[0].shape[1:]), np.float32)
    model, ends = import_model(path, inputs=batch), []
    for tensor in graph.outputs.values():
        while (maker := graph.maker(tensor)).kind in ("DEQUANTIZE", "LOGISTIC", "SOFTMAX"):
            tensor = maker.inputs[0]
        ends.append(tensor.number)
    found = open_backend("golden", model).run(batch)
    for ours, theirs in zip(found if ends[1:] else [found], litert_values(path, batch, *ends), strict=True):
        assert len(np.unique(theirs, axis=0)) > 1
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert_rtl_equals_golden(model, to_images(model, batch[:1]))
