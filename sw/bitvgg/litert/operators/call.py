"""An operator with its operands, as its reader gets it. Every value is a code: the byte less its least."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.builder import Builder
from ...lowering.registry import Readers
from ...lowering.rounding.integer import Kernel
from ...lowering.steps import clamp
from ...lowering.tensors import Tensor
from ..arithmetic import Scaling, round_away
from ..graph import Operator, StoredTensor, names_of

EVERY_CODE = range(256)
_ACTIVATIONS = names_of(schema.ActivationFunctionType)
_BOUNDS = {
    "NONE": (-np.inf, np.inf),
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_0_TO_1": (0, 1),
    "RELU_N1_TO_1": (-1, 1),
}


@dataclass(frozen=True)
class OperatorCall:
    """`known` has the tensors made so far. `table` gives what LiteRT makes of each code, for a curve."""

    builder: Builder
    operator: Operator
    known: Mapping[StoredTensor, Tensor]
    table: Callable[[Operator], Array]

    @property
    def inputs(self) -> Sequence[StoredTensor]:
        return self.operator.inputs

    @property
    def output(self) -> StoredTensor:
        return self.operator.output

    @property
    def options(self) -> Any:
        return self.operator.options

    @property
    def is_float(self) -> bool:
        return self.builder.calibrator is not None

    def tensor(self, index: int = 0) -> Tensor:
        stored = self.inputs[index]
        require(not stored.is_constant, "its input is a constant; convert again, which folds it")
        require(stored in self.known, "nothing before it makes its input; the file is damaged")
        return self.known[stored]

    def constant(self, index: int) -> Array:
        if (data := self.inputs[index].data) is None:
            raise rules.CONSTANT_WEIGHTS.refusal()
        return data

    def constant_codes(self, index: int) -> Array:
        values = self.constant(index)
        return values if self.is_float else values.astype(np.int64) - self.inputs[index].least

    def clamp(self, activation: str | None = None) -> range:
        """The codes that an `activation` leaves. By default it is the fused one."""
        steps = np.array(self._bounds(activation), np.float32) / np.float32(self.output.scale)
        bottom, top = (round_away(steps.clip(-256, 256)) + self.output.zero_code).clip(0, 255)
        return range(int(bottom), int(top) + 1)

    def activated(self, tensor: Tensor, activation: str | None = None) -> Tensor:
        """The same for floats."""
        low, high = self._bounds(activation)
        return tensor if low == -np.inf else tensor.then(clamp(self.builder.label, low, high))

    def _bounds(self, activation: str | None) -> tuple[float, float]:
        number = getattr(self.options, "fusedActivationFunction", 0)
        activation = activation or _ACTIVATIONS.get(number, str(number))
        require(activation in _BOUNDS, f"it has the activation {activation}; use ReLU or ReLU6")
        return _BOUNDS[activation]


def scaled(scaling: Scaling, offset: Any, zero: int, clamp: range) -> Kernel:
    """`scaling(sum + offset) + zero`, within `clamp`."""
    offset = np.ravel(offset)

    def codes(sums: Array) -> Array:
        return (scaling(sums + offset[:, None]) + zero).clip(clamp[0], clamp[-1])

    return Kernel(codes, clamp, np.ravel(scaling.slope), -offset, np.ravel(scaling.drop))


reads: Readers[Callable[[OperatorCall], Tensor | Sequence[Tensor]]] = Readers()
