"""Spans, lines and addresses, against the pixels one by one."""

import random
from itertools import product

import numpy as np
import pytest

from bitvgg.compiler.buffers import Access, DdrMap
from bitvgg.compiler.geometry import Line, Rect, between, bounds, clipped, cut
from bitvgg.compiler.progressions import reshaping, weighted_lines
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.isa import MAX_EXTENT, RUN_BITS, Region
from bitvgg_target.layout import Layout

RESULTS = [range(start, start + count * step, step) for start, count, step in product((0, 2), (1, 4), (1, 3))]
PATCHES = [(first, stop) for first in range(14) for stop in range(first + 1, 15)]


def as_spans(pairs):
    return tuple(np.array(pairs).T)


def as_pairs(spans):
    return list(zip(*(side.tolist() for side in spans), strict=True))


@pytest.mark.parametrize("results", RESULTS, ids=str)
def test_a_patch_reads_from_its_first_results_pixel_to_its_last(results):
    line, kernel = Line(results, 5, 2), range(1, 3)
    reads = {result: [5 + 2 * turn + tap for tap in kernel] for turn, result in enumerate(results)}
    for (first, stop), span in zip(PATCHES, as_pairs(line.spans(as_spans(PATCHES), kernel)), strict=True):
        inside = [result for result in results if first <= result < stop]
        assert list(between(results, first, stop)) == inside
        if inside:
            assert span == (reads[inside[0]][0], reads[inside[-1]][-1] + 1)
        else:
            assert list(range(*span)) in reads.values()


def test_bounds_hold_what_later_and_earlier_results_read():
    readings = [(Line(range(1, 7, 2), 6, 1), 2), (Line(range(2, 6, 2), 0, 3), 1)]
    read = {1: [6, 7], 2: [0], 3: [7, 8], 4: [3], 5: [8, 9]}
    assert as_pairs(bounds(readings, 7, 10)) == [
        (
            min((pixels[0] for own, pixels in read.items() if own >= result), default=10),
            max((pixels[-1] + 1 for own, pixels in read.items() if own <= result), default=0),
        )
        for result in range(7)
    ]


def test_spans_are_clipped_to_a_pixel_at_least_and_cuts_cover_an_axis_once():
    spans = as_spans([(-3, -1), (-1, 2), (2, 3), (3, 9), (5, 7)])
    assert as_pairs(clipped(spans, 5)) == [(0, 1), (0, 2), (2, 3), (3, 5), (4, 5)]
    assert as_pairs(cut(7, 3)) == [(0, 3), (3, 6), (6, 7)]


