import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bitvgg import save_model
from bitvgg.backends.opening import GoldenBackend
from bitvgg.data import Split
from support.networks import noise_for, small_model

NAMES = ("cat", "dog", "$x^$", "never seen", "e")
LABELS = [0, 0, 0, 0, 1, 1, 2, 4]
PREDICTIONS = [0, 1, 1, 2, 1, 1, 2, 0]


@pytest.fixture
def evaluate(bitvgg, monkeypatch):
    model = replace(small_model(), class_names=NAMES)
    save_model(model, "m.bvgg")
    split = Split(noise_for(model)[:1].repeat(8, axis=0), np.array(LABELS), NAMES)
    monkeypatch.setattr("bitvgg.cli.evaluate.load_for_model", lambda *_: split)
    monkeypatch.setattr(GoldenBackend, "predict", lambda *_: np.eye(5, dtype=np.int32)[PREDICTIONS])
    return lambda options="": bitvgg(f"eval m.bvgg --data . {options}")


def test_each_class_is_reported(evaluate):
    assert [list(entry.values()) for entry in json.loads(evaluate("--json")[1])["classes"]] == [
        ["cat", 4, 1, 25, 50, "dog"],
        ["dog", 2, 2, 100, 50, None],
        ["$x^$", 1, 1, 100, 50, None],
        ["never seen", 0, 0, None, None, None],
        ["e", 1, 0, 0, None, "cat"],
    ]
    assert evaluate()[1].splitlines()[1].split() == ["cat", "4", "1", "25.00%", "50.00%", "dog"]


def test_the_confusion_matrix_has_a_row_for_each_true_class(evaluate):
    matrix = json.loads(evaluate("--confusion c.PNG --json")[1])["confusion"]
    assert matrix == [[1, 2, 1, 0, 0], [0, 2, 0, 0, 0], [0, 0, 1, 0, 0], [0] * 5, [1, 0, 0, 0, 0]]
    assert Image.open("c.PNG").format == "PNG"


@pytest.mark.parametrize(("least", "status"), [("0", 0), ("50", 0), ("50%", 0), ("50.001", 1), ("100", 1)])
def test_the_accuracy_gate(evaluate, least, status):
    got, out, _ = evaluate(f"--min-accuracy {least}")
    assert (got, out.splitlines()[-1][:4]) == (status, ("PASS", "FAIL")[status])
    assert json.loads(evaluate(f"--min-accuracy {least} --json")[1])["passed"] == (not status)


def test_a_gate_that_looks_like_a_fraction_draws_a_warning(evaluate):
    assert "for 90%, write 90" in evaluate("--min-accuracy 0.9")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--min-accuracy nan", "not a percentage"),
        ("--min-accuracy 101", "not a percentage"),
        ("--confusion c.txt", "does not end in .png"),
        ("--confusion m.bvgg/c.png", "is not a folder"),
        ("--save-scores m.bvgg", "this command reads it"),
    ],
)
def test_bad_options_are_refused_before_the_work(evaluate, monkeypatch, options, message):
    monkeypatch.delattr("bitvgg.cli.evaluate.load_for_model")
    before = Path("m.bvgg").read_bytes()
    status, _, err = evaluate(options)
    assert status == 2 and message in err and Path("m.bvgg").read_bytes() == before


@pytest.mark.parametrize("line", ["eval m.bvgg --data .", "classify m.bvgg p.png"])
def test_a_model_without_classes_is_refused(bitvgg, line):
    save_model(replace(small_model(), class_names=()), "m.bvgg")
    status, _, err = bitvgg(line)
    assert status == 2 and "no classifier" in err
