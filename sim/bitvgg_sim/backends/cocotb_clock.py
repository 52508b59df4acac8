"""The clock and the reset, inside a cocotb simulator."""

from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

PERIOD_NS = 10
RESET_CYCLES = 4


def start_clock(clock: Any) -> None:
    """At 100 MHz, until the test ends."""
    # Driven from C++, so that Python sleeps through the cycles in which no bench acts.
    Clock(clock, PERIOD_NS, "ns", impl="gpi").start(start_high=False)


async def reset(clock: Any, signal: Any, active: int = 1) -> None:
    """Hold `signal` at `active` for a few cycles, then release it."""
    signal.value = active
    await ClockCycles(clock, RESET_CYCLES)
    signal.value = 1 - active
