"""Directed checks of what the engine does when the bus or the program misbehaves."""

from dataclasses import replace
from functools import partial

import numpy as np

from bitvgg_target.config import BEAT_BYTES, MAP_DEPTHS
from bitvgg_target.isa import OFFSET_BITS, Instruction, Region, Store
from bitvgg_target.registers import ALIGNMENT_BYTES, Register, Status

from ..backends.protocol import Fault
from ..stimulus.architectures import LayerShape
from .checks import must_fail, require, require_equal
from .interruptions import Interruption, in_next_run
from .rig import SMALL_INPUT, Rig

# Traced, this makes four words a cycle, far more than DDR takes.
_WRITE_BOUND = ((12, 12, 1), (LayerShape("conv", 8, bits=8), LayerShape("fc", 2)))
# Far below the driver's own, so that waiting it out is quick, and still several times DDR's latency.
_SHORT_WATCHDOG = 320


def error_responses_stop_the_run(rig: Rig) -> None:
    rig.prepare()
    for fault, flag in ((Fault.REFUSE_READS, Status.READ_ERROR), (Fault.REFUSE_WRITES, Status.WRITE_ERROR)):
        rig.bus.set_faults(fault)
        with must_fail("bus error in conv1"):
            rig.trace(rig.vectors.images)
        rig.bus.wait(200)
        require_equal(rig.status(), flag, "STATUS")
        rig.bus.set_faults(Fault.NONE)
        rig.require_traced_match()


def a_stalled_bus_times_out_and_drains(rig: Rig) -> None:
    """The engine stays busy, and so keeps its buffers, until every burst has been answered."""
    rig.engine.watchdog_cycles = _SHORT_WATCHDOG
    rig.prepare()
    for fault, flag, message in (
        (Fault.STALL_READS, Status.READS_PENDING, "time-out in conv1.*reads"),
        (Fault.STALL_WRITES, Status.WRITES_PENDING, "time-out in fc2.*writes"),
        (Fault.STALL_WRITE_DATA, Status.WRITES_PENDING, "time-out in fc2.*writes"),
    ):
        rig.bus.set_faults(fault)
        with must_fail(message):
            rig.predict(rig.vectors.images[:1])
        require_equal(rig.status(), Status.BUSY | Status.TIMED_OUT | flag, "STATUS")
        rig.bus.set_faults(Fault.NONE)
        rig.bus.wait(200)
        require_equal(rig.status(), Status.TIMED_OUT, "STATUS after draining")
        rig.require_traced_match()


def any_progress_holds_the_watchdog_off(rig: Rig) -> None:
    """Long stretches of only loading, only computing, and mostly storing."""
    wide = LayerShape("conv", 2 * rig.config.lanes, bits=8)
    rig.engine.watchdog_cycles = _SHORT_WATCHDOG
    for input_shape, shapes in (_WRITE_BOUND, ((8, 8, 1), (wide, wide, LayerShape("fc", 1)))):
        rig.prepare(input_shape, shapes, images=1)
        rig.require_match()


def a_bus_that_pauses_loses_nothing(rig: Rig) -> None:
    """Each pause is long enough to fill every queue behind the channel."""

    def pause_often(fault: Fault, cycles: int) -> None:
        while rig.status() & Status.BUSY and (cycles := cycles - 100) > 0:
            rig.bus.set_faults(fault)
            rig.bus.wait(400)
            rig.bus.set_faults(Fault.NONE)
            rig.bus.wait(100)

    rig.prepare(*_WRITE_BOUND)
    for fault in (Fault.STALL_READS, Fault.STALL_WRITES):
        in_next_run(rig.bus, partial(pause_often, fault))
        rig.require_traced_match()


def a_run_can_be_stopped_anywhere(rig: Rig) -> None:
    rig.prepare(images=1)
    for kind in (Interruption.ABORT, Interruption.RESET):
        for number, fraction in enumerate(np.linspace(0, 1, 12)):
            rig.bus.set_stalls(number % 2 * 50)
            rig.interrupt(kind, float(fraction))
            require(not rig.status() & ~Status.DONE, f"STATUS is {rig.status()!r} after a {kind.value}")
            rig.require_traced_match()


def a_write_outside_its_region_is_stopped(rig: Rig) -> None:
    """The simulator would report any write that got through."""

    def require_stopped() -> None:
        with must_fail("tried to write outside"):
            rig.predict(rig.vectors.images)
        rig.bus.wait(200)
        require_equal(rig.status(), Status.OUT_OF_BOUNDS, "STATUS")

    def moved(change: dict[str, int], program: list[Instruction]) -> list[Instruction]:
        for now in program:
            if isinstance(now, Store) and now.to_ddr:
                now.transfer = replace(now.transfer, **change)
        return program

    executable = rig.prepare()
    changes: list[dict[str, int]] = [{"region": region} for region in Region if region != Region.OUTPUT]
    changes += [{"offset": executable.untraced.output_bytes}, {"offset": 2**OFFSET_BITS - BEAT_BYTES}]
    for change in changes:
        rig.reload(executable, partial(moved, change))
        require_stopped()

    rig.prepare(*_WRITE_BOUND, images=1)
    spilling = rig.prepare_model(rig.model, rig.vectors.images, replace(rig.config, map_depth=MAP_DEPTHS[0]))
    cut_short = replace(spilling.untraced, scratch_bytes=spilling.untraced.scratch_bytes - ALIGNMENT_BYTES)
    rig.prepare_compiled(rig.model, replace(spilling, untraced=cut_short), rig.vectors)
    require_stopped()
    rig.prepare()
    rig.require_traced_match()


def a_store_with_no_results_times_out(rig: Rig) -> None:
    rig.engine.watchdog_cycles = _SHORT_WATCHDOG
    rig.reload(rig.prepare(), lambda program: [*program[:-1], Store(layer=program[-2].layer), program[-1]])
    with must_fail("time-out in fc2.*hung"):
        rig.predict(rig.vectors.images)


def a_long_batch_follows_a_change_of_model(rig: Rig) -> None:
    """One start command runs them all, and nothing of the model before shows."""
    rig.prepare()
    rig.require_traced_match()
    rig.prepare((1, 2, SMALL_INPUT[2]), [LayerShape("fc", 2)], images=70)
    rig.require_traced_match()
    require_equal(rig.read(Register.IMAGES), 70, "IMAGES")


SCENARIOS = (
    error_responses_stop_the_run,
    a_stalled_bus_times_out_and_drains,
    any_progress_holds_the_watchdog_off,
    a_bus_that_pauses_loses_nothing,
    a_run_can_be_stopped_anywhere,
    a_write_outside_its_region_is_stopped,
    a_store_with_no_results_times_out,
    a_long_batch_follows_a_change_of_model,
)
