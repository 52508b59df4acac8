"""Which additions move into the layer before them, and that the adder's numbers are exact."""

from dataclasses import replace

import numpy as np
import pytest

from bitvgg.compiler.lay_out import lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.shortcuts import join_shortcuts
from bitvgg_golden import Add, Requantizer, Slice
from bitvgg_target.config import CONFIGS
from support.networks import blank_conv, graph_of, model_of

FULL = CONFIGS["full"]
# As the import of MLPerf Tiny's ResNet-8 gives its first addition.
FACTORS, TERMS = (17841, 47189), (12199399090, -75848680843346670, 48)


def addition(factors=FACTORS, terms=TERMS, bits=8, channels=3, **more):
    numbers = np.repeat(np.array([*factors, *terms], np.int64)[:, None], channels, axis=1)
    more = {name: np.full(channels, value, np.int64) for name, value in more.items()}
    return Add(numbers[:2], Requantizer(*numbers[2:], **more), bits, sources=(1, 2))


def block(add, bits=8, *later):
    channels = add.factors.shape[1]
    first, second = (blank_conv(inputs, channels, (1, 1), bits=bits) for inputs in (1, channels))
    return model_of((4, 4, 1), first, second, add, *later)


def joined(model, *outputs):
    return join_shortcuts(legalise(model, FULL), [len(model.layers), *outputs])


@pytest.mark.parametrize(
    ("add", "bits"),
    [
        (addition(), 8),
        (replace(addition(), bottom_code=30, top_code=200), 8),
        (addition((1, 1), (1, -14, 0), 4), 4),
        (addition((-1023, 1023), (1, 77, 7)), 8),
        (addition((3, -5), (1, 2, 2), 2), 1),
    ],
    ids=["int8", "clamped", "narrow", "the steepest", "a difference of bits"],
)
def test_every_pair_of_codes_gives_the_layers_code(add, bits):
    _, task = joined(block(add, bits))
    residuals, results = np.indices((2**bits, 2**bits))
    expected = add.run(*(np.repeat(codes[None, ..., None], 3, axis=3) for codes in (residuals, results)))
    assert (task.shortcut.source, task.shortcut.before, task.result) == (1, 2, 3)
    assert np.array_equal(task.shortcut.codes(results, residuals), expected[0, ..., 0])


def uneven(**changes):
    add = addition()
    return replace(
        add,
        factors=add.factors + changes.get("factors", 0),
        requantizer=replace(add.requantizer, addend=add.requantizer.addend + changes.get("addend", 0)),
    )


@pytest.mark.parametrize(
    "add",
    [
        addition((1, 1), (1, 1, 1), tie_parity=0),
        addition((1025, 1), (1, 0, 7)),
        uneven(factors=np.arange(3)),
        uneven(addend=np.arange(3) << 48),
        replace(addition(), sources=(2, 2)),
    ],
    ids=["ties to even", "too steep", "factors by channel", "addends by channel", "one map twice"],
)
def test_an_addition_that_the_adder_cannot_equal_stays_a_task(add):
    assert [task.shortcut for task in joined(block(add))] == [None] * 3


def test_a_map_that_is_wanted_for_itself_is_still_stored():
    assert len(joined(block(addition()), 2)) == 3


def test_padded_channels_are_read_from_the_narrow_map_and_the_branch_stays_a_chain():
    graph = graph_of(8, 8, 3)
    source = graph.conv(0, 5, 8)
    branch = graph.conv(graph.conv(source, 5, 8, (2, 2), stride=2), 9, 8, (1, 1))
    pooled = graph.pool(source)
    graph.add_alike(branch, padded := graph.pad_channels(pooled, 9), 8)
    *earlier, task = joined(graph.model())
    assert [own.result for own in earlier] == [source, pooled, branch - 1]
    assert (task.shortcut.source, task.shortcut.padded) == (pooled, padded)
    assert task.shortcut.pad_code == graph.codes[padded][0, 0, 0, -1]


def test_a_copy_that_picks_pixels_adds_nothing():
    graph = graph_of(8, 8, 3)
    first = graph.conv(0, 5, 8, (1, 1))
    graph.add_alike(*(graph.append(Slice((n, 0, 0), (n + 4, 8, 5)), first) for n in (0, 4)), 8)
    assert not any(task.shortcut for task in joined(graph.model()))


def test_spare_channels_of_a_sum_hold_the_pad_code_of_its_binarized_reader():
    model = block(addition((1, 1), (1, -1, 0), 2), 2, blank_conv(3, 3, padding=1, pad_code=2))
    assert lay_out(model, joined(model), FULL)[1].fills[3] == 2


def test_an_inverted_residual_is_loaded_once_and_its_middle_is_held_a_group_at_a_time():
    graph = graph_of(56, 56, 3)
    source = graph.conv(0, 24, 8, (1, 1))
    wide = graph.conv(source, 144, 8, (1, 1), 8)
    middle = graph.conv(wide, 144, 8, weight_bits=8, padding=1, groups=144)
    graph.add_alike(graph.conv(middle, 24, 8, (1, 1), 8), source, 8)
    segment = plan_model(graph.model([source]), FULL).segments[-1]
    assert [(own.source, own.sliced) for own in segment.buffers] == [
        (source, False),
        (wide, True),
        (middle, False),
    ]
