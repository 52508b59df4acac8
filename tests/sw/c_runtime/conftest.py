import pytest

from bitvgg_sim.backends.c_host.backend import start
from support.c_programs import TINY, sanitized
from support.pynq_board import small_model


@pytest.fixture(autouse=True)
def no_leak_check(monkeypatch):
    """It needs ptrace, which containers often deny. The runtime allocates nothing."""
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


@pytest.fixture
def interrupts():
    return False


@pytest.fixture
def c_sim(interrupts):
    with start(TINY, sanitized(), interrupts) as backend:
        backend.load(small_model())
        yield backend
