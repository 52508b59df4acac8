"""The engine behind its registers: who it is, running a program, and recovering from a failed run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bitvgg_golden import BitvggError
from bitvgg_target.config import Config, sized_config
from bitvgg_target.isa import ENGINE_VERSION
from bitvgg_target.registers import IDENTITY, WINDOW_BYTES, Control, Register, Status

from .bus import Bus
from .errors import HardwareError

# Far longer than any DDR refresh or arbitration: 0.5 ms at 100 MHz.
WATCHDOG_CYCLES = 50_000
# A run that makes progress but takes this many times its prediction will never end.
SLOWDOWN_LIMIT = 50
RESET_POLLS = 16
SHORTEST_WAIT = 64
# A clock may be one part in this many above its design's, since "100 MHz" is 99.999 on some boards.
CLOCK_TOLERANCE = 1000

# Plain numbers, since Python's enums cost the ARM more than the accesses do.
_CONTROL, _STATUS, _WATCHDOG = Register.CONTROL.offset, Register.STATUS.offset, Register.WATCHDOG.offset
_CYCLES_LOW, _CYCLES_HIGH = Register.CYCLES_LOW.offset, Register.CYCLES_HIGH.offset
_CONSTANTS_ADDRESS = Register.CONSTANTS_ADDRESS.offset
_START, _BUSY, _DONE = int(Control.START), int(Status.BUSY), int(Status.DONE)
_FAULTS = int(Status.READ_ERROR | Status.WRITE_ERROR | Status.OUT_OF_BOUNDS | Status.TIMED_OUT)


@dataclass(frozen=True)
class Identity:
    config: Config
    clock_khz: int


class Engine:
    """`may_be_busy` holds from a start command until the engine is next seen idle."""

    # Written to the engine with the first run, and after any that failed.
    watchdog_cycles = WATCHDOG_CYCLES

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.may_be_busy = False
        self.identity = self._identify()
        # The settings of the last run, if that ended well and nothing has disturbed the engine since.
        self._held: Mapping[int, int] = {}

    def is_as_left(self) -> bool:
        """Whether it is idle after a good run, and has not been reset, reloaded or given another model."""
        read, held = self.bus.read, self._held
        if held and not read(_STATUS) & _BUSY:
            address = held[_CONSTANTS_ADDRESS] % WINDOW_BYTES
            # A reset clears both, and zero may be the address.
            if read(_CONSTANTS_ADDRESS) == address and (address or read(_WATCHDOG)):
                return True
        self._held = {}
        return False

    def take_over(self) -> None:
        """Make it idle, and trust nothing that it holds."""
        self._held = {}
        self.ensure_idle()
        if self._identify().config != self.identity.config:
            raise HardwareError("another bitstream has been loaded since; open the back end again")

    def run(
        self,
        settings: Mapping[int, int],
        expected_cycles: int,
        layer_names: Sequence[str],
        meanwhile: Callable[[], None] | None = None,
    ) -> int:
        """Run a program on the idle engine, and return its cycles. On any failure the engine is reset first.

        `settings` has each register by its offset. It is kept, to write only what differs the next time.
        """
        bus, held = self.bus, self._held
        self._held = {}
        if not held:
            bus.write(_WATCHDOG, self.watchdog_cycles)
        if settings is not held:
            for offset, value in settings.items():
                if held.get(offset) != value:
                    bus.write(offset, value % WINDOW_BYTES)
        self.may_be_busy = True
        try:
            bus.write(_CONTROL, _START)
            elapsed = 0
            if meanwhile:
                meanwhile()
                elapsed = min(bus.read(_CYCLES_LOW), expected_cycles)
            bus.wait(expected_cycles - elapsed)
            status = bus.read(_STATUS)
            if status & _BUSY:
                status = self._poll(status, expected_cycles)
        except BaseException:
            # The caller may free the buffers next. A bus that has failed as well must not hide the cause.
            with suppress(BitvggError):
                self.reset()
            raise
        if status & (_BUSY | _DONE | _FAULTS) != _DONE:
            raise self._failure(Status(status), layer_names)
        self.may_be_busy, self._held = False, settings
        return bus.read(_CYCLES_HIGH) << 32 | bus.read(_CYCLES_LOW)

    def ensure_idle(self) -> None:
        if not self.reset():
            raise HardwareError(f"the engine cannot start: {_stalled_bus(self._status())} of an earlier run")

    def reset(self) -> bool:
        """Stop any run. False if DDR has not finished the bursts in flight, which are never abandoned."""
        if not self._status() & Status.BUSY:
            return True
        self.bus.write(Register.CONTROL.offset, int(Control.ABORT))
        for _ in range(RESET_POLLS):
            self.bus.wait(self.watchdog_cycles // RESET_POLLS)
            if not self._status() & Status.BUSY:
                return True
        return False

    def layer_totals(self, layers: int) -> list[int]:
        """The cycles, modulo 2^32, that all runs so far have spent in each layer."""
        return [self.bus.read(Register.PROFILE.offset + 4 * layer) for layer in range(layers)]

    def _poll(self, status: int, expected_cycles: int) -> int:
        """The status at the end of a run that is late."""
        waited, limit = expected_cycles, SLOWDOWN_LIMIT * expected_cycles + 2 * self.watchdog_cycles
        while status & _BUSY and not status & _FAULTS and waited <= limit:
            pause = max((waited - expected_cycles) // 4, SHORTEST_WAIT)
            self.bus.wait(pause)
            waited += pause
            status = self.bus.read(_STATUS)
        return status

    def _failure(self, status: Status, layer_names: Sequence[str]) -> HardwareError:
        layer = self._read(Register.LAYER)
        name = layer_names[layer] if layer < len(layer_names) else f"layer {layer}"
        recovery = (
            "the engine was reset" if self.reset() else "the reset waits for the bus to finish its bursts"
        )
        return HardwareError(f"{_cause(status, name, self.watchdog_cycles)}; {recovery}")

    def _identify(self) -> Identity:
        identity = self._read(Register.IDENTITY)
        if identity != IDENTITY:
            raise BitvggError(
                f"wrong bitstream: its identity is {identity:#010x}, not bitvgg's {IDENTITY:#010x}"
            )
        version = self._read(Register.VERSION)
        if version != ENGINE_VERSION:
            raise BitvggError(
                f"wrong bitstream: it holds engine version {version}, and this driver needs {ENGINE_VERSION};"
                " rebuild it with `make bitstream`"
            )
        sizes = tuple(map(self._read, (Register.LANES, Register.MAP_DEPTH, Register.WEIGHT_DEPTH)))
        try:
            config = sized_config(*sizes)
        except BitvggError as error:
            raise BitvggError(f"wrong bitstream: {error}") from error
        built_for, running_at = self._read(Register.CLOCK_KHZ), self.bus.clock_khz()
        if running_at is not None and running_at > built_for + built_for // CLOCK_TOLERANCE:
            raise BitvggError(
                f"the fabric clock is {running_at / 1000:g} MHz, above the {built_for / 1000:g} MHz"
                " that the bitstream was built for"
            )
        return Identity(config, running_at or built_for)

    def _status(self) -> Status:
        status = Status(self._read(Register.STATUS))
        self.may_be_busy = bool(status & Status.BUSY)
        return status

    def _read(self, register: Register) -> int:
        return self.bus.read(register.offset)


def _stalled_bus(status: Status) -> str:
    waiting = {"reads": Status.READS_PENDING, "writes": Status.WRITES_PENDING}
    kinds = " and ".join(kind for kind, flag in waiting.items() if status & flag)
    return f"the bus has stalled on the {kinds or 'bursts'}"


def _cause(status: Status, layer: str, watchdog_cycles: int) -> str:
    if status & (Status.READ_ERROR | Status.WRITE_ERROR):
        return f"bus error in {layer}: DDR refused a {'read' if status & Status.READ_ERROR else 'write'}"
    if status & Status.OUT_OF_BOUNDS:
        return f"{layer} tried to write outside its buffer, and was stopped"
    if status & Status.TIMED_OUT:
        stalled = status & (Status.READS_PENDING | Status.WRITES_PENDING)
        reason = _stalled_bus(status) if stalled else "the design has hung"
        return f"time-out in {layer}: no progress for {watchdog_cycles:,} cycles, {reason}"
    if status & Status.BUSY:
        return f"time-out in {layer}: the run has taken {SLOWDOWN_LIMIT} times its predicted cycles"
    return f"the run stopped in {layer}: something else reset the engine"
