"""What a front end supplies: the file's own statements, its runtime, and the conversion of its layers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from bitvgg_golden import Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape

from ..conventions import Convention, InputRange
from .agreement import Agreement, WholeRuns
from .endings import Ending
from .head_statements import HeadStatements
from .tails import HostWork


class ByteCoding(NamedTuple):
    """A byte of `dtype` stands for the real value `(byte - zero_point) * scale`."""

    dtype: str
    scale: float = 1.0
    zero_point: int = 0

    @property
    def levels(self) -> Array:
        return np.arange(256) + np.iinfo(self.dtype).min

    @property
    def real_range(self) -> tuple[float, float]:
        low, high = (self.levels[[0, -1]] - self.zero_point) * self.scale
        return float(low), float(high)

    def real(self, values: Array) -> Array:
        return (values.astype(np.float32) - self.zero_point) * np.float32(self.scale)


@dataclass(frozen=True, eq=False)
class InputForm:
    """The network takes `sizes` of `dtype`, which the model holds as a (height, width, channels) `shape`.

    Its users feed it bytes of `coding`, if it has one. The file may state a `convention`, or that it
    `takes_numbers`, and the `preprocessing` of a model that bitvgg exported.
    """

    sizes: Shape
    dtype: str
    shape: Shape
    channels_first: bool = False
    coding: ByteCoding | None = None
    has_quantizer: bool = True
    convention: Convention | None = None
    takes_numbers: bool = False
    preprocessing: Mapping[str, Any] = field(default_factory=dict)

    @property
    def range(self) -> InputRange | None:
        """As far as it is known before the conversion."""
        return InputRange.even(*self.coding.real_range) if self.coding else None

    def pixel_values(self, convention: Convention) -> Array:
        """What the network is fed for each (channel of its own, pixel)."""
        values, coding = convention.values(self.shape[2]), self.coding
        if not coding:
            return values
        with np.errstate(over="ignore"):
            steps = (values / np.float32(coding.scale)).astype(np.float64).clip(-512, 512)
        levels = coding.levels
        fed = (np.trunc(steps + np.copysign(0.5, steps)) + coding.zero_point).clip(levels[0], levels[-1])
        # So near, the network's users feed it the pixel itself.
        if np.abs(fed - levels).max() <= 1:
            fed = np.broadcast_to(levels, fed.shape)
        return coding.real(fed) if self.dtype == "float32" else fed.astype(self.dtype)

    def from_pixels(self, pixels: Array, convention: Convention) -> Array:
        """A batch of RGB pictures as the network's own input."""
        pixels = pixels[..., ::-1] if convention.channel_order == "bgr" else pixels
        return self.from_maps(self.pixel_values(convention)[np.arange(self.shape[2]), pixels])

    def from_maps(self, maps: Array) -> Array:
        maps = maps.reshape(len(maps), *self.shape)
        return (np.moveaxis(maps, -1, 1) if self.channels_first else maps).reshape(len(maps), *self.sizes)

    def from_numbers(self, batch: Array) -> Array:
        """A user's batch as the network's own input."""
        own = f"{self.dtype} of shape (n, {', '.join(map(str, self.sizes))})"
        require(
            same_sides(batch.shape[1:], self.sizes),
            f"the inputs are {batch.dtype} of shape {batch.shape}; the graph takes {own}"
            + f", or uint8 pictures (n, {', '.join(map(str, self.shape))})" * (self.shape[0] > 1),
        )
        batch = batch.reshape(len(batch), *self.sizes)
        if self.dtype == "float32" and self.coding and batch.dtype.kind != "f":
            require(
                batch.dtype == np.int8, f"{batch.dtype} values may be real or quantized; give {own}, or int8"
            )
            return self.coding.real(batch)
        with np.errstate(all="ignore"):
            values = batch.astype(self.dtype, copy=False)
        require(
            self.dtype == "float32" or np.array_equal(values, batch),
            f"the graph takes {self.dtype}, and the inputs hold other values",
        )
        return values

    def are_pixels(self, batch: Array) -> bool:
        is_map = self.shape[0] > 1 or batch.ndim == 4
        return batch.dtype == np.uint8 and is_map and same_sides(batch.shape[1:], self.shape)


@dataclass(frozen=True)
class OutputForm:
    """One output, ahead of the `endings` that are dropped: one for each of the file's outputs that it feeds.

    The file may state its `labels`. They are empty where it states that there are none.
    """

    name: str
    size: int
    is_vector: bool
    endings: Sequence[Ending] = ()
    labels: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class ConversionPlan:
    """Output number `scores` is to be one row of class scores, with a lone logit as the second of two.

    An input that has no quantizer gets one for the batch `calibration`, or else keeps the `pixel_values`.
    """

    scores: int | None
    pixel_values: Array | None
    calibration: Array | None


class Conversion(Protocol):
    """A model whose input bytes are codes, and which has no classes yet.

    For each output, a code is worth `(code - zero) * scale` with its pair of `real_steps`.
    """

    @property
    def model(self) -> Model: ...

    @property
    def real_steps(self) -> Sequence[tuple[float, float]]: ...

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def host_work(self) -> HostWork | None:
        """If the model has a tail."""

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        """Give the runtime `values` and the model `codes`, a few at a time, and count what differs inside."""


class SourceNetwork(Protocol):
    """A file that has been read. Its `runtime` is the judge, and an exact one is matched in every bit."""

    runtime: str
    is_exact: bool
    # Whether `convert` quantizes it, on the plan's `calibration`. It is known after `forms`.
    is_float: bool
    # The report's key for the runtime's accuracy.
    accuracy_key: str

    @property
    def stated_sizes(self) -> Sequence[int | None]:
        """The input's sizes after the batch, with None for each that the file leaves open."""

    def head_statements(self) -> HeadStatements:
        """What the file says of itself as a detector."""

    def forms(
        self, sizes: Shape, shape: Shape | None, is_picture: bool
    ) -> tuple[InputForm, list[OutputForm]]:
        """Settle the input's `sizes`. The user may have given its `shape`, or shown that it `is_picture`.

        This comes before `run` and `convert`.
        """

    def run(self, values: Array, output: int) -> Array:
        """The real values of that output by the runtime, one row for each of the network's own inputs."""

    def convert(self, plan: ConversionPlan) -> Conversion:
        """Raises `BitvggError` with every reason why the engine cannot run the network."""


def same_sides(given: Shape, wanted: Shape) -> bool:
    """Axes of one change nothing."""
    return [side for side in given if side != 1] == [side for side in wanted if side != 1]


def closed_sizes(stated: Sequence[int | None], shape: Shape) -> Shape | None:
    """The `stated` sizes, with the open ones from a `shape` that has its channels last or lies as they do."""
    channels_first = (*shape[-1:], *shape[:-1])
    for order in (shape, channels_first, (*shape, 1), (1, *shape)):
        for sizes in (order, tuple(side for side in order if side != 1), (math.prod(order),)):
            if len(sizes) == len(stated) and all(a in (None, b) for a, b in zip(stated, sizes, strict=True)):
                return sizes
    return None
