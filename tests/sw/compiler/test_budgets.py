"""The limits on a whole model, and on the factors and windows of a layer, to the last byte."""

from dataclasses import replace

import numpy as np
import pytest

from bitvgg.compiler import refusals
from bitvgg_golden import SCORE_BITS, Add, Concat, Pool, Upsample
from bitvgg_golden.weights import GREATEST_WEIGHT
from bitvgg_target import limits
from bitvgg_target.config import BEAT_BYTES, CONFIGS
from support.networks import blank, blank_conv, blank_dense, model_of

FULL = CONFIGS["full"]


def refused(model, config=FULL):
    return [refusal.name for refusal in refusals(model, config)]


@pytest.mark.parametrize(
    ("maps", "less", "names"), [(3, 0, []), (3, 1, ["conv3"]), (2, 0, ["conv3"]), (1, 0, ["conv2"])]
)
def test_only_the_layer_whose_map_passes_the_budget_is_refused(maps, less, names, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MAP_BYTES", 16 * 16 * (1 + maps * BEAT_BYTES) - less)
    assert refused(model_of((16, 16, 1), *[blank_conv(1, 1, (1, 1))] * 3)) == names


def test_a_refused_map_spends_none_of_the_budget_and_nor_do_its_readers(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MAP_BYTES", 2**12)
    layers = [blank_conv(1, 1, (1, 1)), Upsample((1, 400)), Concat(1, sources=(1, 2)), Upsample((1, 1))]
    assert refused(model_of((2, 2, 1), *layers)) == ["upsample1"]
    assert "maps of one image" not in str(refusals(model_of((2, 2, 1), *layers)))


@pytest.mark.parametrize(
    ("shape", "is_refused"),
    [((1, 1, limits.MAX_CHANNELS + 1), False), ((1, 2, limits.MAX_CHANNELS + 1), True)],
)
def test_only_an_input_of_one_pixel_may_have_a_dense_layers_channels(shape, is_refused):
    layer = blank_conv(shape[2], 1, (1, 1)) if is_refused else blank_dense(shape[2], 1)
    assert refused(model_of(shape, layer)) == ["input"] * is_refused


@pytest.mark.parametrize(
    ("bits", "channels", "words"),
    [(1, 64, 1), (2, 64, 1), (4, 64, 2), (4, 16, 1), (8, 8, 1), (8, 24, 3), (8, 64, 4)],
)
def test_a_pools_window_may_fill_the_banks_with_one_group(bits, channels, words):
    def is_refused(depth):
        layers = blank_conv(1, channels, (1, 1), bits), Pool(np.zeros(channels, bool), size=(24, 15))
        return bool(refusals(model_of((24, 15, 1), *layers), replace(FULL, map_depth=depth)))

    assert [is_refused(8 * 5 * words - less) for less in (0, 1)] == [False, True]


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_take_factors_up_to_the_greatest_weight(sign):
    def is_refused(factor):
        return bool(refusals(model_of((1, 1, 1), Add(np.array([[sign * factor]]), blank(1), SCORE_BITS))))

    assert [is_refused(GREATEST_WEIGHT + more) for more in (0, 1)] == [False, True]
