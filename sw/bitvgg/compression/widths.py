"""Which of a model's widths can be chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from bitvgg_golden import Conv, Dense, Model, Multiply, Table
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import ACTIVATION_BITS
from bitvgg_golden.weights import weight_bits

# The engine takes 7 too, which saves too little to be worth measuring.
WEIGHT_BITS = (1, 2, 3, 4, 5, 6, 8)


@dataclass(frozen=True)
class Widths:
    """The bits of `weights` by a layer's index, and of `codes` by a family. The rest stay as they are."""

    weights: Mapping[int, int] = field(default_factory=dict)
    codes: Mapping[int, int] = field(default_factory=dict)

    def __or__(self, other: Widths) -> Widths:
        return Widths({**self.weights, **other.weights}, {**self.codes, **other.codes})


class Choices:
    """Maps between which codes are only moved form a family, named by its first, and share their codes.

    `weights` and `codes` have the widths to choose from, and the model's own is the last of each.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.families = model, _families(model)
        self.weights = {
            index: _up_to(weight_bits(layer.weights), WEIGHT_BITS)
            for index, layer in enumerate(model.layers)
            if isinstance(layer, Conv | Dense)
        }
        self.codes = {}
        # The engine stores the input and products as bytes, and fuses only tables of bytes.
        kept = {0, model.results[0].source}
        for index, layer in enumerate(model.layers):
            kept.update(model.sources(index) if isinstance(layer, Table) else ())
            kept.update([index + 1] if isinstance(layer, Multiply) else ())
        for family in sorted(set(self.families)):
            members = self.members(family)
            own = max(model.bits[number] for number in members)
            self.codes[family] = (own,) if kept & set(members) else _up_to(own, ACTIVATION_BITS)

    def members(self, family: int) -> list[int]:
        return [number for number, own in enumerate(self.families) if own == family]

    def readers(self, family: int) -> list[int]:
        """The indices of the layers whose first source is in it."""
        layers = range(len(self.model.layers))
        return [index for index in layers if self.families[self.model.sources(index)[0]] == family]

    def uniform(self, weights: int, codes: int) -> Widths:
        """At most so many bits, wherever there is a choice."""
        return Widths(
            {index: min(weights, widths[-1]) for index, widths in self.weights.items()},
            {family: max(widths[0], min(codes, widths[-1])) for family, widths in self.codes.items()},
        )


def _up_to(own: int, widths: tuple[int, ...]) -> tuple[int, ...]:
    return (*(bits for bits in widths if bits < own), own)


def _families(model: Model) -> list[int]:
    families = list(range(len(model.maps)))
    for index, layer in enumerate(model.layers):
        if not isinstance(layer, Summing | Table):
            joined = {families[number] for number in (index + 1, *model.sources(index))}
            families = [min(joined) if family in joined else family for family in families]
    return families
