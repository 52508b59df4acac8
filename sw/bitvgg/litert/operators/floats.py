"""Arithmetic and functions of one value in a float graph. Its other operators share the int8 readers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.operations.arithmetic import combined, curved, multiplied, summed
from ...lowering.operations.arranging import flat, whole
from ...lowering.registry import Readers
from ...lowering.rules import Family
from ...lowering.steps import Step, clamp, over, plus, times
from ...lowering.tensors import Tensor
from ...outputs import sigmoid
from .call import OperatorCall

reads_floats: Readers[Callable[[OperatorCall], Tensor]] = Readers()


def _gelu(x: Array, options: Any) -> Array:
    if getattr(options, "approximate", False):
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


_CURVES: dict[str, Callable[[Array, Any], Array]] = {
    "ABS": lambda x, _: np.abs(x),
    "ELU": lambda x, _: np.where(x < 0, np.expm1(x), x),
    "EXP": lambda x, _: np.exp(x),
    "GELU": _gelu,
    "HARD_SWISH": lambda x, _: x * (x + 3).clip(0, 6) / 6,
    "LEAKY_RELU": lambda x, options: np.where(x < 0, x * options.alpha, x),
    "LOGISTIC": lambda x, _: sigmoid(x),
    "TANH": lambda x, _: np.tanh(x),
}


@reads_floats(Family.FUNCTION, " ".join(_CURVES))
def _curve(call: OperatorCall) -> Tensor:
    function = _CURVES[call.operator.kind]
    return curved(call.builder, call.tensor(), lambda x: function(x, call.options), rises=False)


@reads_floats(Family.FUNCTION, "PRELU")
def _parametric_relu(call: OperatorCall) -> Tensor:
    data, slope = _with_constant(call)
    return curved(call.builder, data, lambda x: np.where(x < 0, x * slope, x), rises=False)


@reads_floats(Family.FUNCTION, "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1")
def _relu(call: OperatorCall) -> Tensor:
    return call.activated(call.tensor(), call.operator.kind)


@reads_floats(Family.ARITHMETIC, "ADD SUB")
def _add(call: OperatorCall) -> Tensor:
    signs, label = [1, -1 if call.operator.kind == "SUB" else 1], call.builder.label
    if not _has_constant(call):
        return call.activated(summed(call.builder, _pair(call), signs))
    (data, term), (own, other) = _with_constant(call), signs[:: -1 if call.inputs[0].is_constant else 1]
    return call.activated(data.then(times(label, np.array(float(own))), plus(label, other * term)))


@reads_floats(Family.ARITHMETIC, "MUL")
def _multiply(call: OperatorCall) -> Tensor:
    if not _has_constant(call):
        pair = _pair(call)
        return call.activated(combined(call.builder, pair, np.multiply) or multiplied(call.builder, pair))
    data, factor = _with_constant(call)
    return call.activated(data.then(times(call.builder.label, factor)))


@reads_floats(Family.ARITHMETIC, "DIV")
def _divide(call: OperatorCall) -> Tensor:
    rules.CONSTANT_DIVISOR.check(call.inputs[1].is_constant)
    data, divisor = _with_constant(call)
    rules.FINITE.check(divisor.all())
    return call.activated(data.then(over(call.builder.label, divisor)))


@reads_floats(Family.FUNCTION, "MAXIMUM MINIMUM")
def _extreme(call: OperatorCall) -> Tensor:
    is_maximum, label = call.operator.kind == "MAXIMUM", call.builder.label
    pick = np.maximum if is_maximum else np.minimum
    if not _has_constant(call):
        if not (table := combined(call.builder, _pair(call), pick)):
            raise rules.ONE_ARGUMENT.refusal()
        return table
    data, bound = _with_constant(call)
    if np.ptp(bound):
        return data.then(Step(label, lambda values: pick(values, bound)))
    return data.then(clamp(label, bound.item(0)) if is_maximum else clamp(label, high=bound.item(0)))


@reads_floats(Family.LAYOUT, "CAST")
def _cast(call: OperatorCall) -> Tensor:
    return call.tensor()


def _has_constant(call: OperatorCall) -> bool:
    return any(stored.is_constant for stored in call.inputs)


def _pair(call: OperatorCall) -> list[Tensor]:
    return [call.tensor(0), call.tensor(1)]


def _with_constant(call: OperatorCall) -> tuple[Tensor, Array]:
    """The operand that varies, and the other's value in each of its channels."""
    index = int(call.inputs[1].is_constant)
    data, values = whole(call.builder, call.tensor(1 - index)), call.constant(index).astype(np.float64)
    rules.FINITE.check(np.isfinite(values).all())
    rules.CHANNEL_CONSTANTS.check(data.places.size == call.output.size)
    if 1 < values.size == data.places.size == data.places.shape[-1] != data.channels:
        data = flat(call.builder, data)
    data = data.viewed(data.places.reshape(call.output.shape))
    return data, data.per_channel(values)
