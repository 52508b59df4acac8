"""Directed checks of the interrupt pin and its two registers."""

from bitvgg_target.registers import Control, Interrupt, Register

from ..backends.protocol import Fault, Operation
from .checks import must_fail, require_equal
from .interruptions import Interruption, in_next_run
from .rig import Rig

_ENABLE, _PENDING = Register.INTERRUPT_ENABLE.offset, Register.INTERRUPT_PENDING.offset
_BOTH = Interrupt.DONE | Interrupt.ERROR


def _require_pending(rig: Rig, pending: int, when: str) -> None:
    """Under every choice of what is enabled."""
    for enabled in range(_BOTH + 1):
        rig.bus.write(_ENABLE, enabled)
        state = rig.bus.read(_ENABLE), rig.bus.read(_PENDING), rig.bus.irq()
        require_equal(state, (enabled, pending, bool(enabled & pending)), f"(enabled, pending, irq) {when}")


def the_end_of_a_run_is_pending_until_cleared(rig: Rig) -> None:
    _require_pending(rig, 0, "after reset")
    rig.prepare(images=1)
    rig.require_traced_match()
    _require_pending(rig, Interrupt.DONE, "after a run")
    rig.bus.write(_PENDING, Interrupt.ERROR)
    rig.bus.request(Operation.WRITE_LOW_BYTE, _PENDING, _BOTH)
    _require_pending(rig, Interrupt.DONE, "after clearing the other bit, and a narrow write")
    rig.bus.write(_PENDING, Interrupt.DONE)
    _require_pending(rig, 0, "after clearing")

    rig.bus.set_faults(Fault.REFUSE_READS)
    with must_fail("bus error"):
        rig.require_traced_match()
    _require_pending(rig, Interrupt.ERROR, "after an error")
    rig.bus.write(_PENDING, Interrupt.ERROR)
    _require_pending(rig, 0, "after clearing an error")
    rig.bus.set_faults(Fault.NONE)


def a_start_and_a_reset_lower_the_pin(rig: Rig) -> None:
    rig.prepare(images=1)
    rig.require_traced_match()
    in_next_run(rig.bus, lambda cycles: _require_pending(rig, 0, "in mid-run"))
    rig.require_traced_match()
    rig.bus.write(Register.CONTROL.offset, Control.ABORT)
    _require_pending(rig, Interrupt.DONE, "after aborting nothing")
    rig.interrupt(Interruption.ABORT, 0.5)
    _require_pending(rig, 0, "after an abort")
    rig.require_traced_match()
    rig.bus.pulse_reset()
    require_equal((rig.bus.irq(), rig.bus.read(_ENABLE)), (False, 0), "(irq, enabled) after reset")
    _require_pending(rig, 0, "after reset")


SCENARIOS = (the_end_of_a_run_is_pending_until_cleared, a_start_and_a_reset_lower_the_pin)
