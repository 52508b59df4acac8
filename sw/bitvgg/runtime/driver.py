"""Runs an executable on the engine: manages its buffers, and feeds it batches of any size."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array
from bitvgg_target.config import Config
from bitvgg_target.executable import Executable, Program
from bitvgg_target.isa import INSTRUCTION_BYTES
from bitvgg_target.registers import Register, address_high

from .batch import Batch, BatchPart, images_in, input_stride
from .bus import Buffer, Bus
from .engine import Engine
from .errors import OverlayReplacedError

# A batch passes through at most about this much contiguous memory.
BATCH_BYTES = 8 * 2**20
# A long batch runs in parts of the fewest images that take this many cycles: long beside the pause between
# two parts, and short enough that the engine soon has the first, and soon stops after `kill -9`.
PART_CYCLES = 400_000

# Loading the weights reads no image and may write nowhere.
_IMAGE_REGIONS = [
    register for register in Register if register.name.startswith(("INPUT_", "OUTPUT_", "SCRATCH_"))
]

# A board frees a buffer when it is collected, so drivers whose engine may still write are kept here.
_stalled: "set[Driver]" = set()


@dataclass(frozen=True)
class Profile:
    """One untraced image, by the engine's own counter. A pool that runs inside a convolution has 0."""

    cycles: int
    layer_cycles: Sequence[int]


