"""The gradient of a convolution's sums, and its rounding to bytes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from bitvgg_golden.maps import Shape

from .kernels import GRADIENT_ZERO, LARGEST, call
from .layout import PaddedMaps, pixel_offsets


@dataclass(frozen=True)
class Gradient:
    """`values` has a row for each pixel. In no channel is the gradient's size above that of `peaks`.

    With `sums` the gradient is never stored, which saves three passes over memory. It is then
    `slope * passed + by_variance * sums + by_mean`, where those `values` pass for which
    `slope * sums + offset` lies within `passing`. `terms` is (slope, offset, by_variance, by_mean).
    """

    values: Tensor
    peaks: Tensor
    sums: Tensor | None = None
    terms: Tensor | None = None
    passing: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, values: Tensor) -> Gradient:
        peaks = torch.zeros(values.shape[1], dtype=torch.float32)
        call("find_peaks", values, *values.shape, peaks)
        return cls(values, peaks)

    def rounded(
        self, layout: PaddedMaps, winners: Tensor, pool: Shape, largest_weight: int
    ) -> tuple[Tensor, float, Tensor]:
        """The codes ahead of the pool, a unit, and each channel's step as a multiple of that unit.

        The multiples are whole and small enough to join the weights, so that all channels add exactly.
        """
        spare = layout.channels - len(self.peaks)
        peaks = pad(self.peaks, (0, spare))
        values, sums, terms = (
            pad(part, (0, spare)) if spare and part is not None else part
            for part in (self.values, self.sums, self.terms)
        )
        highest = peaks.max().clamp_min(1e-30)
        # No more than the faintest channel needs, since small products add up faster.
        needed = (highest / peaks[peaks > 0]).nan_to_num(1).ceil().tolist()
        most = min(LARGEST // largest_weight, max(needed, default=1))
        unit = float(highest) / (LARGEST * most)
        multiples = (peaks / (LARGEST * unit)).ceil().clamp(1, most)
        codes = layout.bordered(GRADIENT_ZERO, layout.channels, pool)
        places = pixel_offsets(layout, layout.images, layout.margin, layout.size, pool=pool)
        gain, seed = 1 / (multiples * unit), int(torch.randint(2**32, ()))
        source = values, len(self.values), layout.channels, sums, terms, *self.passing
        call("place_gradient", *source, gain, seed, math.prod(pool), winners, places, codes)
        return codes, unit, multiples
