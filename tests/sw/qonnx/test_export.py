"""qonnx's executor must give an export's scores to the last bit, and so must importing it."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

from bitvgg.qonnx import export_model, import_model
from bitvgg.qonnx.executor import Executor
from bitvgg.qonnx.exporter.graph import build_graph, check_export
from bitvgg.shipped import load_model, shipped_names
from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    BitvggError,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Input,
    Model,
    Output,
    Pool,
    Requantizer,
    Reshape,
    Slice,
    Upsample,
    predict,
    trace,
)
from bitvgg_golden.model import identity_table
from bitvgg_sim.stimulus.graph_builder import GraphBuilder
from support.onnx_graphs import (
    as_input,
    assert_same_logits,
    model_outputs,
    qonnx_outputs,
    random_images,
    run_qonnx,
)

ORDINARY = {
    "Mul",
    "BatchNormalization",
    "Relu",
    "Quant",
    "BipolarQuant",
    "Conv",
    "MaxPool",
    "Flatten",
    "MatMul",
}


def signs(random, *shape):
    return random.choice(np.array([-1, 1], np.int8), shape)


def terms(multiplier, addend, shift):
    return Requantizer(*(np.array(term, np.int64) for term in np.broadcast_arrays(multiplier, addend, shift)))


def spreading(random, weights, input_bits, top_code):
    """A map of either sign that spreads typical sums over the codes. One channel is constant."""
    rows = weights.reshape(len(weights), -1)
    middle, spread = rows.sum(axis=1) * (2**input_bits - 1) / 2, rows.shape[1] ** 0.5 * 2**input_bits
    slope = random.uniform(0.5, 2, len(rows)) * signs(random, len(rows)) * (top_code + 1) / spread
    slope[0] = 0
    shift = random.integers(12, 44, len(rows))
    return terms(slope * 2.0**shift, ((top_code + 1) / 2 - slope * middle) * 2.0**shift, shift)


def random_model(seed):
    random = np.random.default_rng(seed)
    input_bits = bits = 8 if seed % 3 == 0 else int(random.choice([1, 2, 4, 8]))
    table = random.integers(2**bits, size=(3, 256), dtype=np.uint8)
    table = [identity_table(3), np.sort(table)[:, :: (-1) ** seed], table][seed % 3]
    layers, channels = [], 3
    for outputs, kernel, padding in ((6, 3, 1), (5, 1, 0), (7, 3, 1)):
        weights, width = signs(random, outputs, kernel, kernel, channels), int(random.choice([1, 2, 4, 8]))
        top_code = max(1, 2**width - int(random.choice([1, 1, 2, 3])))
        requantizer = spreading(random, weights, bits, top_code)
        layers.append(
            Conv(weights, requantizer, width, padding, int(random.integers(2**bits)), top_code=top_code)
        )
        bits, channels = width, outputs
    layers.insert(seed % 4, Pool(random.random([3, 6, 5, 7][seed % 4]) < 0.5))
    weights = signs(random, 20, 3 * 4 * 7)
    layers.append(Dense(weights, spreading(random, weights, bits, 255), 8))
    scores = terms(random.integers(-(2**33), 2**33, 5), random.integers(-(2**50), 2**50, 5), 24)
    layers.append(Dense(signs(random, 5, 20), scores, SCORE_BITS))
    return Model((7, 9, 3), table, input_bits, layers, [*"abcdé"], 0.37, {"median": 3})


def linear_model(weights, scores):
    layer = Dense(np.array(weights, np.int8), scores, SCORE_BITS)
    return Model((1, len(weights[0]), 1), identity_table(1), 8, [layer], [*map(str, range(len(weights)))])


def assert_exact(model, folder, images):
    export_model(model, folder / "model.onnx")
    scores = predict(model, images)
    assert len(np.unique(scores, axis=0)) > 1
    assert np.array_equal(run_qonnx(folder / "model.onnx", as_input(images)), np.moveaxis(scores, -1, 1))
    again = import_model(folder / "model.onnx")
    assert np.array_equal(predict(again, images), scores)
    for field in ("class_names", "score_scale", "preprocessing"):
        assert getattr(again, field) == getattr(model, field)


def operators(model, **options):
    return {node.op_type for node in build_graph(model, **options).graph.node}


@pytest.mark.parametrize("seed", range(12))
def test_random_models(tmp_path, seed):
    assert_exact(random_model(seed), tmp_path, random_images((7, 9, 3)))


def graph_model(**ports):
    """Every operator, with every option of a layer and of a requantizer."""
    random = np.random.default_rng(0)
    wide, grouped = random.integers(-128, 128, (4, 2, 5, 3)), random.integers(-1, 2, (4, 3, 3, 2))
    ties = replace(terms([3, -1, 1, 1], [16, 360, -200, 80], 5), tie_parity=np.array([0, 1, 1, -1]))
    away = replace(terms([2**28] * 4, 2**29, 30), pivot=np.full(4, 40), drop=np.full(4, 2**27))
    layers = [
        Conv(wide, spreading(random, wide, 8, 3), 8, (1, 0, 0, 3), 77, 200, stride=(2, 1), bottom_code=1),
        Conv(grouped, replace(ties, multiplier=ties.multiplier * 16), 4, 1, 2, groups=2),
        Add(random.integers(1, 20, (2, 4)), away, 8, sources=(1, 2)),
        Pool(np.array([True, False] * 2), size=3, stride=1, padding=1),
        AveragePool((2, 3), terms([1] * 4, 0, 2), 8, stride=1, padding=(1, 1, 0, 1), pad_code=9),
        AveragePool(3, terms([1] * 4, 3, 5), 8, stride=1, padding=1),
        Concat(sources=(6, 2)),
        Upsample(),
        Conv(random.integers(-8, 8, (3, 3, 3, 8)), terms([2**33 - 5] * 3, 12345, 24), SCORE_BITS, 1, 3),
        AveragePool(2, terms([3] * 8, -7, 1), SCORE_BITS, sources=(8,)),
    ]
    outputs = [Output(9, "map", 0.01), Output(10, "means"), Output(7, "codes", 0.5, 3.0), Output(7, "again")]
    return Model((7, 9, 3), identity_table(3), 8, layers, [], outputs=outputs, **ports)


def test_every_operator_and_option(tmp_path):
    model, images = graph_model(), random_images((7, 9, 3), 6)
    export_model(model, tmp_path / "model.onnx")
    export_model(model, tmp_path / "floats.onnx", float_scores=True)
    for image in images[:, None]:
        ours = predict(model, image)
        integers, floats = (
            qonnx_outputs(tmp_path / name, as_input(image)) for name in ("model.onnx", "floats.onnx")
        )
        for port, mine, whole, real in zip(model.outputs, ours, integers, floats, strict=True):
            assert len(np.unique(mine)) > 5
            assert np.array_equal(np.moveaxis(whole, 1, -1), mine)
            np.testing.assert_allclose(np.moveaxis(real, 1, -1), port.values(mine), 1e-5, port.scale)


@pytest.mark.parametrize("channels_first", [False, True])
def test_an_input_that_is_no_picture_keeps_its_layout_and_thresholds(tmp_path, channels_first):
    # Float32 holds none of these thresholds.
    port = Input((189,), np.linspace(-1, 1, 255)[None] / np.pi, channels_first, is_picture=False)
    model = graph_model(source_input=port)
    check = check_export(model, build_graph(model))
    assert check.same_outputs == check.inputs


def test_a_vector_comes_back_as_a_vector(tmp_path):
    port = Input((4,), np.arange(255.0)[None] / 8 - 16, is_picture=False)
    layer = Dense(np.array([[1, -3, 2, 0], [5, 1, 1, -2]]), terms([3, 1], 0, 0), SCORE_BITS)
    model = Model((1, 1, 4), identity_table(4), 8, [layer], "ab", source_input=port, outputs=[Output(1)])
    export_model(model, tmp_path / "model.onnx")
    again, values = import_model(tmp_path / "model.onnx"), np.random.default_rng(0).normal(0, 9, (20, 4))
    assert not again.source_input.is_picture
    assert np.array_equal(model_outputs(again, values), model_outputs(model, values))


def test_codes_that_turn_back_are_refused():
    turning = replace(terms([-1], 600, 2), pivot=np.array([300]), drop=np.array([400]))
    model = Model((1, 2, 1), identity_table(1), 8, [Dense(np.ones((1, 2), np.int8), turning, 8)], [])
    with pytest.raises(BitvggError, match=r"fc1.*pivot"):
        build_graph(model)


def test_metadata_of_version_1_opens(tmp_path):
    graph = build_graph(random_model(0))
    text = (
        '{"class_names": ["v", "w", "x", "y", "z"], "output_scale": 0.5, "preprocessing": {}, "version": 1}'
    )
    assert json.loads(graph.metadata_props[0].value).keys() == json.loads(text).keys()
    graph.metadata_props[0].value = text
    onnx.save(graph, tmp_path / "model.onnx")
    model = import_model(tmp_path / "model.onnx")
    assert (model.class_names, model.score_scale, model.source_input.is_picture) == (
        tuple("vwxyz"),
        0.5,
        True,
    )


def test_random_models_reach_every_form():
    assert set().union(*(operators(random_model(seed)) for seed in range(12))) >= {"Gather", "MultiThreshold"}


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_models(tmp_path, name):
    model = load_model(name)
    assert_exact(model, tmp_path, random_images(model.input_shape, 2))


def test_every_sum_gets_its_code_in_an_eight_bit_layer(tmp_path):
    random = np.random.default_rng(0)
    weights = np.ones((64, 40), np.int8)
    hidden = Dense(weights, terms(random.integers(2**26, 2**27, 64), random.integers(2**32, size=64), 32), 8)
    last = Dense(signs(random, 2, 64), terms([1, 1], 0, 0), SCORE_BITS)
    model = Model((1, 40, 1), identity_table(1), 8, [hidden, last], ["a", "b"])
    sums = np.arange(40 * 255 + 1)[:, None]
    images = (sums - 255 * np.arange(40)).clip(0, 255).astype(np.uint8).reshape(-1, 1, 40, 1)
    graph = build_graph(model)
    tensor = [node for node in graph.graph.node if node.op_type == "MatMul"][-1].input[0]
    (codes,) = Executor(graph, 2048).run(as_input(images), [tensor])
    assert np.array_equal(codes, trace(model, images)[0])


def test_steps_that_float32_cannot_place_become_thresholds(tmp_path):
    # 255 steps of about 1.01 sums each, around a sum of four million.
    inputs, slope = 2**14, 2**32 * 99 // 100 + 12345
    hidden = Dense(np.ones((1, inputs), np.int8), terms([slope], -slope * (255 * inputs - 250), 32), 8)
    last = Dense(np.ones((1, 1), np.int8), terms([1], 0, 0), SCORE_BITS)
    model = Model((128, 128, 1), identity_table(1), 8, [hidden, last], ["a"])
    assert "MultiThreshold" in operators(model)
    images = np.full((256, 128, 128, 1), 255, np.uint8)
    images[:, 0, 0, 0] = np.arange(256)
    assert_exact(model, tmp_path, images)


def test_scores_one_apart_and_tied_beyond_float32(tmp_path):
    model = linear_model([[1, -1]] * 3, terms(3 << 23, [2**54, 2**54 + 2**23, 2**54 + 2**23], 24))
    images = random_images((1, 2, 1))
    assert set(predict(model, images).argmax(axis=1)) == {0, 1}
    assert_exact(model, tmp_path, images)


def test_negative_scores_round_down_at_any_shift(tmp_path):
    model = linear_model([[1, -1]] * 3, terms([2**54, -7, 1], [-(2**62) + 1, 3, -(2**30)], [62, 2, 0]))
    export_model(model, path := tmp_path / "model.onnx")
    images = random_images((1, 2, 1))
    assert np.array_equal(run_qonnx(path, as_input(images)), predict(model, images))
    with pytest.raises(BitvggError, match="a shift of 62; the limit is 48, or 24 for scores"):
        import_model(path)
    model = linear_model([[1, -1]] * 3, terms([2**16, -7, 1], [-(2**24) + 1, 3, -(2**30)], [24, 2, 0]))
    assert_exact(model, tmp_path, images)


def test_a_layer_of_constant_channels(tmp_path):
    hidden = Dense(np.ones((2, 2), np.int8), terms([0, 0], [1, 2], 0), 2)
    model = linear_model([[1, 1], [1, -1]], terms([5, 7], 1, 1))
    model = Model((1, 2, 1), identity_table(1), 8, [hidden, *model.layers], model.class_names)
    export_model(model, tmp_path / "model.onnx")
    assert run_qonnx(tmp_path / "model.onnx", as_input(random_images((1, 2, 1), 1))).tolist() == [[8, -3]]
    with pytest.raises(BitvggError, match="cannot change"):
        import_model(tmp_path / "model.onnx")


def test_small_whole_scores_need_no_integer_operators(tmp_path):
    model = linear_model([[1, -1], [1, 1]], terms([3 << 4, -1 << 4], [-37, 100], 4))
    assert operators(model) <= ORDINARY
    assert_exact(model, tmp_path, random_images((1, 2, 1)))


@pytest.mark.parametrize("name", ["cnv-w1a1", "cnv-w1a2"])
def test_float_scores_leave_only_ordinary_operators(brevitas_case, tmp_path, name):
    model = brevitas_case(name)[2]
    assert operators(model, float_scores=True) == ORDINARY
    export_model(model, tmp_path / "model.onnx", float_scores=True)
    images = random_images(model.input_shape, 4)
    logits = run_qonnx(tmp_path / "model.onnx", as_input(images))
    assert_same_logits(model, images, logits)


def test_an_export_is_valid_repeatable_and_runs_without_clean_up(tmp_path):
    model, images = random_model(2), random_images((7, 9, 3), 1)
    for name in ("a.onnx", "b.onnx"):
        export_model(model, tmp_path / name)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    # Not quite pixel/255: a caller may multiply by the reciprocal.
    feed = images.transpose(0, 3, 1, 2) * np.float32(1 / 255)
    scores = execute_onnx(ModelWrapper(str(tmp_path / "a.onnx")), {"image": feed})["scores"]
    assert np.array_equal(scores, predict(model, images))


def test_the_executor_takes_any_number_of_images():
    model, images = random_model(1), random_images((7, 9, 3), 7)
    assert np.array_equal(Executor(build_graph(model), batch=3).predict(images), predict(model, images))


def test_sums_too_large_for_float32_are_refused(tmp_path):
    with pytest.raises(BitvggError, match=r"fc1.*2\^24"):
        export_model(linear_model([[1] * 70000], terms([1], 0, 0)), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("text", "reason"), [('{"version": 4}', "version 4"), ("[", "malformed")])
def test_bad_metadata(tmp_path, text, reason):
    graph = build_graph(random_model(0))
    graph.metadata_props[0].value = text
    onnx.save(graph, tmp_path / "model.onnx")
    with pytest.raises(BitvggError, match=reason):
        import_model(tmp_path / "model.onnx")


def test_tables_products_resizes_and_rearrangements_export_exactly():
    graph = GraphBuilder((4, 5, 3), np.random.default_rng(0), plain=True)
    wide = graph.look_up(graph.conv(0, 12, 8, (1, 1), weight_bits=9), is_shared=False)
    excited = graph.multiply(wide, graph.look_up(graph.dense(wide, 12, 8), 4), 8)
    part = graph.append(Slice((1, 0, 0), (4, 5, 12), (2, 1, 2)), excited)
    joined = graph.append(Concat(1), *[graph.append(DepthToSpace((3, 1)), part)] * 2)
    graph.interpolate_as_litert(joined, (12, 20))
    flat = graph.append(Reshape((42,)), graph.interpolate(joined, (3, 7), 8))
    graph.append(Reshape((2, 4, 5)), graph.append(Slice((2,), (42,)), flat))
    checked = check_export(graph.model(), build_graph(graph.model()))
    assert checked.same_outputs == checked.inputs


def test_a_resize_whose_sums_float32_would_round_is_refused():
    graph = GraphBuilder((3, 3, 1), np.random.default_rng(0))
    graph.interpolate_as_litert(0, (7, 7))
    with pytest.raises(BitvggError, match="interpolate1: its sums can pass 2"):
        build_graph(graph.model())
