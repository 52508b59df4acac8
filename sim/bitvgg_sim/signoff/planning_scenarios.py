"""Directed checks of the compiler's plans: a right result is not enough, they must use the RAM they have."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bitvgg.compiler import compile_model
from bitvgg.compiler.link import untraced_listing
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.quickest import quickest_plan
from bitvgg_golden import SCORE_BITS, Concat, Model, Upsample
from bitvgg_target.config import CONFIGS
from bitvgg_target.cores import parameter_tiles
from bitvgg_target.isa import Compute, Instruction, LoadWeights, decode

from ..stimulus.architectures import LayerShape, random_model
from ..stimulus.graph_builder import GraphBuilder, random_images
from .checks import require, require_equal
from .rig import Rig

_CONV, _POOL, _SCORES = LayerShape("conv", 1), LayerShape("pool"), LayerShape("fc", 1)
_CONV8, _CONV24, _HIDDEN = LayerShape("conv", 8), LayerShape("conv", 24), LayerShape("fc", 32)


def _residual() -> Model:
    graph = GraphBuilder((12, 12, 3), np.random.default_rng(0))
    first = graph.conv(0, 8, 8, weight_bits=4, padding=1, stride=2)
    both = graph.add([first, graph.conv(first, 8, 8, weight_bits=8, padding=1)], 8)
    graph.dense(graph.average_pool(both, (6, 6), 8), 4, SCORE_BITS, 8)
    return graph.model()


def _separable() -> Model:
    graph = GraphBuilder((14, 14, 1), np.random.default_rng(0))
    first = graph.conv(0, 24, 4, (5, 5), padding=2)
    narrow = graph.conv(
        graph.conv(first, 24, 4, weight_bits=8, padding=1, stride=2, groups=24), 8, 2, (1, 1), 2
    )
    graph.conv(graph.append(Concat(), graph.append(Upsample(), narrow), first), 4, 2, (1, 3))
    return graph.model()


def _signal() -> Model:
    graph = GraphBuilder((1, 400, 1), np.random.default_rng(0))
    graph.conv(graph.conv(0, 8, 2, (1, 10), 4, stride=2, padding=(0, 4, 0, 4)), 4, 2, (1, 3))
    return graph.model()


def _waiting_for_rows() -> Model:
    """Computing keeps up with loading, so a row that is reported late shows. Each third ends in bank 0."""
    graph = GraphBuilder((46, 46, 2), np.random.default_rng(0))
    graph.conv(0, 8, 2, weight_bits=2, stride=2, padding=1)
    return graph.model()


# (model, map depth, weight depth, cycles on tiny by its counter). Lower one when the plans get better.
_RECORDS: tuple[tuple[Callable[[], Model], int, int, int], ...] = (
    (partial(random_model, (40, 40, 1), [_CONV8, _CONV8, _POOL, _CONV8, _POOL, _SCORES]), 64, 1024, 5_220),
    (partial(random_model, (24, 24, 1), [_CONV8, _CONV24, _POOL, _CONV24, _POOL, _SCORES]), 100, 32, 4_469),
    (partial(random_model, (24, 24, 1), [_CONV8, replace(_CONV8, bits=8), _CONV8, _SCORES]), 150, 20, 8_734),
    (partial(random_model, (8, 8, 3), [_CONV24, _CONV24, _POOL, _HIDDEN, _HIDDEN, _SCORES]), 2048, 64, 2_916),
    (partial(random_model, (20, 20, 2), [_HIDDEN, _SCORES]), 64, 64, 2_300),
    (_residual, 2048, 1024, 4_369),
    (_residual, 32, 24, 6_699),
    (_separable, 2048, 1024, 4_933),
    (_separable, 64, 32, 11_016),
    (_signal, 2048, 1024, 2_136),
    (_waiting_for_rows, 2048, 1024, 2_350),
)


def what_just_fits_stays_on_chip(rig: Rig) -> None:
    def program(map_depth: int, weight_depth: int) -> tuple[list[Instruction], int]:
        untraced = compile_model(
            model, replace(rig.config, map_depth=map_depth, weight_depth=weight_depth)
        ).untraced
        return decode(untraced.code), untraced.scratch_bytes

    model = random_model((12, 12, 1), [_CONV] * 6 + [_POOL, _SCORES])
    # Each 12×12 map takes 4×4 addresses. The convolutions have one tile each, and the scores 36 / 9.
    tiles = 7 * parameter_tiles(rig.config) + 6 + 4
    fitting, scratch_bytes = program(32, tiles)
    require_equal(scratch_bytes, 0, "the scratch of maps that fit")
    require_equal(sum(isinstance(now, Compute) for now in fitting), 7, "the computations")
    require(not any(isinstance(now, LoadWeights) for now in fitting), "weights that fit are loaded again")
    require(
        any(isinstance(now, LoadWeights) for now in program(32, tiles - 1)[0]), "weights overflow their RAM"
    )


def a_group_cut_into_terms_keeps_its_own_weights(rig: Rig) -> None:
    graph = GraphBuilder((4, 4, 48), np.random.default_rng(0))
    graph.conv(0, 16, 8, weight_bits=8, groups=2)
    rig.prepare_model(graph.model(), graph.images, replace(rig.config, map_depth=32, weight_depth=16))
    rig.require_traced_match()


def both_branches_of_a_block_run_in_one_chain(rig: Rig) -> None:
    graph = GraphBuilder((22, 18, 1), np.random.default_rng(0))
    source = graph.conv(0, 5, 8)
    branch = graph.conv(
        graph.conv(source, 5, 8, weight_bits=8, stride=2, padding=1, groups=5), 11, 8, (1, 1), 8
    )
    graph.add_alike(branch, graph.pad_channels(graph.pool(source), 11), 8)
    model, planned_for = graph.model([source]), replace(rig.config, map_depth=100)
    last = plan_model(model, planned_for).segments[-1]
    require(
        len(last.tasks) == 3 and last.patch != last.tasks[-1].shape[:2], "the block is no chain of patches"
    )
    rig.prepare_model(model, graph.images[:1], planned_for)
    rig.require_traced_match()


def weights_load_in_pieces_between_patches(rig: Rig) -> None:
    graph = GraphBuilder((9, 9, 1), np.random.default_rng(0))
    graph.dense(graph.conv(graph.conv(0, 48, 8, (1, 1)), 2, 8, (1, 1), 8), 120, 8, 8)
    model, planned_for = graph.model(), replace(rig.config, map_depth=48, weight_depth=256)
    plan = quickest_plan(model, planned_for)
    loads = [now for now in untraced_listing(plan).instructions if isinstance(now, LoadWeights)]
    require(
        {load.transfer.offset for load in loads} - set(plan.weights.offsets.values()) != set(),
        "no load is cut",
    )
    rig.prepare_model(model, graph.images[:1], planned_for)
    rig.require_match()


def plans_have_not_slowed(rig: Rig) -> None:
    require_equal(rig.config, CONFIGS["tiny"], "the engine of the records")
    slower = []
    for number, (make, map_depth, weight_depth, record) in enumerate(_RECORDS):
        model, planned_for = make(), replace(rig.config, map_depth=map_depth, weight_depth=weight_depth)
        rig.prepare_model(model, random_images(model.input_shape, 1, np.random.default_rng(0)), planned_for)
        rig.predict(rig.vectors.images)
        if rig.cycles > 1.01 * record:
            slower.append(f"record {number} is {record:,} cycles, and now takes {rig.cycles:,}")
    require(not slower, "; ".join(slower))


SCENARIOS = (
    what_just_fits_stays_on_chip,
    a_group_cut_into_terms_keeps_its_own_weights,
    both_branches_of_a_block_run_in_one_chain,
    weights_load_in_pieces_between_patches,
    plans_have_not_slowed,
)
