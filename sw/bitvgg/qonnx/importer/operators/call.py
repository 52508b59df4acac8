"""A node with its operands, as an operator's reader gets it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from onnx import NodeProto

from bitvgg_golden.maps import Array, Shape

from ....lowering import rules
from ....lowering.builder import Builder
from ....lowering.refusals import Refusal
from ....lowering.registry import Readers
from ....lowering.tensors import Tensor
from ...nodes import attributes


@dataclass(frozen=True)
class Call:
    """An operand is a tensor without its batch axis, a constant, or None if it is left out.

    Each output has its `all_sizes`, without the batch, and the first has `dtype`.
    No weights come after a node that `is_last`.
    """

    builder: Builder
    node: NodeProto
    operands: Sequence[Tensor | Array | None]
    all_sizes: Sequence[Shape]
    dtype: np.dtype[Any]
    is_last: bool
    opset: int

    @property
    def label(self) -> str:
        return self.builder.label

    @property
    def sizes(self) -> Shape:
        return self.all_sizes[0]

    @cached_property
    def options(self) -> dict[str, Any]:
        return attributes(self.node)

    @property
    def tensors(self) -> list[Tensor]:
        return [operand for operand in self.operands if isinstance(operand, Tensor)]

    @property
    def data(self) -> Tensor:
        """The first operand, where all others are constants."""
        if len(self.tensors) > 1 or not isinstance(self.operands[0], Tensor):
            raise rules.CONSTANT_WEIGHTS.refusal()
        return self.operands[0]

    def optional(self, index: int, name: str = "") -> Array | None:
        """The constant operand at `index`, or the attribute `name` that older opsets have in its place."""
        operand = self.operands[index] if index < len(self.operands) else None
        if isinstance(operand, Tensor):
            raise rules.CONSTANT_WEIGHTS.refusal()
        return np.array(self.options[name]) if operand is None and name in self.options else operand

    def constant(self, index: int, name: str = "") -> Array:
        value = self.optional(index, name)
        if value is None or not np.isfinite(value).all():
            raise rules.FINITE.refusal()
        return value

    def per_channel(self, constant: Array, axis: int | None = None, tensor: Tensor | None = None) -> Array:
        """As (channels, 1), a constant that broadcasts against the data, or lies along its `axis`."""
        tensor = tensor or self.tensors[0]
        if axis is not None:
            rank = tensor.places.ndim
            constant = constant.reshape(-1, *[1] * (rank - axis % (rank + 1)))
        return tensor.per_channel(constant)

    def divisor(self, index: int, axis: int | None = None) -> Array:
        values = self.per_channel(self.constant(index), axis)
        if not values.all():
            raise Refusal("", "it divides by zero", "check the training for a scale that collapsed")
        return values

    def own_axis(self, axis: int, rank: int | None = None) -> int:
        """Among the data's axes after the batch."""
        axis %= (self.tensors[0].places.ndim if rank is None else rank) + 1
        rules.ONE_SAMPLE.check(axis)
        return axis - 1

    def require_evaluation(self, is_training: object) -> None:
        if is_training:
            raise Refusal("", "it is in training mode", "export the network in evaluation mode")


reads: Readers[Callable[[Call], Tensor | Sequence[Tensor]]] = Readers()
