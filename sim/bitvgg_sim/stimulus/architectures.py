"""Seeded graphs of a chosen form: lists of layers, narrow chains, and large ones at the engine's limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from numpy.random import Generator, default_rng

from bitvgg_golden import SCORE_BITS, Concat, DepthToSpace, Model, Reshape, Slice, Upsample
from bitvgg_golden.maps import ACTIVATION_BITS, Shape
from bitvgg_target import limits
from bitvgg_target.config import TAPS, Config
from bitvgg_target.cores import parameter_tiles

from .graph_builder import GraphBuilder


@dataclass(frozen=True)
class LayerShape:
    """A layer of a sequential binary network without its numbers. `kind` is conv, pool or fc."""

    kind: str
    channels: int = 0
    bits: int = 2
    kernel: int = 3
    padding: int = 1


def random_model(input_shape: Shape, shapes: Sequence[LayerShape], seed: int = 0) -> Model:
    """A plain classifier of those layers, the last of which gives the scores."""
    graph = GraphBuilder(input_shape, default_rng(seed), plain=True)
    for source, shape in enumerate(shapes):
        bits = SCORE_BITS if source == len(shapes) - 1 else shape.bits
        if shape.kind == "pool":
            graph.pool(source)
        elif shape.kind == "conv":
            graph.conv(source, shape.channels, bits, (shape.kernel,) * 2, padding=shape.padding)
        else:
            graph.dense(source, shape.channels, bits)
    layers = [replace(layer, sources=None) for layer in graph.layers]
    names = [f"class {number}" for number in range(shapes[-1].channels)]
    return Model(input_shape, graph.table, graph.types[0].bits, layers, names)


def _between(rng: Generator, low: int, high: int) -> int:
    return int(rng.integers(low, high + 1))


def every_operator(rng: Generator, config: Config) -> GraphBuilder:
    """As small as it can be, for the slowest simulators."""
    graph = GraphBuilder((4, 5, 3), rng)
    first = graph.pool(graph.conv(0, config.lanes + 1, 2, padding=1))
    depthwise = graph.conv(first, config.lanes + 1, 4, weight_bits=8, padding=1, groups=config.lanes + 1)
    joined = graph.append(Concat(), graph.add([first, depthwise], 8), first)
    thin = graph.pad_channels(graph.conv(first, 1, 4, (1, 1)), 3)
    wider = graph.append(Upsample((1, 2)), graph.add_alike(graph.conv(joined, 3, 8, (1, 1), 8), thin, 8))
    mixed = graph.multiply(graph.look_up(graph.conv(wider, 8, 8, (1, 2), 8)), graph.dense(wider, 8, 8, 9), 8)
    spread = graph.append(DepthToSpace((1, 2)), graph.append(Slice((0, 1, 0), (2, 3, 8)), mixed))
    graph.append(Reshape((8,)), graph.interpolate_as_litert(spread, (1, 2)))
    graph.dense(graph.average_pool(wider, (2, 2), 4), 3, SCORE_BITS, weight_bits=2)
    return graph


def deep_and_narrow(rng: Generator, config: Config) -> GraphBuilder:
    """In little RAM these layers run as a chain, with only patches of the maps between them on chip."""
    graph = GraphBuilder((_between(rng, 14, 24), _between(rng, 14, 24), _between(rng, 1, 3)), rng)
    newest = 0
    for _ in range(graph.between(2, 7)):
        made, bits, kind = graph.types[newest], graph.pick((1, 2, 2, 4)), rng.random()
        if kind < 0.12 and min(made.shape[:2]) >= 3:
            newest = graph.pool(newest, **graph.pick(({}, {}, {"size": 3, "stride": 2, "padding": 1})))
        elif kind < 0.2 and max(made.shape[:2]) <= 14:
            newest = graph.append(Upsample(), newest)
        elif kind < 0.28:
            newest = graph.average_pool(newest, (2, 3), bits, stride=1, padding=1)
        elif kind < 0.34:
            newest = graph.look_up(newest, bits, graph.pick((False, True)))
        elif kind < 0.46 and newest:
            alike = [number for number, other in enumerate(graph.types) if other.shape == made.shape]
            pair = newest, graph.pick(alike)
            newest = graph.add(pair, bits) if rng.random() < 0.7 else graph.multiply(*pair, bits)
        elif kind < 0.6 and newest:
            newest = graph.add_alike(graph.conv(newest, made.channels, bits, padding=1), newest, bits)
        else:
            side = graph.pick((1, 3, 3, 3, 4))
            padding = tuple(
                graph.between((min(made.shape[:2]) < side) * side // 2, side // 2) for _ in range(4)
            )
            channels, stride = graph.between(1, config.lanes + 1), graph.pick((1, 1, 1, 2))
            newest = graph.conv(newest, channels, bits, (side, side), padding=padding, stride=stride)
    return graph


def _map_ram_edge(rng: Generator, config: Config) -> GraphBuilder:
    """A layer whose source and result just fit in the banks together, or just do not."""
    block_columns = int(rng.choice([16, 32, _between(rng, 13, 40)]))
    block_rows = max(config.map_depth // (2 * block_columns) + _between(rng, 0, 1), 1)
    graph = GraphBuilder(
        (3 * block_rows - _between(rng, 0, 2), 3 * block_columns - _between(rng, 0, 2), 1), rng
    )
    first = graph.conv(0, graph.between(1, config.lanes), 2, padding=1)
    graph.conv(graph.conv(first, 2, 2, padding=1), 1, 8, stride=4)
    return graph


def _weight_ram_edge(rng: Generator, config: Config) -> GraphBuilder:
    """Weights that fill weight RAM to the last tile, or need one tile more or less."""
    header, tiles = parameter_tiles(config), config.weight_depth + _between(rng, -1, 1)
    groups = int(rng.choice([5, 7]))
    # A hidden layer of that many groups, then scores whose groups of one tile each take up the rest.
    steps, score_groups = next(
        (rest // groups - header, count)
        for count in range(1, groups + 1)
        if (rest := tiles - count * (header + 1)) % groups == 0
    )
    graph = GraphBuilder((1, 1, max(steps, 1) * TAPS * config.word_bytes), rng)
    hidden = graph.dense(0, groups * config.lanes - graph.between(0, 3), 2)
    graph.dense(hidden, score_groups * config.word_bytes, SCORE_BITS)
    return graph


def _longest_side(rng: Generator, config: Config) -> GraphBuilder:
    sides = [limits.MAX_SIDE - _between(rng, 0, 1), _between(rng, 1, 5)]
    graph = GraphBuilder((*rng.permutation(sides).tolist(), _between(rng, 1, 3)), rng)
    first = graph.conv(0, graph.between(1, 2 * config.lanes), graph.pick(ACTIVATION_BITS), padding=1)
    graph.average_pool(first, graph.types[first].shape[:2], 8)
    return graph


def _longest_signal(rng: Generator, config: Config) -> GraphBuilder:
    graph = GraphBuilder((1, limits.MAX_SIGNAL - _between(rng, 0, 1), 1), rng)
    kernel, stride = graph.between(4, 6), graph.pick((3, 4, 4))
    first = graph.conv(0, graph.between(1, 4), 2, (1, kernel), stride=(1, stride), padding=(0, 2, 0, 1))
    graph.pool(first, size=(1, graph.between(2, 40)))
    return graph


def _most_channels(rng: Generator, config: Config) -> GraphBuilder:
    wide, sides = limits.MAX_CHANNELS - _between(rng, 0, 1), (_between(rng, 1, 3), _between(rng, 2, 4))
    graph = GraphBuilder((*sides, int(rng.choice([2, wide]))), rng)
    bits = graph.pick((*ACTIVATION_BITS, 8))
    if graph.types[0].channels == wide:
        first = graph.conv(0, wide, bits, (1, 2), 4, groups=wide) if rng.random() < 0.5 else 0
    elif rng.random() < 0.3:
        graph.dense(0, wide, SCORE_BITS)
        return graph
    else:
        first = graph.conv(0, wide, bits, padding=1)
    graph.conv(first, graph.between(1, config.lanes + 1), 4, (1, 1))
    return graph


def _most_dense_inputs(rng: Generator, config: Config) -> GraphBuilder:
    """The greatest sums that the accumulators ever hold."""
    width, channels = 128, int(rng.choice([1, 2, 8, 32]))
    graph = GraphBuilder((limits.MAX_DENSE_INPUTS // width // channels, width, channels), rng)
    graph.dense(0, config.lanes, 8, graph.pick((1, 1, 2, 8)))
    return graph


def _most_layers(rng: Generator, config: Config) -> GraphBuilder:
    graph, convolutions = GraphBuilder((2, 3, 1), rng), _between(rng, 1, limits.MAX_LAYERS - 2)
    for source in range(limits.MAX_LAYERS):
        channels, bits = graph.between(3, 8), graph.pick(ACTIVATION_BITS)
        if source < convolutions:
            graph.conv(source, channels, bits, padding=1)
        else:
            graph.dense(source, channels, bits)
    return graph


def _widest_pool(rng: Generator, config: Config) -> GraphBuilder:
    size = rng.permutation([limits.MAX_POOL_SIDE, _between(rng, 1, 2)]).tolist()
    graph = GraphBuilder((*(side + _between(rng, 0, side) for side in size), _between(rng, 1, 3)), rng)
    graph.pool(0, size=tuple(size))
    graph.average_pool(0, tuple(size), 8)
    return graph


def _largest_kernel(rng: Generator, config: Config) -> GraphBuilder:
    """One sum's weights are more than weight RAM holds."""
    side = limits.MAX_KERNEL
    graph = GraphBuilder((side + _between(rng, 0, 2), side + 2, config.lanes + 1), rng)
    graph.conv(0, graph.between(1, config.lanes), 8, (side, side), 8, stride=graph.between(1, 2))
    return graph


