import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from bitvgg import load_model
from bitvgg.cli.main import main
from bitvgg.shipped import model_path
from bitvgg.training.trainer import Trainer
from support.data_sets import patterns, write_class_folders, write_mnist

RECIPE = """
[network]
groups = [[8], [8], [16]]
dense = [32]
[augmentation]
shift = 1
[training]
epochs = 3
batch_size = 20
"""


@pytest.fixture
def command(tmp_path):
    write_mnist(tmp_path / "digits", patterns(200, 28, 1), patterns(50, 28, 1, seed=1))

    def build(*options, output="run", recipe=RECIPE, data="digits"):
        (tmp_path / "net.toml").write_text(recipe)
        paths = ["--data", tmp_path / data, "--net", tmp_path / "net.toml", "-o", tmp_path / output]
        return ["train", *map(str, [*paths, *options])]

    return build


def outcome(arguments, capsys):
    capsys.readouterr()
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(arguments, capsys):
    capsys.readouterr()
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_a_run_leaves_a_model_that_agrees_with_pytorch(command, tmp_path, capsys):
    # After the recipe's three epochs, the accuracy still hangs on how the gradients were rounded.
    result = outcome(command("--epochs", 8), capsys)
    assert result["golden_accuracy"] == result["torch_accuracy"] >= 90
    assert (result["test_images"], result["disagreements"], result["differing_codes"]) == (50, 0, 0)
    left = {path.name for path in (tmp_path / "run").iterdir()}
    assert left - {".lock"} == {"model.bvgg", "checkpoint.pt", "curves.png", "curves.json", "run.json"}
    assert len(json.loads((tmp_path / "run/curves.json").read_text())["epochs"]) == 8


def test_a_model_trained_from_scratch_passes_validate_on_rtl(command, tmp_path, capsys):
    model, vectors = outcome(command(), capsys)["model"], str(tmp_path / "digits.bvec")
    outcome(["vectors", model, "--data", str(tmp_path / "digits"), "-n", "2", "-o", vectors], capsys)
    checked = outcome(["validate", model, vectors, "--backend", "verilator", "--config", "tiny"], capsys)
    assert checked["mismatches"] == 0 and checked["latency_cycles"] > 0


def test_a_run_interrupted_within_an_epoch_resumes_to_the_same_bytes(command, tmp_path, monkeypatch, capsys):
    outcome(command(output="whole"), capsys)
    steps, step = [], Trainer._step

    def interrupted_once(*arguments):
        steps.append(None)
        if len(steps) == 14:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Trainer, "_step", interrupted_once)
    assert main(command()) == 130
    outcome(command(), capsys)
    assert len(steps) == 14 + 2 * 9
    assert (tmp_path / "run/model.bvgg").read_bytes() == (tmp_path / "whole/model.bvgg").read_bytes()


def test_a_version_1_checkpoint_resumes(command, tmp_path, capsys):
    """Release 1ac70a6 stored it after the first epoch, and went on to the model beside it."""
    stored, recipe = Path(__file__).parent / "stored", "network = {groups = [[3], [4]], dense = [6]}\n"
    recipe += 'training = {epochs = 3, batch_size = 20, precision = "float32"}'
    write_mnist(tmp_path / "small", patterns(100, 8, 1), patterns(20, 8, 1, seed=1))
    (tmp_path / "run").mkdir()
    shutil.copy(stored / "format-1.checkpoint", tmp_path / "run/checkpoint.pt")
    wider = recipe.replace("dense", "weight_bits = 2, dense")
    assert "differs in network.weight_bits" in refusal(command(recipe=wider, data="small"), capsys)
    assert main(command(recipe=recipe, data="small")) == 0
    assert "resuming after epoch 1" in capsys.readouterr().err
    # Another processor rounds in its own way, which may flip a weight or two.
    ours, theirs = (
        np.concatenate([layer.weights.ravel() for layer in load_model(path).layers if layer.weight_count])
        for path in (tmp_path / "run/model.bvgg", stored / "format-1-finished.bvgg")
    )
    assert (ours == theirs).mean() > 0.98


