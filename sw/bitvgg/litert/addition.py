"""How LiteRT's reference kernel adds two maps."""

from collections.abc import Sequence

import numpy as np

from bitvgg_golden.errors import require

from ..lowering.rounding.integer import CODES
from ..lowering.rounding.pairs import PairKernel
from .arithmetic import FixedPoint

# The kernel keeps this many bits below the point.
FRACTION_BITS = 20


def addition(scales: Sequence[float], zeros: Sequence[int], sign: int, clamp: range) -> PairKernel:
    """`first + sign * second`. The `scales` and the `zeros`, which are codes, are theirs and the result's."""
    common = 2 * max(scales[:2])
    last = FixedPoint.of(common / (2**FRACTION_BITS * scales[2]))
    require(last.exponent <= 0, "its output's scale is too fine for LiteRT; convert it again")
    terms = [FixedPoint.of(scales[n] / common)((CODES - zeros[n]) << FRACTION_BITS) * sign**n for n in (0, 1)]
    slopes = np.array([scales[0], sign * scales[1]]) / scales[2]
    return PairKernel(terms, lambda total: last(total) + zeros[2], clamp, slopes, zeros, float(last.drop))
