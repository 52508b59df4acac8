"""Directed checks of the corners of the datapath that random numbers seldom reach in every lane."""

import numpy as np

from bitvgg.compiler.plan import plan_model
from bitvgg_golden import Add, Layer, Model, Requantizer
from bitvgg_golden.maps import Array
from bitvgg_golden.model import identity_table
from bitvgg_target.limits import ADDEND_BITS, FACTOR_BITS, SHIFTS

from ..stimulus.graph_builder import GraphBuilder
from .checks import require
from .rig import Rig


def _require_match(rig: Rig, layer: Layer, pixels: Array) -> None:
    """`pixels` is one row of codes, with a column for each channel."""
    channels = pixels.shape[1]
    model = Model((1, *pixels.shape), identity_table(channels), 8, [layer], [])
    rig.prepare_model(model, pixels[None, None].astype(np.uint8))
    rig.require_traced_match()


def _require_constants(rig: Rig, addend: Array, shift: Array, tie_parity: Array | None = None) -> None:
    terms = Requantizer(np.zeros_like(addend), addend, shift, tie_parity=tie_parity)
    _require_match(rig, Add(np.ones((1, len(addend)), np.int64), terms, 8), np.zeros((1, len(addend))))


def every_lane_clamps_on_any_one_bit(rig: Rig) -> None:
    """Each channel's value is a single bit, at each shift: a code when low, and an overflow when high."""
    for shift in SHIFTS:
        addend = np.repeat(np.int64(1) << np.arange(shift, ADDEND_BITS - 2), rig.config.lanes)
        _require_constants(rig, addend, np.full_like(addend, shift))


def any_one_bit_breaks_a_tie(rig: Rig) -> None:
    """Values of either parity, on a step or a single bit from one, at each shift."""
    channels = [
        ((code << shift) + distance, shift, parity)
        for shift in SHIFTS
        for distance in (0, *(sign << bit for sign in (1, -1) for bit in range(shift)))
        for code, parity in ((5, 0), (6, 1))
    ]
    _require_constants(rig, *np.array(channels, np.int64).T)


def a_sum_saturates_on_any_one_bit(rig: Rig) -> None:
    """Sums of ±2^23 to ±2^30, and their neighbours, through a requantizer whose steps are around zero."""
    sources, lanes = 128, rig.config.lanes
    signs = np.resize([1, -1, -1], 3 * lanes)
    terms = Requantizer(np.ones_like(signs), np.full_like(signs, 128 << 16), np.full_like(signs, 16))
    layer = Add(np.tile(signs << FACTOR_BITS - 2, (sources, 1)), terms, 8, sources=(0,) * sources)
    codes = np.array([0, 255, *(1 << np.arange(8)), *((1 << np.arange(1, 8)) + 1)])
    _require_match(rig, layer, np.tile(codes[:, None], len(signs)))


def each_tap_takes_the_widest_factors(rig: Rig) -> None:
    """Uneven windows give an average large factors in all nine taps."""
    graph = GraphBuilder((8, 8, rig.config.lanes), np.random.default_rng(0))
    graph.average_pool(0, (7, 7), 8, stride=1, padding=3)
    graph.add([0], 8, FACTOR_BITS)
    rig.prepare_model(graph.model(), graph.images[:2])
    rig.require_traced_match()


def each_tap_of_each_channel_reads_every_width(rig: Rig) -> None:
    """A depthwise layer has a multiplier for each, with its own choice among the word's codes."""
    lanes = rig.config.lanes
    graph = GraphBuilder((5, 5, lanes), np.random.default_rng(0))
    for bits in (2, 4, 8):
        shift = np.full(lanes, 8 - bits, np.int64)
        narrowed = Add(np.ones((1, lanes), np.int64), Requantizer(shift * 0 + 1, shift * 0, shift), bits)
        graph.conv(graph.append(narrowed, 0), lanes, 8, weight_bits=8, groups=lanes)
    rig.prepare_model(graph.model(), graph.images[:2])
    rig.require_traced_match()


def neighbouring_input_pixels_share_a_word(rig: Rig) -> None:
    """The compiler reads them as one under a wide, strided first kernel, which few random graphs have."""
    rng = np.random.default_rng(0)
    for columns, stride, left, right, weight_bits in (
        (4, 2, 0, 0, 1),
        (5, 2, 1, 2, 4),
        (6, 4, 3, 1, 8),
        (7, 2, 2, 3, 2),
        (11, 4, 5, 5, 3),
    ):
        graph = GraphBuilder((3, 16, int(rng.integers(1, rig.config.word_bytes // 2 + 1))), rng)
        graph.conv(0, 3, 8, (2, columns), weight_bits, stride=(1, stride), padding=(1, left, 0, right))
        rig.prepare_model(graph.model(), graph.images[:1])
        rig.require_traced_match()


def each_pixel_of_a_kernel_has_its_own_tail(rig: Rig) -> None:
    """Few kernels go pixel by pixel. Their last one, two or three words then take a triple step."""
    for words in (10, 11, 21):
        graph = GraphBuilder((3, 2, 1), np.random.default_rng(1))
        source = graph.conv(0, words * rig.config.word_bytes, 8, (1, 1))
        graph.conv(source, 2 * rig.config.lanes, 8, (2, 1), 8, padding=1)
        plan = plan_model(graph.model(), rig.config)
        require(all(term.body_and_tail for term in plan.weights.terms(plan.tasks[-1])), "there is no tail")
        rig.prepare_model(graph.model(), graph.images[:2])
        rig.require_traced_match()


def the_adder_takes_the_widest_numbers(rig: Rig) -> None:
    """Factors of either sign, up to their limit, on all of two bytes' range and under a slow bus."""
    steepest, lanes = 2 ** (FACTOR_BITS - 1) - 1, rig.config.lanes
    rig.bus.set_stalls(80)
    for factors in ((steepest, -steepest), (-steepest, 1), (-1, steepest), (-43691, -21845)):
        graph = GraphBuilder((6, 12, lanes), np.random.default_rng(0), plain=True)
        first = graph.conv(0, lanes, 8, (1, 1), 2)
        numbers = np.repeat(
            np.array([*factors, 127, (128 << 21) - 127 * 128 * sum(factors), 21], np.int64)[:, None], lanes, 1
        )
        graph.append(
            Add(numbers[:2], Requantizer(*numbers[2:]), 8), first, graph.conv(first, lanes, 8, (1, 1), 2)
        )
        require(plan_model(graph.model(), rig.config).tasks[-1].shortcut is not None, "the adder is not used")
        rig.prepare_model(graph.model(), graph.images[:2])
        rig.require_traced_match()


SCENARIOS = (
    every_lane_clamps_on_any_one_bit,
    any_one_bit_breaks_a_tie,
    a_sum_saturates_on_any_one_bit,
    each_tap_takes_the_widest_factors,
    each_tap_of_each_channel_reads_every_width,
    neighbouring_input_pixels_share_a_word,
    each_pixel_of_a_kernel_has_its_own_tail,
    the_adder_takes_the_widest_numbers,
)
