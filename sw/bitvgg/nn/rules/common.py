"""The table of rules, and what they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.builder import Builder
from ...lowering.inputs import RealInput
from ...lowering.registry import Readers
from ...lowering.tensors import Tensor

Operand = Tensor | torch.Tensor | float
# Tracing runs two samples, so that an operation across the batch shows.
SAMPLES = 2


@dataclass(frozen=True)
class TracedCall:
    """PyTorch's `function` has given `result`. The module may take `real_input`, in place of pixels."""

    builder: Builder
    function: Callable[..., Any]
    result: Any
    real_input: RealInput

    @property
    def label(self) -> str:
        return self.builder.label

    @property
    def sides(self) -> Sequence[int]:
        """The result's sizes after its channels."""
        return self.result.shape[2:]


@dataclass(frozen=True)
class Traced:
    """What a module gives if it ends here is `logits`. There is no `tensor` if it can only end here."""

    tensor: Tensor | None
    logits: Tensor
    has_labels: bool = False


# By the operation's name, without underscores at its ends.
rule: Readers[Callable[..., Tensor | Traced | Sequence[Tensor]]] = Readers()


def as_array(constant: Operand | None) -> Array:
    rules.CONSTANT_WEIGHTS.check(not isinstance(constant, Tensor))
    if isinstance(constant, torch.Tensor):
        return constant.detach().cpu().double().numpy()
    return np.asarray(constant, np.float64)


def per_channel(x: Tensor, constant: Array) -> Array:
    rules.FINITE.check(np.isfinite(constant).all())
    sizes = (1, *x.places.shape)
    rules.CHANNEL_CONSTANTS.check(np.broadcast_shapes(constant.shape, sizes) == sizes)
    return x.per_channel(constant)


def along_channels(x: Tensor, constant: Array) -> Array:
    """For one value for each place on dimension 1."""
    return per_channel(x, constant.reshape(-1, *[1] * (x.places.ndim - 1)))


def own_axes(x: Tensor, dims: Any) -> list[int]:
    """Among the axes after the batch."""
    axes = [dim % (x.places.ndim + 1) - 1 for dim in np.ravel(() if dims is None else dims).tolist()]
    rules.ONE_SAMPLE.check(axes and min(axes) >= 0)
    return axes
