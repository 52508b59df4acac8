"""Operations on each element alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.grid import Grid
from ...lowering.operations.arithmetic import combined, curved, multiplied, summed
from ...lowering.operations.arranging import whole
from ...lowering.rounding.float64 import quantized
from ...lowering.rules import Family
from ...lowering.steps import ClampedLine, clamp, plus, times
from ...lowering.tensors import Coded, GraphInput, Tensor
from ..layers import Quantizer
from .common import Operand, Traced, TracedCall, along_channels, as_array, own_axes, per_channel, rule


@rule(Family.QUANTIZER, "Quantizer")
def _quantized(call: TracedCall, x: Tensor, quantizer: Quantizer) -> Tensor:
    levels = ClampedLine(1 / quantizer.step, quantizer.offset, 0, quantizer.top_code)
    grid = Grid.even(1, quantizer.top_code, quantizer.step, quantizer.zero_code)
    if isinstance(x.origin, GraphInput):
        return call.real_input.quantized(x, levels, grid)
    return quantized(call.builder, x, levels, grid)


@rule(Family.ARITHMETIC, "batch_norm")
def _batch_norm(
    call: TracedCall,
    x: Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    require(not training, "it normalises by each batch's statistics; it must track running ones")
    slope = as_array(1 if weight is None else weight) / np.sqrt(as_array(running_var) + eps)
    intercept = as_array(0 if bias is None else bias) - slope * as_array(running_mean)
    return x.then(times(call.label, along_channels(x, slope)), plus(call.label, along_channels(x, intercept)))


@rule(Family.ARITHMETIC, "add")
def _add(call: TracedCall, x: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    if isinstance(x, Tensor) and isinstance(other, Tensor):
        return summed(call.builder, [x, other], [1, alpha])
    if isinstance(x, Tensor):
        return x.then(plus(call.label, per_channel(x, alpha * as_array(other))))
    assert isinstance(other, Tensor)
    return other.then(
        times(call.label, np.array(alpha, float)), plus(call.label, per_channel(other, as_array(x)))
    )


@rule(Family.ARITHMETIC, "sub")
def _sub(call: TracedCall, x: Operand, other: Operand, *, alpha: float = 1) -> Any:
    return _add(call, x, other, alpha=-alpha)


@rule(Family.ARITHMETIC, "rsub")
def _rsub(call: TracedCall, x: Operand, other: Operand) -> Any:
    return _sub(call, other, x)


@rule(Family.ARITHMETIC, "mul neg")
def _mul(call: TracedCall, x: Operand, other: Operand = -1) -> Tensor:
    if isinstance(x, Tensor) and isinstance(other, Tensor):
        return combined(call.builder, [x, other], np.multiply) or multiplied(call.builder, [x, other])
    x, other = (x, other) if isinstance(x, Tensor) else (other, x)
    assert isinstance(x, Tensor)
    return x.then(times(call.label, per_channel(x, as_array(other))))


@rule(Family.ARITHMETIC, "div")
def _div(call: TracedCall, x: Operand, other: Operand) -> Any:
    rules.CONSTANT_DIVISOR.check(not isinstance(other, Tensor))
    return _mul(call, x, 1 / as_array(other))


@rule(Family.FUNCTION, "clamp clip")
def _clamp(call: TracedCall, x: Tensor, min: float | None = None, max: float | None = None) -> Tensor:
    limits = [
        as_array(limit) for limit in (-math.inf if min is None else min, math.inf if max is None else max)
    ]
    require(all(limit.size == 1 for limit in limits), "its limits must be single numbers")
    step, levels = clamp(call.label, *(limit.item() for limit in limits)), x.levels()
    is_idle = (
        isinstance(x.origin, Coded)
        and not x.border
        and levels is not None
        and (step.apply(levels) == levels).all()
    )
    return x if is_idle else x.then(step)


@rule(Family.FUNCTION, "relu")
def _relu(call: TracedCall, x: Tensor, inplace: bool = False) -> Any:
    return _clamp(call, x, 0)


@rule(Family.FUNCTION, "relu6")
def _relu6(call: TracedCall, x: Tensor, inplace: bool = False) -> Any:
    return _clamp(call, x, 0, 6)


@rule(Family.FUNCTION, "hardtanh")
def _hardtanh(
    call: TracedCall, x: Tensor, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Any:
    return _clamp(call, x, min_val, max_val)


@rule(
    Family.FUNCTION,
    "abs celu elu exp gelu hardsigmoid hardswish leaky_relu mish selu silu softplus square tanh",
)
def _curve(call: TracedCall, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
    def apply(values: Array) -> Array:
        return call.function(torch.tensor(values), *arguments, **options).numpy()

    return curved(call.builder, x, apply, rises=False)


@rule(Family.FUNCTION, "prelu")
def _parametric_relu(call: TracedCall, x: Tensor, weight: torch.Tensor) -> Tensor:
    x = whole(call.builder, x)
    slope = along_channels(x, as_array(weight))
    return curved(call.builder, x, lambda values: np.where(values < 0, values * slope, values), rises=False)


@rule(Family.FUNCTION, "sigmoid")
def _sigmoid(call: TracedCall, x: Tensor) -> Traced:
    gate = curved(call.builder, x, lambda values: torch.tensor(values).sigmoid().numpy(), rises=True)
    return Traced(gate, x, has_labels=True)


@rule(Family.OUTPUT, "softmax log_softmax")
def _softmax(call: TracedCall, x: Tensor, dim: int | None = None, *arguments: Any, **options: Any) -> Traced:
    compared = x.places.shape[own_axes(x, 1 if dim is None else dim)[0]]
    require(compared > 1, "it does not compare one input's scores with each other")
    return Traced(None, x)


@rule(Family.LAYOUT, "dropout dropout1d dropout2d alpha_dropout feature_alpha_dropout")
def _dropout(
    call: TracedCall, x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    require(not training or p == 0, "it drops nodes in evaluation too; pass training=self.training")
    return x


@rule(Family.LAYOUT, "contiguous clone detach float double to cpu type_as")
def _unchanged(call: TracedCall, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
    return x
