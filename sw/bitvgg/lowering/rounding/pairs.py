"""An integer source's sum of two maps, as layers that give its result for every pair of codes.

One layer nearly always does. Scales that are round decimals put many pairs exactly between two results, and
then the rounding of each term decides, which takes several layers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bitvgg_golden import Add, Requantizer
from bitvgg_golden.maps import Array
from bitvgg_target.limits import SUM_BITS

from .. import rules
from ..builder import Builder
from ..coding import codes
from ..fitting import fit_around_pivot
from ..grid import TOP_CODE
from ..operations.arranging import alike
from ..stairs import NO_SUM, CodeMap, Stairs, find_steps
from ..tensors import Tensor
from .integer import CODES, Kernel, with_node

# The factors of two maps add up to no more, so that their sum fits the engine's.
MAX_FACTORS = (2 ** (SUM_BITS - 1) - 1) // TOP_CODE
RATIOS_TRIED = 16
# Any of these splits a factor into two that the engine takes.
DIGIT_BITS = range(8, 15)
# More than the codes that a staircase jumps at its pivot.
PIVOT_DROP = 4


@dataclass(frozen=True)
class PairKernel:
    """`finish(terms[0][first] + terms[1][second])`, within `clamp`. Below zero, `finish` loses `drop`.

    A code's worth in the result is about its map's `slopes`. The `zeros` are the maps', then the result's.
    """

    terms: Sequence[Array]
    finish: CodeMap
    clamp: range
    slopes: Array
    zeros: Sequence[int]
    drop: float

    def __call__(self, first: Array, second: Array) -> Array:
        total = self.terms[0].take(first, mode="clip") + self.terms[1].take(second, mode="clip")
        return self.finish(total).clip(self.clamp[0], self.clamp[-1])


def added(builder: Builder, tensors: Sequence[Tensor], kernel: PairKernel) -> Tensor:
    tensors = alike(builder, tensors)
    nodes = [codes(builder, tensor).node for tensor in tensors]
    for layer in _layers(kernel):
        sources = [nodes[source] for source in layer.sources or ()]
        nodes.append(builder.add(_widened(layer, tensors[0].channels), sources))
    return with_node(tensors[0], nodes[-1])


def greatest(builder: Builder, tensors: Sequence[Tensor], sign: int) -> Tensor:
    """The greater code of two maps, or with a `sign` of -1 the smaller: the second, plus any excess."""
    tensors = alike(builder, tensors)
    first, second = (codes(builder, tensor).node for tensor in tensors)
    excess, total = (
        _widened(_layer(dict(enumerate(factors)), _line(0, 0)), first.type.channels)
        for factors in ((sign, -sign), (1, sign))
    )
    return with_node(tensors[0], builder.add(total, [second, builder.add(excess, [first, second])]))


def _layers(kernel: PairKernel) -> list[Add]:
    """Of one channel. Their `sources` count the two inputs as 0 and 1, and then each layer's output."""
    table = kernel(CODES[:, None], CODES)
    layers = _in_one(kernel, table) or _in_steps(kernel)
    maps = [given[..., None] for given in np.indices(table.shape)]
    for layer in layers:
        maps.append(layer.run(*(maps[source] for source in layer.sources or ())))
    rules.EXACT_ROUNDING.check(np.array_equal(maps[-1][..., 0], table))
    return layers


def _in_one(kernel: PairKernel, table: Array) -> list[Add]:
    clamp, order = kernel.clamp, np.argsort(table, axis=None)
    starts = np.searchsorted(table.ravel()[order], clamp[1:])
    for factors in _nearest_ratios(kernel.slopes):
        sums = np.add.outer(factors[0] * CODES, factors[1] * CODES).ravel()[order]
        below = np.maximum.accumulate(np.append(-NO_SUM, sums))[starts]
        reaching = np.minimum.accumulate(np.append(sums, NO_SUM)[::-1])[::-1][starts]
        stairs, slope = (
            Stairs(below[None], reaching[None], clamp[0]),
            abs(kernel.slopes).sum() / abs(factors).sum(),
        )
        for drop in (0.0, kernel.drop):
            if terms := fit_around_pivot(stairs, slope, factors @ kernel.zeros[:2], drop):
                return [_layer(dict(enumerate(factors)), terms, clamp)]
    return []


