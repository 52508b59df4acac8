"""A source that rounds in integers, as LiteRT does. Its values are codes, and each node is a layer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bitvgg_golden import Add, Requantizer, Table
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import Reach

from .. import rules
from ..builder import Builder, unchanged, unit_terms
from ..coding import codes, looked_up, sealed
from ..fitting import MAX_ACCUMULATOR, fit_around_pivot, fit_halvings
from ..grid import TOP_CODE, Grid
from ..stairs import CodeMap, Stairs, find_steps
from ..tensors import Coded, Node, Sum, Tensor

CODES = np.arange(TOP_CODE + 1, dtype=np.int64)


@dataclass(frozen=True)
class Kernel:
    """`codes` never fall as the sum rises, and lie in `clamp`.

    They are nearly a line of `slope`, which is lower by `drop` before `pivot`.
    """

    codes: CodeMap
    clamp: range
    slope: Any
    pivot: Any = 0
    drop: Any = 0

    def fit(self, reach: Reach) -> Requantizer | None:
        steps = find_steps(self.codes, reach, TOP_CODE)[1][:, self.clamp[0] : self.clamp[-1]]
        stairs = Stairs.within(steps, *reach, self.clamp[0])
        is_wide = np.abs(reach).max() >= MAX_ACCUMULATOR
        halvings = fit_halvings(stairs, self.slope, self.pivot) if is_wide else None
        return halvings or fit_around_pivot(stairs, self.slope, self.pivot, self.drop)


def with_node(tensor: Tensor, node: Node) -> Tensor:
    """A tensor that is laid out like `tensor`, with the codes of another map."""
    return replace(tensor, origin=Coded(node, Grid.even(node.type.channels)), actions=(), name="")


def rounded(builder: Builder, tensor: Tensor, kernel: Kernel) -> Tensor:
    """The layer whose sums `tensor` holds, with the requantizer that equals `kernel` at each of them."""
    total = tensor.origin
    assert isinstance(total, Sum)
    if not (terms := kernel.fit(total.whole_reach)):
        raise rules.EXACT_ROUNDING.refusal()
    return with_node(tensor, builder.requantized(total, terms, 8, kernel.clamp))


def rescaled(builder: Builder, tensor: Tensor, factors: Array | int, kernel: Kernel) -> Tensor:
    """`kernel` of each code times its channel's factor. It is a table if no line does, or it follows one."""
    source, column = codes(builder, tensor), np.broadcast_to(factors, tensor.channels)
    total = replace(unchanged(builder.label, source), layer=Add(column[None], unit_terms(len(column)), 8))
    if not follows_table(tensor) and (terms := kernel.fit(total.whole_reach)):
        return with_node(tensor, builder.requantized(total, terms, 8, kernel.clamp))
    return tabled(builder, [tensor], lambda given: kernel.codes(given * column[:, None]))


def tabled(builder: Builder, tensors: Sequence[Tensor], function: Callable[..., Array]) -> Tensor:
    """`function` of the (channels, n) codes of tensors that depend on one map, as one table of that map."""
    roots, tables = zip(*(_traced(codes(builder, tensor).node) for tensor in tensors), strict=True)
    rules.ONE_ARGUMENT.check(len(set(roots)) == 1)
    return with_node(sealed(builder, tensors[0]), looked_up(builder, roots[0], function(*tables), 8))


def share_one_map(builder: Builder, tensors: Sequence[Tensor]) -> bool:
    """Whether each is a function of the same single value."""
    alike = all(np.array_equal(tensor.places, tensors[0].places) for tensor in tensors)
    return alike and len({_traced(codes(builder, tensor).node)[0] for tensor in tensors}) == 1


def follows_table(tensor: Tensor) -> bool:
    return isinstance(tensor.origin, Coded) and isinstance(tensor.origin.node.layer, Table)


def _traced(end: Node) -> tuple[Node, Array]:
    """The earliest map of which `end` is a function of one value, and that function as (channels, 256)."""

    @cache
    def traced(node: Node) -> tuple[Node, Array]:
        if isinstance(node.layer, Table | Add) and len(set(node.sources)) == 1:
            root, table = traced(node.sources[0])
            return root, node.layer.run(*[table.T] * len(node.sources)).T.astype(np.int64)
        return node, np.tile(CODES, (node.type.channels, 1))

    return traced(end)
