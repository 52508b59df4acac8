"""The C runtime under the sanitizers: right results, and the Python driver's errors."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.compiler import compile_model
from bitvgg.runtime.errors import HardwareError
from bitvgg_golden import predict, trace
from bitvgg_sim.backends.c_host.backend import MOST_SLOTS, start
from bitvgg_sim.backends.cache_model import CachedBuffer
from bitvgg_sim.backends.protocol import Fault
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import Store, decode, encode
from bitvgg_target.registers import Control, Register, Status
from support.c_programs import TINY, every_width_model, sanitized
from support.pynq_board import images_for, is_right, small_model, spilling_model

both_ways_of_waiting = pytest.mark.parametrize("interrupts", [False, True], ids=["polling", "interrupt"])


@both_ways_of_waiting
def test_every_layer_and_every_output_is_right(c_sim):
    c_sim.load(every_width_model())
    images = images_for(c_sim.model, 3)
    for run, golden in ((c_sim.trace, trace), (c_sim.predict, predict)):
        for actual, expected in zip(run(images), golden(c_sim.model, images), strict=True):
            np.testing.assert_array_equal(actual, expected)
            assert actual.dtype == expected.dtype


def test_batches_swaps_and_scratch(c_sim):
    for seed, count in enumerate([1, 0, MOST_SLOTS + 3, 2]):
        assert is_right(c_sim, count, seed)
    c_sim.load(spilling_model())
    assert c_sim.executable.untraced.scratch_bytes and is_right(c_sim, 1)


def test_memory_above_4_gib():
    with start(TINY, sanitized()) as backend:
        backend.bus.move_ddr(8)
        backend.load(small_model())
        assert is_right(backend)
        assert backend.bus.read(Register.ADDRESS_HIGH.offset) == 8


def test_with_an_interrupt_it_sleeps_on_the_pin_and_lowers_it(monkeypatch):
    with start(TINY, sanitized(), interrupts=True) as backend:
        backend.load(small_model())
        irq, levels = backend.bus.irq, []
        monkeypatch.setattr(backend.bus, "irq", lambda: levels.append(irq()) or levels[-1])
        assert is_right(backend, 4)
        assert levels[0] is False and levels.count(True) == 1
        assert not irq()


@pytest.mark.parametrize("interrupts", [True])
def test_waking_early_is_no_time_out(c_sim, monkeypatch):
    monkeypatch.setattr(c_sim.bus, "irq", lambda: True)
    assert is_right(c_sim, 4)


def abort_in_mid_run(backend, patch):
    wait = backend.bus.wait

    def abort_and_wait(cycles):
        backend.bus.write(Register.CONTROL.offset, Control.ABORT)
        wait(min(cycles, 200))

    patch.setattr(backend.bus, "wait", abort_and_wait)


def edit_program(change):
    def spoil(backend, patch):
        executable = backend.executable
        backend.load_compiled(backend.model, replace(executable, untraced=change(executable.untraced)))

    return spoil


def with_a_store_of_nothing(program):
    *work, end = decode(program.code)
    return replace(program, code=encode([*work, Store(), end]))


def without_room_to_write(backend, patch):
    write, bound = backend.bus.write, Register.OUTPUT_STRIDE.offset
    patch.setattr(backend.bus, "write", lambda offset, value: write(offset, 0 if offset == bound else value))


FAULTS = {
    "stalled on the reads": lambda backend, _: backend.bus.set_faults(Fault.STALL_READS),
    "stalled on the writes": lambda backend, _: backend.bus.set_faults(Fault.STALL_WRITES),
    "refused a read": lambda backend, _: backend.bus.set_faults(Fault.REFUSE_READS),
    "refused a write": lambda backend, _: backend.bus.set_faults(Fault.REFUSE_WRITES),
    "the design has hung": edit_program(with_a_store_of_nothing),
    "outside its buffer": without_room_to_write,
    "something else reset": abort_in_mid_run,
}


def error_from(backend, cause):
    with pytest.MonkeyPatch.context() as patch:
        FAULTS[cause](backend, patch)
        with pytest.raises(HardwareError, match=cause) as caught:
            is_right(backend, 1)
    return str(caught.value)


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_has_the_python_drivers_message_and_the_next_call_is_right(c_sim, cause):
    with open_backend("verilator", small_model(), config="tiny") as python_driver:
        assert error_from(c_sim, cause) == error_from(python_driver, cause)
    c_sim.bus.set_faults(Fault.NONE)
    if "hung" in cause:
        c_sim.load(small_model())
    assert is_right(c_sim)


@pytest.mark.parametrize("interrupts", [True])
@pytest.mark.parametrize("cause", ["refused a write", "something else reset"])
def test_a_sleeper_learns_of_an_error_and_of_an_abort(c_sim, cause):
    error_from(c_sim, cause)
    c_sim.bus.set_faults(Fault.NONE)
    assert not c_sim.bus.irq() and is_right(c_sim)


def test_nothing_starts_while_the_bus_is_stalled(c_sim):
    error_from(c_sim, "stalled on the writes")
    with pytest.raises(
        HardwareError, match="cannot start: the bus has stalled on the writes of an earlier run"
    ):
        is_right(c_sim)


def test_a_run_that_crawls_is_given_up(c_sim):
    c_sim.load(spilling_model())
    edit_program(lambda program: replace(program, cycles=1))(c_sim, None)
    with pytest.raises(HardwareError, match=r"time-out in \w+: the run has taken 50 times .* was reset"):
        is_right(c_sim, 4)
    assert not c_sim.bus.read(Register.STATUS.offset) & Status.BUSY


def test_weights_are_loaded_again_after_a_reset_and_only_then(c_sim, monkeypatch):
    write, offsets = c_sim.bus.write, []
    monkeypatch.setattr(
        c_sim.bus, "write", lambda offset, value: (offsets.append(offset), write(offset, value))
    )
    assert is_right(c_sim) and offsets.count(Register.CONTROL.offset) == 1
    c_sim.bus.pulse_reset()
    assert is_right(c_sim) and offsets.count(Register.CONTROL.offset) == 3


@pytest.mark.parametrize(("skipped", "role"), list(enumerate(["program", "input", "output"])))
def test_each_flush_is_needed(c_sim, monkeypatch, skipped, role):
    flush, calls = CachedBuffer.flush, itertools.count()
    monkeypatch.setattr(CachedBuffer, "flush", lambda self, span: next(calls) == skipped or flush(self, span))
    with pytest.raises(HardwareError, match=f"cache fault: .* of the {role} buffer not flushed"):
        c_sim.load(small_model(2))
        is_right(c_sim)
    assert is_right(c_sim)


def test_a_missing_invalidate_is_named_even_when_the_old_results_would_be_right(c_sim, monkeypatch):
    assert is_right(c_sim)
    monkeypatch.setattr(CachedBuffer, "invalidate", lambda self, span: None)
    with pytest.raises(HardwareError, match=r"cache fault: .* not invalidated"):
        is_right(c_sim)


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (Register.IDENTITY, "its identity is not"),
        (Register.VERSION, "another engine version; rebuild it"),
        (Register.LANES, "an engine of another size"),
        (Register.MAP_DEPTH, "an engine of another size"),
        (Register.WEIGHT_DEPTH, "an engine of another size"),
    ],
)
def test_nothing_is_written_to_another_design(c_sim, monkeypatch, register, message):
    read = c_sim.bus.read
    with monkeypatch.context() as patch, pytest.raises(BitvggError, match=message):
        patch.setattr(c_sim.bus, "read", lambda offset: 1 if offset == register.offset else read(offset))
        patch.setattr(c_sim.bus, "write", lambda *_: pytest.fail("wrote to an unknown design"))
        c_sim.load(small_model(2))
    assert c_sim.model is small_model() and is_right(c_sim)


def test_an_executable_for_another_size_is_refused_by_both_runtimes(c_sim):
    executable = compile_model(small_model(), CONFIGS["full"])
    with open_backend("verilator", small_model(), config="tiny") as python_driver:
        for backend in (c_sim, python_driver):
            with pytest.raises(BitvggError, match="the model was compiled for"):
                backend.load_compiled(small_model(), executable)
