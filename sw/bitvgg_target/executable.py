"""What the compiler hands to a runtime: bytes, and a few numbers that say where things lie."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bitvgg_golden.maps import Array, Shape

from .config import BEAT_BYTES, Config
from .layout import Layout


@dataclass(frozen=True)
class Result:
    """A map at `offset` bytes into an image's output region. A score lies there as four 8-bit channels."""

    offset: int
    layout: Layout
    shape: Shape
    is_scores: bool

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype("<i4" if self.is_scores else np.uint8)

    def read(self, outputs: Array) -> Array:
        """From the output region, one row of bytes an image."""
        return self.reader(np.ascontiguousarray(outputs))()

    def reader(self, outputs: Array) -> Callable[[], Array]:
        """`read` of whatever `outputs` holds at the time of each call, with the views made only once."""
        layout, dtype, shape = self.layout, self.dtype, (len(outputs), *self.shape)
        if layout.bits == 8 and layout.word_channels == BEAT_BYTES and layout.height == layout.width == 1:
            first = self.offset // dtype.itemsize
            return outputs.view(dtype)[:, first : first + math.prod(self.shape)].reshape(shape).copy
        return layout.unpacker(outputs[:, self.offset : self.offset + layout.size], dtype, shape)


@dataclass(frozen=True)
class Program:
    """Runs once for each image, in about `cycles`. The sizes are multiples of the buffers' alignment."""

    code: bytes
    cycles: int
    results: Sequence[Result] = ()
    output_bytes: int = 0
    scratch_bytes: int = 0


@dataclass(frozen=True)
class Executable:
    """An image is the bytes of `input_shape`, as they lie.

    `setup` loads what stays on chip between images. `untraced` gives the model's outputs, and `traced`, on
    the same schedule, every layer's. One that is stored has the `model_hash` of its model's file.
    """

    config: Config
    input_shape: Shape
    layer_names: Sequence[str]
    constants: bytes
    setup: Program
    untraced: Program
    traced: Program
    model_hash: str = field(default="", kw_only=True)
