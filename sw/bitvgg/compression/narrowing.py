"""A model with fewer bits, as an outline that the compiler can time and training can fill in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Conv,
    Dense,
    Interpolate,
    Layer,
    Model,
    Multiply,
    Requantizer,
    Table,
)
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType
from bitvgg_golden.weights import GREATEST_WEIGHT
from bitvgg_target.limits import SHIFTS

from ..lowering.builder import with_fields
from ..training.restored.lines import line_of
from .recoding import Recoding, best_recoding
from .widths import Choices, Widths

# Fine enough for the ratio of any two maps' steps, and far within the engine's sums.
_GREATEST_FACTOR = 2**12
# What a line's multiplier and addend are kept below, with room to spare in the engine's.
_TERM_LIMITS = 2.0**30, 2.0**54


class Narrower:
    """`counts` says how often each family has each code. Without them, only the cycles mean anything."""

    def __init__(self, choices: Choices, counts: Mapping[int, Array] | None = None) -> None:
        self.choices, self._counts = choices, counts
        self._recodings: dict[tuple[int, int], Recoding] = {}

    def outline(self, widths: Widths) -> Model:
        """Its layers with weights have only the right range and direction. The others are finished."""
        model, recodings = self.choices.model, self.recodings(widths)
        layers: list[Layer] = []
        for index, layer in enumerate(model.layers):
            made, numbers = recodings[index + 1], model.sources(index)
            sources = [recodings[number] or Recoding(model.bits[number]) for number in numbers]
            if isinstance(layer, Conv | Dense):
                bits = widths.weights.get(index)
                layer = _weighted(
                    layer, sources[0], None if bits == self.choices.weights[index][-1] else bits
                )
            elif isinstance(layer, Summing) and (made or any(recodings[number] for number in numbers)):
                layer = _unweighted(layer, model.maps[numbers[0]], sources, made)
            if made and isinstance(layer, Table):
                layer = replace(layer, table=made.codes(layer.table).astype(np.uint8), bits=made.bits)
            elif made and isinstance(layer, Summing):
                bottom, top = made.codes(layer.code_range).tolist()
                top = max(top, 1)
                layer = with_fields(layer, bits=made.bits, bottom_code=min(bottom, top - 1), top_code=top)
            layers.append(layer)
        return replace(model, layers=layers)

    def recodings(self, widths: Widths) -> list[Recoding | None]:
        """For each map, unless it keeps its codes."""
        narrowed = {key: bits for key, bits in widths.codes.items() if bits < self.choices.codes[key][-1]}
        for family, bits in narrowed.items() - self._recodings.keys():
            counts = self._counts[family] if self._counts else None
            self._recodings[family, bits] = best_recoding(self.choices, family, bits, counts)
        return [self._recodings.get((family, narrowed.get(family, 0))) for family in self.choices.families]


def _weighted(layer: Conv | Dense, source: Recoding, bits: int | None) -> Conv | Dense:
    directions = np.sign(layer.requantizer.multiplier).astype(np.int64)
    fields: dict[str, Any] = {"requantizer": Requantizer(directions, 0 * directions, 0 * directions)}
    if bits:
        half = 2 ** (bits - 1)
        values = [-1, 1] if bits == 1 else [-min(half, 127), half - 1, 0]
        fields["weights"] = np.resize(np.array(values, np.int8), layer.weights.shape)
    if isinstance(layer, Conv):
        fields["pad_code"] = int(source.codes(layer.pad_code))
    return replace(layer, **fields)


def _unweighted(
    layer: Summing, first: MapType, sources: Sequence[Recoding], made: Recoding | None
) -> Summing:
    """The old sums are `step * new sums + base`."""
    step: Any = sources[0].step
    if isinstance(layer, Add):
        steps, bases = np.array([source[1:] for source in sources]).T
        factors, base = layer.factors * steps[:, None], bases @ layer.factors
        if np.ptp(steps):
            greatest = GREATEST_WEIGHT if layer.bits == SCORE_BITS else _GREATEST_FACTOR
            step = np.abs(factors).max(axis=0).clip(1) / greatest
        layer = replace(layer, factors=np.rint(factors / step).astype(np.int64))
    elif isinstance(layer, Multiply):
        step, base = step * sources[1].step, 0
        layer = replace(
            layer, zeros=(int(sources[0].codes(layer.zeros[0])), int(sources[1].codes(layer.zeros[1])))
        )
    elif isinstance(layer, AveragePool):
        base = sources[0].base * layer.multiple(first.shape)
        layer = replace(layer, pad_code=layer.pad_code and int(sources[0].codes(layer.pad_code)))
    else:
        assert isinstance(layer, Interpolate)
        base = sources[0].base * layer.reach(first)[1] / first.top_code
    slope, intercept = line_of(layer)
    line = slope * step, intercept + slope * base
    return with_fields(layer, requantizer=_terms(made.line(*line) if made else line, layer.bits))


def _terms(line: tuple[Array, Array], bits: int) -> Requantizer:
    room = np.min(
        [limit / np.abs(part).clip(1e-30) for part, limit in zip(line, _TERM_LIMITS, strict=True)], 0
    )
    shifts = np.array(SHIFTS[:1] if bits == SCORE_BITS else SHIFTS, np.int64)
    shift = shifts[np.searchsorted(shifts[1:], np.log2(room))]
    multiplier, addend = (np.rint(part * 2.0**shift).astype(np.int64) for part in line)
    return Requantizer(multiplier, addend, shift)
