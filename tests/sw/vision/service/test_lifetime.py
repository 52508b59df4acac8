"""How `serve` meets signals and a back end that dies."""

import json
import signal
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import psutil
import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.runtime.errors import HardwareError, OverlayReplacedError
from bitvgg.vision.service.reopening import ReopeningBackend
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from support.scenes import colour_model
from support.serving import FRAME, serving

SIMULATED = ("--backend", "verilator", "--config", "tiny")
IMAGES = np.zeros((1, 4, 4, 3), np.uint8)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The server's temporary folder."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def label_from(server):
    with urlopen(server.url + "detect", FRAME, timeout=120) as answer:
        return json.load(answer)["objects"][0]["label"]


def simulator_of(server):
    [simulator] = psutil.Process(server.pid).children()
    return simulator


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_stops_it_and_leaves_nothing(model_file, camera, scratch, number):
    launcher = ["env", "--default-signal"]
    with serving(model_file, *SIMULATED, "--source", camera.url, launcher=launcher) as server:
        simulator = simulator_of(server)
        assert label_from(server) == "red" and any(scratch.iterdir())
        server.send_signal(number)
        server.wait(60)
    assert "Stopped." in server.log
    assert not simulator.is_running() and not any(scratch.iterdir())


def test_under_nohup_it_outlives_its_terminal(model_file):
    with serving(model_file, launcher=["nohup"]) as server:
        server.send_signal(signal.SIGHUP)
        time.sleep(0.5)
        assert label_from(server) == "red"


def test_a_killed_simulator_is_replaced_and_no_request_fails(model_file, scratch):
    with serving(model_file, *SIMULATED) as server:
        for _ in range(2):
            simulator_of(server).kill()
            assert label_from(server) == "red"
    assert server.log.count("opening the back end again") == server.log.count("works again") == 2
    assert not any(scratch.iterdir())


def test_it_exits_when_the_back_end_cannot_be_opened_again(model_file, tmp_path):
    bitstream = write_stand_in(tmp_path / "bitvgg.bit")
    on_pynq = ("--backend", "pynq-sim", "--config", "tiny", "--bitstream", bitstream)
    with serving(model_file, *on_pynq, status=1) as server:
        simulator_of(server).kill()
        assert label_from(server) == "red"
        bitstream.unlink()
        simulator_of(server).kill()
        with pytest.raises(HTTPError, match="500"):
            label_from(server)
        server.wait(60)
    assert "opening it again did not help: there is no bitstream" in server.log.splitlines()[-1]


@pytest.mark.parametrize(
    ("error", "openings", "is_final"),
    [
        (HardwareError("hung"), 2, True),
        (OverlayReplacedError("taken"), 1, True),
        (BitvggError("bad"), 1, False),
    ],
    ids=["a new back end fails too", "someone else has the FPGA", "bad input"],
)
def test_reopening_has_its_limits(error, openings, is_final):
    opened = []

    def fail(images):
        raise error

    def open_with(model):
        opened.append(open_backend("golden", model))
        opened[-1].predict = fail
        return opened[-1]

    backend = ReopeningBackend(open_with, colour_model(), print)
    for _ in range(3):
        with pytest.raises(BitvggError, match=str(error)):
            backend.predict(IMAGES)
    assert (len(opened), bool(backend.failure)) == (openings, is_final)
