import json
import zipfile

import numpy as np
import pytest

from bitvgg import BitvggError, load_model
from bitvgg.cli.main import main
from bitvgg.data import arrays, load_for_model, load_split
from bitvgg_golden import predict
from support.data_sets import patterns

LABELS = np.arange(150) % 3
NOISE = np.random.default_rng(0).normal(size=(150, 40, 2))
# Each has channels of very different size and offset, as sensors do.
SIGNALS = (np.sin(np.arange(40) * (0.3 + LABELS[:, None]))[..., None] + 0.2 * NOISE) * [1e-3, 50] + [0, 1000]
VECTORS = (np.eye(3)[LABELS].repeat(2, axis=1) + 0.1 * NOISE[:, :6, 0]) * np.logspace(-3, 3, 6) - 5


@pytest.fixture
def saved(tmp_path):
    def save(**contents):
        np.savez(tmp_path / "set.npz", **contents)
        return tmp_path / "set.npz"

    return save


@pytest.fixture
def train(tmp_path, capsys):
    def run(data, *options, output="run", status=0):
        arguments = ["train", "--data", data, "-o", tmp_path / output, "--json", *options]
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


@pytest.mark.parametrize(("values", "shape"), [(VECTORS, (1, 1, 6))])
def test_a_model_of_arrays_takes_the_users_own_numbers(saved, train, values, shape):
    result = train(saved(x=values, y=np.array(["idle", "run", "walk"])[LABELS]), "--epochs", 10)
    model = load_model(result["model"])
    assert (model.input_shape, model.class_names) == (shape, ("idle", "run", "walk"))
    assert (model.source_input.shape, model.source_input.is_picture) == (values.shape[1:], False)
    assert (result["test_images"], result["disagreements"]) == (30, 0)
    assert (predict(model, model.source_input.codes(values, shape)).argmax(axis=1) == LABELS).mean() > 0.95

    tuned = train(
        saved(x=values[:90], y=LABELS[:90]), "--from", result["model"], "--epochs", 1, output="tuned"
    )
    assert np.array_equal(load_model(tuned["model"]).source_input.thresholds, model.source_input.thresholds)
    narrower = saved(x=values[:, 1:], y=LABELS)
    assert "inputs have shape" in train(narrower, "--from", result["model"], output="next", status=2)


def test_a_split_is_coded_as_the_model_codes_it(saved, train, tmp_path):
    model = load_model(train(saved(x=VECTORS, y=LABELS), "--epochs", 1)["model"])
    path = saved(x=VECTORS * 2, y=LABELS, x_test=VECTORS[:9], y_test=LABELS[:9])
    coded = model.source_input.codes(VECTORS[:9], model.input_shape)
    assert np.array_equal(load_for_model(model, path).images, coded)
    assert not np.array_equal(load_split(path, "test").images, coded)
    with pytest.raises(BitvggError, match=r"takes numbers from .*, not pictures"):
        load_for_model(model, tmp_path)
    with pytest.raises(BitvggError, match="the model takes pictures"):
        load_for_model(load_model("mnist"), path)


def test_bytes_in_four_axes_are_pictures(saved, train):
    pictures = patterns(30, 8, classes=2)
    model = load_model(
        train(saved(x=pictures.images, y=pictures.labels), "--net", "tiny", "--epochs", 1)["model"]
    )
    assert (model.input_shape, model.source_input) == ((8, 8, 3), None)


@pytest.mark.parametrize(
    "contents",
    [
        {"X": VECTORS.astype(">f8"), "Y": LABELS.astype(np.float32)},
        {"x": np.asfortranarray(VECTORS), "y": LABELS[:, None].astype(np.uint8)},
        {"x": VECTORS, "y": np.eye(3)[LABELS]},
        {"x": VECTORS, "y": LABELS * 10 - 1},
        {"x": VECTORS, "y": np.array([b"c", b"b", b"a"])[LABELS], "class_names": ["c", "b", "a"]},
        {"x_train": VECTORS[:120], "y_train": LABELS[:120], "x_test": VECTORS[120:], "y_test": LABELS[120:]},
    ],
)
def test_every_way_of_saving_gives_the_same_splits(saved, contents):
    clean, _ = arrays.read(saved(x=VECTORS, y=LABELS))
    found, _ = arrays.read(saved(**contents))
    assert [split.digest() for split in found.values()] == [split.digest() for split in clean.values()]