def _nearest_ratios(slopes: Array) -> Array:
    """Pairs of factors in lowest terms, the nearest to the ratio of `slopes` first."""
    totals, share = np.arange(1, MAX_FACTORS + 1), abs(slopes[0]) / abs(slopes).sum()
    firsts = np.rint(totals * share).astype(np.int64)
    errors = np.where(np.gcd(firsts, totals) == 1, abs(firsts / totals - share), np.inf)
    best = np.argsort(errors, kind="stable")[:RATIOS_TRIED]
    return np.column_stack([firsts, totals - firsts])[best] * np.sign(slopes).astype(np.int64)


def _in_steps(kernel: PairKernel) -> list[Add]:
    """The result rounded down, and then one more if the terms reach the next result's threshold."""
    zeros, clamp = kernel.zeros, kernel.clamp
    shift = max(int(np.log2(MAX_FACTORS / abs(kernel.slopes).sum())), 0)
    factors = np.rint(kernel.slopes * 2**shift).astype(np.int64)
    line = _line((zeros[2] << shift) - factors @ zeros[:2], shift)
    layers, floor = [_layer(dict(enumerate(factors)), line, clamp[:-1] or clamp)], 2

    def append(layer: Add) -> int:
        layers.append(layer)
        return len(layers) + 1

    far = np.array([2**31], np.int64)
    thresholds = find_steps(kernel.finish, (-far, far), TOP_CODE)[1][0]
    # The terms less the threshold, as whole multiples of maps.
    multiples, constant = {}, 0
    for source, table in enumerate((*kernel.terms, -thresholds)):
        multiples[source], sign, staircases = _straightened(table, source, zeros[source])
        multiples.update({append(staircase): sign for staircase in staircases})
        constant += int(table[0])

    # Those multiples are too wide for the engine, so their low digits go first and give a carry.
    def low_digits(bits: int) -> dict[int, int]:
        return {n: (whole + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) for n, whole in multiples.items()}

    bits = min(DIGIT_BITS, key=lambda bits: sum(map(abs, low_digits(bits).values())) / 2**bits)
    low = low_digits(bits)
    least = (constant + TOP_CODE * sum(min(digit, 0) for digit in low.values())) >> bits
    carry = append(_layer(low, _line(constant - (least << bits), bits)))
    high = {n: (whole - low[n]) >> bits for n, whole in multiples.items()}
    reaches = append(_layer({**high, carry: 1}, _line(least + 1, 0), range(2)))
    return [*layers, _layer({floor: 1, reaches: 1}, _line(0, 0))]


def _straightened(table: Array, source: int, pivot: int) -> tuple[int, int, list[Add]]:
    """`table[code] - table[0]` as `slope * code + sign * sum(staircases)`.

    On each side of `pivot` it is a rounded line, so one layer makes each side's staircase.
    """
    rises = np.diff(table)
    slope, sign = min(
        (int(rises.min()), 1), (int(rises.max()), -1), key=lambda way: abs(rises - way[0]).sum()
    )
    rest = np.append(0, np.cumsum(abs(rises - slope)))
    before = np.minimum(rest, rest[np.clip(pivot - 1, 0, len(rest) - 1)])
    reach, staircases = (np.array([0]), np.array([len(rest) - 1])), []
    for side, drop in ((before, 0), (rest - before, PIVOT_DROP)):
        if side.any():
            clamp = range(min(side[-1], TOP_CODE) + 1)
            if not (terms := Kernel(partial(side.take, mode="clip"), clamp, 1.0, pivot, drop).fit(reach)):
                raise rules.EXACT_ROUNDING.refusal()
            staircases.append(_layer({source: 1}, terms, clamp))
    return slope, sign, staircases


def _line(addend: int, shift: int) -> Requantizer:
    return Requantizer(*np.array([[1], [addend], [shift]], np.int64))


def _layer(factors: dict[int, int], terms: Requantizer, clamp: range = range(TOP_CODE + 1)) -> Add:
    """Of one channel, with a factor for each of its sources."""
    used = {source: factor for source, factor in factors.items() if factor or source < 2}
    column, top_code = np.array(list(used.values()), np.int64)[:, None], clamp[-1] % TOP_CODE or None
    return Add(column, terms, 8, top_code, sources=tuple(used), bottom_code=clamp[0])


def _widened(layer: Add, channels: int) -> Add:
    terms = {
        name: term.repeat(channels) for name, term in vars(layer.requantizer).items() if term is not None
    }
    return replace(layer, factors=layer.factors.repeat(channels, axis=1), requantizer=Requantizer(**terms))
