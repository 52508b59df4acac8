"""The fold's claims, checked by trying every accumulator value."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitvgg.lowering.fitting import fit_requantizer, fit_scores, integer_map, match_steps
from bitvgg_golden import BitvggError
from bitvgg_target import limits

CHANNELS = 12


def reach_of(extent, channels=CHANNELS):
    return np.full(channels, -extent), np.full(channels, extent)


def every_value(extent, channels=CHANNELS):
    return np.tile(np.arange(-extent, extent + 1), (channels, 1))


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 4, 8]), st.sampled_from([1, 27, 6912]))
def test_an_affine_map_is_matched_on_every_reachable_value(seed, bits, extent):
    rng = np.random.default_rng(seed)
    slope = rng.normal(size=(CHANNELS, 1)) * 10 ** rng.uniform(-3, 2, (CHANNELS, 1)) * 2**bits / extent
    slope[0] = 0
    intercept = rng.normal(size=(CHANNELS, 1)) * 2**bits

    def reference(sums):
        return np.floor(slope * sums + intercept).clip(0, 2**bits - 1)

    fit, sums = fit_requantizer(reference, reach_of(extent), 2**bits - 1), every_value(extent)
    assert fit.reachable == sums.size
    assert fit.differing == (reference(sums) != integer_map(fit.requantizer, 2**bits - 1)(sums)).sum()
    assert bits > 2 or fit.differing == 0


def test_steps_millions_apart_land_on_the_right_accumulator():
    steps = np.array([-3_000_001, 17, 3_000_036])
    fit = fit_requantizer(lambda sums: (sums[..., None] >= steps).sum(axis=-1), reach_of(8_355_840, 1), 3)
    codes = integer_map(fit.requantizer, 3)
    assert codes(steps[None]).tolist() == [[1, 2, 3]]
    assert codes(steps[None] - 1).tolist() == [[0, 1, 2]]


def test_a_curved_map_reports_how_many_values_differ():
    def reference(sums):
        return np.floor(np.sqrt(sums.clip(0))).clip(0, 15)

    fit, sums = fit_requantizer(reference, reach_of(300), 15), every_value(300)
    assert fit.differing == (reference(sums) != integer_map(fit.requantizer, 15)(sums)).sum() > 0


def test_uneven_steps_are_refused_at_two_bits():
    with pytest.raises(BitvggError, match=r"channel 0 steps at \[0, 10, 40\]"):
        fit_requantizer(lambda sums: (sums[..., None] >= [0, 10, 40]).sum(axis=-1), reach_of(100), 3)


def test_a_map_that_is_not_finite_is_refused():
    with pytest.raises(BitvggError, match="not finite"):
        fit_requantizer(lambda sums: sums * np.nan, reach_of(5), 1)


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e9])
def test_scores_fit_32_bits_and_follow_the_float_values(size):
    slope, intercept = np.random.default_rng(0).normal(size=(2, CHANNELS, 1)) * size
    terms, scale = fit_scores(slope[:, 0], intercept[:, 0], reach_of(768))
    sums = every_value(768)
    scores = (sums * terms.multiplier[:, None] + terms.addend[:, None]) >> terms.shift[:, None]
    assert np.abs(scores).max() < 2**31
    assert np.abs(scores * scale - (slope * sums + intercept)).max() <= 0.501 * scale


@given(st.integers(0, 2**32), st.sampled_from([1, 6, 255]))
def test_ties_to_even_are_matched_at_every_sum(seed, top):
    rng = np.random.default_rng(seed)
    slope = rng.integers(-9, 10, (CHANNELS, 1)) / 2 ** rng.integers(0, 8, (CHANNELS, 1))
    intercept, zero = rng.integers(-64, 64, (CHANNELS, 1)) / 4, rng.integers(top)

    def reference(sums):
        return (np.rint(slope * sums + intercept) + zero).clip(0, top)

    terms, exact = match_steps([reference], reach_of(900), top)
    assert exact.all()
    assert np.array_equal(integer_map(terms, top)(every_value(900)), reference(every_value(900)))


def test_a_later_reference_serves_the_channels_that_an_earlier_one_fails():
    def curved(sums):
        return np.floor([np.sqrt(sums[0].clip(0)), sums[1] / 5]).clip(0, 15)

    def straight(sums):
        return (sums // 7).clip(0, 15)

    assert match_steps([curved], reach_of(300, 2), 15)[1].tolist() == [False, True]
    terms, exact = match_steps([curved, straight], reach_of(300, 2), 15)
    sums = every_value(300, 2)
    assert exact.all()
    assert np.array_equal(integer_map(terms, 15)(sums), [straight(sums)[0], curved(sums)[1]])


def test_sums_beyond_24_bits_keep_to_the_engines_limits():
    def reference(sums):
        return ((sums - 16_000_000) // 3).clip(0, 255)

    terms, exact = match_steps([reference], reach_of(2**30, 1), 255)
    sums = np.append(np.arange(15_999_990, 16_000_800), [-(2**30), 2**30])[None]
    terms.check(reach_of(2**30, 1))
    assert exact.all()
    assert np.array_equal(integer_map(terms, 255)(sums), reference(sums))
    assert terms.shift.item() in limits.SHIFTS
    assert terms.multiplier.item() in limits.MULTIPLIERS
    assert terms.addend.item() in limits.ADDENDS
