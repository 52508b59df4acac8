"""The quantizers of QONNX, with qonnx's own arithmetic, and those of int8 ONNX."""

import numpy as np
from qonnx.custom_op.general.bipolar_quant import binary_quant
from qonnx.custom_op.general.intquant import int_quant, max_int, min_int, resolve_rounding_mode
from qonnx.custom_op.general.trunc import trunc_v1, trunc_v2

from bitvgg_golden.maps import Array

from ....lowering.grid import TOP_CODE
from ....lowering.refusals import Refusal
from ....lowering.rules import Family
from ....lowering.steps import Step, plus, run_steps, times
from ....lowering.tensors import Sum, Tensor
from .call import Call, reads

# The other modes mirror their steps at zero, which puts a kink in the line.
_EVEN_ROUNDINGS = ("ROUND", "HALF_EVEN", "FLOOR", "CEIL")


@reads(Family.QUANTIZER, "BipolarQuant")
def _bipolar(call: Call) -> Tensor:
    scale = call.per_channel(call.constant(1))
    levels = scale * np.array([-1.0, 1.0])
    return call.data.then(
        Step(call.label, lambda values: binary_quant(values, scale), np.sign(scale), levels=levels)
    )


@reads(Family.QUANTIZER, "Quant IntQuant")
def _quant(call: Call) -> Tensor:
    scale, zero, bits = call.divisor(1), call.per_channel(call.constant(2)), _width(call, 3)
    signed, narrow, rounding = call.options["signed"], call.options["narrow"], _rounding(call, "ROUND")
    whole = np.array([-1.0, 1.0]) if signed and bits == 1 else _integers(signed, narrow, bits)
    return call.data.then(
        Step(
            call.label,
            lambda values: int_quant(values, scale, zero, bits, signed, narrow, rounding),
            levels=None if whole is None else (whole - zero) * scale,
            even=rounding in _EVEN_ROUNDINGS,
        )
    )


@reads(Family.QUANTIZER, "Trunc")
def _truncate(call: Call) -> Tensor:
    """Brevitas's average pool ends in this. Its first version has no output scale, and does not clamp."""
    data, scale, zero = call.data, call.divisor(1), call.per_channel(call.constant(2))
    wide, bits, rounding = _width(call, 3), _width(call, len(call.operands) - 1), _rounding(call, "FLOOR")
    second = len(call.operands) == 6
    unit = call.divisor(4) if second else scale
    signed, narrow = call.options.get("signed", 1), call.options.get("narrow", 0)

    def apply(values: Array) -> Array:
        if second:
            return trunc_v2(values, scale, zero, wide, narrow, signed, unit, bits, rounding)
        return trunc_v1(values, scale, zero, wide, bits, rounding)

    # Its levels are those that its input reaches.
    known = data.levels()
    if known is None and isinstance(data.origin, Sum):
        known = run_steps(data.steps, data.origin.values(np.column_stack(data.origin.reach)))
    levels = None
    if known is not None:
        ends = apply(known) / unit
        low, high = ends.min(axis=1, keepdims=True), ends.max(axis=1, keepdims=True)
        if (span := np.rint(high - low).max()) <= TOP_CODE:
            levels = np.minimum(low + np.arange(span + 1), high) * unit
    return data.then(Step(call.label, apply, levels=levels, even=rounding in _EVEN_ROUNDINGS))


@reads(Family.QUANTIZER, "MultiThreshold")
def _thresholds(call: Call) -> Tensor:
    table, scale, bias = (
        call.constant(1),
        call.options.get("out_scale", 1.0),
        call.options.get("out_bias", 0.0),
    )
    axis = (call.options.get("data_layout") or "NC").index("C")
    ordered = np.sort(table[call.per_channel(np.arange(len(table)), axis)[:, 0]], axis=1)

    def apply(values: Array) -> Array:
        counts = [np.searchsorted(row, part, "right") for row, part in zip(ordered, values, strict=True)]
        return np.array(counts, values.dtype) * scale + bias

    levels = np.arange(table.shape[1] + 1.0)[None] * scale + bias if table.shape[1] <= TOP_CODE else None
    return call.data.then(Step(call.label, apply, int(np.sign(scale)), levels=levels, even=False))


@reads(Family.QUANTIZER, "QuantizeLinear")
def _quantize(call: Call) -> Tensor:
    if call.dtype not in (np.int8, np.uint8):
        raise Refusal(
            "", f"it quantizes to {call.dtype}", "quantize the activations to int8 or uint8", is_limit=True
        )
    scale, zero = _scale_and_zero(call)
    least, most = np.iinfo(call.dtype).min, np.iinfo(call.dtype).max
    return call.data.then(
        Step(
            call.label,
            lambda values: (np.rint(values / scale) + zero).clip(least, most),
            np.sign(scale),
            levels=np.arange(least, most + 1.0)[None],
        )
    )


@reads(Family.QUANTIZER, "DequantizeLinear")
def _dequantize(call: Call) -> Tensor:
    scale, zero = _scale_and_zero(call)
    return call.data.then(plus(call.label, -zero), times(call.label, scale))


def _scale_and_zero(call: Call) -> tuple[Array, Array]:
    axis, zero = call.options.get("axis", 1), call.optional(2)
    return call.divisor(1, axis), call.per_channel(np.array(0 if zero is None else zero, np.float32), axis)


def _width(call: Call, index: int) -> Array:
    bits = call.constant(index).item()
    if bits not in range(1, 33):
        raise Refusal("", f"its width is {bits:g} bits", "round a learned width to a whole number up to 8")
    return np.array(bits, np.float32)


def _rounding(call: Call, default: str) -> str:
    mode: str = call.options.get("rounding_mode", default).upper()
    resolve_rounding_mode(mode)
    return mode


def _integers(signed: bool, narrow: bool, bits: Array) -> Array | None:
    if bits > 8:
        return None
    return np.arange(min_int(signed, narrow, bits), max_int(signed, narrow, bits) + 1, dtype=np.float64)
