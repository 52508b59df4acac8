"""The operators whose every value comes from the same place in their sources."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..errors import require
from ..layer import Layer, Summing
from ..maps import ACTIVATION_BITS, Array, MapType, Shape, as_map, is_integer
from ..requantizer import Reach, Requantizer
from ..weights import weighted_reach


@dataclass(frozen=True, eq=False)
class Add(Summing):
    """The sum of maps of one shape, each times its row of the integer `factors`: (sources, channels).

    With one source it only requantizes.
    """

    kind = "add"
    takes_many = True
    factors: Array
    requantizer: Requantizer
    bits: int
    top_code: int | None = None

    def shape(self, *inputs: MapType) -> Shape:
        shapes, factors = [source.shape for source in inputs], self.factors
        require(len(set(shapes)) == 1, f"its inputs differ in shape: {shapes}")
        wanted = (len(inputs), inputs[0].channels)
        require(
            factors.shape == wanted
            and factors.dtype.kind == "i"
            and -(2**31) < factors.min() <= factors.max() < 2**31,
            f"its factors must be 32-bit integers of shape {wanted}",
        )
        return shapes[0]

    def reach(self, *inputs: MapType) -> Reach:
        return weighted_reach(self.factors.T * np.array([source.top_code for source in inputs], np.int64), 1)

    def sums(self, *codes: Array) -> Array:
        terms = (part * factors.astype(np.int64) for part, factors in zip(codes, self.factors, strict=True))
        return reduce(np.add, terms)


@dataclass(frozen=True, eq=False)
class Multiply(Summing):
    """The product of two maps, each less its own code in `zeros`.

    The second may have one row, one column or one channel, which then serves all of the first's. A vector is
    one pixel, so it holds a value for each channel.
    """

    kind = "mul"
    takes_many = True
    zeros: tuple[int, int]
    requantizer: Requantizer
    bits: int
    top_code: int | None = None

    def shape(self, *inputs: MapType) -> Shape:
        require(len(inputs) == len(self.zeros) == 2, "it needs two sources, and a zero for each")
        for zero, source in zip(self.zeros, inputs, strict=True):
            require(is_integer(zero) and 0 <= zero <= source.top_code, f"{zero} is no {source.bits}-bit code")
        first, second = (source.shape for source in inputs)
        require(
            all(theirs in (1, ours) for ours, theirs in zip(as_map(first), as_map(second), strict=True)),
            f"its second input, of shape {second}, does not spread over its first, of shape {first}",
        )
        return first

    def reach(self, *inputs: MapType) -> Reach:
        first, second = (
            np.array([0, source.top_code], np.int64) - zero
            for zero, source in zip(self.zeros, inputs, strict=True)
        )
        corners = np.outer(first, second)
        return np.full(inputs[0].channels, corners.min()), np.full(inputs[0].channels, corners.max())

    def sums(self, *codes: Array) -> Array:
        first, second = (
            part.astype(np.int64).reshape(len(part), *as_map(part.shape[1:])) - zero
            for zero, part in zip(self.zeros, codes, strict=True)
        )
        return (first * second).reshape(codes[0].shape)


@dataclass(frozen=True, eq=False)
class Table(Layer):
    """Any function of one code: `table[channel, code]`, of `bits` bits. One row may serve every channel."""

    kind = "table"
    table: Array
    bits: int = 8

    def output(self, *inputs: MapType) -> MapType:
        source, table, bits = inputs[0], self.table, self.bits
        require(is_integer(bits) and bits in ACTIVATION_BITS, f"{bits} bits; use one of {ACTIVATION_BITS}")
        entries = source.top_code + 1
        require(
            table.dtype == np.uint8
            and table.shape in ((1, entries), (source.channels, entries))
            and table.max() < 2**bits,
            f"its table must be uint8 of shape (1 or {source.channels}, {entries}), with {bits}-bit codes",
        )
        return MapType(source.shape, int(bits))

    def run(self, *codes: Array) -> Array:
        rows, entries = self.table.shape
        return self.table.ravel().take(codes[0] + entries * np.arange(rows, dtype=np.intp))