def test_lines_hold_each_row_of_a_resize_once_with_no_weight_of_zero_to_spare():
    rng, weights = random.Random(0), [(1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (1, 3), (0, 0)]
    for _ in range(60):
        kinds = rng.sample(weights, 2)
        table = [(rng.randint(0, 3), *rng.choice(kinds)) for _ in range(rng.randint(1, 6))]
        found = [
            (result, [(line.at(result) + tap, weight) for tap, weight in enumerate(own.tolist())])
            for line, own in weighted_lines(np.array(table))
            for result in line.results
        ]
        assert sorted(found) == [
            (result, [(first + tap, weight) for tap, weight in enumerate(own) if weight] or [(first, 0)])
            for result, (first, *own) in enumerate(table)
        ]


@pytest.mark.parametrize(
    ("firsts", "weights", "lines"),
    [
        ([0, 1, 2, 3], [1], [Line(range(4), 0, 1)]),
        ([2, 2, 2], [1], [Line(range(3), 2, 0)]),
        ([0, 1, 2, 4, 6, 8], [1], [Line(range(3), 0, 1), Line(range(3, 6), 4, 2)]),
        ([0, 0, 1, 1, 2, 2], [1, 2], [Line(range(0, 6, 2), 0, 1), Line(range(1, 6, 2), 0, 1)]),
        ([3, 1], [1], [Line(range(1), 3, 0), Line(range(1, 2), 1, 0)]),
        ([0] * 128, range(1, 65), [Line(range(start, 128, 64), 0, 0) for start in range(64)]),
    ],
)
def test_a_resize_takes_the_fewest_lines(firsts, weights, lines):
    table = np.stack([firsts, np.resize(weights, len(firsts)), np.zeros_like(firsts)], axis=1)
    assert [line for line, _ in weighted_lines(table)] == lines


@pytest.mark.parametrize("size", [12, 30])
def test_a_reshape_moves_each_value_once_as_numpy_does(size):
    shapes = [(y, x, size // (y * x)) for y, x in product(range(1, 7), repeat=2) if size % (y * x) == 0]
    for source, made in product(shapes[::2], shapes[1::2]):
        values, moved = np.arange(size).reshape(source), []
        for (down, across), channels, first in reshaping(source, made):
            assert channels and down.results and across.results
            moved += [
                (values[down.at(y), across.at(x), channel], (y, x, first + place))
                for y, x, (place, channel) in product(down.results, across.results, enumerate(channels))
            ]
        assert sorted(moved) == list(enumerate(np.ndindex(made)))


@pytest.mark.parametrize(
    ("source", "made", "count"),
    [((6, 8, 3), (12, 4, 3), 2), ((4, 6, 2), (4, 3, 4), 2), ((4, 3, 4), (4, 6, 2), 2)],
)
def test_a_reshapes_patterns_do_not_grow_with_its_pixels(source, made, count):
    assert len(list(reshaping(source, made))) == count


def test_two_accesses_meet_only_where_they_share_an_address():
    spans = [(start, stop) for start, stop in PATCHES if stop <= 4]
    for one, other in product(spans, repeat=2):
        assert Access("maps", *one).meets(Access("maps", *other)) == bool({*range(*one)} & {*range(*other)})
        assert not Access("maps", *one).meets(Access("weights", *other))


def runs_of(transfer):
    return [
        (transfer.offset + plane * transfer.plane_stride + run * transfer.run_stride, transfer.last_byte + 1)
        for plane, run in product(range(transfer.last_plane + 1), range(transfer.last_run + 1))
    ]


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_transfers_move_the_wanted_words_in_the_fewest_pieces(bits):
    layout = Layout(8, 3, 4, 29, bits)
    stored, width = DdrMap(layout, Region.SCRATCH, 64), bits // 2
    order = sorted(product(range(3), range(4), range(layout.words)), key=lambda place: place[2] // width)
    rects = [Rect(range(3), range(4)), Rect(range(0, 3, 2), range(1, 3)), Rect(range(1, 2), range(1, 4))]
    for start, stop in (span for span in PATCHES[::3] if span[1] <= layout.words):
        pieces = list(stored.pieces(range(start, stop)))
        assert [word for words, _ in pieces for word in words] == list(range(start, stop))
        whole_groups = [len(words) == groups * width for words, groups in pieces]
        assert sum(whole_groups) <= 1
        for rect, (words, groups) in product(rects, pieces):
            runs = runs_of(stored.transfer(rect, words, groups))
            assert [at for first, size in runs for at in range(first, first + size, BEAT_BYTES)] == [
                64 + BEAT_BYTES * beat
                for beat, (y, x, word) in enumerate(order)
                if y in rect.rows and x in rect.columns and word in words
            ]


@pytest.mark.parametrize(("more_rows", "runs"), [(0, 1), (1, MAX_EXTENT // 2 + 1)])
def test_a_run_is_as_long_as_an_instruction_can_count(more_rows, runs):
    rows, columns = MAX_EXTENT // 2 + more_rows, 2**RUN_BITS // (MAX_EXTENT // 2)
    stored = DdrMap(Layout(8, rows, columns, 1, 8), Region.INPUT, 0)
    found = runs_of(stored.transfer(Rect(range(rows), range(columns)), range(1), 1))
    assert len(found) == runs and sum(size for _, size in found) == rows * columns
