"""Takes a restored network to the integer model. The graph stays; weights and requantizers are new."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bitvgg_golden import SCORE_BITS, BitvggError, Conv, Dense, Model
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import Reach

from ...compiler import check_model
from ...lowering.fitting import MAX_ACCUMULATOR, Fit, fit_requantizer, fit_scores
from ...nn.conversion import Folding
from .network import RestoredNetwork


def refitted(network: RestoredNetwork) -> Folding:
    """Each requantizer is proved against its float64 line, as in `to_model`."""
    model, fits = network.model, []
    layers, slopes, score_scale = list(model.layers), {}, model.score_scale
    for index, unit in network.units.items():
        layer, slopes[index + 1], intercept = unit.in_integers()
        line, reach = (slopes[index + 1], intercept), layer.reach(model.maps[model.sources(index)[0]])
        try:
            if layer.bits == SCORE_BITS:
                terms, score_scale = fit_scores(*line, reach)
            else:
                fits.append(_fitted(layer, *line, reach))
                terms = fits[-1].requantizer
        except BitvggError as error:
            raise BitvggError(f"{model.layer_names[index]}: {error}") from None
        layers[index] = replace(layer, requantizer=terms)
    for index, pool in network.pools.items():
        layers[index] = replace(pool, minimum=slopes[model.sources(index)[0]] < 0)
    model = _rescaled(replace(model, layers=layers), score_scale)
    check_model(model)
    return Folding(model, sum(fit.differing for fit in fits), sum(fit.reachable for fit in fits))


def _fitted(layer: Conv | Dense, slope: Array, intercept: Array, reach: Reach) -> Fit:
    top = layer.code_range[1]

    def codes(sums: Array) -> Array:
        return np.floor(sums * slope[:, None] + intercept[:, None]).clip(0, top)

    # Wide layers can reach sums past those that the fitter takes, where their codes no longer change.
    ends = np.column_stack(reach)
    nearer = ends.clip(1 - MAX_ACCUMULATOR, MAX_ACCUMULATOR - 1)
    low, high = np.where(codes(nearer) == codes(ends), nearer, ends).T
    return fit_requantizer(codes, (low, high), top)


def _rescaled(model: Model, score_scale: float) -> Model:
    """With scores in other units, which stand for the same values."""
    ratio = score_scale / model.score_scale
    outputs = [
        replace(
            one,
            scale=one.scale * ratio,
            zero=one.zero / ratio,
            even_odds=one.even_odds and one.even_odds / ratio,
        )
        for one in model.outputs
    ]
    return replace(model, score_scale=score_scale, outputs=outputs)
