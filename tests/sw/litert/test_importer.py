import re

import numpy as np
import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.compiler import BrokenLimit
from bitvgg.importing import ImportOptions, convert
from bitvgg.litert import arithmetic, import_model
from bitvgg.litert.graph import load_graph
from bitvgg.litert.importer import LitertNetwork
from bitvgg.litert.operators import windows
from bitvgg.litert.reference import reference_values
from bitvgg.lowering import builder
from bitvgg_golden import predict
from support.litert_cases import case, int8_batch
from support.litert_graphs import Graph, litert_values

PICTURE = (6, 5, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.tflite"


def converted(path, class_names=None, **options):
    return convert(LitertNetwork(path), ImportOptions(class_names=class_names, **options))


def refusal(path):
    with pytest.raises(BitvggError) as caught:
        converted(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("dtype", "ending", "dropped"),
    [
        ("int8", lambda g, x: g.softmax(x), "SOFTMAX"),
        ("int8", lambda g, x: g.argmax(g.softmax(x)), "SOFTMAX ARG_MAX"),
        ("float32", lambda g, x: g.quantize(x, "float32"), "DEQUANTIZE"),
        ("float32", lambda g, x: g.softmax(g.quantize(x, "float32")), "DEQUANTIZE SOFTMAX"),
        ("float32", lambda g, x: g.quantize(g.logistic(x), "float32"), "LOGISTIC DEQUANTIZE"),
        ("uint8", lambda g, x: g.quantize(g.softmax(x), "uint8", 1 / 256, 0), "SOFTMAX QUANTIZE"),
    ],
)
def test_the_edges_are_dropped_and_the_int8_scores_remain(path, dtype, ending, dropped):
    graph = Graph(PICTURE, dtype, zero=125 if dtype == "uint8" else -3)
    scores = graph.dense(graph.conv(0 if dtype == "int8" else graph.quantize(0)))
    conversion = converted(graph.save(path, ending(graph, scores)), scale=0.02, mean=2.5)
    assert " ".join(step.operator for step in conversion.outputs[0].endings[0].steps) == dropped
    assert conversion.model.layer_names == ["conv1", "fc1"] and len(conversion.model.class_names) == 5
    batch = (
        (int8_batch(PICTURE) / 40).astype(dtype) if dtype == "float32" else int8_batch(PICTURE).view(dtype)
    )
    assert conversion.check(batch).mismatches == 0
    found = open_backend("golden", conversion.model).run(batch)
    np.testing.assert_array_equal(found, litert_values(path, batch, scores)[0], strict=True)


def test_pixels_reach_the_graph_as_the_options_say(path):
    graph = Graph(PICTURE, scale=0.0187, zero=-14)
    graph.dense(0)
    pixels, mean, std = int8_batch(PICTURE).view(np.uint8), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    values = np.rint((pixels / 255 - mean) / std / 0.0187).clip(-114, 141) - 14
    found = open_backend("golden", converted(graph.save(path), mean=mean, std=std).model).run(pixels)
    assert np.array_equal(found, litert_values(path, values.astype(np.int8))[0])


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((6, 5, 3), {}, ((6, 5, 3), True)),
        ((6, 5, 1), {}, ((6, 5, 1), True)),
        ((128, 3, 1), {}, ((128, 3, 1), False)),
        ((6, 5), {}, ((1, 6, 5), False)),
        ((6, 5), {"scale": 1 / 255}, ((6, 5, 1), True)),
        ((64,), {}, ((1, 1, 64), False)),
        ((64,), {"input_shape": (8, 8, 1)}, ((8, 8, 1), True)),
    ],
)
def test_only_what_has_a_pictures_shape_is_one(path, shape, options, expected):
    graph = Graph(shape, scale=1 / 255, zero=-128)
    graph.dense(graph.flatten_any_batch(0))
    model = converted(graph.save(path), **options).model
    assert (model.input_shape, model.source_input.is_picture) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_names": ["a", "b"]}, "2 class names for 5 classes"),
        ({"input_shape": (4, 4, 3)}, "graph's 90 values"),
        ({"mean": [0, 1]}, "each of the 3 channels"),
        ({"std": 0}, "not be zero"),
        ({"mean": 500}, "only a sliver"),
    ],
)
def test_options_that_do_not_fit_are_refused(path, options, message):
    graph = Graph(PICTURE)
    graph.dense(0)
    with pytest.raises(BitvggError, match=message):
        converted(graph.save(path), **options)


def test_a_lone_logit_is_two_classes_split_at_zero(path):
    graph = Graph(PICTURE)
    logit = graph.dense(0, 1, bias=False, scale=0.1, weight_scale=[4e-4], zero=17)
    model = import_model(graph.save(path, graph.logistic(logit)), class_names=["no", "yes"])
    batch = int8_batch(PICTURE, 300)
    (expected,) = litert_values(path, batch, logit)
    np.testing.assert_array_equal(open_backend("golden", model).run(batch), expected, strict=True)
    assert {16, 17, 18} <= set(expected.ravel())
    assert np.array_equal(predict(model, batch.view(np.uint8) ^ 128).argmax(axis=1), expected[:, 0] > 17)


def test_one_wrong_value_in_a_hidden_layer_fails_the_import(tmp_path, monkeypatch):
    path, _ = case("add", tmp_path)
    # The fully connected kernel's single rounding, where the convolution's double one belongs.
    monkeypatch.setattr(windows, "_weighted", _with_one_rounding(windows._weighted))
    with pytest.raises(BitvggError, match=r"first after conv1, which is CONV_2D \(operator 0\)"):
        import_model(path)


