"""A summing layer's integer map as a line and a quantizer."""

from __future__ import annotations

import numpy as np

from bitvgg_golden import SCORE_BITS
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array

from ...nn import Quantizer


def line_of(layer: Summing) -> tuple[Array, Array]:
    """The slope and intercept of each channel's level. Rounded down, that is the code, but for some ties."""
    terms = layer.requantizer
    unit = 2.0 ** -terms.shift.astype(np.int64)
    # Half a unit keeps a level off the very edge of its code, where rounding could push it over.
    return terms.multiplier * unit, (terms.addend + 0.5) * unit


def counted_line(layer: Summing, score_scale: float) -> tuple[Array, Array]:
    """The line of codes that count from the bottom one, or of logits."""
    slope, intercept = line_of(layer)
    if layer.bits == SCORE_BITS:
        return slope * score_scale, (intercept - 0.5) * score_scale
    return slope, intercept - layer.bottom_code


def quantizer_of(layer: Summing) -> Quantizer | None:
    """It counts codes from the layer's bottom one. Scores have none."""
    if layer.bits == SCORE_BITS:
        return None
    quantizer, (bottom, top) = Quantizer(layer.bits, 1, rounding="down"), layer.code_range
    quantizer.top_code = top - bottom
    return quantizer
