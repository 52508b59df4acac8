"""Changes to a model's end, ahead of training."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bitvgg_golden import SCORE_BITS, AveragePool, Conv, Dense, Layer, Model, Requantizer
from bitvgg_golden.errors import require
from bitvgg_golden.maps import as_map
from bitvgg_golden.weights import weight_bits

from ...lowering.builder import unit_terms
from ..plan import MEAN_BITS

_MEAN_SHIFT = 24


def with_first_output(model: Model) -> Model:
    """Training tells the others nothing, so they would lose their meaning."""
    if len(model.outputs) < 2 and not model.tail:
        return model
    layers = _layers_for(model, model.outputs[0].source)
    return replace(model, layers=layers, outputs=[replace(model.outputs[0], source=len(layers))], tail=None)


def with_new_scores(model: Model, channels: int, class_names: tuple[str, ...], seed: int) -> Model:
    """Random weights take the place of the last ones, and of all that follows them.

    With `class_names` they give one row of scores, and otherwise a map as before.
    """
    # A layer that reads a lone logit only sets it beside a constant.
    weighted = [
        (index, layer)
        for index, layer in enumerate(model.layers)
        if isinstance(layer, Conv | Dense) and math.prod(model.maps[model.sources(index)[0]].shape) > 1
    ]
    require(weighted, "this model has no weights to train")
    index, last = weighted[-1]
    layers, source = _layers_for(model, model.sources(index)[0]), model.maps[model.sources(index)[0]]
    inputs = math.prod(source.shape)
    if class_names and math.prod(as_map(model.maps[index + 1].shape)[:2]) > 1:
        share = (2**MEAN_BITS - 1) / source.top_code / (inputs // source.channels)
        terms = np.outer(
            [round(share * 2**_MEAN_SHIFT), 2 ** (_MEAN_SHIFT - 1), _MEAN_SHIFT], [1] * source.channels
        )
        layers.append(AveragePool(source.shape[:2], Requantizer(*terms), MEAN_BITS))
        inputs = source.channels
    shape = (channels, inputs) if class_names else (channels, *last.weights.shape[1:])
    normal, top = (
        np.random.default_rng(seed).normal(size=shape),
        2 ** (min(weight_bits(last.weights), 8) - 1) - 1,
    )
    whole = np.rint(normal * max(top / 3, 1)).clip(-top, top) if top else np.where(normal < 0, -1, 1)
    if top:
        whole.flat[:2] = -top, top
    weights, scores = whole.astype(np.int8), unit_terms(channels)
    if isinstance(last, Dense) or class_names:
        layers.append(Dense(weights, scores, SCORE_BITS))
    else:
        layers.append(replace(last, weights=weights, requantizer=scores, sources=None))
    return replace(model, layers=layers, class_names=class_names, score_scale=1.0, outputs=())


def _layers_for(model: Model, last: int) -> list[Layer]:
    """Those that map number `last` needs, with their sources numbered anew."""
    needed = {last}
    for number in range(last, 0, -1):
        if number in needed:
            needed.update(model.sources(number - 1))
    numbers = {old: new for new, old in enumerate(sorted(needed | {0}))}
    layers = []
    for old, new in list(numbers.items())[1:]:
        sources = tuple(numbers[source] for source in model.sources(old - 1))
        layers.append(replace(model.layers[old - 1], sources=None if sources == (new - 1,) else sources))
    return layers
