"""The passes from widening to allocation, each on its own data."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bitvgg import load_model
from bitvgg.compiler.allocate import Need, allocate
from bitvgg.compiler.fuse import fuse
from bitvgg.compiler.lay_out import lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.numbers import lane_numbers
from bitvgg.compiler.plan import chip_needs, plan_model
from bitvgg.compiler.residence import place_weights
from bitvgg.compiler.schedule import schedule
from bitvgg.compiler.segments import Chain, overlapped
from bitvgg.compiler.split import split
from bitvgg.compiler.stack import stack_rows
from bitvgg.compiler.walks import walk_for
from bitvgg.compiler.widen import widen_input
from bitvgg_golden import Conv, Pool
from bitvgg_sim.stimulus.random_graphs import random_graph
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import MAX_EXTENT, Arithmetic, Form
from support.networks import blank, blank_conv, blank_dense, graph_of, model_of

FULL, TINY = CONFIGS["full"], CONFIGS["tiny"]
CRAMPED = replace(TINY, map_depth=32, weight_depth=16)


def laid_out(model, config=FULL):
    return lay_out(model, legalise(model, config), config)


def last_terms(model, config=FULL, capacity=512):
    tasks, maps = laid_out(model, config)
    return [term for part in split(tasks[-1], maps, config, capacity) for term in part.terms]


@pytest.mark.parametrize(
    ("shape", "size", "stride", "padding", "pixels"),
    [
        ((49, 10, 1), (10, 4), 2, (4, 1, 5, 1), 2),
        ((1, 64, 2), (1, 11), (1, 4), (0, 4, 0, 2), 4),
        ((9, 12, 3), (7, 7), 2, 0, 2),
    ],
)
def test_widening_keeps_every_sum(shape, size, stride, padding, pixels):
    graph = graph_of(*shape)
    graph.conv(0, 5, 8, size, 8, stride=stride, padding=padding)
    (task,) = widen_input(legalise(graph.model(), FULL), FULL)
    (operand,), window, codes = task.operands, task.window, graph.codes[0]
    assert operand.shape == (shape[0], shape[1] // pixels, shape[2] * pixels)
    wide = Conv(operand.weights, blank(5), 8, window.padding, task.pad_code, stride=window.stride)
    sums = wide.sums(codes.reshape(-1, *operand.shape))[:, :, : task.shape[1]]
    assert np.array_equal(sums, graph.layers[0].sums(codes))


@pytest.mark.parametrize(
    ("width", "channels", "size", "weight_bits"),
    [(8, 1, 3, 8), (9, 1, 5, 8), (8, 5, 5, 8), (8, 1, 5, 1)],
    ids=["no step saved", "odd width", "no room in the word", "a second plane"],
)
def test_an_input_is_not_widened_for_nothing(width, channels, size, weight_bits):
    layer = blank_conv(channels, 4, (size, size), weight_bits=weight_bits, stride=2)
    tasks = legalise(model_of((8, width, channels), layer), FULL)
    assert widen_input(tasks, FULL) == tasks


@pytest.mark.parametrize(
    ("channels", "size", "weight_bits", "count"),
    [(1, (10, 3), 8, 2), (1, (4, 4), 8, 2), (8, (3, 3), 8, 1), (1, (5, 3), 1, 1)],
    ids=["a long kernel", "a square one", "full words", "as cheap as its copy"],
)
def test_a_thin_kernel_is_stacked_where_that_saves_steps(channels, size, weight_bits, count):
    graph = graph_of(20, 9, channels)
    graph.conv(0, 64, 8, size, weight_bits, stride=(2, 1), padding=(1, 2, 0, 1))
    tasks = stack_rows(graph.model(), legalise(graph.model(), FULL), FULL)
    assert len(tasks) == count
    sums = graph.codes[0]
    for task in tasks:
        window, weights = task.window, task.operands[0].weights
        sums = Conv(weights, blank(1), 8, window.padding, task.pad_code, stride=window.stride).sums(sums)
    assert np.array_equal(sums, graph.layers[0].sums(graph.codes[0]))


def test_lay_out_gives_each_map_words_of_its_own_width():
    model = model_of(
        (6, 6, 3), blank_conv(3, 40, bits=1), blank_conv(40, 40, bits=8), blank_dense(160, 9, 32)
    )
    layouts = laid_out(model)[1].layouts
    assert [(layouts[n].bits, layouts[n].words) for n in range(4)] == [(8, 1), (2, 2), (8, 5), (8, 5)]


def test_an_input_with_many_tables_is_copied_through_them_once():
    model = model_of((4, 4, 40), blank_conv(40, 2))
    assert len(laid_out(model)[0]) == 1
    shifted = replace(model, input_table=model.input_table + np.arange(40, dtype=np.uint8)[:, None])
    (copy, reader), maps = laid_out(shifted)
    assert (copy.sources, reader.sources, len(maps.tables)) == ([0], [copy.result], 5)


@pytest.mark.parametrize(
    ("window", "outputs", "read_again", "tasks_left"),
    [
        ({}, [2], False, 1),
        ({}, [1, 2], False, 2),
        ({"size": 3, "stride": 2}, [2], False, 2),
        ({"size": (2, 3), "stride": 2}, [2], False, 2),
        ({"size": (3, 2), "stride": 2}, [2], False, 2),
        ({"size": 4, "stride": 4}, [2], False, 1),
        ({"size": 5, "stride": 5}, [2], False, 2),
        ({}, [2], True, 3),
    ],
    ids=[
        "fused",
        "its source is an output",
        "overlapping",
        "overlapping across",
        "overlapping down",
        "the widest",
        "too wide",
        "its source has another reader",
    ],
)
def test_a_pool_is_fused_only_where_nothing_is_lost(window, outputs, read_again, tasks_left):
    graph = graph_of(9, 9, 3)
    graph.pool(graph.conv(0, 4, 2), **window)
    if read_again:
        graph.conv(1, 4, 2)
    tasks, maps = laid_out(graph.model())
    assert len(fuse(tasks, outputs, maps, FULL)) == tasks_left


@pytest.mark.parametrize("bits", range(1, 9))
def test_steps_and_tiles_grow_with_the_weight_bits_and_no_faster(bits):
    (term,) = last_terms(model_of((5, 5, 16), blank_conv(16, 32, weight_bits=bits)))
    assert (term.steps, term.tiles - term.headers) == (2 * bits, 2 * bits if bits < 8 else 4)
    assert term.encoding.signs == (bits == 1)


@pytest.mark.parametrize(
    ("inputs", "outputs", "steps", "tiles"),
    [
        (72, 17, 8, 2),
        (72, 16, 4, 4),
        (72, 8, 2, 2),
        (25, 32, 8, 2),
        (24, 32, 4, 1),
        (24, 16, 2, 2),
        (96, 32, 12, 3),
        (97, 32, 16, 4),
    ],
)
def test_bytes_take_fewer_steps_where_lanes_or_taps_are_left_over(inputs, outputs, steps, tiles):
    (term,) = last_terms(model_of((9, 9, inputs), blank_conv(inputs, outputs, (1, 1), weight_bits=8)))
    assert (term.steps, term.group_tiles) == (steps, tiles)


@pytest.mark.parametrize(("least", "greatest", "steps"), [(-200, 55, 8), (0, 255, 8), (-200, 56, 9)])
def test_weights_take_the_planes_of_their_span(least, greatest, steps):
    weights = np.resize(np.array([least, greatest], np.int16), (32, 1, 1, 72))
    (term,) = last_terms(model_of((2, 2, 72), Conv(weights, blank(32), 8)))
    assert term.steps == steps


@pytest.mark.parametrize(
    ("bits", "outputs", "tasks_left"),
    [(8, [3], 1), (8, [2, 3], 2), (4, [3], 2)],
    ids=["fused", "shown", "narrow"],
)
def test_a_table_is_fused_where_it_takes_hidden_bytes(bits, outputs, tasks_left):
    graph = graph_of(6, 6, 3)
    graph.look_up(graph.pool(graph.conv(0, 4, bits)))
    tasks, maps = laid_out(graph.model())
    assert len(fuse(tasks, outputs, maps, FULL)) == tasks_left


@pytest.mark.parametrize(
    ("side", "size", "align_corners", "lines"), [(6, 12, False, 4), (33, 513, True, 16), (1, 33, True, 1)]
)
def test_a_resize_by_a_whole_factor_has_a_pattern_for_each_phase(side, size, align_corners, lines):
    graph = graph_of(side, side, 1)
    graph.interpolate_as_litert(0, (size, size), align_corners)
    (task,) = legalise(graph.model(), FULL)
    assert len(task.patterns) == lines**2 and not lane_numbers(task).coarse.any()


@pytest.mark.parametrize(
    ("channels", "size", "form", "steps"),
    [
        (72, (1, 1), Form.PIXEL, 1),
        (24, (1, 3), Form.ROW, 1),
        (8, (3, 3), Form.SQUARE, 1),
        (8, (11, 5), Form.SQUARE, 8),
    ],
)
def test_tiling_picks_the_form_that_fills_the_nine_taps(channels, size, form, steps):
    (term,) = last_terms(model_of((11, 11, channels), blank_conv(channels, 32, size)))
    assert (term.form, term.steps) == (form, steps)


@pytest.mark.parametrize("tail", [1, 2, 3])
def test_a_triple_step_reads_only_the_words_that_the_pixel_has(tail):
    channels = (9 + tail) * FULL.word_bytes
    tasks, maps = laid_out(model_of((2, 2, channels), blank_conv(channels, 32, (1, 1), weight_bits=8)))
    ((term,),) = (part.terms for part in split(tasks[-1], maps, FULL, 512))
    walk = walk_for(tasks[-1], term, maps.layouts[term.operand.source], pooled=True, bits=8)
    # Each row of three taps has one word.
    assert walk.triple_tail and walk.last_word_taps == 2 ** (3 * tail) - 1


def test_a_depthwise_layer_takes_one_step_whatever_its_bits():
    graph = graph_of(5, 5, 8)
    graph.conv(0, 8, 8, weight_bits=8, groups=8)
    (term,) = last_terms(graph.model())
    assert (term.encoding.arithmetic, term.steps) == (Arithmetic.CHANNELWISE, 1)


def test_a_sum_too_large_for_weight_ram_is_cut_into_terms_that_cover_it_once():
    terms = last_terms(model_of((8, 8, 20), blank_conv(20, 8, (7, 7), weight_bits=3)), CRAMPED, 16)
    assert len(terms) > 1 and max(term.tiles for term in terms) <= 16
    covered = sorted(place for term in terms for place in product(*term.extent))
    assert covered == list(product(range(7), range(7), range(10)))


@pytest.mark.parametrize(("channels", "terms"), [(127 * 8, 1), (128 * 8, 2)])
def test_a_term_takes_up_to_half_of_weight_ram(channels, terms):
    found = last_terms(model_of((3, 4, channels), blank_conv(channels, 32, weight_bits=8)))
    assert len(found) == terms and max(term.tiles for term in found) <= FULL.weight_depth // 2


@pytest.mark.parametrize(("side", "ring"), [(6, 128), (44, 512)])
def test_a_large_layer_with_many_pixels_gets_all_of_weight_ram(side, ring):
    tasks, maps = laid_out(model_of((side, side, 64), blank_conv(64, 1024, weight_bits=4)))
    assert len(place_weights(tasks, maps, FULL).ring) == ring


def test_a_large_layer_that_just_fits_beside_the_ring_leaves_the_ring_small():
    tasks, maps = laid_out(model_of((72, 72, 248), blank_conv(248, 384), blank_conv(384, 384)))
    weights = place_weights(tasks, maps, FULL)
    assert sum(term.tiles for part in split(tasks[0], maps, FULL, 512) for term in part.terms) == 384
    assert weights.ring == range(384, 512)


def test_a_pools_spare_channels_hold_a_code_within_its_sources_clamp():
    model = model_of((6, 6, 1), blank_conv(1, 3, bits=8, bottom_code=7), Pool(np.zeros(3, bool)))
    assert laid_out(model)[1].fills[2] == 7


def test_a_patch_may_be_as_long_as_an_instruction_can_count():
    tasks, maps = laid_out(model_of((1, MAX_EXTENT, 8), blank_conv(8, 8, (1, 1))))
    ways = list(Chain(tasks, maps, place_weights(tasks, maps, FULL), FULL, overlapped)._ways((), False))
    assert {way.by_term for way in ways} == {False, True} and all(way.is_possible.all() for way in ways)


def test_a_plan_with_gaps_is_tried_again_with_twice_the_spare_room(monkeypatch):
    spares = []
    monkeypatch.setattr(
        "bitvgg.compiler.plan.schedule", lambda *given: spares.append(given[-2]) or schedule(*given)
    )
    monkeypatch.setattr(
        "bitvgg.compiler.plan.allocate", lambda *given: allocate(*given) if len(spares) > 3 else None
    )
    plan_model(model_of((4, 4, 1), blank_conv(1, 1)), FULL)
    assert spares == [0, 32, 64, 128]


def test_weights_stay_on_chip_while_they_fit_and_the_rest_share_a_ring():
    model = model_of((1, 1, 512), blank_dense(512, 64), blank_dense(64, 2048), blank_dense(2048, 2048))
    tasks, maps = laid_out(model)
    weights = place_weights(tasks, maps, FULL)
    assert [weights.is_resident(task) for task in tasks] == [True, True, False]
    taken = [tile for term, at in weights.addresses.items() for tile in range(at, at + term.tiles)]
    assert len(set(taken)) == len(taken) and max(taken) < weights.ring.start
    assert 2 * max(term.tiles for term in weights.terms(tasks[-1])) <= len(weights.ring)
    assert not place_weights(tasks[:2], maps, FULL).ring


def test_cifar10_never_leaves_the_chip():
    plan = plan_model(load_model("cifar10"), FULL)
    assert all(segment.result_on_chip for segment in plan.segments[:-1])
    assert all(map(plan.weights.is_resident, plan.tasks))


def test_maps_too_large_for_the_banks_are_made_in_chained_patches():
    first = plan_model(load_model("plates"), FULL).segments[0]
    assert len(first.tasks) > 1 and first.patch < first.tasks[-1].shape[:2]


def assert_apart(needs, addresses, limit):
    assert all(0 <= addresses[key] <= limit - need.size for key, need in needs.items())
    for (one, first), (other, second) in combinations(needs.items(), 2):
        if first.first <= second.last and second.first <= first.last:
            assert (
                -first.size >= addresses[one] - addresses[other]
                or addresses[one] - addresses[other] >= second.size
            )


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_runs_each_task_once_within_the_banks(seed):
    plan = plan_model(random_graph(np.random.default_rng(seed), 8)[0], CRAMPED)
    assert [task for segment in plan.segments for task in segment.tasks] == list(plan.tasks)
    assert_apart(chip_needs(plan.segments, plan.maps), plan.addresses, CRAMPED.map_depth)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 6), st.integers(0, 3)), max_size=12))
def test_buffers_that_are_live_together_never_overlap(buffers):
    needs = {key: Need(size, first, first + lasts) for key, (size, first, lasts) in enumerate(buffers)}
    assert_apart(needs, allocate(needs), sum(need.size for need in needs.values()))


def test_a_chain_of_maps_needs_only_the_room_of_its_largest_pair():
    needs = {index: Need(size, index, index + 1) for index, size in enumerate([3, 7, 2, 8, 1, 9])}
    assert_apart(needs, allocate(needs, 10), 10)
    assert allocate(needs, 9) is None
