"""Comparing an imported model with qonnx's executor, layer by layer.

The executor sums in float32, so a sum that lies within rounding of a threshold may fall on either side, and
the change spreads through later layers. So each layer is given the executor's own input, and a difference is
excused only if rounding can explain it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bitvgg_golden import SCORE_BITS, Layer, Model
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array

from ..importing.agreement import Agreement
from .network import Meaning, Network, Witness
from .nodes import describe
from .steps import noisy_bounds
from .tensors import by_channel

# A score is rounded to a whole step, and so is its multiplier.
SCORE_SLACK = 2


def compare_layers(
    agreement: Agreement, model: Model, network: Network, codes: Array, tensors: Mapping[str, Array]
) -> None:
    """For one batch, of which `codes` are the input's and `tensors` the graph's."""
    maps: list[_Map] = []
    for number, made in enumerate(model.maps):
        witness = network.witnesses.get(number)
        theirs = _their_codes(witness, tensors) if witness else None
        if number:
            sources = [maps[source] for source in model.sources(number - 1)]
            ours = _run(model.layers[number - 1], network.made[number - 1].meaning, sources, theirs)
        else:
            ours = _Map(codes, codes, codes)
        if theirs is not None:
            mine = ours.codes[..., -theirs.shape[-1] :]
            differs = mine != theirs
            explained = (ours.low <= np.minimum(mine, theirs)) & (np.maximum(mine, theirs) <= ours.high)
            # Scores are real numbers in the graph, so their last digits are no news.
            rounded = 0 if made.bits == SCORE_BITS else int(np.count_nonzero(differs & explained))
            place = describe(network.made[number - 1].node) if number else "the input's quantization"
            agreement.count(place, mine.size, rounded, int(np.count_nonzero(differs & ~explained)))
            ours = _Map(*[theirs.clip(0, 255).astype(np.uint8)] * 3)
        maps.append(ours)


class _Map(NamedTuple):
    """The model's codes, and the least and the greatest that rounding lets the graph give."""

    codes: Array
    low: Array
    high: Array


def _their_codes(witness: Witness, tensors: Mapping[str, Array]) -> Array:
    values = witness.tensor.golden_order(tensors[witness.tensor.name])
    return witness.grid.codes(by_channel(values)).T.reshape(values.shape)


def _run(layer: Layer, meaning: Meaning | None, sources: Sequence[_Map], theirs: Array | None) -> _Map:
    if not isinstance(layer, Summing):
        # The graph has no quantized tensor until a layer's pools are done, so they carry the bounds along.
        return _Map(*(layer.run(*parts) for parts in zip(*sources, strict=True)))
    sums = layer.sums(*(source.codes for source in sources))
    codes = layer.requantize(sums)
    if not meaning or (theirs is not None and np.array_equal(codes, theirs)):
        own = codes if theirs is None else codes[..., -theirs.shape[-1] :]
        return _Map(codes, own, own)
    total, steps, grid = meaning
    sums = sums[..., -len(grid.tops) :]
    low, high = (
        grid.codes(end).T.reshape(sums.shape)
        for end in noisy_bounds(steps, *total.noisy_values(by_channel(sums)))
    )
    if layer.bits == SCORE_BITS:
        return _Map(codes, low - SCORE_SLACK, high + SCORE_SLACK)
    return _Map(codes, *(end.clip(0, grid.top_code).astype(np.uint8) for end in (low, high)))
