"""Integer weights: their width, the sums that they can reach, and exact products with them."""

from collections.abc import Callable

import numpy as np

from .errors import require
from .maps import Array
from .requantizer import Reach

# As far as a byte can lie from its zero point.
GREATEST_WEIGHT = 255
# A float32 holds two digits of this base.
_DIGIT = 2**12


def weight_bits(weights: Array) -> int:
    """1 if every weight is +1 or -1. Otherwise their width in two's complement, so 2 for ternary ones."""
    least, greatest = int(weights.min()), int(weights.max())
    if least >= -1 and greatest <= 1 and weights.all():
        return 1
    return max(greatest, -1 - least, 1).bit_length() + 1


def check_weights(weights: Array) -> None:
    require(weights.size, "it has no weights")
    whole = weights.dtype.kind in "iu" or (weights == np.rint(weights)).all()
    require(
        whole and -GREATEST_WEIGHT <= weights.min() <= weights.max() <= GREATEST_WEIGHT,
        f"weights must be integers from -{GREATEST_WEIGHT} to {GREATEST_WEIGHT}",
    )


def weighted_reach(weights: Array, top_code: int) -> Reach:
    """The least and the greatest sum of each row of `weights`, over codes up to `top_code`."""
    rows = weights.reshape(len(weights), -1)
    greatest = np.maximum(rows, 0).sum(axis=1, dtype=np.int64)
    return (rows.sum(axis=1, dtype=np.int64) - greatest) * top_code, greatest * top_code


def dot(weights: Array, top_code: int) -> Callable[[Array], Array]:
    """The product of (groups, out, in) `weights` with codes in the order (groups, n, in), as (n, every out).

    Floats get BLAS, which is many times faster than NumPy's integer product. Their type holds every partial
    sum of codes up to `top_code` exactly, so nothing is ever rounded.
    """
    groups, outputs, inputs = weights.shape
    least, greatest = weighted_reach(weights.reshape(-1, inputs), top_code)
    farthest = max(-least.min(), greatest.max())
    matrices: Array = weights.astype(np.float32 if farthest < 2**24 else np.float64)
    # Two narrow sums share one float, as its low and high digit. That halves a binary network's work.
    is_paired = farthest < _DIGIT / 2 and outputs % 2 == 0
    if is_paired:
        matrices = matrices[:, : outputs // 2] + _DIGIT * matrices[:, outputs // 2 :]

    def product(codes: Array) -> Array:
        rows: Array = codes.astype(matrices.dtype, order="C").reshape(groups, -1, inputs)
        sums: Array = rows @ matrices.transpose(0, 2, 1)
        if is_paired:
            high = np.rint(sums / _DIGIT)
            sums = np.concatenate([sums - _DIGIT * high, high], axis=2)
        return sums.transpose(1, 0, 2).reshape(-1, groups * outputs)

    return product
