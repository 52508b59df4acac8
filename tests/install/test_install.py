"""Installs the committed tree as a user would, away from the checkout, and simulates there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The two installs share one user cache, which starts empty."""
    return tmp_path_factory.mktemp("cache")


def wheel(folder):
    subprocess.check_call(["git", "clone", "-q", CHECKOUT, folder / "clone"])
    subprocess.check_call(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, folder / "clone"]
    )
    return next(folder.glob("*.whl")).as_uri()


def git_url(folder):
    # pip 23 refuses a git URL without a host.
    return CHECKOUT.as_uri().replace("file://", "git+file://localhost")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_sim_extra_is_enough_to_validate_on_cocotb(source, home, tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("BITVGG", "PYTHON"))
    }
    environment["XDG_CACHE_HOME"] = str(home)

    def run(program, *arguments):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    url = source(tmp_path)
    subprocess.check_call([sys.executable, "-m", "venv", tmp_path / "env"])
    run("pip", "install", "-q", f"bitvgg @ {url}")
    base = {package["name"].lower() for package in json.loads(run("pip", "list", "--format=json"))}
    assert base - {"pip", "setuptools"} == {"bitvgg", "numpy", "pillow", "tqdm"}
    assert json.loads(run("bitvgg", "info", "cifar10", "--json"))["input_shape"] == [32, 32, 3]

    run("pip", "install", "-q", f"bitvgg[sim] @ {url}")
    run("bitvgg", "vectors", "cifar10", "-n", "2", "-o", "vectors")
    report = json.loads(run("bitvgg", "validate", "cifar10", "vectors", "--backend", "cocotb", "--json"))
    assert (report["mismatches"], len(report["layers"])) == (0, 21)
    assert list((home / "bitvgg" / "builds").glob("cocotb-*"))
