import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import ttest_ind

from bitvgg.cli.main import main
from bitvgg.experiments import EXPERIMENTS
from bitvgg.experiments.budget import STANDARD_EPOCHS, Budget
from bitvgg.experiments.regularizers import verdict
from bitvgg.experiments.summary import Gain, gain, with_spread
from bitvgg.training.trainer import Trainer
from support.data_sets import patterns, write_cifar10, write_mnist, write_svhn

ROWS = {
    "regularizers": 9,
    "alpha": 5,
    "device": 3,
    "depth": 4,
    "size": 5,
    "initialization": 3,
    "normalization": 4,
    "bits": 4,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_cifar10(root / "cifar10", patterns(20), patterns(10, seed=1))
    write_svhn(root / "svhn", patterns(20), patterns(10, seed=1))
    write_mnist(root / "mnist", patterns(20, 28, 1), patterns(10, 28, 1, seed=1))
    return root


@pytest.fixture
def run(data, tmp_path, capsys):
    def run_experiment(name, *options, output="out", status=0):
        quick = ["--seeds", "1", "--epochs", "2", "--json", *["--backend", "golden"] * (name == "device")]
        assert (
            main(["experiment", name, "--data", str(data), "-o", str(tmp_path / output), *quick, *options])
            == status
        )
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run_experiment


@pytest.fixture
def epochs_run(monkeypatch):
    """Gains an entry for each epoch that is trained."""
    epochs, run_epoch = [], Trainer.run_epoch
    monkeypatch.setattr(Trainer, "run_epoch", lambda *arguments: epochs.append(run_epoch(*arguments)))
    return epochs


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_ends_in_a_table_and_a_plot(name, run, tmp_path):
    result = run(name)
    assert len(result["table"]) == ROWS[name]
    assert json.loads((tmp_path / "out" / f"{name}.json").read_text()) == result
    with Image.open(tmp_path / "out" / f"{name}.png") as plot:
        assert len(plot.getcolors(2**24)) > 10


@pytest.mark.parametrize("name", ["bits", "device"])
def test_a_back_end_that_an_experiment_does_not_use_draws_a_warning(name, tmp_path, capsys):
    main(["experiment", name, "--data", str(tmp_path), "--backend", "pynq"])
    assert ("--backend is not used" in capsys.readouterr().err) == (name != "device")


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.parametrize("budget", ["standard", "full"])
def test_the_larger_budgets_use_all_the_images(name, budget):
    assert {trial.recipe.training.limit for trial in EXPERIMENTS[name].trials(Budget(budget))} == {None}


def test_the_standard_budget_gives_each_data_set_its_own_epochs_unless_the_user_does():
    for training, wanted in (({}, STANDARD_EPOCHS), ({"epochs": 2}, dict.fromkeys(STANDARD_EPOCHS, 2))):
        trials = EXPERIMENTS["regularizers"].trials(Budget("standard", training=training))
        assert {(trial.data_set, trial.recipe.training.epochs) for trial in trials} == set(wanted.items())


def test_stored_trials_give_the_same_table_without_the_data(run, tmp_path):
    measured, stored = run("alpha"), ["--stored", str(tmp_path / "out/trials"), "--data", "nowhere"]
    assert run("alpha", *stored, output="again") == measured
    assert "lacks 5 trials on cifar10" in run("alpha", *stored, "--seeds", "2", status=2)
    assert "takes no --shard" in run("alpha", *stored, "--shard", "1/2", status=2)
    run("alpha", "--test-limit", "5")
    assert "on different images of cifar10" in run("alpha", *stored, status=2)


def test_a_stored_report_leaves_out_an_unfinished_data_set(run, tmp_path):
    table = run("regularizers")["table"]
    next((tmp_path / "out/trials").glob("*-mnist-*")).unlink()
    again = run("regularizers", "--stored", str(tmp_path / "out/trials"))
    assert again["table"] == [row for row in table if row["data set"] != "mnist"] and again["finished"] == 6


def test_the_standard_budget_runs_and_validates(run, tmp_path):
    write_cifar10(tmp_path / "data/cifar10", patterns(40, classes=2), patterns(10, classes=2, seed=1))
    options = ["--budget", "standard", "--data", str(tmp_path / "data"), "--epochs", "1", "--shard", "1/5"]
    assert run("alpha", *options)["finished"] == 1
    (stored,) = (tmp_path / "out/trials").iterdir()
    assert json.loads(stored.read_text())["values"].keys() == {
        "training_error",
        "validation_error",
        "test_error",
    }


def test_kept_shares_are_chosen_on_validation_images_and_never_on_the_test_split():
    def values(trial):
        dropout, seed = trial.recipe.dropout, trial.recipe.training.seed
        distance = abs(dropout.keep - {"cfar": 0.7, "standard": 0.9, "none": 0.8}[dropout.kind])
        test = {"cfar": 20, "standard": 23, "none": 24}[dropout.kind] + seed - 50 * distance
        return {"training_error": 0, "validation_error": distance, "test_error": test}

    experiment = EXPERIMENTS["regularizers"]
    results = [(trial, values(trial)) for trial in experiment.trials(Budget("standard"))]
    assert [row[1:3] + row[4:] for row in experiment.report(results).rows[:3]] == [
        ["none", "1", "25.0 ± 1.0", "", "", ""],
        ["standard", "0.9", "24.0 ± 1.0", "+1.0 (-1.3 to +3.3)", "", ""],
        ["cfar", "0.7", "21.0 ± 1.0", "+4.0 (+1.7 to +6.3)", "+3.0 (+0.7 to +5.3)", "supported"],
    ]


def test_a_gain_has_welchs_interval():
    errors, baseline = [20.1, 21.7, 20.4], [23.0, 22.9, 23.3, 22.5]
    found = gain(errors, baseline)
    for end in (found.low, found.high):
        assert ttest_ind(np.subtract(baseline, end), errors, equal_var=False).pvalue == pytest.approx(0.05)
    assert (str(gain([1.0], [3.0])), verdict(gain([1.0], [3.0]))) == ("+2.0", "undecided")
    assert verdict(Gain(1, 0.5, 1.5)) == "ruled out"


def test_a_trial_that_the_first_release_stored_is_found(run, tmp_path, epochs_run):
    write_mnist(tmp_path / "data/mnist", patterns(100, 8, 1), patterns(20, 8, 1, seed=1))
    shutil.copytree(Path(__file__).parent / "stored", tmp_path / "out/trials")
    result = run("depth", "--data", str(tmp_path / "data"), "--epochs", "1", "--shard", "2/8")
    assert (result["finished"], epochs_run) == (1, [])


def test_merged_shards_equal_one_sweep_and_nothing_is_trained_twice(run, tmp_path, epochs_run):
    first = run("depth", "--shard", "1/2")
    assert (first["finished"], first["trials"], "table" in first) == (4, 8, False)
    run("depth", "--shard", "2/2", output="elsewhere")
    shutil.copytree(tmp_path / "elsewhere/trials", tmp_path / "out/trials", dirs_exist_ok=True)
    merged = run("depth")
    assert len(epochs_run) == 8 * 2
    assert merged == run("depth", output="whole")


def test_an_interrupted_trial_resumes_after_its_last_epoch(run, tmp_path, epochs_run, monkeypatch):
    run_epoch = Trainer.run_epoch

    def interrupted(*arguments):
        if epochs_run:
            raise KeyboardInterrupt
        run_epoch(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_epoch", interrupted)
        run("depth", "--shard", "1/8", status=130)
    run("depth", "--shard", "1/8")
    assert len(epochs_run) == 2
    assert [path.suffix for path in (tmp_path / "out/trials").iterdir()] == [".json"]


def test_results_for_other_settings_or_images_are_not_reused(run, epochs_run):
    for options in ([], ["--epochs", "1"], ["--test-limit", "5"]):
        run("depth", "--shard", "1/8", *options)
    assert len(epochs_run) == 2 + 1 + 2


def test_initial_weights_saturate_collapse_or_spread_a_sigmoid_network(run):
    large, small, scaled = run("initialization")["table"]
    deviation = [float(row["activation deviation by layer"].split()[-1]) for row in (large, small, scaled)]
    assert deviation[0] > 0.35 > deviation[2] > 0.08 > 0.02 > deviation[1]


def test_bad_input_is_named(run, tmp_path):
    assert "bitvgg download mnist" in run("depth", "--data", str(tmp_path), status=2)
    assert "I/N" in run("depth", "--shard", "0/2", status=2)
    run("depth", "--shard", "1/8")
    (stored,) = (tmp_path / "out/trials").iterdir()
    stored.write_text("{")
    assert f"{stored.name} is damaged" in run("depth", "--shard", "1/8", status=2)


def test_the_spread_is_the_sample_deviation():
    assert (with_spread([1.0, 2.0, 3.0]), with_spread([4.0])) == ("2.0 ± 1.0", "4.0")


@pytest.mark.parametrize(
    ("name", "rows", "cells"), [("regularizers", 9, slice(2, -1)), ("alpha", 5, slice(1, 4))]
)
def test_the_published_table_is_that_of_the_committed_trials(tmp_path, capsys, name, rows, cells):
    docs = Path(__file__).parents[3] / "docs"
    trials = docs.parent / "sw/experiments/trials"
    options = ["--budget", "standard", "--stored", str(trials), "-o", str(tmp_path), "--json"]
    assert main(["experiment", name, *options]) == 0
    table, page = json.loads(capsys.readouterr().out)["table"], (docs / "experiments.md").read_text("utf-8")
    assert len(table) == rows
    for row in table:
        assert " | ".join(filter(None, list(row.values())[cells])) in page
