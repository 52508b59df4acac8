"""What a call costs the board's processor, counted on the real pynq package."""

import gc
import os
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import bitvgg
import bitvgg_golden
import bitvgg_target
from bitvgg import BitvggError, open_backend
from bitvgg.outputs import listed
from bitvgg.runtime import driver
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.pynq_bus import ContiguousBuffer
from bitvgg_golden import Output, predict
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_target.registers import Register, Status
from support.pynq_board import images_for, is_right, small_model

OURS = tuple(os.path.dirname(package.__file__) + os.sep for package in (bitvgg, bitvgg_golden, bitvgg_target))


def python_calls(function, *arguments):
    calls = []

    def note(frame, event, argument):
        if event == "call" and frame.f_code.co_filename.startswith(OURS):
            calls.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return calls


@pytest.fixture
def writes(board, monkeypatch):
    offsets, write = [], board.bus.device.write_register
    monkeypatch.setattr(
        board.bus.device,
        "write_register",
        lambda offset, value: (offsets.append(offset), write(offset, value)),
    )
    return offsets


def is_busy(board):
    return bool(board.bus.device.simulator.read(Register.STATUS.offset) & Status.BUSY)


@pytest.mark.parametrize("count", [1, 16])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_warm_call_writes_one_register_and_makes_at_most_25_calls(board, writes, count, in_place):
    images = board.input_buffer(count) if in_place else images_for(board.model, count)
    board.predict(images)
    writes.clear()
    calls = python_calls(board.predict, images)
    assert writes == [Register.CONTROL.offset]
    assert "predict" in calls and len(calls) <= 25, calls


def test_another_size_or_another_input_buffer_takes_one_more_write(board, writes):
    one, other = board.input_buffer(2), board.input_buffer(2)
    for before, after, register in (
        (images_for(board.model, 3), images_for(board.model, 2), Register.IMAGES),
        (one, other, Register.INPUT_ADDRESS),
    ):
        board.predict(before)
        writes.clear()
        board.predict(after)
        assert writes == [register.offset, Register.CONTROL.offset]


def test_a_strided_input_is_copied_straight_into_the_engines_buffer():
    """NumPy reports its arrays to tracemalloc, and the simulator's DDR is none of them."""
    model = random_model((64, 64, 3), [LayerShape("pool"), LayerShape("pool"), LayerShape("fc", 2)])
    images = images_for(model, 4)[:, :, ::-1]
    with open_backend("verilator", model, config="tiny") as backend:
        backend.predict(images)
        tracemalloc.start()
        scores = backend.predict(images)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < images[0].size
    np.testing.assert_array_equal(scores, predict(model, images))


def test_in_a_batch_the_cpu_works_while_the_engine_runs(board, monkeypatch):
    monkeypatch.setattr(driver, "PART_CYCLES", 4 * board.executable.untraced.cycles)
    assert is_right(board, 15)
    seen = {"flush": [], "invalidate": []}
    for name, states in seen.items():

        def watched(buffer, states=states, operation=getattr(ContiguousBuffer, name)):  # noqa: B008
            states.append(is_busy(board))
            operation(buffer)

        monkeypatch.setattr(ContiguousBuffer, name, watched)
    assert is_right(board, 15, seed=1)
    # Of four parts, the engine waits only for the first one's input and marker, and the last one's results.
    assert seen == {"flush": [False] * 2 + [True] * 6, "invalidate": [True] * 3 + [False]}


@pytest.mark.parametrize(("images_long", "part"), [(0.1, 1), (1, 1), (2.5, 3)])
def test_one_start_command_runs_no_more_images_than_fill_a_part(board, monkeypatch, images_long, part):
    """That much is what the engine may go on with after `kill -9`."""
    monkeypatch.setattr(driver, "PART_CYCLES", int(images_long * board.executable.untraced.cycles))
    assert is_right(board, 6)
    assert board.bus.read(Register.IMAGES.offset) == part