def _large_maps(rng: Generator, config: Config) -> GraphBuilder:
    """More than the banks hold, so that patches and chains run at the real depth."""
    width = _between(rng, 100, 300)
    graph = GraphBuilder((config.map_depth * TAPS // width + _between(rng, 3, 12), width, 1), rng)
    first = graph.conv(0, config.lanes, 2, padding=1)
    second = graph.conv(first, config.lanes, 2, padding=1)
    graph.pool(graph.add([first, second], 2) if rng.random() < 0.3 else second)
    return graph


def _largest_image(rng: Generator, config: Config) -> GraphBuilder:
    graph = GraphBuilder((limits.MAX_SIDE, limits.MAX_SIDE, _between(rng, 1, config.word_bytes)), rng)
    graph.pool(graph.conv(0, 3, 2, stride=limits.MAX_STRIDE, padding=1))
    return graph


AT_LIMITS: dict[str, Callable[[Generator, Config], GraphBuilder]] = {
    "map RAM edge": _map_ram_edge,
    "weight RAM edge": _weight_ram_edge,
    "longest side": _longest_side,
    "longest signal": _longest_signal,
    "most channels": _most_channels,
    "most dense inputs": _most_dense_inputs,
    "most layers": _most_layers,
    "widest pool": _widest_pool,
    "largest kernel": _largest_kernel,
    "large maps": _large_maps,
    "largest image": _largest_image,
}
