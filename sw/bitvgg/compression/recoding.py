"""Fewer codes for a family of maps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bitvgg_golden import AveragePool, Conv, Multiply
from bitvgg_golden.maps import Array

from .widths import Choices

# Steps, and places for the first code.
_TRIED = 48


class Recoding(NamedTuple):
    """A new code is worth `step` old ones, and code 0 stands for the old code `base`."""

    bits: int
    step: float = 1.0
    base: float = 0.0

    def codes(self, old: Any) -> Any:
        return np.rint((np.asarray(old, float) - self.base) / self.step).clip(0, 2**self.bits - 1).astype(int)

    def line(self, slope: Any, intercept: Any) -> tuple[Any, Any]:
        """For a line whose level, rounded down, was the old code."""
        return slope / self.step, (intercept - 0.5 - self.base) / self.step + 0.5


def best_recoding(choices: Choices, family: int, bits: int, counts: Array | None) -> Recoding:
    """With the least squared error for these `counts` of each old code, or for even ones.

    A code that stands for zero keeps its exact value.
    """
    old, top = np.arange(2 ** choices.codes[family][-1]), 2**bits - 1
    counts = np.ones(len(old)) if counts is None else counts[: len(old)]
    zero = next(_zeros(choices, family), None)

    def best_for(step: float) -> tuple[float, Recoding]:
        if zero is None:
            bases = np.linspace(0, old[-1] - step * top, _TRIED)
        else:
            bases = zero - step * np.arange(min(top, round(zero / step)) + 1)
        levels = (old - bases[:, None]) / step
        errors = np.square((levels.round().clip(0, top) - levels) * step) @ counts
        return float(errors.min()), Recoding(bits, step, float(bases[errors.argmin()]))

    return min(map(best_for, np.geomspace(1, old[-1] / top, _TRIED).tolist()))[1]


def _zeros(choices: Choices, family: int) -> Iterator[int]:
    """As the layers that read the family name it."""
    model = choices.model
    for index, layer in enumerate(model.layers):
        for place, source in enumerate(model.sources(index)):
            if choices.families[source] != family:
                continue
            if isinstance(layer, Multiply):
                yield layer.zeros[place]
            elif isinstance(layer, Conv | AveragePool) and any(layer.window.padding):
                yield from () if layer.pad_code is None else [layer.pad_code]
