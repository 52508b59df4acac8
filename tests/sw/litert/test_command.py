import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bitvgg import load_model
from bitvgg.cli.main import main
from bitvgg.litert import arithmetic
from bitvgg.litert.graph import load_graph
from support.litert_cases import int8_batch
from support.litert_graphs import Graph, litert_values

PICTURE = (6, 5, 3)


@pytest.fixture
def bitvgg(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    graph = Graph(PICTURE, scale=1 / 255, zero=-128)
    graph.softmax(graph.dense(graph.conv(0, 16), 2, bias=False))
    graph.save(Path("net.tflite"))
    np.save("x.npy", int8_batch(PICTURE))
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_import_says_what_it_did(bitvgg):
    shutil.copy("net.tflite", "no_suffix")
    status, out, _ = bitvgg("import no_suffix -o m.bvgg --inputs x.npy --limit 5 --classes cat,dog")
    assert status == 0 and load_model("m.bvgg").class_names == ("cat", "dog")
    for part in ("gets as 0 to 1", "Dropped the final SOFTMAX", "0 mismatches in 2,860 values, on 5 given"):
        assert part in out


def test_a_data_set_gives_the_accuracy_and_the_class_names(bitvgg):
    for index, pixels in enumerate(int8_batch(PICTURE).view(np.uint8) ^ 128):
        (folder := Path("data/test", "ab"[index % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{index}.png")
    scores = load_graph(Path("net.tflite")).operators[-1].inputs[0].number
    right = litert_values("net.tflite", int8_batch(PICTURE), scores)[0].argmax(axis=1) == np.arange(16) % 2
    report = json.loads(bitvgg("import net.tflite -o m.bvgg --data data --scale 1/255 --json")[1])
    assert report["accuracy"] == report["litert_accuracy"] == 100 * right.mean()
    assert (report["images"], report["mismatches"], load_model("m.bvgg").class_names) == (16, 0, ("a", "b"))


def test_a_mismatch_writes_nothing(bitvgg, monkeypatch):
    monkeypatch.setattr(arithmetic.FixedPoint, "__call__", lambda self, x: arithmetic.Rounded(self.slope)(x))
    monkeypatch.setattr(arithmetic.FixedPoint, "drop", 0.0)
    status, out, _ = bitvgg("import net.tflite -o m.bvgg")
    assert (
        status == 1
        and "Nothing was written" in out
        and "first after conv1" in out
        and not Path("m.bvgg").exists()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cut.TFLITE -o m.bvgg", "truncated or damaged"),
        ("nowhere.tflite -o m.bvgg", "it is not a file"),
        ("net.tflite -o net.tflite", "this command reads it"),
        ("net.tflite -o m.bvgg --limit 3", "--limit needs"),
        ("net.tflite -o m.bvgg --inputs net.tflite", "not a whole .npy"),
        ("net.tflite -o m.bvgg --input-shape 5,6,2", "graph's 90 values"),
        ("net.tflite -o m.bvgg --scale 0", "not be zero"),
        ("net.tflite -o m.bvgg --mean 1,2", "each of the 3 channels"),
        ("net.tflite -o m.bvgg --std 1,2", "each of the 3 channels"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(bitvgg, line, message):
    Path("cut.TFLITE").write_bytes(Path("net.tflite").read_bytes()[:500])
    status, _, err = bitvgg(f"import {line}")
    assert (status, err.count("\n")) == (2, 1) and message in err and not Path("m.bvgg").exists()


def test_labelled_arrays_check_a_signal(bitvgg):
    graph = Graph((12, 3))
    graph.softmax(graph.dense(0, 2, bias=False))
    graph.save(Path("signal.tflite"))
    signals = np.random.default_rng(0).normal(size=(20, 12, 3))
    np.savez("signals.npz", x=signals, y=["rest", "walk"] * 10)
    report = json.loads(bitvgg("import signal.tflite -o m.bvgg --data signals.npz --json")[1])
    assert (report["images"], report["mismatches"], report["is_picture"]) == (4, 0, False)
    assert report["accuracy"] == json.loads(bitvgg("eval m.bvgg --data signals.npz --json")[1])["accuracy"]
    assert load_model("m.bvgg").class_names == ("rest", "walk")
