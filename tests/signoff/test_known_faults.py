"""Faults that users of other accelerators have met. Each is planted, and `validate` must find its layer.

Users of FINN, BNN-PYNQ, hls4ml and PYNQ have reported these kinds. Some of their tests are in other files.

- Accuracy falls between training and board, with no way to find the layer:
  test_the_golden_model_computes_every_layer_as_pytorch_does, test_a_wrong_result_is_traced_to_its_layer
- Only the first call is right: test_repeated_calls_of_any_size_are_right,
  test_a_back_end_that_is_right_only_on_its_first_call_is_found
- float32 moves a threshold; a threshold overflows; ties: test_a_planted_fault_is_traced_to_its_layer,
  test_steps_millions_apart_land_on_the_right_accumulator
- A negative or zero scale is folded wrongly, or pooling is moved across it:
  test_a_planted_fault_is_traced_to_its_layer, test_pooling_before_a_negative_scale_takes_the_minimum
- Padded zeros are read as ±1: test_a_planted_fault_is_traced_to_its_layer,
  test_padding_is_a_true_zero_for_every_quantizer
- Bit, channel or flatten order differs: test_a_planted_fault_is_traced_to_its_layer,
  test_weights_with_their_bits_in_the_other_order_are_found, test_any_flatten_order
- Ties round up, uneven padding lands on the wrong side, or an average counts its padding:
  test_a_planted_fault_is_traced_to_its_layer
- Input quantization is left to the caller: test_a_planted_fault_is_traced_to_its_layer,
  test_mean_and_deviation_move_into_the_table
- A changed topology or folding silently gives constant output: test_vectors_of_another_topology_are_refused,
  test_a_bitstream_that_its_description_belies_is_refused
- A transfer hangs when its length does not divide, or passes 16,383 bytes: test_a_transfer_of_any_length_ends
- Stale caches; a stale .hwh: test_a_missing_flush_is_named,
  test_pynqs_cached_description_is_dropped_before_loading
- The test's comparison was commented out: test_the_comparison_sees_one_wrong_bit_anywhere
"""

from dataclasses import replace

import numpy as np
import pytest

from bitvgg.validation.comparison import validate
from bitvgg_golden import Add, BitvggError, Concat, Requantizer, Vectors, make_vectors, model_hash
from bitvgg_golden.model import identity_table
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_sim.stimulus.graph_builder import GraphBuilder, random_images

SHAPES = [
    LayerShape("conv", 12, bits=4),
    LayerShape("conv", 24, bits=2),
    LayerShape("pool"),
    LayerShape("fc", 16, bits=8),
    LayerShape("fc", 4),
]


@pytest.fixture(scope="module")
def network():
    model = with_layer(random_model((8, 6, 3), SHAPES), 1, pad_code=1)
    images = random_images(model.input_shape, 3, np.random.default_rng(0))
    conv = model.layers[1]
    sums = conv.sums(make_vectors(model, images).outputs[0])[0, 0, 0]
    # A zero scale whose code is not zero, a sum exactly on a step, and one a hair below a step.
    terms = conv.requantizer
    terms.multiplier[:3], terms.shift[:3] = (0, 2**30, 2**30), (0, 32, 32)
    terms.addend[:3] = 1, 2**32 - sums[1] * 2**30, 2**32 - sums[2] * 2**30 - 1
    return model, make_vectors(model, images)


@pytest.fixture(scope="module")
def graph():
    graph = GraphBuilder((8, 8, 3), np.random.default_rng(0))
    strided = graph.conv(0, 6, 8, weight_bits=8, stride=2, padding=(0, 0, 1, 1))
    depthwise = graph.conv(strided, 6, 8, weight_bits=4, padding=1, groups=6)
    zeros = np.zeros(6, np.int64)
    halved = Requantizer(zeros + 1, zeros + 1, zeros + 1, tie_parity=zeros)
    mean = graph.append(Add(np.ones((2, 6), np.int64), halved, 8), strided, depthwise)
    graph.average_pool(graph.append(Concat(), mean, strided), (3, 3), 8, stride=1, padding=1)
    return graph.model(), make_vectors(graph.model(), graph.images)


def with_layer(model, index, **fields):
    layers = list(model.layers)
    layers[index] = replace(layers[index], **fields)
    return replace(model, layers=layers)


def with_terms(model, index, change):
    terms = model.layers[index].requantizer
    changed = change(terms.multiplier, terms.addend)
    return with_layer(model, index, requantizer=Requantizer(*changed, terms.shift))


def float32(terms):
    return terms.astype(np.float32).astype(np.int64)


def channels_first(model):
    weights = model.layers[3].weights
    return with_layer(model, 3, weights=weights.reshape(16, 4, 3, 24).transpose(0, 3, 1, 2).reshape(16, -1))


