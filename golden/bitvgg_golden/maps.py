"""What flows between layers: maps of unsigned codes, or of signed scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import require

Array = NDArray[Any]
Shape = tuple[int, ...]

ACTIVATION_BITS = (1, 2, 4, 8)
SCORE_BITS = 32


class MapType(NamedTuple):
    """`shape` is (height, width, channels), or (channels,) from a fully connected layer on."""

    shape: Shape
    bits: int

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def top_code(self) -> int:
        return (1 << int(self.bits)) - 1


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer)


def as_map(shape: Shape) -> Shape:
    """A vector is one pixel."""
    return (1, 1, *shape)[-3:]


def require_pixels(shape: Shape) -> Shape:
    require(len(shape) == 3, "cannot follow a fully connected layer")
    return shape
