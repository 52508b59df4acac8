"""The passes that write a plan down, and the estimate that is made from them."""

from dataclasses import replace

import numpy as np
import pytest

from bitvgg import load_model
from bitvgg.compiler import compile_model
from bitvgg.compiler.actions import Load, Work
from bitvgg.compiler.buffers import Access, ChipMap, constants_transfer
from bitvgg.compiler.estimate import estimate, estimate_plan
from bitvgg.compiler.geometry import Rect
from bitvgg.compiler.hazards import mark_hazards
from bitvgg.compiler.link import untraced_listing
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.prefetch import prefetch
from bitvgg.compiler.quickest import quickest_plan
from bitvgg.compiler.terms import stored_bytes
from bitvgg.compiler.timing import predict_timing
from bitvgg_golden import Pool
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import (
    RESULT_CREDITS,
    Compute,
    End,
    LoadMap,
    LoadWeights,
    Region,
    Store,
    Walk,
    decode,
    encode,
)
from support.networks import blank_conv, blank_dense, model_of

FULL, TINY = CONFIGS["full"], CONFIGS["tiny"]
RECT = Rect(range(6), range(6))
A, B, C = (ChipMap(RECT, range(1), address) for address in (0, 4, 8))
WEIGHTS, SCRATCH = Access("weights", 0, 4), Access(Region.SCRATCH, 0, 128)


def load(buffer, source=None, follows=False):
    return Load(LoadMap(), [source] if source else [], [buffer.access], buffer if follows else None)


def work(source, target=None, weights=WEIGHTS):
    compute, writes = Compute(last_row=5, last_column=5), [target.access if target else SCRATCH]
    return Work(Walk(last_plane=7), compute, source, weights, 2, 1, RECT, Store(), target, writes)


def waits(actions):
    units = ("loader", "walker", "writer", "stores")
    return [
        (type(now), *(unit for unit in units if getattr(now, f"wait_{unit}")))
        for now in mark_hazards(actions)
        if not isinstance(now, Walk | End)
    ]


def test_independent_instructions_wait_for_nothing():
    assert waits([work(A, B), load(C), work(A, B)]) == [
        (Compute,),
        (Store,),
        (LoadMap,),
        (Compute,),
        (Store,),
    ]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([load(A), work(A, B)], (Compute, "loader")),
        ([load(B), work(A, B)], (Store, "loader")),
        ([work(A, B), load(A)], (LoadMap, "walker")),
        ([work(A, B), load(B)], (LoadMap, "writer")),
        ([work(A), load(C, SCRATCH)], (LoadMap, "writer", "stores")),
        ([work(A, B), Load(LoadWeights(), writes=[WEIGHTS])], (LoadWeights, "walker")),
    ],
)
def test_each_conflict_gets_its_wait_and_no_other(actions, expected):
    assert [entry for entry in waits(actions) if len(entry) > 1] == [expected]


def test_a_computation_follows_its_load_row_by_row():
    compute = mark_hazards([load(A, follows=True), work(A, B)])[2]
    assert (compute.wait_loader, compute.rows_needed, compute.more_rows) == (0, 2, 1)


def test_a_computation_starts_before_the_rows_that_it_does_not_need_are_written():
    program = mark_hazards([work(A, B), work(B, C)])
    assert [type(now) for now in program] == [Walk, Compute, Store, Compute, Store, End]
    assert (program[1].unwritten, program[3].unwritten) == (RESULT_CREDITS, 4 * 6)


def test_a_load_moves_ahead_of_work_that_does_not_need_its_room():
    first, second, third, loaded = work(A, B), work(B, A), work(C, B), load(C)
    assert prefetch([first, second, loaded, third], FULL) == [loaded, first, second, third]


def test_a_load_never_passes_the_last_user_of_its_room_or_the_store_that_it_reads():
    for actions in ([work(C, A), load(C), work(C, B)], [work(A), work(A, B), load(C, SCRATCH), work(C, B)]):
        assert prefetch(actions, FULL) == actions