def test_the_coding_is_from_the_training_split_and_a_wild_value_costs_nothing(saved):
    x, y = np.column_stack([np.linspace(-1, 1, 4000), np.full(4000, 7)]), np.arange(4000) % 2
    x[0, 0] = -1e9
    splits, _ = arrays.read(saved(x=x, y=y, x_val=x[:2], y_val=y[:2], x_test=x * 100, y_test=y))
    moving, constant = splits["train"].images.reshape(-1, 2).T
    assert len(set(moving)) >= 254 and set(constant) == {128} and len(splits["train"].validation) == 2


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"arr_0": VECTORS}, "it holds arr_0; use x_train"),
        ({"x": VECTORS, "y": LABELS, "x_test": VECTORS}, "use x_train"),
        ({"x": VECTORS, "X": VECTORS, "y": LABELS}, "letter case"),
        ({"x": VECTORS[0], "y": LABELS}, r"x has shape \(6,\)"),
        ({"x": VECTORS, "y": LABELS[1:]}, "for 150 inputs"),
        ({"x": VECTORS, "y": LABELS / 2}, "whole numbers or text"),
        ({"x": VECTORS, "y": VECTORS}, "not one-hot"),
        ({"x": VECTORS, "y": LABELS.astype(object)}, "holds Python objects"),
        ({"x": VECTORS * np.nan, "y": LABELS}, "holds NaN"),
        ({"x": VECTORS * np.inf, "y": LABELS}, "infinite"),
        ({"x": VECTORS[:6], "y": LABELS[:6]}, "too few inputs"),
        ({"x": VECTORS, "y": LABELS + 1, "class_names": list("abc")}, "the label 3 is none of"),
        ({"x": VECTORS, "y": LABELS, "x_test": SIGNALS, "y_test": LABELS}, "differ in shape"),
    ],
)
def test_a_mistake_is_named(saved, contents, message):
    with pytest.raises(BitvggError, match=f"set.npz: .*{message}"):
        arrays.read(saved(**contents))


def test_a_damaged_missing_or_oversized_file_is_named(saved, monkeypatch):
    path = saved(x=VECTORS, y=LABELS)
    with monkeypatch.context() as patch:
        patch.setattr(arrays, "MAX_BATCH_BYTES", 100)
        with pytest.raises(BitvggError, match="pass the limit"):
            arrays.read(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(BitvggError, match="not a whole"):
        arrays.read(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", "1,2,3")
    with pytest.raises(BitvggError, match="is damaged"):
        arrays.read(path)
    with pytest.raises(BitvggError, match="No such file"):
        arrays.read(path.with_name("other.npz"))


@pytest.mark.parametrize(
    ("values", "recipe", "message"),
    [
        (VECTORS, "network.dense = [8]", "use --net vector"),
        (VECTORS, "network.groups = []\naugmentation.flip = true", "no augmentation"),
        (SIGNALS, "augmentation.rotate = 5", "cannot turn a signal"),
        (SIGNALS, "network.input_size = 32", "keep their shape"),
        (SIGNALS.transpose(0, 2, 1), "network.dense = [8]", "must be (n, length, channels)"),
    ],
)
def test_a_recipe_that_does_not_suit_the_arrays_is_refused(saved, train, tmp_path, values, recipe, message):
    (tmp_path / "net.toml").write_text(recipe)
    assert message in train(saved(x=values, y=LABELS), "--net", tmp_path / "net.toml", status=2)