def test_time_spent_on_the_next_part_is_not_waited_again(board, monkeypatch):
    part_cycles = 4 * board.executable.untraced.cycles
    monkeypatch.setattr(driver, "PART_CYCLES", part_cycles)
    simulator, flush, waits = board.bus.device.simulator, ContiguousBuffer.flush, []
    wait = simulator.wait
    monkeypatch.setattr(ContiguousBuffer, "flush", lambda self: (wait(part_cycles // 4), flush(self)))
    monkeypatch.setattr(simulator, "wait", lambda cycles: (waits.append(cycles), wait(cycles)))
    assert is_right(board, 8)
    assert waits[0] == pytest.approx(part_cycles / 2, rel=0.05)


@pytest.mark.parametrize("count", [1, 3, 10])
def test_an_input_buffer_is_run_where_it_lies(board, monkeypatch, count):
    monkeypatch.setattr(driver, "PART_CYCLES", 4 * board.executable.untraced.cycles)
    images = board.input_buffer(count)
    assert images.shape == (count, *board.model.input_shape) and not images.any()
    for seed in range(2):
        images[...] = images_for(board.model, count, seed)
        np.testing.assert_array_equal(board.predict(images), predict(board.model, images))
    copies = [buffer for buffer in board.bus.device.buffers if images[0].tobytes() in buffer.cpu.tobytes()]
    assert len(copies) == 1
    assert np.array_equal(board.trace(images)[-1], predict(board.model, images))
    np.testing.assert_array_equal(board.predict(images[1:]), predict(board.model, images[1:]))


def test_an_input_buffer_that_is_not_flushed_is_named(board, monkeypatch):
    assert is_right(board)
    images, flush = board.input_buffer(2), ContiguousBuffer.flush
    monkeypatch.setattr(
        ContiguousBuffer, "flush", lambda self: np.shares_memory(self.data, images) or flush(self)
    )
    with pytest.raises(HardwareError, match="of the input buffer not flushed"):
        board.predict(images)


@pytest.mark.parametrize("name", ["golden", "verilator", "pynq-sim"])
def test_an_input_buffer_outlives_its_model_and_its_back_end(name):
    with open_backend(name, small_model(), config="tiny") as backend:
        images, expected = backend.input_buffer(2), images_for(backend.model, 2)
        images[...] = expected
        backend.load(small_model(2))
        np.testing.assert_array_equal(backend.predict(images), predict(small_model(2), expected))
        row = images[1, 2]
        del images
        gc.collect()
        backend.load(small_model(3))
        assert is_right(backend, 5)
    np.testing.assert_array_equal(row, expected[1, 2])


def test_an_input_buffer_is_freed_with_its_last_view(board):
    assert is_right(board)
    before = set(board.bus.device.buffers)
    view = board.input_buffer(3)[0]
    assert len(board.bus.device.buffers) == len(before) + 1
    del view
    assert board.bus.device.buffers == before


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_an_input_buffer_needs_a_count(board, count):
    with pytest.raises(BitvggError, match="holds 1 image or more"):
        board.input_buffer(count)


def test_several_outputs_come_back_from_a_batch_in_parts(board, monkeypatch):
    monkeypatch.setattr(driver, "PART_CYCLES", 4 * board.executable.untraced.cycles)
    board.load(replace(small_model(), outputs=[Output(3, "scores"), Output(1, "map")]))
    images = images_for(board.model, 11)
    for found, expected in zip(listed(board.predict(images)), predict(board.model, images), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("count", "operations"), [(1, ["flush"]), (3, ["flush", "flush", "invalidate"])])
def test_a_few_results_need_no_cache_operation(board, monkeypatch, count, operations):
    assert is_right(board, count)
    seen = []
    for name in ("flush", "invalidate"):
        operation = getattr(board.bus.device, name)
        monkeypatch.setattr(
            board.bus.device, name, lambda *extent, do=operation: (seen.append(do.__name__), do(*extent))
        )
    assert is_right(board, count, seed=1)
    assert seen == operations
