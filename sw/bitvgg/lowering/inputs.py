"""From a source's input to the codes that the first layer reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden import Add, Table
from bitvgg_golden.maps import Array, MapType, Shape
from bitvgg_golden.model import identity_table

from . import rules
from .builder import Builder
from .coding import resampled
from .grid import TOP_CODE, Grid, bits_for, find_grid, one_row_if_alike, plain_grid
from .refusals import Refusal
from .rounding.float64 import code_range
from .stairs import find_steps
from .steps import FAR, ClampedLine, Step, as_line, falling, run_steps
from .tensors import Coded, GraphInput, Node, Tensor, channels_first, channels_last


def input_places(shape: Shape, sizes: Shape, is_channels_first: bool) -> Array:
    return (channels_first if is_channels_first else channels_last)(shape).reshape(sizes)


def coded_input(builder: Builder, shape: Shape, places: Array, spacing: float = 1) -> Tensor:
    """An input of bytes, each of which is worth `spacing`."""
    return Tensor(
        Coded(builder.input(MapType(shape, 8)), Grid.even(shape[-1], spacing=spacing)), shape, places
    )


@dataclass
class RealInput:
    """An input of real numbers, which its source quantizes. `table` then gives the code of each byte.

    A value's code is the number of `thresholds` that it reaches. There are none if a lookup makes the codes
    rise and fall, and the table then takes pixels, for which the source must be given `pixel_values`.
    """

    builder: Builder
    shape: Shape
    pixel_values: Array | None = None
    table: Array | None = None
    thresholds: Array | None = None

    def tensor(self, places: Array, levels: Array | None = None) -> Tensor:
        """If only the (channels, 256) `levels` can come, they need no quantizer."""
        tensor = Tensor(GraphInput(self._code), self.shape, places)
        if levels is None:
            return tensor
        ordered = np.sort(levels, axis=1)
        middles = (ordered[:, 1:] + ordered[:, :-1].astype(np.float64)) / 2

        def nearest(values: Array) -> Array:
            indices = np.array([np.searchsorted(*pair) for pair in zip(middles, values, strict=True)])
            return np.take_along_axis(ordered, indices, axis=1).astype(values.dtype)

        return tensor.then(Step(self.builder.label, nearest, levels=ordered.astype(np.float64)))

    def quantized(self, tensor: Tensor, levels: ClampedLine, grid: Grid) -> Tensor:
        """As `float64.quantized`, for the input itself."""
        line = as_line(tensor.steps, ClampedLine(np.ones((tensor.channels, 1))))
        line = line and line.then(levels)
        codes = code_range(line) if line else None
        if not (
            line and codes and np.all(np.greater(line.slope, 0)) and self.table is None and not tensor.border
        ):
            raise rules.QUANTIZED_INPUT.refusal()
        every = np.arange(1, codes[-1] + 1)
        self.thresholds = np.where(every <= codes[0], -math.inf, (every - line.intercept) / line.slope)
        self.table = identity_table(tensor.channels).clip(max=codes[-1])
        node = self.builder.input(MapType(self.shape, bits_for(codes[-1])))
        own = grid.for_each(tensor.channels, codes[-1])
        return tensor.restarted(resampled(self.builder, Coded(node, own), tensor))

    def _code(self, tensor: Tensor, padding: Array | None) -> Coded:
        return self.builder.once((tensor.origin, *tensor.steps), lambda: self._first_codes(tensor, padding))

    def _first_codes(self, tensor: Tensor, padding: Array | None) -> Coded:
        """They rise with the input, so that thresholds give them."""
        steps, levels = tensor.steps, tensor.levels()
        quantizer = next((step.label for step in reversed(steps) if step.levels is not None), "")
        is_monotone = all(step.is_monotone for step in steps)
        falls = falling(steps, tensor.channels) & is_monotone
        found = None if levels is None else _grid(levels, None if falls.any() else padding)
        if levels is None or not found or self.table is not None:
            raise rules.QUANTIZED_INPUT.refusal(quantizer)
        grid = found.flipped(falls)

        def codes(values: Array) -> Array:
            return grid.codes(run_steps(steps, values))

        if is_monotone:
            self.thresholds = float32_thresholds(codes, tensor.channels, grid.top_code)
            self.table = identity_table(tensor.channels).clip(0, grid.top_code)
        elif self.pixel_values is None:
            raise Refusal(quantizer, "an input that is looked up must be a picture", "give its --scale")
        else:
            self.table = codes(self.pixel_values.astype(np.float32)).clip(0, grid.top_code).astype(np.uint8)
        frozen_by = "" if np.ptp(levels, axis=1).any() else quantizer
        return Coded(self.builder.input(MapType(self.shape, grid.bits(padding)), frozen_by), grid)


def float32_thresholds(codes: Callable[[Array], Array], channels: int, top_code: int) -> Array:
    """The least float32 that reaches each code. Positive floats have the order of their bit patterns."""

    def floats(ranks: Array) -> Array:
        return np.copysign(np.abs(ranks).astype(np.int32).view(np.float32), ranks).astype(np.float32)

    far = np.full(channels, np.float32(FAR).view(np.int32), np.int64)
    _, ranks = find_steps(lambda ranks: codes(floats(ranks)), (-far, far), top_code)
    return one_row_if_alike(np.select([ranks <= -far[0], ranks > far[0]], [-np.inf, np.inf], floats(ranks)))


def with_input_table(nodes: Sequence[Node], outputs: Sequence[Node]) -> tuple[Sequence[Node], Array, Array]:
    """A quantizer that alone reads the pixels becomes the model's input table, and costs no cycles.

    Gives the maps that are left, the table, and the thresholds for a value that is rounded to a pixel.
    """
    pixels, first, *rest = nodes
    table, top = identity_table(pixels.type.channels), TOP_CODE
    is_alone = first not in outputs and not any(pixels in node.sources for node in rest)
    if is_alone and isinstance(first.layer, Add | Table) and len(first.sources) == 1:
        codes = np.ascontiguousarray(first.layer.run(table.T).T)
        if (codes[:, 1:] >= codes[:, :-1]).all():
            top = first.layer.code_range[1] if isinstance(first.layer, Add) else first.type.top_code
            nodes, table = nodes[1:], codes
    below = (table[:, None] < np.arange(1, top + 1)[:, None]).sum(axis=2)
    steps = np.select([below == 0, below > TOP_CODE], [-math.inf, math.inf], below - 0.5)
    return nodes, table, one_row_if_alike(steps)


def _grid(levels: Array, padding: Array | None) -> Grid | None:
    return plain_grid(levels, padding) or find_grid(levels, padding) or find_grid(levels)
