"""The buffers that images and results pass through, and every cache operation on them."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bitvgg_golden.maps import Array, Shape
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.executable import Program
from bitvgg_target.registers import ALIGNMENT_BYTES, Register, aligned

from .bus import Buffer, Bus
from .errors import HardwareError

CACHE_FAULT = (
    "cache fault: the engine finished, but the CPU still sees the output buffer as it was before the run;"
    " its cache was not invalidated, or the writes never reached DDR"
)


def input_stride(shape: Shape) -> int:
    return aligned(math.prod(shape))


def images_in(buffer: Buffer, shape: Shape, count: int) -> Array:
    """The buffer as the engine reads it. Every view of this array keeps the array itself alive."""
    _, width, channels = shape
    return as_strided(buffer.data, (count, *shape), (input_stride(shape), width * channels, channels, 1))


class _Views(NamedTuple):
    """Of a part's buffers, for one number of images. Making a view costs the ARM more than using it."""

    images: Array
    first_beats: Array
    readers: Sequence[Callable[[], Array]]


class BatchPart:
    """Room for the images of one start command, and for their results. The two lie apart, because pynq syncs
    a buffer whole. `send` leaves the registers for that command in `settings`, by offset."""

    settings: Mapping[int, int]
    count: int

    def __init__(
        self, inputs: Buffer, outputs: Buffer, shape: Shape, program: Program, shared: Mapping[int, int]
    ) -> None:
        self._inputs, self._outputs, self._shape, self._program = inputs, outputs, shape, program
        self._shared = shared
        self._marker = secrets.randbits(63)
        self._views_for = lru_cache(4)(self._make_views)
        # The engine knows at a glance the very settings that it ran last.
        self._settings_for = lru_cache(4)(self._make_settings)

    def send(self, images: Array, address: int | None = None) -> None:
        """Hand images to the engine, unless they lie at `address` already.

        A marker in the last result's place tells stale results from new.
        """
        self.count = len(images)
        views = self._views_for(self.count)
        if address is None:
            views.images[...] = images
            self._inputs.flush()
            address = self._inputs.address
        self.settings = self._settings_for(self.count, address)
        views.first_beats.fill(self._marker)
        self._outputs.flush()

    def receive(self) -> list[Array]:
        views = self._views_for(self.count)
        self._outputs.invalidate()
        if self._marker in views.first_beats.tolist():
            raise HardwareError(CACHE_FAULT)
        results = []
        for read in views.readers:
            results.append(read())
        return results

    def drop_views(self) -> None:
        """A board frees a buffer only with its last view."""
        self._views_for.cache_clear()

    def _make_views(self, count: int) -> _Views:
        program = self._program
        rows = self._outputs.data.reshape(-1, program.output_bytes)[:count]
        return _Views(
            images_in(self._inputs, self._shape, count),
            rows.view(np.int64)[:, program.results[-1].offset // BEAT_BYTES],
            [result.reader(rows) for result in program.results],
        )

    def _make_settings(self, count: int, address: int) -> Mapping[int, int]:
        return {
            **self._shared,
            Register.IMAGES.offset: count,
            Register.INPUT_ADDRESS.offset: address,
            Register.OUTPUT_ADDRESS.offset: self._outputs.address,
        }


class Batch:
    """One or two `parts` of `capacity` images. The CPU works on one while the engine runs the other.

    `settings_for` gives the registers for the program, as it would run on these buffers.
    """

    def __init__(
        self,
        bus: Bus,
        program: Program,
        shape: Shape,
        capacity: int,
        parts: int,
        settings_for: Callable[[Sequence[Buffer]], Mapping[int, int]],
    ) -> None:
        self.capacity = capacity
        with ExitStack() as stack:

            def allocate(size: int, engine_writes: bool) -> Buffer:
                buffer = bus.allocate(size, engine_writes=engine_writes)
                stack.callback(buffer.free)
                return buffer

            inputs = [allocate(capacity * input_stride(shape), False) for _ in range(parts)]
            outputs = [allocate(capacity * program.output_bytes, True) for _ in range(parts)]
            scratch = allocate(max(program.scratch_bytes, ALIGNMENT_BYTES), True)
            # Fresh memory may have dirty cache lines, which would land on top of what the engine writes.
            scratch.flush()
            self.settings = {
                **settings_for([*inputs, *outputs, scratch]),
                Register.INPUT_STRIDE.offset: input_stride(shape),
                Register.OUTPUT_STRIDE.offset: program.output_bytes,
                Register.SCRATCH_ADDRESS.offset: scratch.address,
                Register.SCRATCH_SIZE.offset: program.scratch_bytes,
            }
            self.parts = [
                BatchPart(*pair, shape, program, self.settings) for pair in zip(inputs, outputs, strict=True)
            ]
            for part in self.parts:
                stack.callback(part.drop_views)
            self.free = stack.pop_all().close
