"""Runs a model on the engine: compiles it, manages its buffers, and feeds it batches of any size."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.model import Array
from bitvgg_golden.reference import check_images
from bitvgg_hls.config import Config
from bitvgg_hls.registers import ALIGNMENT_BYTES, Register

from ..compiler.assembler import encode
from ..compiler.program import CompiledModel, Program
from ..compiler.timing import predict_timing
from .backend import Backend
from .bus import Buffer, Bus
from .engine import Engine

# One start command takes as many images as fit in this much contiguous memory.
BATCH_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Profile:
    """One untraced image, by the engine's own counter. A pool that runs inside a convolution has 0."""

    cycles: int
    layer_cycles: Sequence[int]


@dataclass(frozen=True)
class _LoadedProgram:
    program: Program
    code: Buffer
    expected_cycles: int


class Accelerator(Backend):
    """The back end for the board and for every simulator. It owns `bus`.

    `cycles` counts the engine's cycles in the latest `predict` or `trace`, and `load_cycles` those that
    loading the resident weights took.
    """

    cycles: int = 0
    load_cycles: int = 0

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self._model_buffers = ExitStack()
        self._batch_buffers: dict[str, Buffer] = {}
        self._programs: dict[str, _LoadedProgram] = {}
        self._compiled: CompiledModel | None = None
        self._weights_loaded = self._closed = False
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

    def load(self, model: Model) -> None:
        self.load_compiled(CompiledModel(model, self.config))

    def load_compiled(self, compiled: CompiledModel) -> None:
        self._check_open()
        # Encoding can refuse a model, and must do so while the old one is still whole.
        constants = compiled.constants
        self.engine.ensure_idle()
        self._release()
        self._constants = self._upload(constants)
        self.model, self._compiled = compiled.model, compiled
        self._load_weights()

    def predict(self, images: Array) -> Array:
        return self._run("untraced", images)[-1]

    def trace(self, images: Array) -> list[Array]:
        return self._run("traced", images)

    def profile(self, image: Array) -> Profile:
        self.predict(image[None])
        layer_cycles, previous = [0] * len(self.model.layers), 0
        for stage in self._current().stages:
            finished = self.engine.finish_cycle(stage.index)
            layer_cycles[stage.index], previous = (finished - previous) % 2**32, finished
        layer_cycles[-1] += (self.cycles - previous) % 2**32
        return Profile(self.cycles, layer_cycles)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            # Memory that the engine may still write to must not go back to the system.
            if self.engine.reset():
                self._release()
        except BitvggError:
            pass
        finally:
            self.bus.close()

    def _run(self, kind: str, images: Array) -> list[Array]:
        compiled = self._current()
        check_images(self.model, images)
        self.engine.ensure_idle()
        if not self._weights_loaded:
            self._load_weights()
        loaded = self._program(kind)
        program, in_bytes = loaded.program, compiled.input_bytes
        batch = max(1, min(len(images), BATCH_BYTES // (in_bytes + program.output_bytes)))
        empty = compiled.read_outputs(program, np.zeros((0, program.output_bytes), np.uint8))
        results = [np.empty((len(images), *array.shape[1:]), array.dtype) for array in empty]
        self.cycles = 0
        for start in range(0, len(images), batch):
            pixels = compiled.input_layout.pack_pixels(images[start : start + batch])
            count = len(pixels)
            inputs = self._buffer("input", batch * in_bytes, engine_writes=False)
            outputs = self._buffer("output", batch * program.output_bytes, engine_writes=True)
            scratch = self._buffer("scratch", max(program.scratch_bytes, ALIGNMENT_BYTES), engine_writes=True)
            inputs.data[: count * in_bytes].reshape(count, in_bytes)[:, : pixels.shape[1]] = pixels
            inputs.flush()
            self.cycles += self._start(
                loaded,
                count,
                {
                    Register.INPUT_ADDRESS: inputs.address,
                    Register.INPUT_STRIDE: in_bytes,
                    Register.OUTPUT_ADDRESS: outputs.address,
                    Register.OUTPUT_STRIDE: program.output_bytes,
                    Register.SCRATCH_ADDRESS: scratch.address,
                    Register.SCRATCH_SIZE: program.scratch_bytes,
                },
            )
            outputs.invalidate()
            data = np.asarray(outputs.data[: count * program.output_bytes]).reshape(count, -1)
            for result, array in zip(results, compiled.read_outputs(program, data), strict=True):
                result[start : start + count] = array
        return results

    def _load_weights(self) -> None:
        nothing_writable = {Register.OUTPUT_STRIDE: 0, Register.SCRATCH_SIZE: 0}
        self.load_cycles = self._start(self._program("setup"), 1, nothing_writable)

    def _start(self, loaded: _LoadedProgram, images: int, regions: dict[Register, int]) -> int:
        settings = {
            Register.PROGRAM_ADDRESS: loaded.code.address,
            Register.PROGRAM_LENGTH: len(loaded.program.instructions),
            Register.IMAGES: images,
            Register.CONSTANTS_ADDRESS: self._constants.address,
            **regions,
        }
        # After a failed run nothing on chip is trusted.
        self._weights_loaded = False
        cycles = self.engine.run(settings, images * loaded.expected_cycles, self.model.layer_names)
        self._weights_loaded = True
        return cycles

    def _program(self, kind: str) -> _LoadedProgram:
        if kind not in self._programs:
            program: Program = getattr(self._current(), kind)
            code = self._upload(np.frombuffer(encode(program.instructions), np.uint8))
            expected = predict_timing(program.instructions, self.config).cycles
            self._programs[kind] = _LoadedProgram(program, code, expected)
        return self._programs[kind]

    def _upload(self, data: Array) -> Buffer:
        buffer = self.bus.allocate(len(data), engine_writes=False)
        self._model_buffers.callback(buffer.free)
        buffer.data[:] = data
        buffer.flush()
        return buffer

    def _buffer(self, role: str, size: int, engine_writes: bool) -> Buffer:
        """A buffer is flushed whole, so one that is far too large is replaced as well as one too small."""
        if role in self._batch_buffers and not size <= len(self._batch_buffers[role].data) <= 4 * size:
            self._batch_buffers.pop(role).free()
        if role not in self._batch_buffers:
            self._batch_buffers[role] = self.bus.allocate(size, engine_writes=engine_writes)
        return self._batch_buffers[role]

    def _release(self) -> None:
        self._compiled = None
        self._programs.clear()
        self._model_buffers.close()
        while self._batch_buffers:
            self._batch_buffers.popitem()[1].free()

    def _check_open(self) -> None:
        if self._closed:
            raise BitvggError("this back end is closed")

    def _current(self) -> CompiledModel:
        self._check_open()
        if self._compiled is None:
            raise BitvggError("no model is loaded")
        return self._compiled
