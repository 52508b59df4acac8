"""The widths that lose the least within a number of cycles.

Losses are measured one width at a time, and taken to add up. So are the layers' cycles, which the predictor
gives for models of one width throughout. The predictor then has the last word on the whole model.
"""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from typing import NamedTuple

from bitvgg_golden.errors import require
from bitvgg_golden.maps import ACTIVATION_BITS
from bitvgg_target.config import Config

from ..compiler.estimate import Estimate, estimate
from ..progress import progress_bar
from .narrowing import Narrower
from .widths import WEIGHT_BITS, Widths

_MOST_OPTIONS = 1000
# An imported layer may have one bit more than any that is chosen.
_COLUMNS = (*WEIGHT_BITS, 9)


class WidthOption(NamedTuple):
    cycles: int
    loss: float
    widths: Widths


class CycleCounter:
    """Predicts the cycles of a model with other widths, each once."""

    def __init__(self, narrower: Narrower, config: Config) -> None:
        self.choices, self._narrower, self._config = narrower.choices, narrower, config
        self._known: dict[object, Estimate] = {}

    def __call__(self, widths: Widths) -> Estimate:
        key = frozenset(widths.weights.items()), frozenset(widths.codes.items())
        if key not in self._known:
            self._known[key] = estimate(self._narrower.outline(widths), self._config)
        return self._known[key]

    def narrow_enough(self, budget: int) -> Widths:
        """Some widths within `budget`. Raises if there are none."""
        # One bit is nearly always the quickest, but a second can spare the engine a copy.
        tried = [self.choices.uniform(*bits) for bits in itertools.product((1, 2), ACTIVATION_BITS)]
        for widths in tried:
            if self(widths).cycles <= budget:
                return widths
        quickest = self._quickened(min(tried, key=lambda widths: self(widths).cycles))
        require(
            self(quickest).cycles <= budget,
            f"no widths bring this model within {budget:,} cycles on the {self._config.name} engine;"
            f" the least that can be met is {self(quickest).cycles:,}",
        )
        return quickest

    def _quickened(self, widths: Widths) -> Widths:
        """Narrow codes are quick to read but may be slow to write, so each map tries the next widths."""
        families = progress_bar(self.choices.codes, "finding the least", unit="map", delay=1, leave=False)
        for family in families:
            own = self.choices.codes[family]
            place = own.index(widths.codes[family])
            near = (widths | Widths({}, {family: bits}) for bits in own[max(place - 1, 0) : place + 2])
            widths = min([widths, *near], key=lambda tried: self(tried).cycles)
        return widths


def search(count: CycleCounter, loss: Callable[[Widths], float], budget: int) -> tuple[Widths, list[Widths]]:
    """The best widths within `budget`, and the best for each number of cycles, from the fewest up."""
    fallback, table = count.narrow_enough(budget), _CostTable(count, loss)
    table.correct_around(_within(table.options(), count, budget) or fallback)
    options = table.options()
    found = table.filled(_within(options, count, budget) or fallback, budget)
    return found, [option.widths for option in options]


