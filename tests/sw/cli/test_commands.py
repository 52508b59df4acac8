import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bitvgg import load_vectors
from bitvgg.cli.main import COMMANDS, main
from support.networks import small_model


def test_validate_prints_each_layer_and_a_verdict(bitvgg):
    status, out, _ = bitvgg("validate a.bvgg a.bvec --backend verilator --config tiny")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[1:7]] == small_model().layer_names
    assert out.splitlines()[1].split()[1:4] == ["8×10×9", "2,160", "0"]
    assert "(simulated)" in out
    assert out.splitlines()[-1].startswith("PASS")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("validate b.bvgg a.bvec --backend cocotb", "made for another model"),
        ("validate cut.bvgg a.bvec", "cut.bvgg is truncated or altered"),
        ("validate a.bvgg cut.bvec", "cut.bvec is truncated or altered"),
        ("validate a.bvec a.bvgg", "it is a vector file"),
        ("validate a.bvgg nowhere", "cannot read nowhere"),
        ("validate a.bvgg a.bvec --backend vivado", "invalid choice"),
        ("info cifar11", "neither a file nor a shipped model"),
        ("info .", "is not a file"),
        ("info --net cifar10 --input 641x300x3", "the limit is 640×640"),
        ("info a.bvgg --classes 3", "go with --net"),
        ("vectors a.bvgg -n 0 -o out", "not a positive whole number"),
        ("vectors a.bvgg -n 99999999999 -o out", "2 GiB limit"),
        ("vectors a.bvgg -o a.bvgg", "this command reads it"),
        ("vectors a.bvgg -o a.bvec/out", "cannot write"),
        ("eval a.bvgg --data nowhere", "nowhere"),
        ("", "required"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(bitvgg, line, message):
    for suffix in ("bvgg", "bvec"):
        Path(f"cut.{suffix}").write_bytes(Path(f"a.{suffix}").read_bytes()[:-100])
    status, out, err = bitvgg(line)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not Path("out").exists()


def test_a_missing_simulator_gets_one_line_and_status_2(bitvgg, tmp_path):
    environment = {**os.environ, "PATH": "", "BITVGG_CACHE": str(tmp_path), "BITVGG_NO_INSTALL": "1"}
    command = [sys.executable, "-m", "bitvgg", "validate", "a.bvgg", "a.bvec", "--backend", "verilator"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "no verilator on PATH" in done.stderr


def test_a_missing_extra_names_its_install_line(bitvgg, monkeypatch):
    monkeypatch.delitem(sys.modules, "bitvgg_sim.backends.cocotb_bus", raising=False)
    monkeypatch.setitem(sys.modules, "cocotb_tools", None)
    status, _, err = bitvgg("validate a.bvgg a.bvec --backend cocotb")
    assert status == 2
    assert f'{sys.executable} -m pip install "bitvgg[sim]"' in err


def test_help_lists_every_command_and_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bitvgg", "--help"], capture_output=True, text=True
    )
    assert all(f"\n    {name}" in done.stdout for name in COMMANDS)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "bitvgg.cli.main" in imported
    assert not imported & {"torch", "cv2", "cocotb", "onnx", "xls", "matplotlib", "scipy"}


def test_an_ascii_terminal_still_gets_the_table(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["info", "cifar10"]) == 0
    assert b"conv13" in terminal.buffer.getvalue()


def test_default_vectors_are_seeded_and_hold_the_extremes(bitvgg):
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        bitvgg(f"vectors a.bvgg -n 10 --seed {seed} -o {name}")
    assert Path("first").read_bytes() == Path("again").read_bytes() != Path("other").read_bytes()
    images = load_vectors("first").images
    assert len(np.unique(images, axis=0)) == 10
    assert (images[3] == 255).all()
    assert (images[7] == 0).all()


def test_info_describes_the_shipped_vgg(bitvgg):
    info = json.loads(bitvgg("info CIFAR10 --json")[1])
    kinds = [layer["kind"] for layer in info["layers"]]
    assert info["input_shape"] == [32, 32, 3]
    assert [kinds.count(kind) for kind in ("conv", "pool", "fc")] == [13, 5, 3]
    assert (info["layers"][0]["weights"], info["layers"][0]["macs"]) == (32 * 27, 32 * 27 * 1024)
    assert sum(layer["cycles"] for layer in info["layers"]) == pytest.approx(info["predicted_cycles"], abs=16)


def test_a_recipe_is_sized_as_the_model_that_it_trains(bitvgg):
    trained, planned = (
        json.loads(bitvgg(f"--json info {source}")[1]) for source in ("cifar10", "--net cifar10")
    )
    assert planned["layers"] == trained["layers"]
    assert bitvgg("info --net cifar10 --plot cycles.png")[0] == 0
    assert Path("cycles.png").read_bytes().startswith(b"\x89PNG")


def test_bench_reports_the_counter(bitvgg):
    bench = json.loads(bitvgg("bench a.bvgg --config tiny -n 4 --json")[1])
    validated = json.loads(bitvgg("validate a.bvgg a.bvec --backend verilator --config tiny --json")[1])
    assert bench["latency_cycles"] == validated["latency_cycles"] < bench["cold_cycles"]
    assert bench["images_per_second"] == pytest.approx(100e6 / bench["latency_cycles"], rel=0.05)
    assert (bench["simulated"], bench["mismatches"]) == (True, 0)
    peak = json.loads(bitvgg("info a.bvgg --config tiny --json")[1])["peak_cycles"]
    assert 0 < bench["peak_share"] == peak / bench["latency_cycles"] < 1


def test_eval_saves_the_same_scores_on_golden_and_rtl(bitvgg):
    rows = np.random.default_rng(0).integers(0, 256, (10_000, 3073), dtype=np.uint8)
    rows[:, 0] %= 10
    rows.tofile("test_batch.bin")
    results = {}
    for backend in ("golden", "verilator"):
        line = f"eval cifar10 --data . --limit 9 --backend {backend} --save-scores {backend}.npy --json"
        results[backend] = json.loads(bitvgg(line)[1])
    scores = np.load("golden.npy")
    assert np.array_equal(scores, np.load("verilator.npy"))
    assert results["verilator"]["accuracy"] == pytest.approx(
        100 * (scores.argmax(axis=1) == rows[:9, 0]).mean()
    )
    assert results["golden"]["images"] == 9
