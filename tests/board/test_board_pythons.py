"""The bundle, installed and run on the PYNQ 3.0.1 image's versions and on 32-bit ARM: `make test-board`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bitvgg import save_model
from bitvgg.cli.main import main
from bitvgg_golden import predict
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from support import board_pythons
from support.board_pythons import output
from support.data_sets import patterns, write_mnist
from support.pynq_board import bundle_arguments, images_for, small_model, spilling_model

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
ON_PYNQ_SIM = ("--backend", "pynq-sim", "--config", "tiny", "--json")
VERSIONS = (
    "import numpy, platform, pynq; print(platform.machine(), numpy.__version__, pynq.__version__, numpy.int_)"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    assert main([*bundle_arguments(folder, small_model()), "--config", "tiny"]) == 0
    return folder / "board"


@pytest.fixture(scope="module")
def image(bundle):
    """The image's Python after `install.sh`, which must leave every other package as it was."""
    prefix = board_pythons.image_python()
    python = board_pythons.native(prefix)
    freeze = ("-m", "pip", "freeze", "--exclude", "bitvgg")
    before = output(python.run(*freeze))
    subprocess.run(["sh", "install.sh"], cwd=bundle, env={**os.environ, **python.environment}, check=True)
    assert output(python.run(*freeze)) == before
    return prefix


@pytest.fixture(scope="module", params=["native", "emulated"])
def python(request, image):
    return getattr(board_pythons, request.param)(image)


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    """With sums, multipliers and addends that 32 bits do not hold, and every width of activation."""
    widths = [LayerShape("conv", 33, bits) for bits in (1, 2, 4, 8)]
    models = [
        random_model((9, 7, 3), [*widths, LayerShape("pool"), LayerShape("fc", 40, 8), LayerShape("fc", 9)]),
        spilling_model(),
    ]
    files = [tmp_path_factory.mktemp("models") / "model.bvgg" for _ in models]
    for model, file in zip(models, files, strict=True):
        save_model(model, file)
    return ["cifar10", *files]


def test_the_pythons_are_what_they_stand_for(image):
    assert output(board_pythons.native(image).run("-V")).startswith("Python 3.10.")
    assert " 1.21.5 3.0.1 " in output(board_pythons.native(image).run("-c", VERSIONS))
    arm = output(board_pythons.emulated(image).run("-c", VERSIONS))
    assert arm.startswith("armv7l ") and "int32" in arm


def test_the_compiler_and_the_golden_model_give_the_same_bytes_as_here(python, model_files):
    arguments = [Path(__file__).with_name("fingerprint.py"), *model_files]
    assert output(python.run(*arguments)) == subprocess.check_output([sys.executable, *arguments], text=True)


def test_the_bundles_vectors_pass(python, bundle):
    command = (
        "validate",
        "model.bvgg",
        "vectors.bvec",
        "--bitstream",
        "bitvgg.bit",
        "--report",
        "report.html",
    )
    done = python.run("-m", "bitvgg", *command, *ON_PYNQ_SIM, cwd=bundle)
    report = json.loads(output(done))
    assert "compiling model.bvgg instead" not in done.stderr
    assert (report["images"], report["mismatches"]) == (2, 0)


def test_bench_agrees_with_the_golden_model(python, bundle):
    done = python.run("-m", "bitvgg", "bench", "model.bvgg", "-n", "2", *ON_PYNQ_SIM, cwd=bundle)
    assert json.loads(output(done))["mismatches"] == 0


def test_eval_and_classify_give_the_same_scores_as_here(python, tmp_path):
    model = random_model((28, 28, 1), [LayerShape("conv", 2), LayerShape("pool"), LayerShape("fc", 10)])
    save_model(model, tmp_path / "model.bvgg")
    split = patterns(3, side=28, channels=1)
    write_mnist(tmp_path / "mnist", split, split)
    command = ("eval", "model.bvgg", "--data", "mnist", "--save-scores", "scores.npy")
    output(python.run("-m", "bitvgg", *command, *ON_PYNQ_SIM, cwd=tmp_path))
    np.testing.assert_array_equal(np.load(tmp_path / "scores.npy"), predict(model, split.images))

    Image.fromarray(images_for(spilling_model(), 1)[0, ..., 0]).save(tmp_path / "photo.png")
    command = ("-m", "bitvgg", "classify", "model.bvgg", "photo.png", "--json")
    here = subprocess.check_output([sys.executable, *command], cwd=tmp_path, text=True)
    assert output(python.run(*command, cwd=tmp_path)) == here


@pytest.mark.parametrize(
    ("kind", "tests"), [("native", ""), ("emulated", "test_driver.py test_warm_calls.py")]
)
def test_the_drivers_own_tests_pass(image, kind, tests):
    """Emulation is slow, so it gets the tests that move data, where the width of an integer matters."""
    python = getattr(board_pythons, kind)(image)
    files = [TESTS / "sw" / "runtime" / name for name in tests.split(" ")]
    output(python.run("-m", "pytest", "-q", "-p", "no:cacheprovider", *files))
