"""Instructions with what they touch: the form of a program while it is still being put in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from bitvgg_target.isa import Compute, Move, Residual, Store, Walk

from .buffers import Access, ChipMap
from .geometry import Rect


@dataclass(frozen=True)
class Load:
    """`fills` is a buffer that it fills whole from the top down, so that a computation can follow it."""

    instruction: Move
    reads: Sequence[Access] = ()
    writes: Sequence[Access] = ()
    fills: ChipMap | None = None


@dataclass(frozen=True)
class Work:
    """A COMPUTE with its WALK, and with its STORE unless its sums are unfinished.

    Its first row of results reads `source` above row `first_rows_end`, and each next `more_rows` more.
    The results go to `rect`, of `target` if they stay on chip. It `writes` whatever its STORE uses.
    Its `residual` lies in `added`. In a sampled program, it `stands_for` many.
    """

    walk: Walk
    compute: Compute
    source: ChipMap
    weights: Access
    first_rows_end: int
    more_rows: int
    rect: Rect
    store: Store | None = None
    target: ChipMap | None = None
    writes: Sequence[Access] = ()
    stands_for: float = 1
    residual: Residual | None = None
    added: ChipMap | None = None

    @property
    def reads(self) -> Sequence[Access]:
        return self.source.access, self.weights, *self.added_reads

    @property
    def added_reads(self) -> Sequence[Access]:
        return [self.added.access] if self.added else []


Action = Load | Work


def meet(first: Sequence[Access], second: Sequence[Access]) -> bool:
    return any(one.meets(other) for one in first for other in second)
