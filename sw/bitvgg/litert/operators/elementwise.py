"""Arithmetic, and functions of one value."""

from __future__ import annotations

import numpy as np

from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.operations.arithmetic import multiplied
from ...lowering.operations.arranging import flat, whole
from ...lowering.rounding.integer import Kernel, follows_table, rescaled, rounded, share_one_map, tabled
from ...lowering.rounding.pairs import added, greatest
from ...lowering.rules import Family
from ...lowering.tensors import Tensor
from ..addition import addition
from ..arithmetic import FixedPoint
from .call import EVERY_CODE, OperatorCall, reads, scaled

CURVES = "ABS ELU EXP GELU HARD_SWISH LEAKY_RELU LOGISTIC PRELU RELU_0_TO_1 TANH"


@reads(Family.ARITHMETIC, "ADD SUB")
def _add(call: OperatorCall) -> Tensor:
    scales, zeros = zip(*((one.scale, one.zero_code) for one in (*call.inputs, call.output)), strict=True)
    kernel = addition(scales, zeros, -1 if call.operator.kind == "SUB" else 1, call.clamp())
    if (constant := _constant_index(call)) is None:
        pair = _pair(call)
        if any(map(follows_table, pair)) and share_one_map(call.builder, pair):
            return tabled(call.builder, pair, kernel)
        return added(call.builder, pair, kernel)
    data, constants = _with_constant(call, constant)
    slope = kernel.slopes[1 - constant]
    sign = int(np.sign(slope))

    def codes(sums: Array) -> Array:
        return kernel(*(sums * sign, constants)[:: 1 if constant else -1])

    return rescaled(call.builder, data, sign, Kernel(codes, kernel.clamp, abs(slope)))


@reads(Family.ARITHMETIC, "MUL")
def _multiply(call: OperatorCall) -> Tensor:
    first, second = call.inputs
    scaling, zero = FixedPoint.of(first.scale * second.scale / call.output.scale), call.output.zero_code
    if (constant := _constant_index(call)) is not None:
        data, codes = _with_constant(call, constant)
        factors = codes[:, 0] - call.inputs[constant].zero_code
        offset = -call.inputs[1 - constant].zero_code * factors
        return rescaled(call.builder, data, factors, scaled(scaling, offset, zero, call.clamp()))
    pair, kernel = _pair(call), scaled(scaling, 0, zero, call.clamp())
    if share_one_map(call.builder, pair):
        return tabled(
            call.builder, pair, lambda a, b: kernel.codes((a - first.zero_code) * (b - second.zero_code))
        )
    return rounded(call.builder, multiplied(call.builder, pair, (first.zero_code, second.zero_code)), kernel)


@reads(Family.FUNCTION, "MAXIMUM MINIMUM")
def _extreme(call: OperatorCall) -> Tensor:
    """The kernel compares the bytes themselves."""
    sign, pick = (1, np.maximum) if call.operator.kind == "MAXIMUM" else (-1, np.minimum)
    if (constant := _constant_index(call)) is not None:
        data, bounds = _with_constant(call, constant)
        return tabled(call.builder, [data], lambda codes: pick(codes, bounds))
    pair = _pair(call)
    return (
        tabled(call.builder, pair, pick)
        if share_one_map(call.builder, pair)
        else greatest(call.builder, pair, sign)
    )


@reads(Family.FUNCTION, CURVES)
def _curve(call: OperatorCall) -> Tensor:
    data, rows = _with_constant(call, 1) if call.inputs[1:] else (whole(call.builder, call.tensor()), 0)
    table = call.table(call.operator)
    return tabled(call.builder, [data], lambda codes: table[rows, codes])


@reads(Family.QUANTIZER, "QUANTIZE")
@reads(Family.FUNCTION, "RELU RELU6 RELU_N1_TO_1")
def _rescale(call: OperatorCall) -> Tensor:
    source, output, kind = call.inputs[0], call.output, call.operator.kind
    ratio, clamp = source.scale / output.scale, EVERY_CODE if kind == "QUANTIZE" else call.clamp(kind)
    if (ratio, source.zero_code, clamp) == (1, output.zero_code, EVERY_CODE):
        return call.tensor()
    kernel = scaled(FixedPoint.of(ratio), -source.zero_code, output.zero_code, clamp)
    return rescaled(call.builder, whole(call.builder, call.tensor()), 1, kernel)


def _constant_index(call: OperatorCall) -> int | None:
    return next((index for index in (1, 0) if call.inputs[index].is_constant), None)


def _pair(call: OperatorCall) -> list[Tensor]:
    return [whole(call.builder, call.tensor(index)) for index in (0, 1)]


def _with_constant(call: OperatorCall, index: int) -> tuple[Tensor, Array]:
    """The other operand, and that constant's code in each of its channels."""
    data, codes = whole(call.builder, call.tensor(1 - index)), call.constant_codes(index)
    rules.CHANNEL_CONSTANTS.check(data.places.size == call.output.size)
    if 1 < codes.size == data.places.size == data.places.shape[-1] != data.channels:
        data = flat(call.builder, data)
    data = data.viewed(data.places.reshape(call.output.shape))
    return data, data.per_channel(codes)
