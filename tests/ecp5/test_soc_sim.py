"""The whole system in Verilator: vectors, cycles, and the commands that reach it through a port."""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil
import pytest

from bitvgg import load_model, make_vectors, open_backend, save_model
from bitvgg.compiler.estimate import estimate
from bitvgg.runtime.errors import HardwareError
from bitvgg.samples import sample_images
from bitvgg.validation.comparison import validate
from bitvgg_golden import Upsample, predict
from bitvgg_sim.stimulus.architectures import every_operator
from support.networks import graph_of, noise_for, small_model
from support.scenes import LEFT, RED, colour_model, run_json, save, scene
from support.serving import serving


def int8_model():
    graph = graph_of(9, 8, 3)
    first = graph.conv(0, 10, 8, weight_bits=8, padding=1)
    second = graph.conv(first, 10, 8, weight_bits=8, padding=1, groups=10)
    graph.dense(graph.average_pool(graph.add([first, second], 8), (9, 8), 8), 4, 8, 8)
    return graph.model()


def reads_and_writes_at_once():
    graph = graph_of(12, 20, 16)
    graph.append(Upsample((1, 2)), 0)
    return graph.model()


@pytest.fixture(scope="module")
def system():
    with open_backend("soc-sim", small_model()) as backend:
        yield backend


def check_vectors_and_cycles(system, model, images):
    system.load(model)
    report = validate(system, make_vectors(model, images))
    assert not report.mismatches
    predicted = estimate(model, system.config, system.bus.memory)
    assert predicted.cycles == pytest.approx(system.profile(images[0]).cycles, rel=0.06)
    assert predicted.load_cycles == pytest.approx(system.load_cycles, rel=0.06)


@pytest.mark.parametrize("make", [small_model, int8_model, reads_and_writes_at_once])
def test_every_layer_matches_in_the_predicted_cycles(system, make):
    check_vectors_and_cycles(system, make(), noise_for(make(), 1))


def test_every_operator_matches(system):
    graph = every_operator(np.random.default_rng(0), system.config)
    system.load(graph.model())
    assert not validate(system, make_vectors(system.model, graph.images[:1])).mismatches


@pytest.mark.slow
def test_the_shipped_vgg_matches_in_the_predicted_cycles(system):
    model = load_model("cifar10-v2")
    check_vectors_and_cycles(system, model, sample_images(model, 2))


def test_a_batch_in_parts_and_a_lent_buffer_give_the_golden_scores(system, monkeypatch):
    monkeypatch.setattr("bitvgg.runtime.driver.PART_CYCLES", 1)
    model = colour_model()
    system.load(model)
    images = system.input_buffer(11)
    for seed in range(2):
        images[:] = noise_for(model, 11, seed)
        assert np.array_equal(system.predict(images), predict(model, images))
        assert np.array_equal(system.predict(images[::-1]), predict(model, images[::-1]))


def test_it_opens_no_socket_and_names_a_simulator_that_dies():
    others = set(psutil.Process().children())
    with open_backend("soc-sim", colour_model()) as backend:
        (simulator,) = set(psutil.Process().children()) - others
        opened = [os.readlink(link) for link in Path(f"/proc/{simulator.pid}/fd").iterdir()]
        assert opened and not any("socket" in name for name in opened)
        simulator.kill()
        with pytest.raises(HardwareError, match="the simulator stopped: it was killed by SIGKILL"):
            backend.predict(noise_for(backend.model))


def test_each_command_runs_through_a_port(simulated_board, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_model(colour_model(), "m.bvgg")
    picture = save(tmp_path / "data/test/red/a.png", np.full((4, 4, 3), RED, np.uint8))
    np.save("x.npy", noise_for(colour_model()))
    run_json(capsys, "vectors", "m.bvgg", "-n", 2, "-o", "m.bvec")
    port = ("--backend", "serial", "--port", simulated_board.device)

    verdict = run_json(capsys, "validate", "m.bvgg", "m.bvec", *port[2:])
    assert verdict["passed"] and verdict["backend"] == "serial"
    run_json(capsys, "run", "m.bvgg", "x.npy", "-o", "golden.npy")
    run_json(capsys, "run", "m.bvgg", "x.npy", "-o", "board.npy", *port)
    assert np.array_equal(np.load("board.npy"), np.load("golden.npy"))
    assert run_json(capsys, "eval", "m.bvgg", "--data", "data", *port)["accuracy"] == 100
    assert run_json(capsys, "classify", "m.bvgg", picture, *port) == run_json(
        capsys, "classify", "m.bvgg", picture
    )
    found = run_json(capsys, "detect", "m.bvgg", save(tmp_path / "scene.png", scene((RED, LEFT))), *port)
    assert '"red"' in json.dumps(found)


@pytest.mark.slow
def test_serve_takes_both_kinds_of_port(simulated_board, tmp_path):
    """Slow only in that a process of its own has a real board's patience, which a busy machine can exceed."""
    save_model(colour_model(), tmp_path / "m.bvgg")
    picture = save(tmp_path / "scene.png", scene((RED, LEFT))).read_bytes()
    with serving(tmp_path / "m.bvgg", "--backend", "serial", "--port", simulated_board.device) as server:
        request = Request(f"http://127.0.0.1:{server.port}/detect", picture, {"Content-Type": "image/png"})
        with urlopen(request) as reply:
            assert b'"red"' in reply.read()


def test_an_ecp5_board_alone_picks_this_simulator_and_its_size(tmp_path, capsys):
    save_model(small_model(), tmp_path / "m.bvgg")
    timed = run_json(capsys, "bench", tmp_path / "m.bvgg", "--board", "ULX3S-85F", "-n", 1)
    info = run_json(capsys, "info", tmp_path / "m.bvgg", "--board", "ulx3s-85f")
    assert (timed["backend"], timed["config"], timed["clock_mhz"]) == ("soc-sim", "tiny", 50)
    assert (info["config"], info["clock_mhz"]) == ("tiny", 50)
    assert info["predicted_cycles"] == timed["predicted_cycles"]
    assert info["predicted_cycles"] == pytest.approx(timed["latency_cycles"], rel=0.06)
