"""The four kinds of normalisation ahead of a quantizer."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .recipe import NormalizationKind

VARIANCE_FLOOR = 1e-5
# One batch's flipped weights move a channel's mean by much of its deviation, so a slow follower saturates:
# the mean moves by 0.2 to 0.9 deviations, and Adam would move a zero point by 0.005.
# This form was chosen on training images that the experiment does not use.
FOLLOWING_SHARE = 0.5


class Normalizer(nn.Module):
    """gain * (scale * (x - mean) / deviation + shift) + offset, for each channel.

    The kinds differ only in where the statistics come from and in what is learned:

    - batch: statistics of the batch; learned scale and shift.
    - whiten: statistics of the batch; nothing learned.
    - adaptive: stored statistics, the quantizer's zero point and step, which follow each batch part of
      the way; learned scale and shift.
    - none: mean 0 and the given constant variance; the shift is an ordinary bias.
    """

    mean: Tensor
    variance: Tensor

    def __init__(
        self, kind: NormalizationKind, channels: int, variance: float, gain: float, offset: float
    ) -> None:
        super().__init__()
        self.kind = kind
        self.gain, self.offset = gain, offset
        self.scale = nn.Parameter(torch.ones(channels), kind in ("batch", "adaptive"))
        self.shift = nn.Parameter(torch.zeros(channels), kind != "whiten")
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.full((channels,), variance))
        # While set, each batch moves the stored statistics by this share of the difference.
        self.measuring_momentum: float | None = None

    def forward(self, sums: Tensor) -> Tensor:
        if self.training and self.kind == "adaptive":
            return self._following(sums)
        use_batch = self.measuring_momentum is not None or (self.training and self.kind != "none")
        stored = self.measuring_momentum is not None or not use_batch
        return nn.functional.batch_norm(
            sums,
            self.mean if stored else None,
            self.variance if stored else None,
            *self.spread_and_centre(),
            use_batch,
            self.measuring_momentum or 0.0,
            VARIANCE_FLOOR,
        )

    def spread_and_centre(self) -> tuple[Tensor, Tensor]:
        """The deviation and the mean that each channel is given."""
        return self.scale * self.gain, self.shift * self.gain + self.offset

    @torch.no_grad()
    def set_spread_and_centre(self, spread: Tensor, centre: Tensor) -> None:
        self.scale.copy_(spread / self.gain)
        self.shift.copy_((centre - self.offset) / self.gain)

    def _following(self, sums: Tensor) -> Tensor:
        """Values by the stored statistics, and gradients as if by the batch's (Ioffe's renormalisation).

        Otherwise the weights would keep learning shifts and scalings that the quantizer then takes back.
        """
        with torch.no_grad():
            variance, mean = torch.var_mean(sums.float(), [0, *range(2, sums.dim())], correction=0)
            self.mean.lerp_(mean, FOLLOWING_SHARE)
            self.variance.lerp_(variance, FOLLOWING_SHARE)
        slope = self.scale * self.gain * (self.variance + VARIANCE_FLOOR).rsqrt()
        spread = slope * (variance + VARIANCE_FLOOR).sqrt()
        centre = slope * (mean - self.mean) + self.shift * self.gain + self.offset
        return nn.functional.batch_norm(sums, None, None, spread, centre, True, eps=VARIANCE_FLOOR)
