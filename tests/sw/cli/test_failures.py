"""A failure names its cause and leaves nothing behind."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import bitvgg as package
from bitvgg.signals import Stopped, stop_signals_interrupt
from bitvgg_sim.backends.process_bus import ProcessBus
from bitvgg_target.registers import Control, Register


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.mark.parametrize("line", ["--json", "--json info nowhere", "info --json --wrong", "nothing --json"])
def test_an_error_is_json_too(bitvgg, line):
    status, out, err = bitvgg(line)
    assert status == 2
    assert json.loads(out) == {"passed": False, "error": err.removeprefix("bitvgg: ").strip(), "status": 2}


@pytest.mark.parametrize("line", ["info a.bvgg", "--help"])
def test_a_closed_pipe_ends_the_command_in_silence(bitvgg, monkeypatch, line):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "bitvgg", *line.split()], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ("bitvgg_golden.vectors.trace", "vectors a.bvgg -o out"),
        ("bitvgg.backends.opening.trace", "validate a.bvgg a.bvec"),
    ],
)
def test_running_out_of_memory_is_no_mismatch(bitvgg, monkeypatch, place, line):
    monkeypatch.setattr(place, lambda *_: bytearray(2**60))
    status, _, err = bitvgg(line)
    assert status == 2 and err.startswith("bitvgg: out of memory") and not Path("out").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_a_write_leaves_no_part_file(bitvgg, monkeypatch, request, number):
    # The tests themselves may be running under nohup.
    before = signal.signal(number, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(number, before))
    files = set(Path().iterdir())
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(number))
    status, _, err = bitvgg("vectors a.bvgg -o out")
    assert (status, err) == (128 + number, f"bitvgg: stopped by {number.name}\n")
    assert set(Path().iterdir()) == files
    assert signal.getsignal(number) == signal.SIG_DFL


def test_a_second_signal_does_not_cut_the_clean_up_short():
    cleaned = False
    with pytest.raises(Stopped), stop_signals_interrupt():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned = True
    assert cleaned


def test_nohup_is_respected(request):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    with stop_signals_interrupt():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


def test_a_signal_aborts_the_engine_and_removes_the_simulator(bitvgg, monkeypatch, temporary):
    commands, buses, write = [], set(), ProcessBus.write

    def stop_after_a_start(bus, offset, value):
        write(bus, offset, value)
        if offset == Register.CONTROL.offset:
            buses.add(bus)
            commands.append(value)
            if commands == [Control.START] * 2:
                signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(ProcessBus, "write", stop_after_a_start)
    assert bitvgg("validate a.bvgg a.bvec --config tiny")[0] == 143
    assert commands == [Control.START, Control.START, Control.ABORT]
    assert buses.pop()._process.returncode == 0 and not list(temporary.iterdir())


def test_a_killed_simulator_is_named_as_the_cause(bitvgg, monkeypatch, temporary):
    monkeypatch.setattr(ProcessBus, "wait", lambda bus, cycles: bus._process.kill())
    status, _, err = bitvgg("validate a.bvgg a.bvec --config tiny")
    assert status == 1 and "the simulator stopped: it was killed by SIGKILL" in err
    assert not list(temporary.iterdir())


def test_every_progress_bar_stays_out_of_a_redirected_log(capsys):
    from bitvgg.progress import progress_bar

    assert list(progress_bar(range(3))) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    sources = Path(package.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"\btqdm\(", path.read_text(encoding="utf-8"))] == []
