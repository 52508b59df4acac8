"""Faults on the bus, and interruptions. The simulator stops if a burst is abandoned or a write strays."""

import gc

import pytest

from bitvgg import open_backend
from bitvgg.runtime import driver, engine
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.pynq_bus import ContiguousBuffer
from bitvgg_sim.backends.protocol import Fault
from bitvgg_target.registers import Control, Register, Status
from support.pynq_board import is_right, small_model


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(engine.Engine, "watchdog_cycles", 2_000)


@pytest.fixture
def simulator(board):
    return board.bus.device.simulator


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault.STALL_READS, r"time-out in \w+: .* stalled on the reads; the reset waits for the bus"),
        (Fault.STALL_WRITES, r"time-out in \w+: .* stalled on the writes; the reset waits for the bus"),
        (Fault.REFUSE_READS, r"bus error in \w+: DDR refused a read; the engine was reset"),
        (Fault.REFUSE_WRITES, r"bus error in \w+: DDR refused a write; the engine was reset"),
    ],
)
def test_a_fault_is_named_and_the_next_call_is_right(board, simulator, fault, message):
    assert is_right(board)
    simulator.set_faults(fault)
    with pytest.raises(HardwareError, match=message):
        is_right(board, seed=1)
    simulator.set_faults(Fault.NONE)
    assert is_right(board, seed=2)


def test_nothing_starts_or_is_freed_while_the_bus_is_stalled(board, simulator):
    simulator.set_faults(Fault.STALL_WRITES)
    with pytest.raises(HardwareError):
        is_right(board)
    held = set(board.bus.device.buffers)
    for call in (lambda: is_right(board, 40), lambda: board.load(small_model(2))):
        with pytest.raises(HardwareError, match="cannot start: the bus has stalled on the writes"):
            call()
    assert board.bus.device.buffers == held
    simulator.set_faults(Fault.NONE)
    assert is_right(board)


@pytest.mark.parametrize("closed", [True, False])
def test_memory_that_a_stalled_engine_may_write_to_outlives_the_back_end(closed):
    board = open_backend("pynq-sim", small_model(), config="tiny")
    device = board.bus.device
    device.simulator.set_faults(Fault.STALL_WRITES)
    with pytest.raises(HardwareError):
        is_right(board)
    held = set(device.buffers)
    if closed:
        board.close()
    del board
    gc.collect()
    assert device.buffers == held
    device.close()


def test_a_fault_during_a_swap_keeps_the_old_model(board, simulator):
    simulator.set_faults(Fault.REFUSE_READS)
    with pytest.raises(HardwareError, match="refused a read"):
        board.load(small_model(2))
    simulator.set_faults(Fault.NONE)
    assert board.model is small_model()
    assert is_right(board)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_an_interruption_stops_the_engine(board, simulator, monkeypatch, interruption):
    wait = simulator.wait

    def interrupted(cycles):
        monkeypatch.setattr(simulator, "wait", wait)
        wait(cycles // 2)
        assert simulator.read(Register.STATUS.offset) & Status.BUSY
        raise interruption

    monkeypatch.setattr(simulator, "wait", interrupted)
    with pytest.raises(interruption):
        is_right(board, 8)
    assert not simulator.read(Register.STATUS.offset) & (Status.BUSY | Status.DONE)
    assert is_right(board)


def test_a_run_that_something_else_aborts_is_an_error(board, simulator, monkeypatch):
    wait = simulator.wait
    with monkeypatch.context() as patch:
        patch.setattr(
            simulator,
            "wait",
            lambda cycles: (simulator.write(Register.CONTROL.offset, Control.ABORT), wait(cycles)),
        )
        with pytest.raises(HardwareError, match="something else reset the engine"):
            is_right(board)
    assert is_right(board)


def test_a_run_that_crawls_is_given_up(board, simulator, monkeypatch):
    monkeypatch.setattr(engine, "SLOWDOWN_LIMIT", 1)
    simulator.set_stalls(95)
    with pytest.raises(HardwareError, match="times its predicted cycles"):
        is_right(board, 20)
    simulator.set_stalls(0)
    assert is_right(board)


def test_a_write_beyond_its_bound_is_stopped(board, monkeypatch):
    write, bound = board.bus.write, Register.OUTPUT_STRIDE.offset
    with monkeypatch.context() as patch:
        patch.setattr(
            board.bus, "write", lambda offset, value: write(offset, 0 if offset == bound else value)
        )
        with pytest.raises(HardwareError, match="tried to write outside its buffer"):
            is_right(board)
    assert is_right(board)


def test_weights_are_loaded_again_after_the_design_was_reset(board, simulator):
    simulator.pulse_reset()
    board.load_cycles = 0
    assert is_right(board)
    assert board.load_cycles > 0


def test_a_reset_is_noticed_when_the_constants_lie_at_address_zero(board, monkeypatch):
    monkeypatch.setattr(board.engine, "_held", {Register.CONSTANTS_ADDRESS.offset: 2**35})
    board.bus.write(Register.CONSTANTS_ADDRESS.offset, 0)
    assert board.engine.is_as_left()
    board.bus.device.simulator.pulse_reset()
    assert not board.engine.is_as_left()


def test_a_failure_while_the_engine_runs_the_next_part_stops_it(board, simulator, monkeypatch):
    def interrupted(buffer):
        assert simulator.read(Register.STATUS.offset) & Status.BUSY
        raise KeyboardInterrupt

    monkeypatch.setattr(driver, "PART_CYCLES", 4 * board.executable.untraced.cycles)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ContiguousBuffer, "invalidate", interrupted)
        is_right(board, 9)
    assert not simulator.read(Register.STATUS.offset) & (Status.BUSY | Status.DONE)
    assert is_right(board, 9)
