"""Where the compiler chooses, it chooses as trying everything would, and it changes its mind at the limit."""

import math
import random
from dataclasses import replace
from itertools import combinations, product
from unittest.mock import Mock

import numpy as np
import pytest

from bitvgg.compiler import quickest, residence, stack
from bitvgg.compiler.lay_out import input_layout, lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.link import untraced_listing
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.residence import place_weights
from bitvgg.compiler.schedule import MAX_CHAINED_TASKS, schedule
from bitvgg.compiler.widen import widen_input
from bitvgg_golden import Add, Concat, Conv
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import MAX_EXTENT, Compute
from support.networks import blank, blank_conv, blank_dense, graph_of, model_of

FULL, TINY = CONFIGS["full"], CONFIGS["tiny"]
CRAMPED = replace(TINY, map_depth=32, weight_depth=16)


def test_the_resident_layers_are_the_best_that_fit():
    rng = random.Random(0)
    for _ in range(40):
        values, sizes = ({n: rng.randint(least, 6) for n in range(5)} for least in (-2, 1))
        free = rng.randint(0, 12)
        chosen = residence._knapsack(values, sizes, free)
        every = [some for count in range(6) for some in combinations(values, count)]
        best = max(sum(map(values.get, some)) for some in every if sum(map(sizes.get, some)) <= free)
        assert sum(map(sizes.get, chosen)) <= free and sum(map(values.get, chosen)) == best
        assert all(values[n] > 0 for n in chosen)


@pytest.mark.parametrize("shape", [(3, 600, 2), (600, 3, 2)])
def test_only_a_program_past_the_limit_is_estimated_from_a_sample(shape, monkeypatch):
    plan = plan_model(model_of(shape, blank_conv(2, 9, bits=8), blank_conv(9, 2, (1, 1))), CRAMPED)
    whole = untraced_listing(plan).instructions
    computes = sum(isinstance(now, Compute) for now in whole)
    monkeypatch.setattr(quickest, "_MOST_REPLAYED", computes)
    assert quickest.listing_to_replay(plan).instructions == whole
    monkeypatch.setattr(quickest, "_MOST_REPLAYED", computes - 1)
    assert len(quickest.listing_to_replay(plan).instructions) < len(whole)


@pytest.mark.parametrize(("depth", "shares"), [(48, []), (16, [1 / 16, 1 / 8, 1])])
def test_other_rings_are_tried_if_weights_stream_and_smaller_ones_if_a_third_fit(depth, shares, monkeypatch):
    def tried(groups):
        planned = Mock(wraps=plan_model)
        monkeypatch.setattr(quickest, "plan_model", planned)
        model = model_of((1, 1, 72), blank_dense(72, 32 * groups))
        quickest.quickest_plan(model, replace(FULL, weight_depth=depth))
        return sorted(call.kwargs["ring_share"] for call in planned.call_args_list[1:])

    # A group takes one tile, and another for its parameters.
    assert tried(24) == shares
    assert tried(25) == ([1] if shares else [1 / 16, 1 / 8, 1])


def scheduled(model, config, spare=0, outputs=()):
    """At a cost for each segment alone, so that the longest chains win."""
    tasks, maps = lay_out(model, legalise(model, config), config)
    weights = place_weights(tasks, maps, config)

    def cost(chain, computing, loading, *others):
        return np.full(loading.shape, 1000.0)

    return schedule(tasks, {*outputs, len(model.layers)}, maps, weights, config, spare, cost)


@pytest.mark.parametrize(("spare", "lengths"), [(0, [1, 1]), (8, [1, 1]), (9, [2])])
def test_layers_are_chained_only_if_their_maps_do_not_fit_beside_the_spare_room(spare, lengths):
    model = model_of((9, 12, 1), blank_conv(1, 1, (1, 1)), blank_conv(1, 1, (1, 1)))
    assert [len(segment.tasks) for segment in scheduled(model, CRAMPED, spare)] == lengths


def test_a_chain_is_as_long_as_is_allowed_and_ends_at_an_output():
    model = model_of((30, 30, 1), *[blank_conv(1, 1, (1, 1))] * (MAX_CHAINED_TASKS + 1))
    assert len(scheduled(model, CRAMPED)) == 2
    assert len(scheduled(replace(model, layers=model.layers[1:]), CRAMPED)) == 1
    assert [len(segment.tasks) for segment in scheduled(model, CRAMPED, outputs=[2])] == [
        2,
        MAX_CHAINED_TASKS - 1,
    ]