def _with_one_rounding(weighted):
    return lambda *given: weighted(*given[:-1], arithmetic.Rounded)


def _hybrid(g, x):
    weights = g.constant(np.ones((4, 90)), "int8", 0.1)
    return g.operator("FULLY_CONNECTED", [x, weights, -1], g.tensor((1, 4), "float32"))


@pytest.mark.parametrize(
    ("dtype", "build", "message"),
    [
        (
            "float32",
            lambda g, x: g.pool(x),
            "a float network, whose scales are set from samples; give --data",
        ),
        ("float32", _hybrid, r"FULLY_CONNECTED \(operator 0\): it is hybrid"),
        ("int16", lambda g, x: g.conv(x), "its activations are int16"),
        ("int8", lambda g, x: g.unary("L2_NORMALIZATION", x), r"TION \(operator 0\): the engine has no such"),
        ("int8", lambda g, x: g.unary("Mine", x), "the custom operator 'Mine'"),
        ("int8", lambda g, x: g.dense(g.softmax(x)), "SOFTMAX .* can only end the network"),
        ("int8", lambda g, x: g.dense(g.unary("LSTM", x)), r"^LSTM \(operator 0\): it keeps state[^(]*$"),
        ("int8", lambda g, x: g.conv(x, activation="TANH"), "the activation TANH; use ReLU"),
        (
            "int8",
            lambda g, x: g.combine("ADD", x, g.constant(g.rng.integers(9, size=PICTURE), "int8", 1)),
            "pixel to pixel",
        ),
        ("int8", lambda g, x: g.mean(x, (3,)), "across channels"),
        ("int8", lambda g, x: g.conv(x, size=(33, 3)), "33×3"),
        ("int8", lambda g, x: g.conv(x, bias=[2**31 - 1] * 4), "overflow LiteRT's 32 bits"),
        (
            "int8",
            lambda g, x: g.dense(g.conv(x, weights=np.zeros((4, 3, 3, 3)))),
            "CONV_2D .* cannot change",
        ),
        ("int8", lambda g, x: g.softmax(x), "is its input"),
        ("int8", lambda g, x: g.pad(x, [(0, 0), (0, 0), (0, 40_000)]), "40,003 channels"),
        ("int8", lambda g, x: g.pool(x, "AVERAGE", (2**30, 1), (1, 1), "SAME"), "larger than any map"),
    ],
)
def test_a_refusal_names_its_cause(path, dtype, build, message):
    graph = Graph(PICTURE, dtype, zero=0)
    assert re.search(message, refusal(graph.save(path, build(graph, 0))))


def test_a_fixed_batch_is_refused(path):
    graph = Graph(PICTURE, batch=4)
    graph.unary("RELU", 0)
    assert refusal(graph.save(path)).endswith("shape (4, 6, 5, 3); convert it with a batch of one")


def test_one_refusal_names_every_cause_and_the_engines_too(path, monkeypatch):
    def no_strides(model):
        return [
            BrokenLimit(n, "", "no strides") for n, layer in enumerate(model.layers) if layer.stride != (1, 1)
        ]

    monkeypatch.setattr(builder, "engine_refusals", no_strides)
    graph = Graph(PICTURE)
    last = graph.conv(graph.conv(0), stride=(2, 2))
    assert refusal(graph.save(path)).startswith("CONV_2D (operator 1): no strides; change")
    graph.inputs.append(graph.like(0))
    graph.mean(graph.conv(graph.unary("SIN", graph.unary("COS", last)), stride=(2, 2)), (3,))
    message = refusal(graph.save(path))
    for part in (
        "4 reasons",
        "2 inputs",
        "COS (operator 2), SIN (operator 3): the engine",
        "MEAN (operator 5)",
    ):
        assert part in message
    assert "CONV_2D (operator 1), CONV_2D (operator 4): no strides" in message


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path, _ = case("conv", tmp_path)
    whole = path.read_bytes()
    # The file ends with the input's name, which nothing reads.
    for length in range(0, whole.rindex(b"t0"), 7):
        path.write_bytes(whole[:length])
        assert re.search("truncated or damaged|is not a .tflite file", refusal(path))


@pytest.mark.parametrize("name", ["conv1d", "add", "batch norm"])
@pytest.mark.filterwarnings("error")
def test_a_damaged_file_converts_or_is_refused(tmp_path, name):
    path, _ = case(name, tmp_path)
    whole, rng, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(0, len(whole), 3)] = rng.integers(0, 256, 3)
        damaged.tofile(path)
        try:
            converted(path)
        except BitvggError:
            refused += 1
    assert refused > 10


def test_what_litert_cannot_run_is_a_plain_error(path):
    graph = Graph(PICTURE)
    graph.unary("SOFTMAX", graph.dense(0))
    with pytest.raises(BitvggError, match="LiteRT itself cannot run this graph"):
        import_model(graph.save(path))


def test_a_crash_in_litert_leaves_this_process_running(tmp_path):
    """LiteRT aborts on an addition whose output's scale is far too fine."""
    graph = Graph(PICTURE)
    graph.combine("ADD", 0, 0, scale=1e-12)
    loaded = load_graph(graph.save(tmp_path / "abort.tflite"))
    with pytest.raises(BitvggError, match="it crashed"):
        list(reference_values(loaded.content, int8_batch(PICTURE), loaded.inputs))
