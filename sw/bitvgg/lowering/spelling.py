"""Ways to write the same layer. A model's hash depends on the way, so each front end keeps to one.

The lowering gives a number for each side of a window, and leaves out a top code that is the greatest.
"""

from collections.abc import Sequence
from dataclasses import replace

from bitvgg_golden import SCORE_BITS, AveragePool, Conv, Layer, Pool, Upsample
from bitvgg_golden.layer import Summing
from bitvgg_golden.window import Sides

from .builder import with_fields


def shortest(layer: Layer) -> Layer:
    if isinstance(layer, Upsample):
        return replace(layer, factor=_compact(layer.factors))
    if isinstance(layer, Conv):
        return replace(layer, stride=_compact(layer.window.stride), padding=_compact(layer.window.padding))
    if isinstance(layer, Pool | AveragePool):
        size, stride, padding = map(_compact, layer.window)
        return replace(layer, size=size, stride=None if stride == size else stride, padding=padding)
    return layer


def explicit(layer: Layer) -> Layer:
    if isinstance(layer, Summing) and layer.bits != SCORE_BITS:
        layer = with_fields(layer, top_code=layer.code_range[1])
    if isinstance(layer, Conv):
        return replace(layer, stride=layer.window.stride, padding=_compact(layer.window.padding))
    if isinstance(layer, Pool | AveragePool):
        return replace(layer, stride=layer.window.stride, padding=layer.window.padding)
    return layer


def _compact(sides: Sequence[int]) -> Sides:
    return sides[0] if len(set(sides)) == 1 else tuple(sides)
