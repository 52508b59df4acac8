"""How a model's integers stand for the input and the outputs of the network that it was made from."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .errors import require
from .maps import Array, MapType, Shape, is_integer

DTYPES = ("float32", "int8", "uint8")


@dataclass(frozen=True, eq=False)
class Input:
    """One input of the source network has `shape` and `dtype`.

    Its values lie in the order of the model's (height, width, channels), or with the channels first. A
    value's code is the number of its channel's `thresholds` that it reaches: they ascend, and are
    (channels, n) or (1, n). Unless it `is_picture`, the model's input bytes are those codes, not pixels.
    With `channels_reversed`, the network takes BGR where the model takes RGB. An input of bytes may stand for
    the values of a `real_range`.
    """

    shape: Shape
    thresholds: Array
    channels_first: bool = False
    is_picture: bool = True
    dtype: str = "float32"
    channels_reversed: bool = False
    real_range: tuple[float, float] | None = None

    def check(self, source: MapType) -> None:
        steps = self.thresholds
        _check_form(self.shape, math.prod(source.shape), self.dtype)
        require(
            steps.ndim == 2 and len(steps) in (1, source.channels) and steps.shape[1] <= source.top_code,
            f"its thresholds must have shape (1 or {source.channels}, up to {source.top_code})",
        )
        require(
            (steps[:, 1:] >= steps[:, :-1]).all() and not np.isnan(steps).any(), "its thresholds must ascend"
        )
        ends = self.real_range or (0, 1)
        require(len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf, "its real range must ascend")

    def as_maps(self, values: Array, shape: Shape) -> Array:
        """A batch of `values` in the model's order, as that (height, width, channels)."""
        if self.channels_first:
            values = np.moveaxis(values.reshape(len(values), shape[2], *shape[:2]), 1, -1)
        values = values.reshape(len(values), *shape)
        return values[..., ::-1] if self.channels_reversed else values

    def codes(self, values: Array, shape: Shape) -> Array:
        """A batch of `values` as codes of that (height, width, channels)."""
        values = self.as_maps(values, shape)
        codes = np.empty(values.shape, np.uint8)
        for channel in range(shape[2]):
            steps = self.thresholds[channel % len(self.thresholds)]
            codes[..., channel] = np.searchsorted(steps, values[..., channel], side="right")
        return codes


@dataclass(frozen=True, eq=False)
class Output:
    """Map number `source` is an output. The source network's value is `(code - zero) * scale`, as `dtype`.

    That has `shape`, by default the map's own, and may have its channels first. It leaves out the channels
    before `first_channel`: a lone logit is kept behind a constant zero, so that the best score is the class.
    With `even_odds`, each channel is a label of its own, whose logit is zero at that code.
    """

    source: int
    name: str = "output"
    scale: float = 1.0
    zero: float = 0.0
    dtype: str = "float32"
    shape: Shape | None = None
    channels_first: bool = False
    first_channel: int = 0
    even_odds: float | None = None

    def check(self, made: MapType) -> None:
        first = self.first_channel
        require(isinstance(self.name, str), "its name must be text")
        require(math.isfinite(self.scale) and math.isfinite(self.zero), "its scale and zero must be finite")
        require(math.isfinite(self.even_odds or 0), "its code of even odds must be finite")
        require(is_integer(first) and 0 <= first < made.channels, f"it has no channel {first}")
        size = self.size(made)
        _check_form((size,) if self.shape is None else self.shape, size, self.dtype)

    def size(self, made: MapType) -> int:
        return math.prod(made.shape[:-1]) * (made.channels - self.first_channel)

    def values(self, codes: Array) -> Array:
        values = ((codes[..., self.first_channel :] - np.float64(self.zero)) * self.scale).astype(self.dtype)
        values = np.moveaxis(values, -1, 1) if self.channels_first else values
        return values if self.shape is None else values.reshape(len(values), *self.shape)


def _check_form(shape: Shape, size: int, dtype: str) -> None:
    require(dtype in DTYPES, f"its type must be one of {', '.join(DTYPES)}")
    require(
        all(is_integer(side) and side > 0 for side in shape) and math.prod(shape) == size,
        f"its shape {shape} does not hold {size} values",
    )
