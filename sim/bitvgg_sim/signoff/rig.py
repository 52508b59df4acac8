"""The driver on a simulator, with the steps that cases and scenarios share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bitvgg.backends.accelerator import Accelerator
from bitvgg.compiler import compile_model
from bitvgg_golden import Model, Vectors, make_vectors
from bitvgg_golden.maps import Array, Shape
from bitvgg_target.config import Config
from bitvgg_target.executable import Executable
from bitvgg_target.isa import Instruction, decode, encode
from bitvgg_target.registers import Register, Status

from ..backends.protocol import Fault
from ..backends.simulated_bus import SimulatedBus
from ..stimulus.architectures import LayerShape, random_model
from ..stimulus.graph_builder import random_images
from .checks import must_fail, require
from .interruptions import Interruption, in_next_run

# Starts a simulator with a seed for its initial state and its stalls.
StartBus = Callable[[int], SimulatedBus]

SMALL_INPUT = (7, 6, 3)
SMALL_NETWORK = (
    LayerShape("conv", 11, bits=2),
    LayerShape("pool"),
    LayerShape("conv", 9, bits=8, padding=0),
    LayerShape("fc", 12, bits=4),
    LayerShape("fc", 3),
)
# An interruption this close to the end may find the run finished.
_MARGIN_CYCLES = 100


class Rig(Accelerator):
    bus: SimulatedBus
    vectors: Vectors

    def prepare(
        self, input_shape: Shape = SMALL_INPUT, shapes: Sequence[LayerShape] = SMALL_NETWORK, images: int = 2
    ) -> Executable:
        """Load a random model of that architecture, with vectors of noise."""
        noise = random_images(input_shape, images, np.random.default_rng(0))
        return self.prepare_model(random_model(input_shape, shapes), noise)

    def prepare_model(self, model: Model, images: Array, planned_for: Config | None = None) -> Executable:
        """`planned_for` is the engine's configuration with less RAM."""
        executable = compile_model(model, planned_for or self.config)
        self.prepare_compiled(model, executable, make_vectors(model, images))
        return executable

    def prepare_compiled(self, model: Model, executable: Executable, vectors: Vectors) -> None:
        self.load_compiled(model, replace(executable, config=self.config))
        self.vectors = vectors

    def reload(self, executable: Executable, edit: Callable[[list[Instruction]], list[Instruction]]) -> None:
        """Load it again, with an edit to its untraced program."""
        program = replace(executable.untraced, code=encode(edit(decode(executable.untraced.code))))
        self.prepare_compiled(self.model, replace(executable, untraced=program), self.vectors)

    def require_match(self) -> None:
        """Every layer of a traced run, and the outputs of an untraced one."""
        self.require_traced_match()
        outputs = [output.source - 1 for output in self.model.results]
        self._require_layers(outputs, self.run_program(self.vectors.images), "untraced")

    def require_traced_match(self) -> None:
        """One run only, for when something has been arranged to happen in it."""
        self._require_layers(range(len(self.model.layers)), self.trace(self.vectors.images), "traced")

    def _require_layers(self, layers: Sequence[int], results: Sequence[Array], run: str) -> None:
        for layer, result in zip(layers, results, strict=True):
            is_equal = np.array_equal(result, self.vectors.outputs[layer])
            require(is_equal, f"{self.model.layer_names[layer]} of the {run} run differs from the vectors")

    def interrupt(self, kind: Interruption, fraction: float) -> None:
        """Spoil a run, that far into its first image."""
        images = self.vectors.images

        def wait_and_strike(cycles: int) -> None:
            self.bus.wait(int(fraction * max(cycles // len(images) - _MARGIN_CYCLES, 0)))
            kind.strike(self.bus)

        in_next_run(self.bus, wait_and_strike)
        with must_fail(kind.message):
            self.trace(images)
        self.bus.set_faults(Fault.NONE)

    def read(self, register: Register) -> int:
        return self.bus.read(register.offset)

    def status(self) -> Status:
        return Status(self.read(Register.STATUS))
