"""The build cache, and the tools that fill it."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from bitvgg.signals import Stopped, stop_signals_interrupt
from bitvgg_flow import tools
from bitvgg_flow.builds import cached_build
from bitvgg_golden import BitvggError

SHELL = tools.Installed(Path("/bin/sh"), "")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BITVGG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build():
    def make(folder):
        build.count += 1
        (folder / "program").touch(0o755)

    def build(name="thing"):
        return cached_build(name, [], [], make) / "program"

    build.count = 0
    return build


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.chmod(0o644)])
def test_a_build_that_lost_its_executable_is_made_again(build, damage):
    assert build() == build() and build.count == 1
    damage(build())
    assert os.access(build(), os.X_OK) and build.count == 2


def test_a_complete_build_is_used_without_writing_to_the_cache(build, cache, monkeypatch):
    program = build()
    for lock in cache.rglob("*.lock"):
        lock.unlink()
    # Permissions would not stop root, so the cache only claims to be read-only, and is then compared.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK and access(path, mode))
    before = {path: path.stat().st_mtime_ns for path in cache.rglob("*")}
    assert build() == program
    with pytest.raises(BitvggError, match=r"other must be built.*read-only; set BITVGG_CACHE"):
        build("other")
    assert {path: path.stat().st_mtime_ns for path in cache.rglob("*")} == before


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_signal_ends_the_compiler_and_its_children_and_removes_the_build(cache, tmp_path):
    compiler = f"sleep 60 & echo $$ $! > pids; sleep 0.2; kill -TERM {os.getpid()}; wait"

    def make(folder):
        tools.run(SHELL, ["sh", "-c", 'sh -c "$0"; sleep 60', compiler], folder / "log", tmp_path)

    with pytest.raises(Stopped), stop_signals_interrupt():
        cached_build("thing", [], [], make)
    pids, deadline = list(map(int, (tmp_path / "pids").read_text().split())), time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(pids) == 2 and not any(map(is_running, pids))
    assert not [path for path in (cache / "builds").iterdir() if path.is_dir()]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"echo working; kill -{signal.SIGKILL.value} $$", "killed by SIGKILL"),
        ("exit 3", "exited with status 3 and no output"),
        ("echo error: this; echo more; exit 1", "error: this"),
    ],
)
def test_a_failed_tool_names_its_cause(tmp_path, script, cause):
    with pytest.raises(BitvggError, match=cause):
        tools.run(SHELL, ["sh", "-c", script], tmp_path / "log")
