"""Directed checks that cross each operator with what random graphs seldom give it all at once."""

from dataclasses import replace

import numpy as np

from bitvgg.compiler.link import link
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.segments import Chain
from bitvgg_golden import Add, Concat, DepthToSpace, Requantizer, Reshape, Slice, Upsample, make_vectors
from bitvgg_golden.maps import Array, Shape
from bitvgg_target.config import MAP_DEPTHS, WEIGHT_DEPTHS

from ..stimulus.graph_builder import GraphBuilder
from .rig import Rig


def _plain_graph(shape: Shape) -> GraphBuilder:
    """Its codes spread over their range, so a wrong sum shows."""
    return GraphBuilder(shape, np.random.default_rng(0), plain=True)


def _narrowed_input(graph: GraphBuilder, bits: int) -> int:
    ones = np.ones(graph.types[0].channels, np.int64)
    return graph.append(Add(ones[None], Requantizer(ones, 0 * ones, (8 - bits) * ones), bits), 0)


def every_operator_reads_every_width(rig: Rig) -> None:
    """Each has its own way to a channel's code, in every quarter of a group and in a last, short one."""
    channels = rig.config.lanes + 3
    for bits in (2, 4, 8):
        graph = _plain_graph((3, 4, channels))
        source = _narrowed_input(graph, bits)
        graph.multiply(source, 0, 8)
        graph.multiply(0, source, 8)
        graph.add([source, 0], 8)
        graph.look_up(source)
        graph.pool(source)
        for weight_bits in (1, 3, 8):
            graph.conv(source, channels, 8, (2, 2), weight_bits)
        rig.prepare_model(graph.model(), graph.images[:1])
        rig.require_traced_match()


def every_kind_of_sum_is_cut_at_every_width(rig: Rig) -> None:
    """Their windows overflow the least RAM, with a whole group of channels and some more."""
    least = replace(rig.config, map_depth=MAP_DEPTHS[0], weight_depth=WEIGHT_DEPTHS[0])
    channels = rig.config.lanes + 3
    for bits in (4, 8):
        graph = _plain_graph((8, 11, channels))
        source = _narrowed_input(graph, bits)
        graph.conv(source, channels, 8, (7, 10), 8, groups=channels)
        graph.average_pool(source, (7, 10), 8, stride=1)
        graph.conv(source, 2, 8, (7, 4), 2, stride=(1, 6))
        rig.prepare_model(graph.model(), graph.images[:1], least)
        rig.require_traced_match()


def a_resize_is_cut_between_its_rows(rig: Rig) -> None:
    """Wide factors take a tile each, so on `tiny` the four of one result overflow the least weight RAM."""
    least = replace(rig.config, map_depth=MAP_DEPTHS[0], weight_depth=WEIGHT_DEPTHS[0])
    graph = _plain_graph((3, 3, rig.config.lanes + 3))
    graph.interpolate_as_litert(0, (4, 5), False)
    rig.prepare_model(graph.model(), graph.images[:1], least)
    rig.require_traced_match()


def rows_and_columns_are_never_confused(rig: Rig) -> None:
    """Every size, stride and border differs between the axes, and every result is made in patches."""
    small = replace(rig.config, map_depth=MAP_DEPTHS[0])
    for seed in range(4):
        graph = _lopsided_graph(turned=seed % 2 == 1)
        model, rng = graph.model(), np.random.default_rng(seed)

        def few_patches(
            chain: Chain, computing: Array, loading: Array, *others: object, rng: np.random.Generator = rng
        ) -> Array:
            """Any way to run, with each axis cut in three if that fits. The largest patches come last."""
            rows, columns = (abs(np.arange(count)[::-1] - 2) for count in loading.shape)
            return np.asarray(len(chain.tasks) * (rng.random() + rows[:, None] + columns))

        executable = link(plan_model(model, small, few_patches))
        rig.prepare_compiled(model, executable, make_vectors(model, graph.images[:1]))
        rig.require_traced_match()


def _lopsided_graph(turned: bool) -> GraphBuilder:
    def sides(*values: int) -> Shape:
        """(rows, columns), or (top, left, bottom, right)."""
        return tuple(values[place ^ turned] for place in range(len(values)))

    graph = _plain_graph((*sides(10, 14), 2))
    graph.pool(graph.conv(0, 3, 8, sides(2, 3), 2, stride=sides(1, 2), padding=sides(0, 2, 1, 0)))
    graph.pool(graph.conv(0, 2, 8, sides(4, 1), 4, stride=sides(3, 2), groups=2), size=sides(1, 2))
    graph.pool(0, size=sides(3, 2), stride=sides(2, 3), padding=sides(1, 0, 2, 1))
    graph.average_pool(0, sides(2, 3), 8, stride=sides(3, 2), padding=sides(0, 1, 1, 2))
    graph.append(Reshape((*sides(4, 7), 10)), 0)
    small = graph.append(Slice((*sides(1, 2), 0), (*sides(10, 12), 2), (*sides(2, 3), 1)), 0)
    graph.append(Upsample(sides(3, 2)), small)
    graph.append(Concat(int(turned)), small, small)
    graph.multiply(small, graph.append(Slice((0, 0, 0), (*sides(5, 1), 2)), small), 8)
    graph.append(DepthToSpace(sides(2, 1)), 0)
    graph.interpolate(0, sides(20, 7), 8)
    return graph


SCENARIOS = (
    every_operator_reads_every_width,
    every_kind_of_sum_is_cut_at_every_width,
    a_resize_is_cut_between_its_rows,
    rows_and_columns_are_never_confused,
)
