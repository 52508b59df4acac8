"""A program that is ended stops the engine first, and keeps its own handlers."""

import faulthandler
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bitvgg import open_backend
from support.pynq_board import is_right, small_model

# It ends itself while the engine is busy, and prints each command and the status after each later wait.
PROGRAM = """
import os, signal, sys, threading, time
from bitvgg import open_backend
from bitvgg_target.registers import Control, Register, Status
from support.pynq_board import images_for, small_model

ending, where = sys.argv[1:]
signal.signal(signal.SIGHUP, signal.SIG_DFL)
board = open_backend("pynq-sim", small_model(), config="tiny")
simulator, started = board.bus.device.simulator, threading.Event()
wait, write = simulator.wait, simulator.write

def end():
    sys.exit(7) if ending == "exit" else os.kill(os.getpid(), signal.Signals[ending])

def waiting(cycles):
    if not started.is_set():
        started.set()
        end() if where == "main" else time.sleep(60)
    wait(cycles)
    print("busy" if simulator.read(Register.STATUS.offset) & Status.BUSY else "idle", flush=True)

def writing(offset, value):
    if offset == Register.CONTROL.offset:
        print(Control(value).name, flush=True)
    write(offset, value)

simulator.wait, simulator.write = waiting, writing
work = lambda: board.predict(images_for(board.model, 8))
if where == "main":
    work()
else:
    threading.Thread(target=work, daemon=True).start()
    started.wait()
    end()
print("survived")
"""


@pytest.mark.parametrize(
    ("ending", "where", "status"),
    [("SIGTERM", "main", -signal.SIGTERM), ("SIGHUP", "thread", -signal.SIGHUP), ("exit", "thread", 7)],
)
def test_the_engine_is_idle_before_the_process_ends(tmp_path, ending, where, status):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM, ending, where]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.split()) == (status, ["START", "ABORT", "idle"]), done.stderr


@pytest.fixture
def default_handlers(monkeypatch):
    monkeypatch.setattr("bitvgg.signals._last_acts", [])
    numbers = signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2
    before = [signal.signal(number, signal.SIG_DFL) for number in numbers]
    yield
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)


def test_a_programs_own_handlers_stay(default_handlers, tmp_path):
    heard = []
    signal.signal(signal.SIGTERM, lambda *_: heard.append("before"))
    with (tmp_path / "stacks").open("w") as stacks:
        faulthandler.register(signal.SIGUSR1, stacks)
        with open_backend("pynq-sim", small_model(), config="tiny") as board:
            assert callable(signal.getsignal(signal.SIGHUP))
            ours = signal.signal(signal.SIGUSR2, lambda *details: (heard.append("after"), ours(*details)))
            for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
                signal.raise_signal(number)
            assert is_right(board)
        faulthandler.unregister(signal.SIGUSR1)
    signal.raise_signal(signal.SIGUSR2)
    assert heard == ["before", "after", "after"] and (tmp_path / "stacks").read_text()
    assert signal.getsignal(signal.SIGHUP) == signal.SIG_DFL


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_end_of_a_forked_worker_leaves_the_engine_alone(default_handlers, board, tmp_path, monkeypatch):
    monkeypatch.setattr(board.bus, "stop_for_good", (tmp_path / "stopped").touch)
    if not (child := os.fork()):
        signal.raise_signal(signal.SIGTERM)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGTERM
    assert not (tmp_path / "stopped").exists()
