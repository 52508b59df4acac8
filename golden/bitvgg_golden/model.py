"""The integer network. Maps are (height, width, channels) arrays of unsigned codes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .errors import BitvggError

Array = NDArray[Any]
Shape = tuple[int, ...]

ACTIVATION_BITS = (1, 2, 4, 8)
SCORE_BITS = 32
MAX_SHIFT = 62


@dataclass(frozen=True, eq=False)
class Requantizer:
    """One integer map per channel: `(accumulator * multiplier + addend) >> shift`, rounding down."""

    multiplier: Array
    addend: Array
    shift: Array


@dataclass(frozen=True, eq=False)
class Conv:
    """Stride-1 correlation with ±1 `weights` of shape (out, k, k, in), then requantisation to `bits`.

    The input gets a border `padding` wide that holds `pad_code`. Results are clamped to `top_code`,
    which is by default the greatest code of `bits` bits.
    """

    kind: ClassVar[str] = "conv"
    weights: Array
    requantizer: Requantizer
    bits: int
    padding: int = 0
    pad_code: int = 0
    top_code: int | None = None


@dataclass(frozen=True, eq=False)
class Pool:
    """2×2 pooling that drops an odd last row or column. `minimum` marks channels that take the least."""

    kind: ClassVar[str] = "pool"
    minimum: Array


@dataclass(frozen=True, eq=False)
class Dense:
    """A fully connected layer with ±1 `weights` of shape (out, in), over the input flattened channel fastest.

    The last layer has `bits=SCORE_BITS`: its results are signed and not clamped.
    """

    kind: ClassVar[str] = "fc"
    weights: Array
    requantizer: Requantizer
    bits: int
    top_code: int | None = None


Layer = Conv | Pool | Dense


@dataclass(frozen=True, eq=False)
class Model:
    """A sequential network on raw 8-bit pixels. Construction checks that it is well formed.

    `input_table[channel, pixel]` is the input code, of `input_bits` bits. A score times `score_scale` is the
    logit that training saw. `preprocessing` says how a photograph becomes the input.
    """

    input_shape: Shape
    input_table: Array
    input_bits: int
    layers: Sequence[Layer]
    class_names: Sequence[str]
    score_scale: float = 1.0
    preprocessing: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_shape", tuple(int(size) for size in self.input_shape))
        object.__setattr__(self, "layers", tuple(self.layers))
        object.__setattr__(self, "class_names", tuple(self.class_names))
        _check_model(self)

    @property
    def layer_names(self) -> list[str]:
        return layer_names([layer.kind for layer in self.layers])

    @property
    def shapes(self) -> list[Shape]:
        """The input's shape, then each layer's output shape."""
        shapes = [self.input_shape]
        for layer in self.layers:
            shapes.append(_output_shape(layer, shapes[-1]))
        return shapes

    @property
    def bits(self) -> list[int]:
        """The input's bits, then each layer's output bits."""
        bits = [self.input_bits]
        for layer in self.layers:
            bits.append(bits[-1] if isinstance(layer, Pool) else layer.bits)
        return bits


def layer_names(kinds: Sequence[str]) -> list[str]:
    """Number the layers within their kind: conv1, conv2, pool1, …"""
    seen: Counter[str] = Counter()
    names = []
    for kind in kinds:
        seen[kind] += 1
        names.append(f"{kind}{seen[kind]}")
    return names


def identity_table(channels: int) -> Array:
    """The input table that passes 8-bit pixels through."""
    return np.tile(np.arange(256, dtype=np.uint8), (channels, 1))


def accumulator_reach(weights: Array, input_bits: int) -> tuple[Array, Array]:
    """The least and the greatest accumulator that each output channel can reach."""
    rows = weights.reshape(len(weights), -1)
    positive = (rows > 0).sum(axis=1, dtype=np.int64)
    top_code = 2**input_bits - 1
    return (positive - rows.shape[1]) * top_code, positive * top_code


def _output_shape(layer: Layer, shape: Shape) -> Shape:
    if isinstance(layer, Dense):
        return (len(layer.weights),)
    height, width, channels = shape
    if isinstance(layer, Pool):
        return (height // 2, width // 2, channels)
    growth = 2 * layer.padding - layer.weights.shape[1] + 1
    return (height + growth, width + growth, len(layer.weights))


def _require(holds: object, where: str, problem: str) -> None:
    if not holds:
        raise BitvggError(f"{where}: {problem}")


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer)


def _check_model(model: Model) -> None:
    shape, bits, table = model.input_shape, model.input_bits, model.input_table
    _require(len(shape) == 3 and min(shape) > 0, "input", f"shape {shape} is not (height, width, channels)")
    _require(_is_integer(bits) and bits in ACTIVATION_BITS, "input", f"{bits} bits; use 1, 2, 4 or 8")
    _require(
        table.shape == (shape[2], 256) and table.dtype == np.uint8 and table.max() < 2**bits,
        "input",
        f"the table must be uint8 of shape ({shape[2]}, 256), with codes of {bits} bits",
    )
    _require(
        model.layers and isinstance(model.layers[-1], Dense), "model", "must end in a fully connected layer"
    )
    for index, (name, layer) in enumerate(zip(model.layer_names, model.layers, strict=True)):
        _check_shapes(name, layer, shape, bits)
        shape = _output_shape(layer, shape)
        _require(min(shape) > 0, name, f"its input is too small: the output would be {shape}")
        if not isinstance(layer, Pool):
            _check_arithmetic(name, layer, bits, last=index == len(model.layers) - 1)
            bits = layer.bits
    names = model.class_names
    _require(len(names) == shape[0], "model", f"{len(names)} class names for {shape[0]} scores")
    _require(all(isinstance(name, str) for name in names), "model", "class names must be text")
    _require(0 < model.score_scale < math.inf, "model", "the score scale must be positive")
    _require(isinstance(model.preprocessing, dict), "model", "preprocessing must be a dictionary")


def _check_shapes(name: str, layer: Layer, shape: Shape, bits: int) -> None:
    if isinstance(layer, Dense):
        inputs = math.prod(shape)
        _require(layer.weights.shape[1:] == (inputs,), name, f"weights must have shape (out, {inputs})")
        return
    _require(len(shape) == 3, name, "cannot follow a fully connected layer")
    if isinstance(layer, Pool):
        flags = layer.minimum
        _require(flags.shape == shape[2:] and flags.dtype == bool, name, f"needs {shape[2]} boolean flags")
        return
    found = layer.weights.shape
    _require(
        len(found) == 4 and found[1] == found[2] > 0 and found[3] == shape[2],
        name,
        f"weights have shape {found}, not (out, k, k, {shape[2]})",
    )
    _require(_is_integer(layer.padding) and layer.padding >= 0, name, f"bad padding {layer.padding}")
    _require(
        _is_integer(layer.pad_code) and 0 <= layer.pad_code < 2**bits,
        name,
        f"pad code {layer.pad_code} is not a {bits}-bit code",
    )


def _check_arithmetic(name: str, layer: Conv | Dense, input_bits: int, last: bool) -> None:
    allowed = (SCORE_BITS,) if last else ACTIVATION_BITS
    _require(
        _is_integer(layer.bits) and layer.bits in allowed, name, f"{layer.bits} bits; use one of {allowed}"
    )
    top = layer.top_code
    _require(
        top is None or (not last and _is_integer(top) and 0 < top < 2**layer.bits),
        name,
        f"top code {top} is not a positive {layer.bits}-bit code",
    )
    _require((np.abs(layer.weights) == 1).all(), name, "every weight must be +1 or -1")
    terms = (layer.requantizer.multiplier, layer.requantizer.addend, layer.requantizer.shift)
    _require(
        all(term.shape == (len(layer.weights),) and term.dtype.kind == "i" for term in terms),
        name,
        "the requantizer needs one signed integer multiplier, addend and shift per channel",
    )
    # Python integers, so that the check on overflow cannot overflow.
    multiplier, addend, shift = (term.astype(object) for term in terms)
    _require(min(shift) >= 0 and max(shift) <= MAX_SHIFT, name, f"shifts must lie in 0…{MAX_SHIFT}")
    for extreme in accumulator_reach(layer.weights, input_bits):
        product = extreme.astype(object) * multiplier
        _require(max(abs(product) + abs(addend)) < 2**63, name, "the requantizer can overflow 64 bits")
        if last:
            scores = (product + addend) >> shift
            _require(min(scores) >= -(2**31) and max(scores) < 2**31, name, "a score can overflow 32 bits")
