"""Takes out each of the driver's cache operations in turn."""

import itertools

import pytest

from bitvgg import open_backend
from bitvgg.runtime import pynq_bus
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.pynq_bus import ContiguousBuffer
from support.pynq_board import images_for, is_right, small_model, spilling_model

# In the order that the driver flushes them, from opening to the end of the second call.
FLUSHES = ["constants", "program", "program", "scratch", "input", "output", "input", "output"]


@pytest.fixture(autouse=True)
def every_buffer_is_cached(monkeypatch):
    """The models here are so small that their results would pass the cache by."""
    monkeypatch.setattr(pynq_bus, "UNCACHED_BYTES", 0)


def skip_flush(monkeypatch, skipped):
    flush, calls = ContiguousBuffer.flush, itertools.count()
    monkeypatch.setattr(ContiguousBuffer, "flush", lambda self: next(calls) == skipped or flush(self))
    return calls


def two_calls():
    with open_backend("pynq-sim", small_model(), config="tiny") as board:
        return is_right(board, seed=1) and is_right(board, seed=2)


def test_these_are_all_the_flushes(monkeypatch):
    calls = skip_flush(monkeypatch, None)
    assert two_calls()
    assert next(calls) == len(FLUSHES)


@pytest.mark.parametrize(("index", "role"), list(enumerate(FLUSHES)))
def test_a_missing_flush_is_named(monkeypatch, index, role):
    skip_flush(monkeypatch, index)
    with pytest.raises(HardwareError, match=f"cache fault: .* of the {role} buffer not flushed"):
        two_calls()


def test_without_the_check_a_missing_flush_gives_wrong_scores(board, monkeypatch):
    assert is_right(board, seed=1)
    board.bus.device.check_flushes = False
    skip_flush(monkeypatch, 0)
    assert not is_right(board, seed=2)


def test_without_the_check_dirty_lines_overwrite_the_scores(board, monkeypatch):
    assert is_right(board)
    board.bus.device.check_flushes = False
    skip_flush(monkeypatch, 1)
    with pytest.raises(HardwareError, match="cache fault"):
        is_right(board)


@pytest.mark.parametrize("method", ["predict", "trace"])
def test_a_missing_invalidate_is_named_even_when_the_old_results_would_be_right(board, monkeypatch, method):
    run, images = getattr(board, method), images_for(board.model, 2)
    run(images)
    with monkeypatch.context() as patch:
        patch.setattr(ContiguousBuffer, "invalidate", lambda self: None)
        with pytest.raises(HardwareError, match=r"cache fault: .* not invalidated"):
            run(images)
    assert is_right(board)


def test_maps_that_pass_through_scratch_need_no_further_cache_operation(board):
    board.load(spilling_model())
    assert is_right(board, 1)
    assert board.executable.untraced.scratch_bytes > 0