def test_stages_go_on_from_each_other_and_resume(command, tmp_path, monkeypatch, capsys):
    staged = RECIPE + "[[stages]]\n[[stages]]\ntraining = {epochs = 2, weight_rate = 0.01}"
    outcome(command(output="whole", recipe=staged), capsys)
    losses = [epoch["loss"] for epoch in json.loads((tmp_path / "whole/curves.json").read_text())["epochs"]]
    assert len(losses) == 5 and losses[3] < losses[1]

    outcome(command(), capsys)
    first_stage, epochs, run_epoch = (tmp_path / "run/model.bvgg").read_bytes(), [], Trainer.run_epoch

    def interrupted_once(*arguments):
        epochs.append(None)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "run_epoch", interrupted_once)
    assert main(command(recipe=staged)) == 130
    outcome(command(recipe=staged), capsys)
    assert len(epochs) == 3
    assert (
        first_stage
        != (tmp_path / "run/model.bvgg").read_bytes()
        == (tmp_path / "whole/model.bvgg").read_bytes()
    )
    other = staged.replace("0.01", "0.02")
    assert "checkpoint-2.pt is from a run that differs" in refusal(command(recipe=other), capsys)
    outcome(command("--restart", "--epochs", 1), capsys)
    assert not (tmp_path / "run/checkpoint-2.pt").exists()


def test_another_run_in_the_folder_is_kept_unless_restarted(command, tmp_path, capsys):
    outcome(command("--epochs", 1), capsys)
    before = (tmp_path / "run/checkpoint.pt").read_bytes()
    assert "differs in training.seed" in refusal(command("--epochs", 1, "--seed", 5), capsys)
    write_mnist(tmp_path / "digits", patterns(200, 28, 1, seed=2), patterns(50, 28, 1))
    assert "differs in images" in refusal(command("--epochs", 1), capsys)
    assert (tmp_path / "run/checkpoint.pt").read_bytes() == before
    outcome(command("--epochs", 1, "--restart"), capsys)
    assert (tmp_path / "run/checkpoint.pt").read_bytes() != before


def test_a_model_that_the_run_did_not_make_stays(command, tmp_path, capsys):
    model, theirs = tmp_path / "run/model.bvgg", model_path("mnist").read_bytes()
    model.parent.mkdir()
    model.write_bytes(theirs)
    for options in ((), ("--restart",)):
        assert "no run in this folder made" in refusal(command(*options), capsys)
    assert "this command reads it" in refusal(command("--from", model), capsys)
    assert model.read_bytes() == theirs

    model.unlink()
    outcome(command("--epochs", 1), capsys)
    assert "this command reads it" in refusal(command("--from", model, "--restart"), capsys)
    ours = model.read_bytes()
    model.write_bytes(theirs)
    assert "no run in this folder made" in refusal(command("--epochs", 1), capsys)
    assert model.read_bytes() == theirs

    # A run of the first release has no record.
    model.write_bytes(ours)
    (tmp_path / "run/run.json").unlink()
    outcome(command("--epochs", 1), capsys)
    (tmp_path / "run/checkpoint.pt").unlink()
    assert "no checkpoint" in refusal(command("--epochs", 1), capsys)
    torch.save({"weight": torch.ones(3)}, tmp_path / "run/checkpoint.pt")
    assert "not a checkpoint of bitvgg" in refusal(command("--restart"), capsys)


def test_a_second_run_in_the_folder_is_refused(command, tmp_path, monkeypatch, capsys):
    seconds, run_epoch = [], Trainer.run_epoch

    def beside_another(*arguments):
        monkeypatch.setattr(Trainer, "run_epoch", run_epoch)
        seconds.extend(refusal(command("--epochs", 1, *options), capsys) for options in ((), ("--restart",)))
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "run_epoch", beside_another)
    assert main(command("--epochs", 1)) == 0
    assert len(seconds) == 2 and all("another run is training in" in line for line in seconds)


def test_a_run_inside_its_data_folder_resumes(command, capsys):
    assert len({str(outcome(command("--epochs", 1, output="digits/run"), capsys)) for _ in range(2)}) == 1


