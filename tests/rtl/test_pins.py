"""The interrupt pin and the upper address bits, on the RTL."""

import numpy as np
import pytest

from bitvgg.backends.accelerator import Accelerator
from bitvgg.runtime.errors import HardwareError
from bitvgg_golden import BitvggError, predict
from bitvgg_sim.backends import verilator_bus
from bitvgg_sim.backends.protocol import Fault
from bitvgg_sim.stimulus.random_graphs import random_graph
from bitvgg_target.config import CONFIGS
from bitvgg_target.registers import Control, Interrupt, Register, Status, address_high

ENABLE, PENDING = Register.INTERRUPT_ENABLE.offset, Register.INTERRUPT_PENDING.offset
BOTH = Interrupt.DONE | Interrupt.ERROR
MODEL, IMAGES = random_graph(np.random.default_rng(1), lanes=8)


@pytest.fixture
def bus():
    bus = verilator_bus.connect(CONFIGS["tiny"])
    yield bus
    bus.close()


def loaded(bus):
    backend = Accelerator(bus)
    backend.load(MODEL)
    backend.predict(IMAGES)
    return backend


def state(bus):
    return bus.read(PENDING), bus.irq()


def test_a_finished_run_interrupts_only_when_enabled_and_until_cleared(bus):
    assert (bus.read(ENABLE), *state(bus)) == (0, 0, False)
    loaded(bus)
    assert state(bus) == (Interrupt.DONE, False)
    bus.write(ENABLE, Interrupt.ERROR)
    assert state(bus) == (Interrupt.DONE, False)
    bus.write(ENABLE, Interrupt.DONE)
    assert (bus.read(ENABLE), *state(bus)) == (Interrupt.DONE, Interrupt.DONE, True)
    bus.write(PENDING, Interrupt.ERROR)
    assert state(bus) == (Interrupt.DONE, True)
    bus.write(PENDING, Interrupt.DONE)
    assert state(bus) == (0, False)


def test_a_start_lowers_the_pin_and_an_abort_leaves_it_low(bus):
    backend = loaded(bus)
    bus.write(ENABLE, BOTH)
    bus.write(Register.CONTROL.offset, Control.START)
    assert state(bus) == (0, False)
    bus.write(Register.CONTROL.offset, Control.ABORT)
    bus.wait(1000)
    assert (bus.read(Register.STATUS.offset), *state(bus)) == (0, 0, False)
    backend.predict(IMAGES)
    assert state(bus) == (Interrupt.DONE, True)
    bus.pulse_reset()
    assert (bus.read(ENABLE), *state(bus)) == (0, 0, False)


@pytest.mark.parametrize("fault", [Fault.REFUSE_READS, Fault.REFUSE_WRITES, Fault.STALL_READS])
def test_a_failed_run_interrupts_even_while_the_bus_holds_it(bus, fault):
    backend = loaded(bus)
    bus.write(ENABLE, Interrupt.ERROR)
    bus.set_faults(fault)
    with pytest.raises(HardwareError):
        backend.predict(IMAGES)
    assert state(bus) == (Interrupt.ERROR, True)
    assert bool(bus.read(Register.STATUS.offset) & Status.BUSY) == (fault == Fault.STALL_READS)
    bus.write(PENDING, BOTH)
    assert state(bus) == (0, False)
    bus.set_faults(Fault.NONE)
    backend.close()


@pytest.mark.parametrize("high", [0x5555_5555, 0xAAAA_AAAA])
def test_every_upper_address_bit_reaches_the_bus(bus, high):
    bus.move_ddr(high)
    np.testing.assert_equal(loaded(bus).predict(IMAGES), predict(MODEL, IMAGES))
    bus.write(Register.ADDRESS_HIGH.offset, 0)
    bus.write(Register.CONTROL.offset, Control.START)
    bus.wait(1000)
    assert bus.read(Register.STATUS.offset) == Status.READ_ERROR


def test_buffers_must_share_their_upper_address_bits():
    assert address_high([(0x8_0000_0000, 128), (0x8_FFFF_FF80, 128)]) == 8
    for buffers in ([(0x1000, 128), (0x8_0000_0000, 128)], [(0xFFFF_FF80, 256)]):
        with pytest.raises(BitvggError, match="same upper 32 bits"):
            address_high(buffers)
