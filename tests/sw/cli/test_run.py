"""`run`, and what the other commands make of models that are not plain picture classifiers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from bitvgg import BitvggError, load_model, load_vectors, open_backend, save_model, to_images
from bitvgg.cli.main import main
from bitvgg.importing import ImportOptions, convert
from bitvgg.litert.importer import LitertNetwork
from bitvgg.pictures.preprocess import prepare
from bitvgg.vision.detection.by_regions import RegionDetector
from bitvgg.vision.detection.detector import Stopwatch
from bitvgg_golden import Add, Input, Model, Output, Requantizer, predict
from support.litert_cases import int8_batch
from support.litert_graphs import Graph, litert_values
from support.networks import small_model

PICTURE, SIGNAL = (6, 5, 3), (12, 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def make(name, shape, build, **options):
        graph = Graph(shape)
        path = graph.save(folder / f"{name}.tflite", *build(graph))
        save_model(convert(LitertNetwork(path), ImportOptions(**options)).model, folder / f"{name}.bvgg")

    make("signal", SIGNAL, lambda g: [g.dense(0)])
    whole_range = {"scale": 0.02, "mean": 2.5}
    make("map", PICTURE, lambda g: [g.conv(0)], **whole_range)
    make("number", PICTURE, lambda g: [g.dense(0, 1)], **whole_range)
    # A convolution gives the scores, and a map is a second output.
    make(
        "two",
        PICTURE,
        lambda g: [g.conv(0, 2, (6, 5), padding="VALID", bias=False), g.conv(0)],
        **whole_range,
    )
    # Its pixels reach only 51 codes.
    make("narrow", PICTURE, lambda g: [g.dense(0)], scale=1 / 255)
    save_model(small_model(), folder / "trained.bvgg")
    np.save(folder / "picture.npy", int8_batch(PICTURE))
    np.save(folder / "signal.npy", int8_batch(SIGNAL))
    for index, pixels in enumerate(int8_batch(PICTURE).view(np.uint8) ^ 128):
        (folder / f"data/test/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"data/test/{index % 2}/{index:02}.png")
    return folder


@pytest.fixture
def bitvgg(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_run_takes_int8_or_the_real_values_that_it_stands_for(bitvgg):
    (expected,) = litert_values("signal.tflite", int8_batch(SIGNAL))
    np.save("real.npy", (int8_batch(SIGNAL)[:, None] + 3.2) * 0.02)
    for inputs in ("signal.npy", "real.npy"):
        status, out, _ = bitvgg(f"run signal.bvgg {inputs} -o y.npy --json")
        assert (status, json.loads(out)["inputs"]) == (0, 16)
        np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)


def test_several_outputs_go_to_an_archive(bitvgg):
    model = load_model("two.bvgg")
    names = ("file", "head/map:0")
    outputs = [replace(output, name=name) for output, name in zip(model.outputs, names, strict=True)]
    save_model(replace(model, outputs=outputs), "named.bvgg")
    assert bitvgg("run named.bvgg picture.npy -o y.NPZ")[0] == 0
    with np.load("y.NPZ") as archive:
        for name, expected in zip(names, litert_values("two.tflite", int8_batch(PICTURE)), strict=True):
            np.testing.assert_array_equal(archive[name], expected, strict=True)


@pytest.mark.parametrize("backend", ["golden", "verilator --config tiny"])
def test_a_trained_model_takes_pixels_or_its_exported_input(bitvgg, backend):
    model = small_model()
    pixels = np.random.default_rng(0).integers(0, 256, (9, *model.input_shape), dtype=np.uint8)
    logits = (predict(model, pixels) * model.score_scale).astype(np.float32)
    for batch in (pixels, pixels.transpose(0, 3, 1, 2) / 255):
        np.save("x.npy", batch)
        assert bitvgg(f"run trained.bvgg x.npy -o y.npy --backend {backend}")[::2] == (0, "")
        np.testing.assert_array_equal(np.load("y.npy"), logits, strict=True)


def test_a_few_floats_beyond_the_pixels_get_a_warning_and_most_a_refusal(bitvgg):
    np.save("x.npy", np.linspace(0, 1.1, 3072).reshape(1, 3, 32, 32))
    status, _, err = bitvgg("run cifar10 x.npy -o y.npy")
    assert status == 0 and "values outside 0 to 1 are clamped" in err
    np.save("x.npy", np.full((1, 3, 32, 32), 200.0))
    status, _, err = bitvgg("run cifar10 x.npy -o y.npy")
    assert status == 2 and "100% of them would be clamped" in err


def test_run_is_exact_where_no_pixel_gives_a_code_and_vectors_says_so(bitvgg):
    model, batch = load_model("narrow.bvgg"), int8_batch(PICTURE)
    with open_backend("golden", model) as backend:
        assert np.array_equal(backend.run(batch, per_call=5), litert_values("narrow.tflite", batch)[0])
        assert backend.model is model
    missed = np.count_nonzero((batch < -3) | (batch > 47))
    status, _, err = bitvgg("vectors narrow.bvgg --inputs picture.npy -n 16 -o x.bvec")
    assert (
        status == 0 and f"warning: {missed:,} of 1,440 values have an input code that no pixel gives" in err
    )
    assert np.array_equal(
        model.input_table[0, load_vectors("x.bvec").images], batch.clip(-3, 47).astype(int) + 128
    )


def test_vectors_hold_the_first_inputs(bitvgg):
    assert bitvgg("vectors signal.bvgg --inputs signal.npy -n 3 -o x.bvec")[::2] == (0, "")
    (expected,) = litert_values("signal.tflite", int8_batch(SIGNAL)[:3])
    assert np.array_equal(load_vectors("x.bvec").outputs[-1].astype(int) - 128, expected)


def test_thresholds_quantize_each_channel_of_an_input_with_its_channels_first():
    ones = np.ones(2, np.int64)
    source = Input((2, 3), np.array([[-1, 0, 1], [10, 20, 30.0]]), channels_first=True, is_picture=False)
    table, layer = (
        np.tile(np.arange(256).clip(0, 3), (2, 1)),
        Add(ones[None], Requantizer(ones, 0 * ones, 0 * ones), 2),
    )
    outputs = [Output(1, scale=0.5, zero=1, shape=(2, 3), channels_first=True)]
    model = Model((1, 3, 2), table.astype(np.uint8), 2, [layer], (), source_input=source, outputs=outputs)
    batch, backend = np.array([[[-np.inf, 0, 0.9], [10, 29, 1e30]]]), open_backend("golden", model)
    assert to_images(model, batch).tolist() == [[[[0, 1], [2, 2], [2, 3]]]]
    assert backend.run(batch).tolist() == [[[-0.5, 0.5, 0.5], [0, 0.5, 1]]]
    assert backend.run(batch[:0]).shape == (0, 2, 3)
    with pytest.raises(BitvggError, match="values that uint8 does not hold"):
        to_images(replace(model, source_input=replace(source, dtype="uint8")), batch)


@pytest.mark.parametrize("name", ["signal", "map", "number", "two"])
def test_any_model_gets_vectors_that_vary(bitvgg, name):
    assert bitvgg(f"vectors {name}.bvgg -o x.bvec")[0] == 0
    assert len(np.unique(load_vectors("x.bvec").outputs[-1], axis=0)) > 4


def test_a_model_without_classes_gets_vectors_from_a_data_set(bitvgg):
    assert bitvgg("vectors map.bvgg --data data -n 16 -o x.bvec")[0] == 0
    assert sorted(map(bytes, load_vectors("x.bvec").images)) == sorted(
        map(bytes, int8_batch(PICTURE).view(np.uint8) ^ 128)
    )


@pytest.mark.parametrize("is_real", [False, True])
def test_eval_and_vectors_take_labelled_signals(bitvgg, is_real):
    save_model(replace(load_model("signal.bvgg"), class_names=list("01234")), "named.bvgg")
    batch = int8_batch(SIGNAL, 40)
    x, y = (batch + 3.0) * 0.02 if is_real else batch, litert_values("signal.tflite", batch)[0].argmax(axis=1)
    np.savez("signals.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    assert json.loads(bitvgg("eval named.bvgg --data signals.npz --json")[1])["accuracy"] == 100
    assert bitvgg("vectors named.bvgg --data signals.npz -o x.bvec")[0] == 0
    assert np.array_equal(load_vectors("x.bvec").images[:, 0], batch[:8].astype(int) + 128)


def test_a_detector_reads_the_first_of_several_outputs(bitvgg):
    picture = np.zeros((60, 60, 3), np.uint8)
    picture[15:45, 15:45] = (250, 90, 30)
    with open_backend("golden", model := load_model("two.bvgg")) as backend:
        (found, *_) = RegionDetector(backend).detect(picture, Stopwatch())
        scores = backend.run(prepare([found.box.crop(picture)], PICTURE, {}))[0].ravel() * model.score_scale
    assert found.label == str(scores.argmax())
    assert found.confidence == pytest.approx(np.exp(scores.max()) / np.exp(scores).sum(), abs=1e-4)


def test_classify_and_eval_read_the_first_of_several_outputs(bitvgg):
    scores = litert_values("two.tflite", int8_batch(PICTURE))[0].reshape(16, 2).astype(int)
    (result,) = json.loads(bitvgg("classify two.bvgg data/test/1/01.png --json")[1])
    assert (result["label"], result["scores"]) == (str(scores[1].argmax()), (scores[1] + 128).tolist())
    accuracy = json.loads(bitvgg("eval two.bvgg --data data --json")[1])["accuracy"]
    assert accuracy == 100 * np.mean(scores.argmax(axis=1) == np.arange(16) % 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run two.bvgg picture.npy -o y.npy", "2 outputs (t1, t4); write them to a .npz"),
        ("run signal.bvgg picture.npy -o y.npy", "give float32 or int8 of shape (n, 12, 2)"),
        ("run signal.bvgg wide.npy -o y.npy", "int64 values may be real or quantized"),
        ("run signal.bvgg single.npy -o y.npy", "the batch is int8 of shape (12, 2)"),
        (
            "run cifar10 nhwc.npy -o y.npy",
            "pixel/255 of shape (n, 3, 32, 32), or uint8 pixels of shape (n, 32, 32, 3)",
        ),
        ("run cifar10 nchw.npy -o y.npy", "the batch is uint8 of shape (1, 3, 32, 32)"),
        ("run signal.bvgg signal.npy -o signal.npy", "this command reads it"),
        ("run signal.bvgg signal.npy -o signal.bvgg", "this command reads it"),
        ("vectors signal.bvgg --data data -o y.npy", "give a batch with --inputs"),
        ("vectors map.bvgg --data data --inputs picture.npy -o y.npy", "not allowed with"),
        (
            "eval signal.bvgg --data data",
            "its outputs are no classes (`import --classes` names them); `bitvgg run`",
        ),
        ("classify map.bvgg data/test/0/00.png", "its output is a map of 6×5×4"),
        ("detect number.bvgg data/test/0/00.png", "its outputs are no classes"),
        ("serve signal.bvgg --port 0", "takes numbers from -2.5 to 2.6, not pictures"),
    ],
)
def test_what_does_not_fit_is_refused(bitvgg, folder, line, message):
    (folder / "y.npy").unlink(missing_ok=True)
    np.save("wide.npy", int8_batch(SIGNAL).astype(np.int64))
    np.save("single.npy", int8_batch(SIGNAL)[0])
    np.save("nhwc.npy", np.zeros((1, 32, 32, 3), np.float32))
    np.save("nchw.npy", np.zeros((1, 3, 32, 32), np.uint8))
    status, _, err = bitvgg(line)
    assert (status, err.count("\n")) == (2, 1) and message in err
    assert not (folder / "y.npy").exists()