def test_a_damaged_or_foreign_checkpoint_is_refused(command, tmp_path, capsys):
    outcome(command("--epochs", 1), capsys)
    path = tmp_path / "run/checkpoint.pt"
    whole = path.read_bytes()
    middle = len(whole) // 2
    for contents in (b"", whole[:middle], whole[:middle] + b"\xff" * 256 + whole[middle + 256 :]):
        path.write_bytes(contents)
        assert "damaged" in refusal(command("--epochs", 1), capsys)
    torch.save({"version": Path("an object that a pickle would have to construct")}, path)
    assert "not a checkpoint" in refusal(command("--epochs", 1), capsys)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("groups = [[8, 3000, 8]]", "conv2: 3000 channels"),
        ("groups = [[8, 1_000_000_000]]", "conv2: 1000000000 channels"),
        ("groups = [[2000]]\ndense = [2000]", "fc1: 392000 inputs to each of 2000 channels"),
        ("groups = [[256]]", "fc1: 50176 inputs"),
        ("groups = [[8], [16]]\nshortcuts = true", "shortcuts need a convolution that keeps"),
        ("input_size = 700", "700×700"),
        ("groups = [[8], [8], [8], [8], [8], [8]]", "pool5"),
    ],
)
def test_a_network_beyond_the_engine_is_refused_before_training(command, tmp_path, capsys, network, message):
    assert message in refusal(command(recipe=f"[network]\n{network}"), capsys)
    assert not (tmp_path / "run").exists()


def test_mnist_is_padded_for_five_pools_and_the_model_says_so(command, capsys):
    recipe = "[network]\ngroups = [[4], [4], [4], [4], [4]]\ndense = []"
    model = load_model(outcome(command("--epochs", 1, "--limit", 20, recipe=recipe), capsys)["model"])
    assert (model.input_shape, model.preprocessing) == ((32, 32, 1), {"border": 2})


def test_float_weights_train_but_do_not_export(command, tmp_path, capsys):
    result = outcome(command(recipe=RECIPE.replace("dense", 'weights = "float"\ndense')), capsys)
    assert result["torch_accuracy"] >= 90 and result["model"] is None
    assert not (tmp_path / "run/model.bvgg").exists()


def test_fine_tuning_keeps_what_a_model_knows(command, capsys):
    source = outcome(command("--epochs", 10, output="source"), capsys)
    frozen = "[training]\nepochs = 1\nweight_rate = 0\nnormalization_rate = 0"
    assert outcome(command("--from", source["model"], recipe=frozen), capsys)["golden_accuracy"] >= 90
    assert (
        outcome(command("--net", "tiny", "--epochs", 1, "--limit", 2, output="new"), capsys)[
            "golden_accuracy"
        ]
        < 90
    )


def test_a_shipped_model_is_fine_tuned_to_new_classes_from_pictures(command, tmp_path, capsys):
    write_class_folders(tmp_path / "pictures", patterns(30, 40, classes=2), ["empty", "full"])
    # An epoch is two steps. After only a few, the result depends on the seed and the processor.
    recipe = "[training]\nepochs = 12\nbatch_size = 12"
    result = outcome(command("--from", "cifar10", data="pictures", recipe=recipe), capsys)
    model = load_model(result["model"])
    assert (model.class_names, model.shapes[:-1]) == (("empty", "full"), load_model("cifar10").shapes[:-1])
    assert result["golden_accuracy"] == 100


@pytest.mark.slow
@pytest.mark.skipif("BITVGG_DATA" not in os.environ, reason="needs the real data sets")
def test_the_defaults_reach_90_percent_on_mnist_in_two_short_epochs(tmp_path, capsys):
    data = str(Path(os.environ["BITVGG_DATA"], "mnist"))
    result = outcome(
        ["train", "--data", data, "--epochs", "2", "--limit", "10000", "-o", str(tmp_path)], capsys
    )
    assert result["golden_accuracy"] >= 90
    assert result["golden_accuracy"] == pytest.approx(result["torch_accuracy"], abs=0.1)