class Driver:
    """One driver serves the board and every simulator. It owns `bus`.

    `cycles` counts the engine's cycles in the latest `run_program`, and `load_cycles` those that
    loading the resident weights took.
    """

    cycles: int = 0
    load_cycles: int = 0

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self._model_buffers = ExitStack()
        self._uploads: dict[bytes, Buffer] = {}
        # By whether they are traced: the buffers, and the number of images that they were last chosen for.
        self._batches: dict[bool, tuple[Batch, int]] = {}
        # What lies behind each array from `lend_inputs`, by the array's id.
        self._lent: dict[int, Buffer] = {}
        self._executable: Executable | None = None
        self._closed = False
        try:
            self.engine = Engine(bus)
        except BaseException:
            bus.close()
            raise

    @property
    def config(self) -> Config:
        return self.engine.identity.config

    @property
    def clock_mhz(self) -> float:
        return self.engine.identity.clock_khz / 1000

    @property
    def executable(self) -> Executable:
        if self._executable is None:
            self._check_open()
            raise BitvggError("no model is loaded")
        return self._executable

    def load_executable(self, executable: Executable) -> None:
        """If this fails, the model before stays in use: it goes back to the engine on the next call."""
        self._check_open()
        self._check_fit(executable)
        self.engine.ensure_idle()
        previous = self._executable
        self._release()
        self._executable = executable
        try:
            self._load_weights()
        except BaseException:
            self._release()
            self._executable = previous
            raise

    def profile(self, image: Array) -> Profile:
        layers = len(self.executable.layer_names)
        # An empty batch reloads the weights if a failed run lost them, so that they are not counted.
        self.run_program(image[None][:0])
        before = self.engine.layer_totals(layers)
        self.run_program(image[None])
        after = self.engine.layer_totals(layers)
        layer_cycles = [(end - start) % 2**32 for start, end in zip(before, after, strict=True)]
        # The cycle that takes the start command belongs to no layer yet.
        layer_cycles[0] += 1
        return Profile(self.cycles, layer_cycles)

    def close(self) -> None:
        if self._closed:
            return
        self._closed, self._executable = True, None
        try:
            with suppress(BitvggError):
                # Memory that the engine may still write to must not go back to the system.
                with suppress(OverlayReplacedError):
                    if not self.engine.reset():
                        return
                self._release()
        finally:
            self.bus.close()

    def lend_inputs(self, count: int) -> Array:
        """Images in memory that the engine reads, which `run_program` need not copy."""
        shape = self.executable.input_shape
        buffer = self.bus.allocate(count * input_stride(shape), engine_writes=False)
        try:
            self._settings(self.executable.untraced, [buffer])
        except BaseException:
            buffer.free()
            raise
        buffer.data[:] = 0
        images = images_in(buffer, shape, count)
        self._lent[id(images)] = buffer
        weakref.finalize(images, _take_back, self._lent, id(images)).atexit = False
        return images

    def run_program(self, images: Array, traced: bool = False) -> list[Array]:
        """The program's results for uint8 `images` of the executable's input shape."""
        executable, count = self._executable or self.executable, len(images)
        program = executable.traced if traced else executable.untraced
        if not (self._uploads and self.engine.is_as_left()):
            self._load_weights()
        self.cycles = 0
        if not count:
            return _room_for(program, 0)
        batch, chosen_for = self._batches.get(traced) or (None, 0)
        if batch is None or chosen_for != count:
            batch = self._batch(program, traced, count)
        address = None
        if lent := self._lent.get(id(images)):
            lent.flush()
            address = lent.address
        if count > batch.capacity:
            return self._run_in_parts(program, batch, images, address)
        part = batch.parts[0]
        part.send(images, address)
        self.cycles = self._run(part.settings, count * program.cycles, executable.layer_names)
        return part.receive()

    def _run_in_parts(
        self, program: Program, batch: Batch, images: Array, address: int | None
    ) -> list[Array]:
        """While the engine runs one part, the CPU takes the results of the last and prepares the next."""
        results, size, names = _room_for(program, len(images)), batch.capacity, self.executable.layer_names
        starts, stride = range(0, len(images), size), input_stride(images.shape[1:])

        def part_at(start: int) -> BatchPart:
            return batch.parts[start // size % len(batch.parts)]

        def exchange(finished: int, coming: int) -> None:
            if finished in starts:
                for result, values in zip(results, part_at(finished).receive(), strict=True):
                    result[finished : finished + size] = values
            if coming in starts:
                lies_at = None if address is None else address + coming * stride
                part_at(coming).send(images[coming : coming + size], lies_at)

        overlaps = len(batch.parts) > 1
        exchange(-1, 0)
        for start in starts:
            part, meanwhile = part_at(start), partial(exchange, start - size, start + size)
            self.cycles += self._run(
                part.settings, part.count * program.cycles, names, meanwhile if overlaps else None
            )
            if not overlaps or start == starts[-1]:
                exchange(start, start + size)
        return results

    def _load_weights(self) -> None:
        """Make the engine idle, with the model's constants in DDR and its resident weights on chip."""
        executable = self.executable
        self.engine.take_over()
        settings = {**self._settings(executable.setup, []), Register.IMAGES.offset: 1}
        settings |= {register.offset: 0 for register in _IMAGE_REGIONS}
        self.load_cycles = self._run(settings, executable.setup.cycles, executable.layer_names)

    def _run(
        self,
        settings: Mapping[int, int],
        expected_cycles: int,
        layer_names: Sequence[str],
        meanwhile: Callable[[], None] | None = None,
    ) -> int:
        try:
            return self.engine.run(settings, expected_cycles, layer_names, meanwhile)
        finally:
            if self.engine.may_be_busy:
                _stalled.add(self)

    def _settings(self, program: Program, buffers: Sequence[Buffer]) -> dict[int, int]:
        """Where the program and the constants lie. They and the run's other `buffers` must share a window."""
        constants, code = self._uploaded(self.executable.constants), self._uploaded(program.code)
        extents = [(buffer.address, len(buffer.data)) for buffer in (constants, code, *buffers)]
        return {
            Register.PROGRAM_ADDRESS.offset: code.address,
            Register.PROGRAM_LENGTH.offset: len(program.code) // INSTRUCTION_BYTES,
            Register.CONSTANTS_ADDRESS.offset: constants.address,
            Register.ADDRESS_HIGH.offset: address_high(extents),
        }

    def _uploaded(self, data: bytes) -> Buffer:
        if data not in self._uploads:
            buffer = self.bus.allocate(len(data), engine_writes=False)
            self._model_buffers.callback(buffer.free)
            buffer.data[:] = np.frombuffer(data, np.uint8)
            buffer.flush()
            self._uploads[data] = buffer
        return self._uploads[data]

    def _batch(self, program: Program, traced: bool, images: int) -> Batch:
        """Buffers are flushed whole, so ones far too large are replaced as well as ones too small."""
        shape = self.executable.input_shape
        room = BATCH_BYTES // 2 // (input_stride(shape) + program.output_bytes)
        capacity = max(1, min(images, room, -(-PART_CYCLES // program.cycles)))
        parts = 1 if images == capacity else 2
        batch, _ = self._batches.pop(traced, (None, 0))
        if batch and not (capacity <= batch.capacity <= 4 * capacity and parts <= len(batch.parts)):
            batch.free()
            batch = None
        while batch is None:
            try:
                self._uploaded(program.code)
                batch = Batch(self.bus, program, shape, capacity, parts, partial(self._settings, program))
            except BitvggError:
                # Contiguous memory is scarce and fragments: make room, then settle for less.
                if self._batches:
                    self._free_batches()
                elif capacity > 1:
                    capacity //= 2
                elif parts > 1:
                    parts = 1
                else:
                    raise
        self._batches[traced] = batch, images
        return batch

    def _free_batches(self) -> None:
        while self._batches:
            self._batches.popitem()[1][0].free()

    def _release(self) -> None:
        self._uploads.clear()
        self._model_buffers.close()
        self._free_batches()
        _stalled.discard(self)

    def _check_open(self) -> None:
        if self._closed:
            raise BitvggError("this back end is closed")

    def _check_fit(self, executable: Executable) -> None:
        if executable.config != self.config:
            raise BitvggError(
                f"the model was compiled for the {executable.config.name} engine, not for {self.config.name}"
            )


def _room_for(program: Program, images: int) -> list[Array]:
    return [np.empty((images, *result.shape), result.dtype) for result in program.results]


def _take_back(lent: dict[int, Buffer], key: int) -> None:
    lent.pop(key).free()
