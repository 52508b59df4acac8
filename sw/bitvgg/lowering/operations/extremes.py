"""The greater or the smaller of two maps of real values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import rules
from ..builder import Builder
from ..coding import sealed
from ..rounding.pairs import greatest
from ..tensors import Coded, Tensor
from .arranging import alike


def extreme(builder: Builder, tensors: Sequence[Tensor], sign: int) -> Tensor:
    """Their codes are compared, so each must mean the same in both. A `sign` of -1 picks the smaller."""
    first, second = (sealed(builder, tensor) for tensor in alike(builder, tensors))
    assert isinstance(first.origin, Coded) and isinstance(second.origin, Coded)
    ours, theirs = first.origin.grid, second.origin.grid
    is_same = ours.levels.shape == theirs.levels.shape and np.array_equal(ours.levels, theirs.levels)
    rules.ONE_ARGUMENT.check(is_same and (ours.spacing > 0).all())
    result = greatest(builder, [first, second], sign)
    assert isinstance(result.origin, Coded)
    return replace(result, origin=replace(result.origin, grid=ours))
