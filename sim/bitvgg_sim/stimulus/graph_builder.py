"""Builds graphs of random numbers, with requantizers set so that every code occurs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Conv,
    Dense,
    Interpolate,
    Layer,
    Model,
    Multiply,
    Output,
    Pool,
    Requantizer,
    Table,
)
from bitvgg_golden.maps import Array, MapType, Shape

from .random_requantizers import for_codes, for_scores, is_exact, plain_scores, spreading

_UNSET = Requantizer(*np.zeros((3, 0), np.int64))
# This keeps a simulation short: each input table is a load of its own.
_MOST_TABLES = 128


def random_images(input_shape: Shape, count: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, 256, (count, *input_shape), dtype=np.uint8)


class GraphBuilder:
    """Adds layers with random numbers. Each method takes and returns the numbers of maps.

    The requantizers are set for three `images`: noise, noise of only the least and greatest codes, and all
    the greatest. The last drives a channel whose weights have one sign to the end of its range.
    A `plain` graph is as a trained one: it is set for noise alone, and has no awkward requantizers.
    """

    def __init__(
        self, input_shape: Shape, rng: np.random.Generator, input_bits: int = 8, plain: bool = False
    ) -> None:
        self.rng, self.plain, channels = rng, plain, input_shape[2]
        count = self.pick((1, channels)) if channels <= _MOST_TABLES else 1
        tables = rng.integers(0, 2**input_bits, (count, 256), dtype=np.uint8)
        tables[:, 0], tables[:, 255] = 0, 2**input_bits - 1
        self.table = np.resize(tables, (channels, 256))
        self.images = random_images(input_shape, 3, rng)
        if not plain:
            self.images[1], self.images[2] = self.images[1] // 128 * 255, 255
        self.layers: list[Layer] = []
        self.types = [MapType(input_shape, input_bits)]
        self.codes = [self.table[np.arange(channels), self.images]]

    def pick(self, items: Sequence[Any]) -> Any:
        return items[self.rng.integers(len(items))]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def conv(
        self, source: int, channels: int, bits: int, size: Shape = (3, 3), weight_bits: int = 1, **more: Any
    ) -> int:
        made = self.types[source]
        weights = self._weights((channels, *size, made.channels // more.get("groups", 1)), weight_bits)
        return self._summing(
            Conv(weights, _UNSET, bits, pad_code=self.between(0, made.top_code), **more), source
        )

    def dense(self, source: int, channels: int, bits: int, weight_bits: int = 1) -> int:
        weights = self._weights((channels, math.prod(self.types[source].shape)), weight_bits)
        return self._summing(Dense(weights, _UNSET, bits), source)

    def pool(self, source: int, **window: Any) -> int:
        return self.append(Pool(self.rng.random(self.types[source].channels) < 0.3, **window), source)

    def average_pool(self, source: int, size: Shape, bits: int, **more: Any) -> int:
        return self._summing(AveragePool(size, _UNSET, bits, **more), source)

    def add(self, sources: Sequence[int], bits: int, factor_bits: int = 8) -> int:
        shape = (len(sources), self.pick((1, self.types[sources[0]].channels)))
        factors = self.rng.integers(-(2 ** (factor_bits - 1)), 2 ** (factor_bits - 1), shape)
        every = np.broadcast_to(factors, (len(sources), self.types[sources[0]].channels))
        return self._summing(Add(every, _UNSET, bits), *sources)

    def add_alike(self, first: int, second: int, bits: int) -> int:
        """As residual networks add, with the same numbers in every channel."""
        sources, shift, scale = (first, second), self.pick((0, 2, 14)), self.between(65, 128)
        slopes = self.rng.uniform(0.2, 1, 2) * [min(2.0 ** (bits - self.types[n].bits), 7.9) for n in sources]
        factors = np.ceil(slopes * 2**shift).astype(np.int64) * self.rng.choice([-1, 1], 2, p=[0.25, 0.75])
        middle = sum(factor * self.codes[n].mean() for factor, n in zip(factors, sources, strict=True))
        addend = round(2 ** (bits + shift + 6) - middle * scale)
        numbers = np.repeat(
            np.array([*factors, scale, addend, shift + 7], np.int64)[:, None], self.types[first].channels, 1
        )
        return self.append(self._clamped(Add(numbers[:2], Requantizer(*numbers[2:]), bits)), *sources)

    def pad_channels(self, source: int, channels: int) -> int:
        made, ones = self.types[source], np.ones(channels, np.int64)
        addend = (np.arange(channels) >= made.channels) * ones * self.between(0, made.top_code)
        weights = np.eye(channels, made.channels, dtype=np.int8)[:, None, None]
        return self.append(Conv(weights, Requantizer(ones, addend, 0 * ones), made.bits), source)

    def multiply(self, first: int, second: int, bits: int) -> int:
        zeros = self.between(0, self.types[first].top_code), self.between(0, self.types[second].top_code)
        return self._summing(Multiply(zeros, _UNSET, min(bits, 8)), first, second)

    def look_up(self, source: int, bits: int = 8, is_shared: bool = True) -> int:
        made = self.types[source]
        shape = (1 if is_shared else made.channels, made.top_code + 1)
        return self.append(Table(self.rng.integers(0, 2**bits, shape, dtype=np.uint8), bits), source)

    def interpolate(self, source: int, size: Shape, bits: int, align_corners: bool = False) -> int:
        """With exact fractions, in their lowest terms."""
        tables = [
            _resizing(*sides, align_corners) for sides in zip(self.types[source].shape, size, strict=False)
        ]
        rows, columns = (table // [1, *[np.gcd.reduce(table[:, 1:], axis=None)] * 2] for table in tables)
        return self._summing(Interpolate(rows, columns, _UNSET, bits), source)

    def interpolate_as_litert(self, source: int, size: Shape, align_corners: bool = False) -> int:
        """With fractions of ten bits, and halves rounded away from the middle code."""
        made = self.types[source]
        rows, columns = (
            _resizing(*sides, align_corners, 2**10) for sides in zip(made.shape, size, strict=False)
        )
        one, half, shift, pivot = np.repeat([[1], [2**19], [20], [2**made.bits << 19]], made.channels, axis=1)
        terms = Requantizer(one, half, shift, pivot=pivot, drop=one)
        return self.append(Interpolate(rows, columns, terms, made.bits), source)

    def append(self, layer: Layer, *sources: int) -> int:
        self.types.append(layer.output(*(self.types[source] for source in sources)))
        self.codes.append(layer.run(*(self.codes[source] for source in sources)))
        self.layers.append(replace(layer, sources=sources))
        return len(self.layers)

    def model(self, more_outputs: Sequence[int] = ()) -> Model:
        """Every map that nothing reads is an output."""
        read = {source for layer in self.layers for source in layer.sources or ()}
        numbers = [n for n in range(len(self.layers), 0, -1) if n not in read or n in more_outputs]
        outputs = [Output(number, f"map {number}") for number in numbers]
        return Model(self.types[0].shape, self.table, self.types[0].bits, self.layers, [], outputs=outputs)

    def _weights(self, shape: Shape, bits: int) -> Array:
        """Of two bits and symmetric, they are ternary. Of nine, they may be bytes less a zero point."""
        half = 2 ** (bits - 1)
        if bits == 1:
            weights, ends = self.rng.integers(0, 2, shape, dtype=np.int8) * 2 - 1, [-1, 1]
        elif bits == 9:
            zero = self.between(0, 255)
            ends = self.pick(([-255, 255], [-zero, 255 - zero]))
            weights = self.rng.integers(ends[0], ends[1] + 1, shape, dtype=np.int16)
        else:
            ends = [self.pick((-half, -half, 1 - half, 1 - half, 0)), half - 1]
            weights = self.rng.integers(ends[0], half, shape, dtype=np.int8)
        for channel in np.flatnonzero(self.rng.random(len(weights)) < 0.1):
            weights[channel] = self.pick(ends)
        return weights

    def _summing(self, draft: Any, *sources: int) -> int:
        """Sums that are too wide for scores become 8-bit codes."""
        reach = draft.reach(*(self.types[source] for source in sources))
        if draft.bits == SCORE_BITS and is_exact(reach).all():
            terms = (plain_scores if self.plain else for_scores)(reach, self.rng)
            return self.append(replace(draft, requantizer=terms), *sources)
        bits, sums = min(draft.bits, 8), draft.sums(*(self.codes[source] for source in sources))
        sums = sums.reshape(-1, sums.shape[-1])
        if self.plain:
            terms = spreading(sums, bits, self.rng)
            return self.append(replace(draft, requantizer=terms, bits=bits), *sources)
        layer = replace(draft, requantizer=for_codes(sums, reach, bits, self.rng), bits=bits)
        return self.append(self._clamped(layer), *sources)

    def _clamped(self, layer: Any) -> Any:
        if self.plain or self.rng.random() >= 0.25:
            return layer
        top_code = self.between(2**layer.bits // 2, 2**layer.bits - 1)
        return replace(layer, top_code=top_code, bottom_code=self.between(0, top_code // 2))


def _resizing(source: int, size: int, align_corners: bool, unit: int | None = None) -> Array:
    """One axis of an `Interpolate`, whose weights add up to `unit` or else are exact."""
    steps, exact = np.arange(size, dtype=np.int64), max(size - 1, 1) if align_corners else 2 * size
    places = steps * (source - 1) if align_corners else (2 * steps + 1) * source - size
    unit = unit or exact
    first, rest = np.divmod((places * unit // exact).clip(0, (source - 1) * unit), unit)
    return np.stack([first, unit - rest, rest], axis=1)
