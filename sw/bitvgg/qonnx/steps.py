"""The graph's operations on single values, as functions of (channels, n) arrays.

Given float32, a step rounds as qonnx's executor does. Given float64, it works in float64.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto
from qonnx.custom_op.general.bipolar_quant import binary_quant
from qonnx.custom_op.general.intquant import int_quant, max_int, min_int, resolve_rounding_mode

from bitvgg_golden.model import Array

from .nodes import attributes, refusal

# Turns a constant that broadcasts against the node's input into one value per channel, (channels, 1).
PerChannel = Callable[[Array], Array]


@dataclass(frozen=True)
class Step:
    """A monotone function; `sign` is negative in the channels where it falls.

    A quantizer of up to 8 bits lists its `levels`: every value that it can give.
    """

    node: NodeProto
    apply: Callable[[Array], Array]
    sign: Array | int = 1
    affine: bool = False
    levels: Array | None = None


def run_steps(steps: Sequence[Step], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step in steps:
            values = step.apply(values)
    return values


def falling(steps: Sequence[Step], channels: int) -> Array:
    """The channels in which `steps` turn a greater value into a smaller one."""
    sign = np.ones((channels, 1))
    for step in steps:
        sign = sign * step.sign
    return sign[:, 0] < 0


def times(node: NodeProto, factor: Array) -> Step:
    return Step(node, lambda values: values * factor, np.sign(factor), affine=True)


def plus(node: NodeProto, term: Array) -> Step:
    return Step(node, lambda values: values + term, affine=True)


def read_steps(
    node: NodeProto, inputs: Sequence[Array | None], per_channel: PerChannel, rank: int
) -> list[Step]:
    """`inputs` holds the node's constants, and None for its data and for what it leaves out."""
    constants = [value for value in inputs if value is not None]
    data_first = inputs[0] is None
    if not data_first and node.op_type not in ("Add", "Mul", "Sub"):
        raise refusal(node, "the data must be its first input")

    def along_channels(vector: Array) -> Array:
        return per_channel(vector.reshape(-1, *[1] * (rank - 2)))

    match node.op_type:
        case "Add":
            return [plus(node, per_channel(constants[0]))]
        case "Mul":
            return [times(node, per_channel(constants[0]))]
        case "Sub" if data_first:
            return [plus(node, -per_channel(constants[0]))]
        case "Sub":
            return [times(node, -np.ones(1, np.float32)), plus(node, per_channel(constants[0]))]
        case "Neg":
            return [times(node, -np.ones(1, np.float32))]
        case "Div":
            divisor = _nonzero(node, per_channel(constants[0]))
            return [Step(node, lambda values: values / divisor, np.sign(divisor), affine=True)]
        case "BatchNormalization":
            return _batch_norm(node, *map(along_channels, constants))
        case "Relu":
            return [Step(node, lambda values: np.maximum(values, 0))]
        case "Clip":
            return [_clip(node, *inputs[1:])]
        case "BipolarQuant":
            scale = per_channel(constants[0])
            levels = scale * np.array([-1.0, 1.0])
            return [Step(node, lambda values: binary_quant(values, scale), np.sign(scale), levels=levels)]
        case "Quant" | "IntQuant":
            return [_quant(node, per_channel(constants[0]), per_channel(constants[1]), constants[2])]
        case "MultiThreshold":
            return [_thresholds(node, constants[0][along_channels(np.arange(len(constants[0])))[:, 0]])]
    raise refusal(node, "the engine cannot apply this operation to activations")


def _nonzero(node: NodeProto, divisor: Array) -> Array:
    if not divisor.all():
        raise refusal(node, "it divides by zero")
    return divisor


def _batch_norm(node: NodeProto, gain: Array, bias: Array, mean: Array, variance: Array) -> list[Step]:
    options = attributes(node)
    if options.get("training_mode"):
        raise refusal(node, "it is in training mode; export the network in evaluation mode")
    spread = variance + np.float32(options.get("epsilon", 1e-5))
    if not (spread > 0).all():
        raise refusal(node, "its variance is not positive")
    # ONNX Runtime's order of operations.
    factor = np.reciprocal(np.sqrt(spread)) * gain
    return [times(node, factor), plus(node, bias - mean * factor)]


def _clip(node: NodeProto, low: Array | None = None, high: Array | None = None) -> Step:
    options = attributes(node)
    least = options.get("min", -np.inf) if low is None else low.item()
    most = options.get("max", np.inf) if high is None else high.item()
    return Step(node, lambda values: np.minimum(np.maximum(values, least), most))


def _quant(node: NodeProto, scale: Array, zero_point: Array, width: Array) -> Step:
    options, bits = attributes(node), width.item()
    signed, narrow = options["signed"], options["narrow"]
    rounding = options.get("rounding_mode", b"ROUND").decode()
    resolve_rounding_mode(rounding)
    _nonzero(node, scale)
    if bits not in range(1, 33):
        raise refusal(node, f"its width of {bits:g} bits is not a whole number from 1 to 32")
    levels = None
    if signed and bits == 1:
        levels = (np.array([-1.0, 1.0]) - zero_point) * scale
    elif bits <= 8:
        whole = np.arange(min_int(signed, narrow, bits), max_int(signed, narrow, bits) + 1, dtype=np.float64)
        levels = (whole - zero_point) * scale
    return Step(
        node,
        lambda values: int_quant(values, scale, zero_point, np.float32(bits), signed, narrow, rounding),
        levels=levels,
    )


def _thresholds(node: NodeProto, thresholds: Array) -> Step:
    options = attributes(node)
    if options.get("data_layout", b"") not in (b"", b"NC", b"NCHW"):
        raise refusal(node, "its data layout must be NCHW")
    scale, bias = options.get("out_scale", 1.0), options.get("out_bias", 0.0)
    ordered = np.sort(thresholds, axis=1)

    def apply(values: Array) -> Array:
        counts = [np.searchsorted(row, part, "right") for row, part in zip(ordered, values, strict=True)]
        return np.array(counts, values.dtype) * scale + bias

    return Step(
        node, apply, int(np.sign(scale)), levels=np.arange(ordered.shape[1] + 1.0)[None] * scale + bias
    )
