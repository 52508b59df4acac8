"""The operators that move codes and change none."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..errors import require
from ..layer import Layer
from ..maps import Array, MapType, Shape, is_integer, require_pixels
from ..window import Sides, each_side


@dataclass(frozen=True, eq=False)
class Concat(Layer):
    """Its sources one after another, along an `axis` of their shapes: by default the channels."""

    kind = "concat"
    takes_many = True
    axis: int = -1

    def output(self, *inputs: MapType) -> MapType:
        shapes, rank = [source.shape for source in inputs], len(inputs[0].shape)
        require(is_integer(self.axis) and -rank <= self.axis < rank, f"it has no axis {self.axis}")
        axis = self.axis % rank
        sizes = [shape[:axis] + shape[axis + 1 :] for shape in shapes]
        require(len(set(sizes)) == 1, f"its inputs differ in size: {sizes}")
        joined = (*sizes[0][:axis], sum(shape[axis] for shape in shapes), *sizes[0][axis:])
        return MapType(joined, max(source.bits for source in inputs))

    def run(self, *codes: Array) -> Array:
        return np.concatenate(codes, axis=self.axis + (self.axis >= 0))


@dataclass(frozen=True, eq=False)
class Slice(Layer):
    """On each axis of its source's shape, every `steps`th place from `starts` and below `stops`."""

    kind = "slice"
    starts: Shape
    stops: Shape
    steps: Sides = 1

    @property
    def ranges(self) -> list[range]:
        rank = len(self.starts)
        starts, stops = each_side(self.starts, rank, 0, "starts"), each_side(self.stops, rank, 1, "stops")
        return list(map(range, starts, stops, each_side(self.steps, rank, 1, "steps")))

    def output(self, *inputs: MapType) -> MapType:
        shape, ranges = inputs[0].shape, self.ranges
        require(
            len(ranges) == len(shape)
            and all(kept.start < kept.stop <= size for kept, size in zip(ranges, shape, strict=True)),
            f"from {self.starts} to {self.stops} is no part of its input, of shape {shape}",
        )
        return MapType(tuple(map(len, ranges)), inputs[0].bits)

    def run(self, *codes: Array) -> Array:
        return codes[0][(slice(None), *(slice(kept.start, kept.stop, kept.step) for kept in self.ranges))]


@dataclass(frozen=True, eq=False)
class Upsample(Layer):
    """Each pixel repeated `factor` times, down and across."""

    kind = "upsample"
    factor: Sides = 2

    @property
    def factors(self) -> Shape:
        return each_side(self.factor, 2, 1, "factor")

    def output(self, *inputs: MapType) -> MapType:
        (height, width, channels), (down, across) = require_pixels(inputs[0].shape), self.factors
        return MapType((height * down, width * across, channels), inputs[0].bits)

    def run(self, *codes: Array) -> Array:
        return codes[0].repeat(self.factors[0], axis=1).repeat(self.factors[1], axis=2)


@dataclass(frozen=True, eq=False)
class DepthToSpace(Layer):
    """Each pixel's channels dealt out to a block of pixels, `factor` down and across.

    They lie in the order of the block's rows, its columns, and then the output's channels.
    """

    kind = "depth_to_space"
    factor: Sides = 2

    @property
    def factors(self) -> Shape:
        return each_side(self.factor, 2, 1, "factor")

    def output(self, *inputs: MapType) -> MapType:
        (height, width, channels), (down, across) = require_pixels(inputs[0].shape), self.factors
        require(channels % (down * across) == 0, f"{channels} channels do not fill {down}×{across} pixels")
        return MapType((height * down, width * across, channels // (down * across)), inputs[0].bits)

    def run(self, *codes: Array) -> Array:
        (count, height, width, channels), (down, across) = codes[0].shape, self.factors
        blocks = codes[0].reshape(count, height, width, down, across, channels // (down * across))
        return blocks.swapaxes(2, 3).reshape(count, height * down, width * across, blocks.shape[-1])


@dataclass(frozen=True, eq=False)
class Reshape(Layer):
    """The same codes in the same order, as a map or a vector of another `shape`."""

    kind = "reshape"
    shape: Shape

    def output(self, *inputs: MapType) -> MapType:
        shape, size = each_side(self.shape, len(self.shape), 1, "shape"), math.prod(inputs[0].shape)
        require(
            len(shape) in (1, 3) and math.prod(shape) == size,
            f"{shape} is no map or vector of {size} values",
        )
        return MapType(shape, inputs[0].bits)

    def run(self, *codes: Array) -> Array:
        return codes[0].reshape(len(codes[0]), *self.shape)
