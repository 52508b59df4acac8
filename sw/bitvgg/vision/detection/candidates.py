"""What the decoders of imported heads give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    """An object of class `number`. Its `corners` are left, top, right and bottom, in shares of the input.

    It `passes` the threshold by the rule of its family.
    """

    number: int
    corners: Sequence[float]
    confidence: float
    passes: bool
