import json
from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pytest

from bitvgg import load_model, save_model
from bitvgg.cli.main import main
from bitvgg.compiler.estimate import estimate
from bitvgg.compression import run
from bitvgg.compression.distiller import Distiller
from bitvgg.training.run_folder import RunFolder
from bitvgg_golden import model_hash
from bitvgg_target.config import CONFIGS
from support.classifiers import every_operator
from support.data_sets import patterns, write_class_folders
from support.scenes import run_json, run_refused

RECIPE = """
[network]
groups = [[8, 8]]
strides = 2
shortcuts = true
dense = []
bits = 8
weight_bits = 4
[training]
epochs = 3
batch_size = 20
"""


def reported(*arguments):
    with redirect_stdout(StringIO()) as printed:
        assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(printed.getvalue())


def cycles_of(path):
    return estimate(load_model(path), CONFIGS["tiny"]).cycles


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With `data`, an imported `model.bvgg` that knows it, and a finished `run` with its `report.json`."""
    home = tmp_path_factory.mktemp("compress")
    write_class_folders(home / "data", patterns(320, 12, classes=4), list("abcd"))
    (home / "net.toml").write_text(RECIPE)
    trained = reported("train", "--data", home / "data", "--net", home / "net.toml", "-o", home / "trained")
    reported("export", trained["model"], "-o", home / "model.onnx")
    reported("import", home / "model.onnx", "-o", home / "model.bvgg")
    (home / "report.json").write_text(json.dumps(reported(*command(home, home / "run"))))
    return home


def command(home, output, cycles=None):
    cycles = cycles or cycles_of(home / "model.bvgg") * 2 // 3
    options = "--config", "tiny", "--cycles", cycles, "--epochs", 3, "-o", output
    return "compress", home / "model.bvgg", "--data", home / "data", *options


def test_the_result_meets_the_budget_keeps_its_meaning_and_passes_on_the_rtl(home, tmp_path, capsys):
    report = json.loads((home / "report.json").read_text())
    assert report["cycles"] == cycles_of(report["model"]) <= report["original_cycles"] * 2 // 3
    assert (
        report["accuracy"] == run_json(capsys, "eval", report["model"], "--data", home / "data")["accuracy"]
    )
    assert report["accuracy"] >= 95 and (report["disagreements"], report["differing_codes"]) == (0, 0)
    old, new = (load_model(path) for path in (home / "model.bvgg", report["model"]))
    assert (old.class_names, old.preprocessing) == (new.class_names, new.preprocessing)
    assert np.array_equal(old.input_table, new.input_table)
    assert np.array_equal(old.source_input.thresholds, new.source_input.thresholds)
    assert (home / "run/cycles.png").read_bytes().startswith(b"\x89PNG")
    run_json(capsys, "vectors", report["model"], "--data", home / "data", "-n", 1, "-o", tmp_path / "a.bvec")
    run_json(
        capsys, "validate", report["model"], tmp_path / "a.bvec", "--backend", "verilator", "--config", "tiny"
    )


def test_an_interrupted_run_resumes_to_the_same_bytes_without_searching_again(
    home, tmp_path, monkeypatch, capsys
):
    run_epoch = Distiller.run_epoch

    def interrupted(trainer, *arguments):
        if len(trainer.history) == 2:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Distiller, "run_epoch", interrupted)
        assert main(list(map(str, command(home, tmp_path)))) == 130
    monkeypatch.delattr(run, "search")
    assert main(list(map(str, command(home, tmp_path)))) == 0
    printed = capsys.readouterr()
    assert "resuming after epoch 2" in printed.err and "→" in printed.out
    assert (tmp_path / "model.bvgg").read_bytes() == (home / "run/model.bvgg").read_bytes()


def test_the_best_epoch_on_the_validation_images_is_kept(home, tmp_path, monkeypatch, capsys):
    step = Distiller._step

    def ruinous(trainer, *batch):
        if len(trainer.history) == 2:
            trainer.network.layers[-1].normalizer.scale.data *= -1
        return step(trainer, *batch)

    monkeypatch.setattr(Distiller, "_step", ruinous)
    report = run_json(capsys, *command(home, tmp_path))
    assert report["epoch"] < 3 and report["accuracy"] >= 95
    assert json.loads((tmp_path / "curves.json").read_text())["epochs"][-1]["validation_accuracy"] < 50


def test_an_impossible_budget_is_refused_before_the_data_is_read(home, tmp_path, capsys):
    refusal = run_refused(capsys, *command(home, tmp_path / "run", 10), "--data", tmp_path / "none")
    assert "within 10 cycles on the tiny engine; the least that can be met is" in refusal
    assert not (tmp_path / "run").exists()


def test_a_model_that_meets_the_budget_is_left_as_it_is(home, tmp_path, capsys):
    for _ in range(2):
        report = run_json(capsys, *command(home, tmp_path, cycles_of(home / "model.bvgg")))
        assert model_hash(load_model(report["model"])) == model_hash(load_model(home / "model.bvgg"))
    assert report["epoch"] is None and report["accuracy"] == report["original_accuracy"]


def test_nothing_else_in_a_folder_is_lost(home, capsys):
    before = (home / "run/model.bvgg").read_bytes()
    assert "differs in cycles" in run_refused(capsys, *command(home, home / "run", 10**6))
    assert "differs in training.epochs" in run_refused(capsys, *command(home, home / "run"), "--epochs", 2)
    assert "holds a run of `train`" in run_refused(capsys, *command(home, home / "trained"))
    assert "this command reads it" in run_refused(capsys, *command(home, home), "--restart")
    assert "did not make" in run_refused(capsys, "import", home / "model.onnx", "-o", home / "run/model.bvgg")
    with RunFolder(home / "run"):
        assert "another run" in run_refused(capsys, *command(home, home / "run"))
    assert (home / "run/model.bvgg").read_bytes() == before


def test_what_cannot_be_compressed_is_named(home, tmp_path, capsys):
    _, _, *options = command(home, tmp_path / "run")
    assert "is a detector" in run_refused(capsys, "compress", "plate-finder", *options)
    assert "no validation images" in run_refused(capsys, *command(home, tmp_path / "run"), "--limit", 20)
    write_class_folders(tmp_path / "other", patterns(60, 12, classes=2), ["a", "z"])
    assert "the class 'z'" in run_refused(
        capsys, *command(home, tmp_path / "run"), "--data", tmp_path / "other"
    )


def test_a_model_of_signals_still_takes_the_users_numbers(tmp_path, capsys):
    labels = np.arange(240) % 3
    signals = 50 * np.sin(np.arange(16) * (0.3 + labels[:, None]))[..., None] + 1000
    np.savez(tmp_path / "set.npz", x=signals + np.random.default_rng(0).normal(size=signals.shape), y=labels)
    (tmp_path / "net.toml").write_text(RECIPE.replace("[8, 8]", "[8]").replace("shortcuts = true", ""))
    data = "--data", tmp_path / "set.npz"
    model = run_json(capsys, "train", *data, "--net", tmp_path / "net.toml", "-o", tmp_path / "a")["model"]
    budget = "--config", "tiny", "--cycles", cycles_of(model) - 20
    report = run_json(capsys, "compress", model, *data, *budget, "--epochs", 1, "-o", tmp_path / "b")
    assert report["accuracy"] == run_json(capsys, "eval", report["model"], *data)["accuracy"]
    assert report["accuracy"] >= report["original_accuracy"] > 60


def test_train_goes_on_from_any_graph_with_new_classes(home, tmp_path, capsys):
    save_model(every_operator(), tmp_path / "any.bvgg")
    (tmp_path / "net.toml").write_text("[training]\nepochs = 4\nbatch_size = 20")
    options = "--data", home / "data", "--net", tmp_path / "net.toml", "-o", tmp_path / "run"
    report = run_json(capsys, "train", "--from", tmp_path / "any.bvgg", *options)
    assert report["golden_accuracy"] >= 90 and load_model(report["model"]).class_names == tuple("abcd")
