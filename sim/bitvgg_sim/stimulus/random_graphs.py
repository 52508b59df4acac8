"""Random graphs over every operator and width, with requantizers set so that every code occurs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Concat,
    Conv,
    Dense,
    Layer,
    Model,
    Output,
    Pool,
    Requantizer,
    Upsample,
)
from bitvgg_golden.maps import ACTIVATION_BITS, Array, MapType, Shape
from bitvgg_golden.window import Window
from bitvgg_target.config import TAPS
from bitvgg_target.limits import FACTOR_BITS, MAX_KERNEL, MAX_STRIDE

from .random_requantizers import for_codes, for_scores, is_exact, plain_scores, spreading

_UNSET = Requantizer(*np.zeros((3, 0), np.int64))
# These keep a simulation short: each input table is a load of its own, and each step of the array a cycle.
_MOST_TABLES = 128
_MOST_STEPS = 12_000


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
        """Of two bits and symmetric, they are ternary."""
        half = 2 ** (bits - 1)
        if bits == 1:
            weights, ends = self.rng.integers(0, 2, shape, dtype=np.int8) * 2 - 1, [-1, 1]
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
        if self.rng.random() < 0.25:
            top_code = self.between(2**bits // 2, 2**bits - 1)
            layer = replace(layer, top_code=top_code, bottom_code=self.between(0, top_code // 2))
        return self.append(layer, *sources)


def random_graph(rng: np.random.Generator, lanes: int) -> tuple[Model, Array]:
    """A small model of any form that the engine takes, and the images that its requantizers were set for."""
    graph = GraphBuilder(_input_shape(rng, lanes), rng, int(rng.choice([1, 2, 4, 8, 8, 8])))
    newest, count = 0, graph.between(1, 7)
    while len(graph.layers) < count:
        readable = [number for number, made in enumerate(graph.types) if made.bits != SCORE_BITS]
        source = newest if newest in readable and rng.random() < 0.8 else graph.pick(readable)
        is_last = len(graph.layers) == count - 1
        bits = SCORE_BITS if rng.random() < (0.5 if is_last else 0.03) else graph.pick((*ACTIVATION_BITS, 8))
        grow = graph.pick(_ON_MAPS if len(graph.types[source].shape) == 3 else _ON_VECTORS)
        newest = grow(graph, source, bits, lanes) or newest
    return graph.model([graph.between(1, len(graph.layers))] if rng.random() < 0.2 else []), graph.images


def _input_shape(rng: np.random.Generator, lanes: int) -> Shape:
    kind = rng.choice(["image", "signal", "vector"], p=[0.8, 0.12, 0.08])
    channels = int(rng.choice([1, 3, 3, rng.integers(1, lanes + 6)]))
    if kind == "vector":
        return 1, 1, int(rng.integers(1, 20 * lanes))
    if kind == "signal":
        return 1, int(rng.integers(2, 200)), channels
    return (*(int(rng.integers(1, rng.choice([3, 7, 13, 13, 21]))) for _ in range(2)), channels)


def _channels(graph: GraphBuilder, lanes: int) -> int:
    """Often on a multiple of the lanes or next to one."""
    near_multiple = lanes * graph.between(1, 2) + graph.between(-1, 1)
    return int(graph.pick((near_multiple, graph.between(1, lanes), graph.between(1, 3 * lanes))))


def _weight_bits(graph: GraphBuilder) -> int:
    return int(graph.pick((1, 1, 1, 2, 8, graph.between(2, 8), graph.between(3, 7))))


def _window(graph: GraphBuilder, source: int, longest: int, is_pool: bool) -> tuple[Shape, Shape, Shape]:
    """(size, stride, padding) that leave at least one pixel."""
    sides = graph.types[source].shape[:2]
    size = graph.pick(
        ((3, 3), (2, 2) if is_pool else (1, 1), (graph.between(1, longest), graph.between(1, longest)))
    )
    is_padded = graph.rng.random() < 0.5
    padding = tuple(graph.between(0, side - is_pool) * is_padded for side in 2 * size)
    size = tuple(min(size[axis], sides[axis] + sum(padding[axis::2])) for axis in (0, 1))
    padding = tuple(min(border, side - is_pool) for border, side in zip(padding, 2 * size, strict=True))
    size = tuple(min(size[axis], sides[axis] + sum(padding[axis::2])) for axis in (0, 1))
    plain = tuple(min(side, MAX_STRIDE) for side in size) if is_pool else (1, 1)
    return size, graph.pick((plain, plain, tuple(graph.between(1, MAX_STRIDE) for _ in size))), padding


def _conv(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    size, stride, padding = _window(graph, source, MAX_KERNEL, is_pool=False)
    if graph.rng.random() < 0.03:
        padding = tuple(graph.between(border, MAX_KERNEL) for border in padding)
    inputs, channels, groups = graph.types[source].channels, _channels(graph, lanes), 1
    if graph.rng.random() < 0.3:
        groups = graph.pick((inputs, inputs, math.gcd(inputs, graph.pick((2, 3, 12)))))
        channels = groups * graph.pick((1, 1, graph.between(1, max(3 * lanes // groups, 1))))
    weight_bits, read = _weight_bits(graph), graph.types[source]
    sums = math.prod(Window(size, stride, padding).positions(read.shape)) * channels * max(bits // 8, 1)
    if sums * math.prod(size) * inputs * weight_bits * read.bits > _MOST_STEPS * 2 * TAPS * lanes**2:
        return None
    made = graph.conv(
        source, channels, bits, size, weight_bits, stride=stride, padding=padding, groups=groups
    )
    can_pool = bits != SCORE_BITS and min(graph.types[made].shape[:2]) >= 2
    return graph.pool(made) if can_pool and graph.rng.random() < 0.2 else made


def _dense(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    if math.prod(graph.types[source].shape) > 300 * lanes:
        return None
    is_one_logit = bits == SCORE_BITS and graph.rng.random() < 0.25
    return graph.dense(source, 1 if is_one_logit else _channels(graph, lanes), bits, _weight_bits(graph))


def _pool(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    size, stride, padding = _window(graph, source, 5, is_pool=True)
    return graph.pool(source, size=size, stride=stride, padding=padding)


def _average_pool(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    if graph.rng.random() < 0.3:
        return graph.average_pool(source, graph.types[source].shape[:2], bits)
    size, stride, padding = _window(graph, source, 3 if bits == SCORE_BITS else 5, is_pool=True)
    pad_code = graph.pick((None, graph.between(0, graph.types[source].top_code)))
    return graph.average_pool(source, size, bits, stride=stride, padding=padding, pad_code=pad_code)


def _partners(graph: GraphBuilder, source: int, lanes: int, same_channels: bool) -> list[int]:
    """`source` with other maps of its size, one of which is usually made for the purpose."""
    shape = graph.types[source].shape
    channels, bits = shape[-1] if same_channels else _channels(graph, lanes), graph.pick(ACTIVATION_BITS)
    if graph.rng.random() < 0.25:
        branch = source
    elif len(shape) == 3:
        branch = graph.conv(source, channels, bits, padding=1)
    else:
        branch = graph.dense(source, channels, bits)
    alike = [
        number
        for number, made in enumerate(graph.types)
        if made.bits != SCORE_BITS
        and (made.shape == shape if same_channels else made.shape[:-1] == shape[:-1])
    ]
    chosen = [source, branch, graph.pick(alike)]
    return [chosen[place] for place in graph.rng.permutation(3)[: graph.pick((1, 2, 2, 2, 3))]]


def _add(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    return graph.add(
        _partners(graph, source, lanes, True),
        bits,
        8 if bits == SCORE_BITS else graph.pick((2, 8, FACTOR_BITS)),
    )


def _concat(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    return graph.append(Concat(), *_partners(graph, source, lanes, False))


def _upsample(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    if math.prod(graph.types[source].shape[:2]) > 200:
        return None
    return graph.append(Upsample(graph.pick((2, 2, (1, 2), (2, 1)))), source)


_Grower = Callable[[GraphBuilder, int, int, int], int | None]
_ON_MAPS: Sequence[_Grower] = (
    *[_conv] * 6,
    _dense,
    _dense,
    _pool,
    _pool,
    _average_pool,
    _add,
    _concat,
    _upsample,
)
_ON_VECTORS: Sequence[_Grower] = (_dense, _dense, _add, _concat)
