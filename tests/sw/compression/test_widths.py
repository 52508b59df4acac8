"""Narrowing, rounding and the search, without any training."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.compiler.estimate import estimate
from bitvgg.compression.narrowing import Narrower
from bitvgg.compression.probe import Probe
from bitvgg.compression.rounding import error_spread, round_from
from bitvgg.compression.search import CycleCounter, search
from bitvgg.compression.widths import Choices, Widths
from bitvgg.data import Split
from bitvgg.training.restored.export import refitted
from bitvgg_golden import SCORE_BITS, predict, trace
from bitvgg_target.config import CONFIGS
from support.classifiers import every_operator
from support.data_sets import patterns
from support.networks import graph_of, noise_for

TINY = CONFIGS["tiny"]


def probed(model, images):
    choices = Choices(model)
    probe = Probe(choices, Split(images, predict(model, images).argmax(1), model.class_names), seed=0)
    return choices, probe, Narrower(choices, probe.code_counts())


@pytest.fixture(scope="module")
def mixed():
    model = every_operator()
    return probed(model, noise_for(model, 64))


def test_each_family_with_fewer_codes_stands_for_the_same_values_and_so_do_its_readers(mixed):
    choices, probe, narrower = mixed
    images = probe.pixels.numpy()
    before, free = trace(choices.model, images), [one for one, own in choices.codes.items() if 8 in own[1:]]
    assert len(free) >= 6
    for family in free:
        widths = Widths({}, {family: 4})
        after, recodings = (
            trace(refitted(probe.narrowed(narrower, widths)[0]).model, images),
            narrower.recodings(widths),
        )
        for index in {*choices.readers(family), *(number - 1 for number in choices.members(family))}:
            old, new = before[index].astype(float), after[index].astype(float)
            assert not recodings[index + 1] or new.max() <= 15
            new = recodings[index + 1].base + recodings[index + 1].step * new if recodings[index + 1] else new
            # A random channel that hardly varies has a very steep line, so a few may be far off.
            errors = np.square(new - old).reshape(-1, old.shape[-1]).mean(axis=0)
            assert np.sqrt(np.median(errors)) < 0.4 * old.std(), (family, index)


@pytest.mark.parametrize("bits", [(1, 1), (2, 4), (3, 2), (8, 8)])
def test_the_export_has_the_widths_and_cycles_of_its_outline_and_the_scores_of_pytorch(mixed, bits):
    choices, probe, narrower = mixed
    network, _ = probe.narrowed(narrower, widths := choices.uniform(*bits))
    model = refitted(network).model
    cost, planned = estimate(model, TINY), CycleCounter(narrower, TINY)(widths)
    assert cost.cycles <= planned.cycles and model.maps == narrower.outline(widths).maps
    assert max(layer.weight_bits for layer in cost.layers) == bits[0]
    logits = network.double()(probe.pixels).detach()
    np.testing.assert_allclose(predict(model, probe.pixels.numpy()) * model.score_scale, logits, atol=1e-3)


def test_making_up_for_errors_beats_rounding_each_weight_alone():
    model = every_operator()
    _, probe, narrower = probed(model, patterns(64, 12).images)
    unit, wider = (net.layers[0] for net in (probe.narrowed(narrower, Widths({0: 3}))[0], probe.original))
    x, errors = next(probe.original.maps(probe.pixels)), []
    for spread in (None, error_spread(wider, x)):
        round_from(unit.weights, wider.weights, spread)
        errors.append(float((unit.weights(x) - wider.weights(x)).detach().var((0, 2, 3)).sum()))
    assert errors[1] < 0.7 * errors[0]


@pytest.fixture(scope="module")
def count():
    graph = graph_of(12, 12, 3)
    graph.plain = True
    last = graph.conv(graph.conv(0, 16, 8, weight_bits=3), 16, 4, weight_bits=3)
    graph.dense(last, 4, SCORE_BITS, weight_bits=2)
    return CycleCounter(Narrower(Choices(graph.model())), TINY)


def made_up_loss(widths):
    weights = sum(
        (1, 30, 5)[index] * (4.0**-bits - 4.0 ** -(3, 3, 2)[index]) for index, bits in widths.weights.items()
    )
    return weights + sum(4.0**-bits - 4.0 ** -(8, 8, 4, 32)[family] for family, bits in widths.codes.items())


def test_the_search_is_within_budget_and_near_the_best_of_all_widths(count):
    every = [
        Widths(dict(enumerate(weights)), {0: 8, 1: first, 2: second, 3: SCORE_BITS})
        for *weights, first, second in itertools.product((1, 3), (1, 2, 3), (1, 2), (2, 4, 8), (2, 4))
    ]
    cycles = [count(widths).cycles for widths in every]
    for budget in np.linspace(min(cycles), max(cycles), 6).astype(int).tolist():
        found, _ = search(count, made_up_loss, budget)
        best = min(made_up_loss(widths) for widths in every if count(widths).cycles <= budget)
        assert count(found).cycles <= budget and made_up_loss(found) <= 1.1 * best + 1e-9


def test_cycles_that_the_table_leaves_are_spent(count, monkeypatch):
    widest = count.choices.uniform(8, 32)
    monkeypatch.setattr("bitvgg.compression.search._within", lambda *_: None)
    assert search(count, made_up_loss, 10 * count(widest).cycles)[0] == widest


def test_the_least_that_a_refusal_names_can_be_met(count):
    with pytest.raises(BitvggError, match="the least that can be met is") as refusal:
        count.narrow_enough(1)
    least = int(str(refusal.value).split()[-1].replace(",", ""))
    assert count(search(count, made_up_loss, least)[0]).cycles <= least
    with pytest.raises(BitvggError):
        count.narrow_enough(least - 1)


def test_the_least_may_need_maps_of_different_widths(count, monkeypatch):
    def costs(_, widths):
        return SimpleNamespace(cycles=100 + abs(widths.codes[1] - 4) + abs(widths.codes[2] - 2))

    monkeypatch.setattr(CycleCounter, "__call__", costs)
    assert count.narrow_enough(100).codes[1] == 4
    with pytest.raises(BitvggError, match="can be met is 100"):
        count.narrow_enough(99)