@pytest.mark.parametrize(("width", "is_kept"), [(MAX_EXTENT, True), (MAX_EXTENT + 1, False)])
def test_a_map_stays_on_chip_only_if_an_instruction_can_count_its_pixels(width, is_kept):
    model = model_of(
        (1, width, 1), blank_conv(1, 1, (1, 1)), Add(np.ones((2, 1), int), blank(1), 8, sources=(1, 1))
    )
    model = replace(model, layers=[*model.layers, replace(model.layers[1], sources=(1, 2))])
    assert scheduled(model, TINY)[0].result_on_chip == is_kept


def conv_sums(task, codes):
    (operand,), window = task.operands, task.window
    layer = Conv(operand.weights, blank(1), 8, window.padding, task.pad_code, stride=window.stride)
    return layer.sums(codes.reshape(-1, *operand.shape))[:, :, : task.sum_shape[1]]


@pytest.mark.parametrize("seed", range(30))
def test_every_way_to_restate_a_thin_kernel_keeps_its_sums(seed):
    graph = graph_of(7, 12, 1 + seed % 2, seed=seed)
    size, stride = (graph.between(1, 4), graph.between(1, 8)), (graph.between(1, 3), graph.pick((1, 2, 3, 4)))
    graph.conv(0, 2, 8, size, 4, stride=stride, padding=tuple(graph.between(0, 3) for _ in range(4)))
    (plain,) = legalise(graph.model(), FULL)
    for task in (plain, *widen_input([plain], FULL)):
        source = input_layout(task.operands[0].shape, FULL)
        for way in [[task], *stack._ways(task, source, 9)]:
            sums = graph.codes[0]
            for own in way:
                sums = conv_sums(own, sums)
                assert sums.shape[1:] == own.sum_shape
            assert np.array_equal(sums, graph.layers[0].sums(graph.codes[0]))


@pytest.mark.parametrize(
    ("channels", "size", "stacked"),
    [
        (4, (2, 2), [8, 16]),
        (8, (2, 3), [16]),
        (6, (3, 1), []),
        (2, (1, 2), [4]),
        (1, (2, 1), [2]),
        (1, (1, 1), []),
    ],
)
def test_a_stacked_kernel_takes_two_groups_at_most(channels, size, stacked):
    (task,) = legalise(model_of((4, 4, channels), blank_conv(channels, 2, size)), TINY)
    ways = stack._ways(task, input_layout((4, 4, channels), TINY), 9)
    assert [copy.sum_shape[2] for copy, _ in ways] == stacked


@pytest.mark.parametrize("weight_bits", [1, 2, 8])
def test_an_input_is_widened_as_far_as_takes_the_fewest_steps(weight_bits):
    for channels, stride, columns in product((1, 2, 4), (2, 3, 4, 8), (3, 4, 8, 13)):
        layer = blank_conv(channels, 2, (1, columns), weight_bits=weight_bits, stride=(1, stride))
        (task,) = widen_input(legalise(model_of((1, 24, channels), layer), FULL), FULL)
        steps = {
            pixels: math.ceil(columns / pixels / 3) * max(weight_bits, 1 + bool(columns % pixels))
            for pixels in range(1, 9)
            if stride % pixels == 0 and pixels * channels <= FULL.word_bytes
        }
        assert task.operands[0].shape[2] == channels * min(steps, key=steps.get)


@pytest.mark.parametrize("kind", ["groups", "second reader", "depthwise"])
def test_only_a_lone_kernel_over_all_channels_is_widened(kind):
    groups, more = 1 if kind == "second reader" else 2, {"stride": (1, 2), "weight_bits": 8, "sources": (0,)}
    layers = [blank_conv(2 // groups, 2 if kind == "depthwise" else 4, (2, 8), groups=groups, **more)]
    layers += [*layers, Concat(sources=(1, 2))] * (kind == "second reader")
    tasks = legalise(model_of((2, 24, 2), *layers), FULL)
    assert widen_input(tasks, FULL) == tasks
    assert kind == "second reader" or not list(stack._ways(tasks[0], input_layout((2, 24, 2), FULL), 9))
