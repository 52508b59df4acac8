"""Directed checks of the register map and of the cycle counters."""

from dataclasses import replace

from bitvgg_target.registers import ADDRESS_BITS, ALIGNMENT_BYTES, PROFILE_ENTRIES, Control, Register, Status

from ..backends.protocol import Operation
from ..stimulus.architectures import LayerShape
from .checks import require, require_equal
from .interruptions import in_next_run
from .rig import Rig

_INTERRUPTS = (Register.INTERRUPT_ENABLE, Register.INTERRUPT_PENDING)
_SETTINGS = [register for register in Register if register.access == "RW" and register not in _INTERRUPTS]
_UNALIGNED = (Register.PROGRAM_LENGTH, Register.IMAGES, Register.WATCHDOG, Register.ADDRESS_HIGH)
_ALL_ONES = 2**32 - 1
# A register access from the bench, with the cycles that the engine takes to see it.
_ACCESS_CYCLES = 8


def _settings(rig: Rig) -> dict[str, int]:
    return {register.name: rig.read(register) for register in _SETTINGS}


def settings_keep_what_is_written(rig: Rig) -> None:
    """Addresses and sizes drop their bits below the alignment."""
    rig.bus.set_stalls(40)
    expected = dict.fromkeys(_settings(rig), 0)
    for pattern in (_ALL_ONES, 0x5A5A_5A5A, 0):
        for register in _SETTINGS:
            rig.bus.write(register.offset, pattern)
            expected[register.name] = pattern if register in _UNALIGNED else pattern & -ALIGNMENT_BYTES
            require_equal(_settings(rig), expected, f"the map after a write to {register.name}")


def reset_clears_the_registers(rig: Rig) -> None:
    rig.prepare()
    rig.require_traced_match()
    rig.bus.pulse_reset()
    for register in (*_SETTINGS, Register.STATUS, Register.LAYER, Register.CYCLES_LOW, Register.CYCLES_HIGH):
        require_equal(rig.read(register), 0, f"{register.name} after reset")


def other_addresses_read_zero_and_ignore_writes(rig: Rig) -> None:
    rig.prepare()
    rig.require_traced_match()
    profile = range(Register.PROFILE.offset, Register.PROFILE.offset + 4 * PROFILE_ENTRIES)
    readable = [register for register in Register if "R" in register.access]
    before = [rig.read(register) for register in readable]
    for offset in [*range(0, 0x80, 4), *range(0x80, 2**ADDRESS_BITS, 0x40), profile.stop - 4]:
        register = next((register for register in Register if register.offset == offset), None)
        if register is None or register.access == "R":
            rig.bus.write(offset, _ALL_ONES)
        if register not in readable and offset not in profile:
            require_equal(rig.bus.read(offset), 0, f"address {offset:#x}")
    require_equal([rig.read(register) for register in readable], before, "the map after stray writes")


def narrow_writes_are_ignored(rig: Rig) -> None:
    rig.bus.request(Operation.WRITE_LOW_BYTE, Register.IMAGES.offset, 0xFF)
    rig.bus.request(Operation.WRITE_LOW_BYTE, Register.CONTROL.offset, Control.START)
    rig.bus.wait(_ACCESS_CYCLES)
    require_equal((rig.read(Register.IMAGES), rig.status()), (0, 0), "(IMAGES, STATUS)")


def a_busy_engine_ignores_settings_and_starts(rig: Rig) -> None:
    def meddle(cycles: int) -> None:
        before = _settings(rig)
        for register in _SETTINGS:
            rig.bus.write(register.offset, 0)
        rig.bus.write(Register.CONTROL.offset, Control.START)
        require_equal(_settings(rig), before, "the map in mid-run")

    rig.prepare()
    rig.require_traced_match()
    undisturbed = rig.cycles
    in_next_run(rig.bus, meddle)
    rig.require_traced_match()
    require_equal(rig.cycles, undisturbed, "the cycle count")