class _CostTable:
    """A layer's cycles go by its weights and its first source, so each family can be chosen alone."""

    def __init__(self, count: CycleCounter, loss: Callable[[Widths], float]) -> None:
        self._count, self._choices = count, count.choices
        self._weight_loss = cache(lambda index, bits: loss(Widths({index: bits})))
        self._code_loss = cache(lambda family, bits: loss(Widths({}, {family: bits})))
        self._corrections: dict[tuple[int, int], int] = {}
        pairs = list(itertools.product(_COLUMNS, ACTIVATION_BITS))
        self._layers = {
            bits: [layer.cycles for layer in count(self._choices.uniform(*bits)).layers]
            for bits in progress_bar(pairs, "timing widths", unit="model", delay=1, leave=False)
        }

    def options(self) -> list[WidthOption]:
        families = progress_bar(
            self._choices.codes, "measuring sensitivity", unit="map", delay=1, leave=False
        )
        return reduce(_joined, (_frontier(self._of_family(family)) for family in families))

    def correct_around(self, widths: Widths) -> None:
        """For what a family's width does to other layers, such as the one that writes it."""
        choices = self._choices
        for bits in _COLUMNS:
            layers = self._count(widths | Widths(choices.uniform(bits, 1).weights)).layers
            for family, code_bits in widths.codes.items():
                for index in choices.readers(family):
                    self._layers[bits, min(code_bits, ACTIVATION_BITS[-1])][index] = layers[index].cycles
        tried = [(family, bits) for family, own in self._choices.codes.items() for bits in own]
        for family, bits in progress_bar(tried, "timing maps", unit="model", delay=1, leave=False):
            whole = self._count(widths | Widths({}, {family: bits})).cycles - self._count(widths).cycles
            readers = self._choices.readers(family)
            expected = sum(self._cycles(index, widths.weights.get(index, 1), bits) for index in readers)
            self._corrections[family, bits] = whole - expected

    def filled(self, widths: Widths, budget: int) -> Widths:
        """Where cycles do not add up, some are left unspent. The widenings that gain most take them."""
        refused: list[Widths] = []
        while steps := [step for step in self._widenings(widths) if step[0] > 0 and step[1] not in refused]:
            _, wider = max(steps, key=lambda step: step[0])
            if self._count(widths | wider).cycles <= budget:
                widths |= wider
            else:
                refused.append(wider)
        return widths

    def _widenings(self, widths: Widths) -> Iterator[tuple[float, Widths]]:
        """Each width's next, with the loss that it saves."""
        for index, bits in widths.weights.items():
            for wider in [one for one in self._choices.weights[index] if one > bits][:1]:
                yield self._weight_loss(index, bits) - self._weight_loss(index, wider), Widths({index: wider})
        for family, bits in widths.codes.items():
            for wider in [one for one in self._choices.codes[family] if one > bits][:1]:
                gain = self._code_loss(family, bits) - self._code_loss(family, wider)
                yield gain, Widths({}, {family: wider})

    def _of_family(self, family: int) -> Iterator[WidthOption]:
        choices = self._choices
        for bits in choices.codes[family]:
            loss = 0.0 if bits == choices.codes[family][-1] else self._code_loss(family, bits)
            own = [WidthOption(self._corrections.get((family, bits), 0), loss, Widths({}, {family: bits}))]
            yield from reduce(
                _joined, (self._of_layer(index, bits) for index in choices.readers(family)), own
            )

    def _of_layer(self, index: int, code_bits: int) -> list[WidthOption]:
        if index not in self._choices.weights:
            return [WidthOption(self._cycles(index, 1, code_bits), 0.0, Widths())]
        own, *narrower = reversed(self._choices.weights[index])
        options = [WidthOption(self._cycles(index, own, code_bits), 0.0, Widths({index: own}))]
        for bits in narrower:
            if (cycles := self._cycles(index, bits, code_bits)) < options[-1].cycles:
                # Noise must not make fewer bits look better than more.
                loss = max(self._weight_loss(index, bits), options[-1].loss)
                options.append(WidthOption(cycles, loss, Widths({index: bits})))
        return options

    def _cycles(self, index: int, weight_bits: int, code_bits: int) -> int:
        column = min(bits for bits in _COLUMNS if bits >= weight_bits)
        return self._layers[column, min(code_bits, ACTIVATION_BITS[-1])][index]


def _joined(first: list[WidthOption], second: list[WidthOption]) -> list[WidthOption]:
    pairs = sorted(
        (one.cycles + other.cycles, one.loss + other.loss, at, other_at)
        for (at, one), (other_at, other) in itertools.product(enumerate(first), enumerate(second))
    )
    return [
        WidthOption(*pairs[place][:2], first[pairs[place][2]].widths | second[pairs[place][3]].widths)
        for place in _improving([pair[:2] for pair in pairs])
    ]


def _frontier(options: Iterable[WidthOption]) -> list[WidthOption]:
    ordered = sorted(options, key=lambda option: option[:2])
    return [ordered[place] for place in _improving([option[:2] for option in ordered])]


def _improving(points: list[tuple[int, float]]) -> list[int]:
    """The places of the sorted (cycles, loss) that lose less than all before them, thinned out."""
    places = [0]
    for place, (_, loss) in enumerate(points):
        if loss < points[places[-1]][1]:
            places.append(place)
    return [*places[: -1 : 1 + len(places) // _MOST_OPTIONS], places[-1]]


def _within(options: list[WidthOption], count: CycleCounter, budget: int) -> Widths | None:
    fitting = bisect_right(options, budget, key=lambda option: count(option.widths).cycles)
    return options[fitting - 1].widths if fitting else None
