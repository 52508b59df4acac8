"""Random graphs over every operator and width."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Concat,
    DepthToSpace,
    Model,
    Reshape,
    Slice,
    Upsample,
)
from bitvgg_golden.maps import ACTIVATION_BITS, Array, Shape
from bitvgg_golden.window import Window
from bitvgg_target.config import TAPS
from bitvgg_target.cores import WIDE_FACTOR_BITS
from bitvgg_target.limits import FACTOR_BITS, MAX_KERNEL, MAX_SIDE, MAX_STRIDE

from .graph_builder import GraphBuilder

# This keeps a simulation short: each step of the array is a cycle.
_MOST_STEPS = 12_000
# Most windows stay within these, and a few go on to the limits.
_USUAL_KERNEL, _USUAL_STRIDE = 11, 4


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
    return int(graph.pick((1, 1, 1, 2, 8, 8, 9, graph.between(2, 8), graph.between(3, 7))))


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
    plain = tuple(min(side, _USUAL_STRIDE) for side in size) if is_pool else (1, 1)
    return size, graph.pick((plain, plain, tuple(graph.between(1, _USUAL_STRIDE) for _ in size))), padding


def _long_window(graph: GraphBuilder, source: int) -> tuple[Shape, Shape, Shape]:
    """Along one axis, up to the limits."""
    axis, length = graph.between(0, 1), graph.pick((MAX_KERNEL, graph.between(_USUAL_KERNEL, MAX_KERNEL)))
    before = graph.between(0, MAX_KERNEL)
    after = graph.between(max(length - before - graph.types[source].shape[axis], 0), MAX_KERNEL)
    stride = graph.pick((1, 2, MAX_STRIDE, graph.between(1, MAX_STRIDE)))
    if axis:
        return (1, length), (1, stride), (0, before, 0, after)
    return (length, 1), (stride, 1), (before, 0, after, 0)


def _conv(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    size, stride, padding = _window(graph, source, _USUAL_KERNEL, is_pool=False)
    if graph.rng.random() < 0.03:
        padding = tuple(graph.between(border, _USUAL_KERNEL) for border in padding)
    elif graph.rng.random() < 0.08:
        size, stride, padding = _long_window(graph, source)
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
    made = graph.pool(made) if can_pool and graph.rng.random() < 0.2 else made
    return _table(graph, made, 8, lanes) if bits == 8 and graph.rng.random() < 0.2 else made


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
    sources = _partners(graph, source, lanes, True)
    # The widest factors times bytes would overflow a random requantizer.
    widest = WIDE_FACTOR_BITS if all(graph.types[number].bits < 8 for number in sources) else FACTOR_BITS
    return graph.add(sources, bits, 8 if bits == SCORE_BITS else graph.pick((2, 8, FACTOR_BITS, widest)))


def _residual_block(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    """A branch, added to its source or to another branch, which may have fewer channels."""
    *sides, channels = graph.types[source].shape
    if math.prod(sides) * channels > 300 * lanes:
        return None
    widths = (*ACTIVATION_BITS, 8, 8)
    if not source or graph.rng.random() < 0.2:
        source = graph.conv(source, channels := _channels(graph, lanes), graph.pick(widths), (1, 1))
    branch, more = source, graph.pick((0, 0, graph.between(1, 2 * lanes)))
    if graph.rng.random() < 0.4:
        branch = graph.conv(source, channels, graph.pick(widths), weight_bits=8, padding=1, groups=channels)
    if more or branch == source or graph.rng.random() < 0.6:
        side, weight_bits = graph.pick((1, 1, 3)), _weight_bits(graph)
        branch = graph.conv(
            branch, channels + more, graph.pick(widths), (side, side), weight_bits, padding=side // 2
        )
    pair = branch, graph.pad_channels(source, channels + more) if more else source
    first, second = pair[:: graph.pick((1, -1))]
    made = graph.add_alike(first, second, min(bits, 8))
    return _table(graph, made, 8, lanes) if bits == 8 and graph.rng.random() < 0.3 else made


def _multiply(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    other, shape = _partners(graph, source, lanes, True)[0], graph.types[source].shape
    if graph.rng.random() < 0.6:
        stops = tuple(graph.pick((1, side)) for side in shape)
        other = graph.append(Slice((0,) * len(shape), stops), other)
        if math.prod(stops[:-1]) == 1 and graph.rng.random() < 0.5:
            other = graph.dense(other, stops[-1], 8)
    return graph.multiply(source, other, bits)


def _table(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    is_shared = graph.types[source].channels > 3 * lanes or graph.rng.random() < 0.5
    return graph.look_up(source, min(bits, 8), is_shared)


def _interpolate(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    *sides, channels = graph.types[source].shape
    size = tuple(graph.pick((2 * side, 2 * side, 4 * side - 3, graph.between(1, 9))) for side in sides)
    if math.prod(size) * channels > 600 * lanes or max(size) > MAX_SIDE:
        return None
    if graph.rng.random() < 0.5:
        return graph.interpolate_as_litert(source, size, graph.pick((False, True)))
    # Only narrow weights give scores.
    return graph.interpolate(source, size, min(bits, 8) if max(size) > 7 else bits, graph.pick((False, True)))


def _concat(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    shape = graph.types[source].shape
    if len(shape) == 1 or graph.rng.random() < 0.5:
        return graph.append(Concat(), *_partners(graph, source, lanes, False))
    if math.prod(shape[:2]) > 200:
        return None
    axis, parts = graph.between(0, 1), _partners(graph, source, lanes, True)
    starts = tuple(graph.between(0, shape[n] - 1) * (n == axis) for n in range(3))
    return graph.append(Concat(axis), graph.append(Slice(starts, shape), parts[0]), *parts[1:])


def _slice(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int:
    def kept(side: int) -> tuple[int, int, int]:
        start = graph.between(0, side // 2)
        some = start, graph.between((start + side) // 2 + 1, side), graph.pick((1, 1, 2, graph.between(1, 5)))
        return some if graph.rng.random() < 0.6 else (0, side, 1)

    starts, stops, steps = zip(*map(kept, graph.types[source].shape), strict=True)
    return graph.append(Slice(starts, stops, steps), source)


def _upsample(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    factors = graph.pick(((2, 2), (1, 2), (2, 1), (graph.between(1, 5), graph.between(1, 5))))
    if math.prod((*graph.types[source].shape[:2], *factors)) > 800:
        return None
    return graph.append(Upsample(factors), source)


def _depth_to_space(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    """Usually after a convolution that is made for it."""
    factors = graph.pick(((2, 2), (graph.between(1, 4), graph.between(1, 4))))
    (*sides, channels), block = graph.types[source].shape, math.prod(factors)
    if math.prod(sides) * block > 600:
        return None
    if channels % block:
        source = graph.conv(source, block * graph.between(1, lanes + 2), min(bits, 8), (1, 1))
    return graph.append(DepthToSpace(factors), source)


def _reshape(graph: GraphBuilder, source: int, bits: int, lanes: int) -> int | None:
    def divisor(number: int) -> int:
        return int(graph.pick([part for part in range(1, number + 1) if number % part == 0]))

    size = math.prod(graph.types[source].shape)
    channels = graph.pick((graph.types[source].channels, divisor(size)))
    rows = divisor(size // channels)
    if size // channels > 200 or channels > 20 * lanes:
        return None
    shape = (rows, size // channels // rows, channels)
    return graph.append(Reshape((size,) if size == channels and graph.rng.random() < 0.5 else shape), source)


_Grower = Callable[[GraphBuilder, int, int, int], int | None]
_ON_VECTORS: Sequence[_Grower] = (_dense, _dense, _add, _multiply, _table, _concat, _slice, _reshape)
_ON_MAPS: Sequence[_Grower] = (
    *_ON_VECTORS,
    *[_conv] * 9,
    _pool,
    _pool,
    _average_pool,
    *[_residual_block] * 3,
    _interpolate,
    _upsample,
    _depth_to_space,
)