def test_weights_fill_the_time_until_a_map_is_needed_and_no_more():
    size, space = stored_bytes(1, 40, 0, FULL), Access("weights", 8, 49)
    whole = LoadWeights(transfer=constants_transfer(0, size), address=8, parameter_tiles=1)
    long, spilled = replace(work(A), walk=Walk(last_word=9, last_plane=7)), load(C, SCRATCH)
    ordered = prefetch([long, spilled, work(C, B), Load(whole, writes=[space]), work(A, B, space)], FULL)
    first, rest = (action for action in ordered if isinstance(action, Load) and action is not spilled)
    assert ordered.index(first) < ordered.index(spilled) < ordered.index(rest)
    # Twelve tiles and their parameters take 2,400 of the work's 2,880 cycles.
    assert (first.writes, rest.writes) == ([Access("weights", 8, 21)], [Access("weights", 21, 49)])
    assert rest.instruction == LoadWeights(
        transfer=constants_transfer(stored_bytes(1, 12, 0, FULL), stored_bytes(0, 28, 0, FULL)), address=21
    )


def test_a_smaller_ring_is_taken_where_it_is_quicker():
    model = model_of((1, 1, 144), *[blank_dense(144, 144, 8, weight_bits=8)] * 24)
    quickest, usual = quickest_plan(model, FULL), plan_model(model, FULL)
    assert len(quickest.weights.ring) < len(usual.weights.ring)
    assert estimate_plan(quickest).cycles < 0.7 * estimate_plan(usual).cycles


@pytest.mark.parametrize("name", ["cifar10", "plates"])
def test_a_trace_has_every_layer_and_a_plain_run_only_the_scores(name):
    model = load_model(name)
    executable = compile_model(model, FULL)
    assert [result.shape for result in executable.traced.results] == model.shapes[1:]
    assert [result.shape for result in executable.untraced.results] == model.shapes[-1:]
    assert encode(decode(executable.traced.code)) == executable.traced.code
    assert compile_model(model, FULL) == executable


def test_an_image_is_loaded_as_its_bytes_lie():
    program = untraced_listing(plan_model(load_model("cifar10"), FULL)).instructions
    (image,) = (now.transfer for now in program if isinstance(now, LoadMap))
    assert (image.region, image.offset, image.last_byte + 1, image.last_run) == (Region.INPUT, 0, 3072, 0)


def test_scratch_is_used_again_once_a_map_is_dead():
    def scratch(layers):
        model = model_of((48, 48, 8), *[blank_conv(8, 8, (7, 7), 8, padding=3)] * layers)
        return untraced_listing(plan_model(model, replace(TINY, map_depth=64))).scratch_bytes

    assert scratch(6) == scratch(3) > 0


def test_a_leading_pool_over_many_channels_goes_at_the_pace_of_its_bytes():
    model = model_of((2, 256, 1024), Pool(np.zeros(1024, bool)))
    assert estimate(model, TINY).cycles < 2 * 256 * 1024


@pytest.mark.parametrize(
    ("side", "channels", "room"),
    [(100, 24, (64, 16)), (61, 64, (128, 64)), (150, 8, (32, 64)), (80, 100, (256, 128))],
)
def test_a_sample_of_the_patches_gives_the_whole_programs_cycles(side, channels, room):
    layers = (
        blank_conv(3, channels, padding=1),
        blank_conv(channels, channels),
        Pool(np.zeros(channels, bool)),
    )
    config = replace(TINY, map_depth=room[0], weight_depth=room[1])
    plan = plan_model(model_of((side, side, 3), *layers), config)
    whole, sample = untraced_listing(plan), untraced_listing(plan, sampled=True)
    assert 2 * len(sample.instructions) < len(whole.instructions)
    assert predict_timing(sample.instructions, config, sample.stands_for).cycles == pytest.approx(
        predict_timing(whole.instructions, config).cycles, rel=0.005
    )
