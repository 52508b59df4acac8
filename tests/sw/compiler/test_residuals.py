"""What is nearly a residual addition, nearly a padding, or nearly fits, is not taken for one that is."""

import random
from dataclasses import replace

import numpy as np
import pytest

from bitvgg.compiler.lay_out import lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.residence import place_weights
from bitvgg.compiler.shortcuts import join_shortcuts
from bitvgg.compiler.split import split
from bitvgg_golden import Add, Conv, Requantizer
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import ADDITION_SHIFT
from support.networks import blank_conv, model_of

FULL = CONFIGS["full"]


def addition(channels, numbers=(1, 1, 1, 0, 1), bits=4, **more):
    rows = np.repeat(np.array(numbers, np.int64)[:, None], channels, axis=1)
    return Add(rows[:2], Requantizer(*rows[2:]), bits, **{"sources": (1, 2), **more})


def joined(*layers, outputs=()):
    return join_shortcuts(legalise(model_of((4, 4, 1), *layers), FULL), [len(layers), *outputs])


def test_an_addition_is_joined_if_the_adder_has_its_numbers_and_never_with_another_code():
    rng, (residuals, results) = random.Random(0), np.indices((16, 16))
    convs = [blank_conv(1, 1, (1, 1), 4)] * 2
    for _ in range(60):
        shift = rng.choice([0, 3, ADDITION_SHIFT, ADDITION_SHIFT + 1, ADDITION_SHIFT + 3])
        # Just off a simple ratio, so that many sums lie at the very edge of a code.
        factors = [(rng.randint(-3, 3) << shift >> 2) + rng.randint(-1, 1) or 1 for _ in range(2)]
        scale = max(shift - 20, 0)
        numbers = (
            *(n >> scale or 1 for n in factors),
            2**scale + rng.randint(0, 1),
            rng.randint(-9, 9) << shift,
            shift,
        )
        add = addition(1, numbers, bottom_code=rng.choice([0, 3]), top_code=rng.choice([12, 15]))
        shortcut = joined(*convs, add)[-1].shortcut
        assert shortcut or shift > ADDITION_SHIFT
        if shortcut:
            wanted = add.run(residuals[None, ..., None], results[None, ..., None])[0, ..., 0]
            assert np.array_equal(shortcut.codes(results, residuals), wanted)


def padding(picks=(0, 1, 9, 9), multipliers=(1, 1, 1, 1), addends=(0, 0, 5, 5), **more):
    weights = (np.array(picks)[:, None] == np.arange(2)).astype(np.int8)[:, None, None]
    terms = Requantizer(*np.array([multipliers, addends, np.zeros(len(picks), np.int64)]))
    return Conv(weights, terms, 4, **more)


@pytest.mark.parametrize(
    ("layer", "outputs", "pad_code"),
    [
        (padding(), (), 5),
        (padding((0, 1, 9), (1, 1, 1), (0, 0, 7)), (), 7),
        (padding(), (2,), None),
        (padding((0, 1), (1, 1), (0, 0)), (), None),
        (padding(picks=(1, 0, 9, 9)), (), None),
        (padding(picks=(0, 1, 1, 9)), (), None),
        (padding(multipliers=(1, 2, 1, 1)), (), None),
        (padding(addends=(0, 1, 5, 5)), (), None),
        (padding(addends=(0, 0, 4, 5)), (), None),
        (padding(top_code=14), (), None),
        (padding(bottom_code=1), (), None),
    ],
)
def test_only_a_hidden_copy_with_more_channels_of_one_code_is_left_out(layer, outputs, pad_code):
    channels = len(layer.weights)
    branch = blank_conv(2, channels, (1, 1), 4, weight_bits=2, sources=(1,))
    add = addition(channels, sources=(2, 3))
    shortcut = joined(blank_conv(1, 2, (1, 1), 4), layer, branch, add, outputs=outputs)[-1].shortcut
    wanted = (2, None, 0) if pad_code is None else (1, 2, pad_code)
    assert (shortcut.source, shortcut.padded, shortcut.pad_code) == wanted


def test_a_branch_moves_with_its_last_layer_as_far_back_as_it_is_private():
    first = blank_conv(1, 1, (1, 1), 4, sources=(0,))
    later = [replace(first, sources=(source,)) for source in (1, 2, 3, 1, 5)]
    tasks = joined(first, *later, addition(1, sources=(4, 6)), outputs=[2, 6])
    assert [task.result for task in tasks] == [1, 2, 5, 6, 3, 7]


@pytest.mark.parametrize("words", [9, 10, 12, 13, 18, 21, 22])
def test_up_to_three_words_after_a_pixels_whole_turns_take_half_a_turn(words):
    model = model_of((9, 9, 8 * words), blank_conv(8 * words, 32, (1, 1), weight_bits=8))
    (task,), maps = lay_out(model, legalise(model, FULL), FULL)
    ((term,),) = (part.terms for part in split(task, maps, FULL, FULL.weight_depth))
    turns, rest = divmod(words, 9)
    halves = 2 * turns + (rest > 0) + (rest > 3)
    assert (term.steps, term.group_tiles) == (4 * halves, halves)


@pytest.mark.parametrize("ring", [63, 64, 65])
def test_parts_share_their_source_while_their_weights_take_half_of_the_ring(ring):
    model = model_of((6, 6, 24), blank_conv(24, 32 * 24))
    (task,), maps = lay_out(model, legalise(model, FULL), FULL)
    # Three tiles of weights, and one of parameters, for each of two groups.
    parts = split(task, maps, FULL, 8)
    weights = replace(place_weights([task], maps, FULL), parts={task: parts}, addresses={}, ring=range(ring))
    together = ring // 2 // 8
    assert weights.passes(task) == [parts[at : at + together] for at in range(0, 12, together)]
