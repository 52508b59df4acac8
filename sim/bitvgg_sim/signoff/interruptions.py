"""Breaks into a run. The driver must report it, and the next run must be right."""

from collections.abc import Callable
from enum import Enum
from unittest import mock

from bitvgg_target.registers import Control, Register, Status

from ..backends.protocol import Fault
from ..backends.simulated_bus import SimulatedBus
from .checks import require


class Interruption(Enum):
    RESET = "reset"
    ABORT = "abort"
    WRITE_ERROR = "write error"

    @property
    def message(self) -> str:
        """What the driver's error must say."""
        return "refused a write" if self is Interruption.WRITE_ERROR else "the run stopped"

    def strike(self, bus: SimulatedBus) -> None:
        require(bus.read(Register.STATUS.offset) & Status.BUSY, "the run ended far too early")
        if self is Interruption.RESET:
            bus.pulse_reset()
        elif self is Interruption.ABORT:
            bus.write(Register.CONTROL.offset, Control.ABORT)
        else:
            bus.set_faults(Fault.REFUSE_WRITES)


def in_next_run(bus: SimulatedBus, action: Callable[[int], None]) -> None:
    """Call `action` with the run's predicted cycles, right after the driver's next start command."""

    def act_then_wait(cycles: int) -> None:
        patch.stop()
        action(cycles)
        bus.wait(cycles)

    patch = mock.patch.object(bus, "wait", act_then_wait)
    patch.start()
