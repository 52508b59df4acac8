import json
from contextlib import redirect_stdout
from io import StringIO
from urllib.request import urlopen

import numpy as np
import pytest
import torch

from bitvgg import load_model
from bitvgg.cli.main import main
from bitvgg.pictures.images import read_image
from bitvgg.pictures.letterbox import letterboxed
from bitvgg.training.detector.network import cell_pixels, untrained_detector
from bitvgg.training.detector.trainer import DetectorTrainer
from bitvgg.training.recipe import load_recipe
from bitvgg.training.restored.network import RestoredNetwork
from bitvgg_golden import predict
from support.discs import COLOURS, RECIPE, write_discs
from support.scenes import run_json, run_refused, scene
from support.serving import serving


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with `photos`, `net.toml`, and the finished `run` with its `report.json`."""
    folder = tmp_path_factory.mktemp("detector")
    write_discs(folder / "photos/train", 40)
    write_discs(folder / "photos/test", 10, seed=1)
    (folder / "net.toml").write_text(RECIPE)
    with redirect_stdout(StringIO()) as printed:
        assert main([*map(str, training(folder, folder / "run")), "--json"]) == 0
    (folder / "report.json").write_text(printed.getvalue())
    return folder


def training(home, output):
    return "train", "--data", home / "photos", "--net", home / "net.toml", "-o", output


def objects(capsys, model, source, *options):
    return [frame["objects"] for frame in run_json(capsys, "detect", model, source, *options)["frames"]]


def test_it_learns_and_detect_scores_it_as_training_did(home, capsys):
    report = json.loads((home / "report.json").read_text())
    result = run_json(capsys, "detect", report["model"], home / "photos", "--score", "--split", "test")
    assert result["score"] == report["split_scores"]["test"] and result["threshold"] == report["threshold"]
    assert result["score"]["mean_average_precision"] > 80 and set(result["score"]["classes"]) == set(COLOURS)
    assert list(result["milliseconds"]) == ["read", "preprocess", "network", "decode"]
    plain = objects(capsys, report["model"], home / "photos", "--split", "test")
    assert plain == [frame["objects"] for frame in result["frames"]]
    assert read_image(report["sheet"]).shape == (2 * 364, 4 * 484, 3)


def test_an_interrupted_run_resumes_to_the_same_model(home, tmp_path, capsys, monkeypatch):
    command, run_epoch = (*training(home, tmp_path), "--test-limit", 1), DetectorTrainer.run_epoch

    def interrupted(trainer, *arguments):
        if len(trainer.history) == 2:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(DetectorTrainer, "run_epoch", interrupted)
        assert main(list(map(str, command))) != 0
    assert main(list(map(str, command))) == 0
    assert "resuming after epoch 2" in capsys.readouterr().err
    assert (tmp_path / "model.bvgg").read_bytes() == (home / "run/model.bvgg").read_bytes()
    assert "differs in images" in run_refused(capsys, *command, "--data", home / "photos/test")


def test_two_processes_learn_and_resume_to_the_same_model(home, tmp_path, capsys):
    shared = RECIPE.replace("mosaic = 0.2", "mosaic = 0.2\nprocesses = 2")
    command = "train", "--data", home / "photos", "--net", tmp_path / "net.toml", "-o"
    first = "[[stages]]\n"
    both = first + "[[stages]]\ntraining = { epochs = 1 }\n"
    for stages, run in ((first, "broken"), (both, "broken"), (both, "whole")):
        (tmp_path / "net.toml").write_text(shared + stages)
        report = run_json(capsys, *command, tmp_path / run)
    assert report["split_scores"]["test"]["mean_average_precision"] > 80
    assert (tmp_path / "broken/model.bvgg").read_bytes() == (tmp_path / "whole/model.bvgg").read_bytes()


@pytest.mark.parametrize("strides", ["[4, 2, 2]", "[4, 1, 2]", "[4, 4, 1]"])
def test_fine_tuning_finds_the_cells_of_a_detector(tmp_path, strides):
    (tmp_path / "net.toml").write_text(RECIPE.replace("[4, 2, 2]", strides))
    recipe = load_recipe(tmp_path / "net.toml")
    assert cell_pixels(untrained_detector(recipe, 2)) == cell_pixels(recipe.network)


@pytest.mark.parametrize("name", ["plate-finder", "plate-finder-v2"])
def test_fine_tuning_starts_from_the_function_of_a_shipped_detector(name):
    model = load_model(name)
    recipe = load_recipe("detector")
    network = RestoredNetwork(model, recipe.network, recipe.dropout).double()
    pixels = np.stack([letterboxed(scene(seed=seed), model.input_shape) for seed in range(2)])
    network.start(torch.tensor(pixels))
    output = network(torch.tensor(pixels[:1])).detach().permute(0, 2, 3, 1)
    np.testing.assert_allclose(output, predict(model, pixels[:1]) * model.score_scale, atol=1e-3)


@pytest.mark.parametrize("renamed", [False, True])
def test_a_short_run_from_a_detector_keeps_what_it_knew(home, tmp_path, capsys, renamed):
    photos = write_discs(tmp_path / "photos", 30, seed=2)
    for labels in photos.glob("*.xml") if renamed else ():
        labels.write_text(labels.read_text().replace(">red<", ">crimson<"))
    settings = "views = 80" if renamed else "views = 16\nprocesses = 2"
    (tmp_path / "net.toml").write_text(RECIPE.replace("views = 400", settings))
    command = "train", "--data", photos, "--net", tmp_path / "net.toml", "--epochs", 1, "-o"
    afresh = run_json(capsys, *command, tmp_path / "a")
    tuned = run_json(capsys, *command, tmp_path / "b", "--from", home / "run/model.bvgg")
    before, after = (run["split_scores"]["validation"]["mean_average_precision"] for run in (afresh, tuned))
    assert after > before + 20 and ("crimson" in tuned["classes"]) == renamed
    assert "starting model" in run_refused(capsys, *command, tmp_path / "b")


def test_it_survives_export_and_import(home, tmp_path, capsys):
    model, back = home / "run/model.bvgg", tmp_path / "back.bvgg"
    run_json(capsys, "export", model, "-o", tmp_path / "a.onnx")
    run_json(capsys, "import", tmp_path / "a.onnx", "-o", back)
    assert load_model(back).preprocessing == load_model(model).preprocessing
    assert objects(capsys, back, home / "photos/test") == objects(capsys, model, home / "photos/test")


def test_the_rtl_validates_it_and_finds_the_same(home, tmp_path, capsys):
    model, rtl = home / "run/model.bvgg", ("--backend", "verilator", "--config", "tiny")
    for source in ((), ("--data", home / "photos")):
        run_json(capsys, "vectors", model, "-n", 1, *source, "-o", tmp_path / "a.bvec")
        run_json(capsys, "validate", model, tmp_path / "a.bvec", *rtl)
    picture = home / "photos/test/0.png"
    assert objects(capsys, model, picture, *rtl) == objects(capsys, model, picture) != [[]]


def test_serve_gives_what_detect_does(home, capsys):
    model, picture = home / "run/model.bvgg", home / "photos/test/0.png"
    with serving(model) as server, urlopen(server.url + "detect?annotate", picture.read_bytes()) as answer:
        assert [json.load(answer)["objects"]] == objects(capsys, model, picture)


def test_what_does_not_suit_a_detector_is_refused(home, tmp_path, capsys):
    model, picture = home / "run/model.bvgg", home / "photos/test/0.png"
    train = training(home, tmp_path / "run")
    for arguments, cause in [
        (("detect", model, picture, "--regions", 4), "--regions is for classifiers"),
        (("classify", model, picture), "use `bitvgg detect`"),
        ((*train, "--from", "mnist"), "names a classifier, but --net is the recipe of a detector"),
        (
            (*train, "--from", model, "--net", "tiny"),
            "names a detector, but --net is the recipe of a classifier",
        ),
        ((*train, "--data", picture), "is no folder"),
        ((*train, "--data", write_discs(tmp_path / "one", 1)), "no validation photograph"),
    ]:
        assert cause in run_refused(capsys, *arguments)
    for old, new, cause in [
        ("[48, 64]", "[40, 64]", "multiples of 16"),
        ('"none"', '"max"', 'pools = "none"'),
        ("zoom = 0.2", "shift = 2", "no augmentation.shift"),
        ("mosaic = 0.2", "processes = 64", "two views in a batch for each"),
        ("mosaic = 0.2", "mosaic = 2", "detector.mosaic: must be a number (at least 0 and at most 1)"),
    ]:
        (tmp_path / "net.toml").write_text(RECIPE.replace(old, new))
        assert cause in run_refused(capsys, *train, "--net", tmp_path / "net.toml")
    assert not (tmp_path / "run").exists()