FAULTS = {
    "a threshold rounded to float32": ("conv2", lambda m: with_terms(m, 1, lambda a, b: (a, float32(b)))),
    "a threshold that overflows its type": (
        "conv2",
        lambda m: with_terms(m, 1, lambda a, b: (a, b.astype(np.int32).astype(np.int64))),
    ),
    "a tie broken the other way": ("conv2", lambda m: with_terms(m, 1, lambda a, b: (a, b - 1))),
    "a negative scale without its sign": (
        "conv2",
        lambda m: with_terms(m, 1, lambda a, b: (np.where(a < 0, ~a, a), b)),
    ),
    "a zero scale taken as off": ("conv2", lambda m: with_terms(m, 1, lambda a, b: (a, b * (a != 0)))),
    "pooling moved across a negative scale": (
        "pool1",
        lambda m: with_layer(m, 2, minimum=np.zeros(24, bool)),
    ),
    "padding read as the lowest code": ("conv2", lambda m: with_layer(m, 1, pad_code=0)),
    "channels in the other order": (
        "conv1",
        lambda m: with_layer(m, 0, weights=m.layers[0].weights[..., ::-1]),
    ),
    "a transposed kernel": ("conv2", lambda m: with_layer(m, 1, weights=m.layers[1].weights.swapaxes(1, 2))),
    "flattening channels first": ("fc1", channels_first),
    "input quantization left to the caller": ("conv1", lambda m: replace(m, input_table=identity_table(3))),
    "constant scores": ("fc2", lambda m: with_terms(m, 4, lambda a, b: (0 * a, b))),
}
GRAPH_FAULTS = {
    "uneven padding on the other side": ("conv1", lambda m: with_layer(m, 0, padding=(1, 1, 0, 0))),
    "weights without their top planes": (
        "conv2",
        lambda m: with_layer(m, 1, weights=m.layers[1].weights & 3),
    ),
    "ties rounded up, not to even": ("add1", lambda m: with_terms(m, 2, lambda a, b: (a, b))),
    "a shortcut from the wrong map": ("add1", lambda m: with_layer(m, 2, sources=(2, 2))),
    "concatenation in the other order": ("concat1", lambda m: with_layer(m, 3, sources=(1, 3))),
    "an average that counts its padding": ("avgpool1", lambda m: with_layer(m, 4, pad_code=0)),
}


def validate_as_if(rig, faulty, model, vectors):
    """The hardware computes `faulty`, while everything else takes it for `model`."""
    rig.load(faulty)
    rig.model = model
    return validate(rig, vectors)


@pytest.mark.parametrize("fault", [*FAULTS, *GRAPH_FAULTS])
def test_a_planted_fault_is_traced_to_its_layer(fault, network, graph, rig):
    (model, vectors), (layer, plant) = network if fault in FAULTS else graph, (FAULTS | GRAPH_FAULTS)[fault]
    assert validate_as_if(rig, model, model, vectors).mismatches == 0
    assert validate_as_if(rig, plant(model), model, vectors).first_mismatch.layer == layer


def test_weights_with_their_bits_in_the_other_order_are_found(network, rig, monkeypatch):
    model, vectors = network
    pack = np.packbits
    with monkeypatch.context() as patch:
        patch.setattr(np, "packbits", lambda bits, bitorder: pack(bits, bitorder="big"))
        rig.load(model)
    assert validate(rig, vectors).first_mismatch.layer == "conv1"


def test_a_back_end_that_is_right_only_on_its_first_call_is_found(network, rig, monkeypatch):
    model, vectors = network
    rig.load(model)
    twice = make_vectors(model, vectors.images[[0, 1, 2, 0, 2, 1, 0, 1]])
    first_result = rig.trace(twice.images[:4])
    monkeypatch.setattr(rig, "trace", lambda images: first_result)
    assert validate(rig, twice).first_mismatch.image == 4


def test_vectors_of_another_topology_are_refused(network, rig):
    rig.load(random_model((8, 6, 3), SHAPES[1:]))
    with pytest.raises(BitvggError, match="made for another model"):
        validate(rig, network[1])


@pytest.mark.parametrize(
    ("height", "width"), [(1, 1), (1, 15), (1, 16), (1, 17), (7, 73), (19, 27), (23, 89), (32, 64), (41, 50)]
)
def test_a_transfer_of_any_length_ends(height, width, rig):
    """At a beat a pixel: around a burst, a 4 KiB page, and the 16,383 bytes of a default AXI DMA."""
    for channels, shapes in ((8, []), (3, [LayerShape("conv", 1)])):
        rig.prepare((height, width, channels), [*shapes, LayerShape("fc", 1)], images=1)
        rig.require_match()


def test_the_comparison_sees_one_wrong_bit_anywhere(network, rig):
    model, vectors = network
    rig.load(model)
    for index, name in enumerate(model.layer_names):
        for place in (0, -1):
            outputs = [output.copy() for output in vectors.outputs]
            outputs[index].flat[place] ^= 1
            report = validate(rig, Vectors(model_hash(model), vectors.images, outputs))
            assert (report.first_mismatch.layer, report.layers[index].mismatches) == (name, 1)
            assert report.untraced_mismatches == (name == "fc2")
