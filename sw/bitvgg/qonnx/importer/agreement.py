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
from bitvgg_golden.maps import Array, as_map

from ...importing.agreement import Agreement
from ...lowering.steps import noisy_bounds
from ...lowering.tensors import Coded, Node, Tensor, by_channel, channels_last

# A score is rounded to a whole step, and so is its multiplier.
SCORE_SLACK = 2


class _Bounded(NamedTuple):
    """The model's codes, and the least and the greatest that rounding lets the graph give."""

    codes: Array
    low: Array
    high: Array


def compare_layers(
    agreement: Agreement,
    model: Model,
    nodes: Sequence[Node],
    witnesses: Mapping[Node, Tensor],
    codes: Array,
    tensors: Mapping[str, Array],
) -> None:
    """For one batch, of which `codes` are the input's and `tensors` the graph's. Each map has its node."""
    maps: list[_Bounded] = []
    for index, node in enumerate(nodes, -1):
        ours, sums = _Bounded(codes, codes, codes), None
        if index >= 0:
            ours, sums = _run(model.layers[index], node, [maps[source] for source in model.sources(index)])
        witness = witnesses.get(node)
        mine = ours.codes[..., -witness.channels :] if witness else ours.codes
        theirs = _their_codes(witness, tensors[witness.name], mine) if witness else None
        if sums is not None and (theirs is None or not np.array_equal(mine, theirs)):
            ours = _with_rounding(node, ours.codes, sums)
        if theirs is not None:
            differs, (low, high) = mine != theirs, (end[..., -mine.shape[-1] :] for end in ours[1:])
            explained = (low <= np.minimum(mine, theirs)) & (np.maximum(mine, theirs) <= high)
            # Scores are real numbers in the graph, so their last digits are no news.
            rounded = 0 if node.type.bits == SCORE_BITS else int(np.count_nonzero(differs & explained))
            place = node.label if index >= 0 else "the input's quantization"
            agreement.count(place, mine.size, rounded, int(np.count_nonzero(differs & ~explained)))
            ours = _Bounded(*[theirs.clip(0, 255).astype(np.uint8)] * 3)
        maps.append(ours)


def _their_codes(witness: Tensor, values: Array, ours: Array) -> Array:
    """As a map. Where the graph's tensor leaves an element out, it holds ours."""
    assert isinstance(witness.origin, Coded)
    top, left, bottom, right = witness.border.widths if witness.border else (0,) * 4
    inside = np.pad(
        channels_last(as_map(witness.shape)), [(top, bottom), (left, right), (0, 0)], constant_values=-1
    )
    places = inside.ravel()[witness.places.ravel()]
    given, places = values.reshape(len(values), -1)[:, places >= 0], places[places >= 0]
    theirs = ours.reshape(len(ours), -1).astype(np.float64)
    theirs[:, places] = witness.origin.grid.picked(places % witness.channels).codes(given.T).T
    return theirs.reshape(ours.shape)


def _run(layer: Layer, node: Node, sources: Sequence[_Bounded]) -> tuple[_Bounded, Array | None]:
    """With the sums, if rounding decides what becomes of them."""
    given = [source.codes for source in sources]
    if not (isinstance(layer, Summing) or node.meaning):
        # The graph has no quantized tensor until a layer's pools are done, so they carry the bounds along.
        return _Bounded(*(layer.run(*parts) for parts in zip(*sources, strict=True))), None
    sums = layer.sums(*given) if isinstance(layer, Summing) else given[0].astype(np.int64)
    codes = layer.requantize(sums) if isinstance(layer, Summing) else layer.run(*given)
    return _Bounded(codes, codes, codes), sums if node.meaning else None


def _with_rounding(node: Node, codes: Array, sums: Array) -> _Bounded:
    assert node.meaning
    total, steps, grid = node.meaning
    sums = sums[..., -len(grid.tops) :]
    ends = noisy_bounds(steps, *total.noisy_values(by_channel(sums)))
    low, high = (grid.codes(end).T.reshape(sums.shape) for end in ends)
    if node.type.bits == SCORE_BITS:
        return _Bounded(codes, low - SCORE_SLACK, high + SCORE_SLACK)
    return _Bounded(codes, *(end.clip(0, grid.top_code).astype(np.uint8) for end in (low, high)))
