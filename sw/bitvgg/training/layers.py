"""The stages of a layer: weights, normalisation and quantizer.

Activations travel as their integer codes and binary weights as ±1, so a layer's sums are the
hardware's accumulators. All scaling happens in the normaliser.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .recipe import NormalizationKind

VARIANCE_FLOOR = 1e-5


class _Sign(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, latent: Tensor) -> Tensor:
        return (latent.sign() + 0.5).sign()  # Zero counts as +1.

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


class _Floor(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        return values.floor()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


def binarize(latent: Tensor) -> Tensor:
    """±1 by sign, with the gradient passed straight through."""
    return _Sign.apply(latent)


@dataclass(frozen=True)
class Quantizer:
    """code = clamp(floor(gain * y + offset)) for a normalised value y."""

    bits: int

    @property
    def top_code(self) -> int:
        return (1 << self.bits) - 1

    @property
    def gain(self) -> float:
        return 0.6 if self.bits == 1 else 0.4 * self.top_code

    @property
    def offset(self) -> float:
        return 1.0 if self.bits == 1 else self.top_code / 6 + 0.5

    @property
    def gradient_range(self) -> tuple[float, float]:
        """The levels that pass a gradient: up to a quarter of a step beyond the middle of each end code."""
        return 0.25, self.top_code + 0.75

    def __call__(self, levels: Tensor) -> Tensor:
        """Codes for `levels`, which already include the gain and the offset."""
        return _Floor.apply(nn.functional.hardtanh(levels, *self.gradient_range))


class Normalizer(nn.Module):
    """gain * (scale * (x - mean) / deviation + shift) + offset, for each channel.

    The kinds differ only in where the statistics come from and in what is learned:

    - batch: statistics of the batch; learned scale and shift.
    - whiten: statistics of the batch; nothing learned.
    - adaptive: statistics measured once, before training; learned scale and shift, which are
      the quantizer's step and zero point.
    - none: mean 0 and the given constant variance; the shift is an ordinary bias.
    """

    mean: Tensor
    variance: Tensor

    def __init__(
        self, kind: NormalizationKind, channels: int, variance: float, gain: float, offset: float
    ) -> None:
        super().__init__()
        self.follows_batch = kind in ("batch", "whiten")
        self.gain, self.offset = gain, offset
        self.scale = nn.Parameter(torch.ones(channels), kind in ("batch", "adaptive"))
        self.shift = nn.Parameter(torch.zeros(channels), kind != "whiten")
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.full((channels,), variance))
        # While set, each batch moves the stored statistics by this share of the difference.
        self.measuring_momentum: float | None = None

    def forward(self, sums: Tensor) -> Tensor:
        use_batch = self.measuring_momentum is not None or (self.training and self.follows_batch)
        stored = self.measuring_momentum is not None or not use_batch
        return nn.functional.batch_norm(
            sums,
            self.mean if stored else None,
            self.variance if stored else None,
            self.scale * self.gain,
            self.shift * self.gain + self.offset,
            use_batch,
            self.measuring_momentum or 0.0,
            VARIANCE_FLOOR,
        )

    def line(self) -> tuple[Tensor, Tensor]:
        """The float64 slope and intercept that evaluation applies to each channel's sum."""
        deviation = (self.variance.double() + VARIANCE_FLOOR).sqrt()
        slope = self.gain * self.scale.detach().double() / deviation
        level_at_mean = self.gain * self.shift.detach().double() + self.offset
        return slope, level_at_mean - slope * self.mean.double()