def the_cycle_counter_tells_the_time(rig: Rig) -> None:
    def watch(cycles: int) -> None:
        rig.bus.wait(cycles // 2)
        counted = rig.read(Register.CYCLES_LOW)
        require(0 <= counted - cycles // 2 <= _ACCESS_CYCLES, f"{counted} counted after {cycles // 2} cycles")

    rig.prepare()
    in_next_run(rig.bus, watch)
    rig.require_traced_match()
    rig.bus.wait(100)
    require_equal((rig.read(Register.CYCLES_LOW), rig.status()), (rig.cycles, Status.DONE), "the idle engine")


def the_bus_is_quiet_when_a_batch_is_done(rig: Rig) -> None:
    """Nothing is fetched for an image that will never come."""

    def watch(cycles: int) -> None:
        rig.bus.wait(cycles * 9 // 10)
        polls = (rig.status() for _ in range(cycles))
        status = next((status for status in polls if status & Status.DONE), Status(0))
        require_equal(status & ~Status.BUSY, Status.DONE, "STATUS at the end")

    rig.prepare(images=3)
    in_next_run(rig.bus, watch)
    rig.require_traced_match()


def the_profile_counts_only_layers_that_ran(rig: Rig) -> None:
    """A simulator's random power-up state may count one stray cycle before the first reset."""
    rig.prepare()
    rig.require_traced_match()
    unused = rig.engine.layer_totals(PROFILE_ENTRIES)[PROFILE_ENTRIES // 2 :]
    require(sum(unused) <= 1, f"layers that never ran have {sum(unused)} cycles")


def the_profile_gives_each_layer_its_cycles(rig: Rig) -> None:
    """Each layer in turn is by far the longest."""
    wide, narrow, scores = (
        LayerShape("conv", 8 * rig.config.lanes, 8),
        LayerShape("conv", 1),
        LayerShape("fc", 1),
    )
    for longest, (input_shape, shapes) in enumerate(
        (
            ((8, 8, 8 * rig.config.lanes), [narrow, narrow, scores]),
            ((8, 8, 1), [replace(wide, bits=2), wide, LayerShape("pool"), LayerShape("pool"), scores]),
            ((2, 2, 1), [narrow, narrow, LayerShape("fc", 50 * rig.config.lanes)]),
        )
    ):
        rig.prepare(input_shape, shapes, images=1)
        profile = rig.profile(rig.vectors.images[0])
        require_equal(sum(profile.layer_cycles), profile.cycles, "the sum of the layers' cycles")
        require(profile.layer_cycles[longest] > 0.75 * profile.cycles, f"layer {longest} in {profile}")


def cycles_are_as_predicted(rig: Rig) -> None:
    """Within 3%, where the array, the loads, the stores and the instructions in turn set the pace."""
    conv, pool, scores = LayerShape("conv", 2 * rig.config.lanes), LayerShape("pool"), LayerShape("fc", 2)
    for input_shape, shapes in (
        ((16, 16, 3), [conv, conv, pool, scores]),
        ((32, 32, 1), [LayerShape("conv", 1), pool, pool, scores]),
        ((32, 32, 8), [scores]),
        ((1, 2, 4), [LayerShape("fc", 200)]),
        ((1, 2, 4), [*[LayerShape("fc", 4)] * 20, scores]),
    ):
        predicted = rig.prepare(input_shape, shapes, images=1).untraced.cycles
        rig.predict(rig.vectors.images)
        is_close = abs(rig.cycles - predicted) <= 0.03 * rig.cycles
        require(is_close, f"{input_shape} takes {rig.cycles:,} cycles, not the predicted {predicted:,}")


def ddr_can_lie_anywhere(rig: Rig) -> None:
    """Between them, the two windows set every upper address bit."""
    try:
        for address_high in (0x5555_5555, 0xAAAA_AAAA):
            rig.bus.move_ddr(address_high)
            rig.prepare(images=1)
            rig.require_traced_match()
    finally:
        rig.bus.move_ddr(0)


SCENARIOS = (
    settings_keep_what_is_written,
    reset_clears_the_registers,
    other_addresses_read_zero_and_ignore_writes,
    narrow_writes_are_ignored,
    a_busy_engine_ignores_settings_and_starts,
    the_cycle_counter_tells_the_time,
    the_bus_is_quiet_when_a_batch_is_done,
    the_profile_counts_only_layers_that_ran,
    the_profile_gives_each_layer_its_cycles,
    cycles_are_as_predicted,
    ddr_can_lie_anywhere,
)
