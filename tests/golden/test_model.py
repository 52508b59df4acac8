import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bitvgg_golden import BitvggError, predict, trace
from support.networks import noise_for, small_model


def with_layer(index, **changes):
    model = small_model()
    layers = list(model.layers)
    layers[index] = replace(layers[index], **changes)
    return replace(model, layers=layers)


def with_terms(index, **changes):
    terms = small_model().layers[index].requantizer
    arrays = {name: np.full_like(terms.shift, value) for name, value in changes.items()}
    return with_layer(index, requantizer=replace(terms, **arrays))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: with_layer(0, weights=np.full((9, 3, 3, 3), 256)),
            "conv1: weights must be integers from -255 to 255",
        ),
        (lambda: with_layer(1, weights=np.ones((12, 3, 3, 8), np.int8)), "conv2: weights have shape"),
        (lambda: with_layer(1, pad_code=4), "conv2: pad code 4 is not a 2-bit code"),
        (lambda: with_layer(0, top_code=4), "conv1: top code 4"),
        (lambda: with_layer(2, minimum=np.zeros(3, bool)), "pool1: needs 12 boolean flags"),
        (lambda: with_layer(5, bits=3), "fc2: 3 bits"),
        (lambda: with_terms(0, multiplier=2**55), "conv1: the requantizer can overflow 64 bits"),
        (lambda: with_terms(5, multiplier=2**30, shift=0), "fc2: a score can overflow 32 bits"),
        (lambda: replace(small_model(), class_names=["one"]), "1 class names for 5 scores"),
    ],
)
def test_a_malformed_model_is_refused_by_layer(make, message):
    with pytest.raises(BitvggError, match=message):
        make()


@pytest.mark.parametrize("images", [np.zeros((1, 8, 10, 3)), np.zeros((8, 10, 3), np.uint8), [[0]]])
def test_only_uint8_batches_of_the_input_shape_are_taken(images):
    with pytest.raises(BitvggError, match="images must be"):
        predict(small_model(), images)


def test_no_images_give_no_rows():
    model = small_model()
    assert [output.shape for output in trace(model, noise_for(model, 0))] == [
        (0, *shape) for shape in model.shapes[1:]
    ]


def test_memory_does_not_grow_with_the_number_of_images():
    model, peaks = small_model(), []
    for count in (300, 3000):
        images = noise_for(model, count)
        tracemalloc.start()
        predict(model, images)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_the_golden_model_needs_numpy_alone():
    script = "import sys, numpy; a = set(sys.modules); import bitvgg_golden; print(*set(sys.modules) - a)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names <= {"bitvgg_golden", "numpy"}
