"""Layers of `bitvgg.nn` that can hold any model's integers, and round to the range that those have."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from bitvgg_golden import Conv, Dense
from bitvgg_golden.weights import weight_bits

from ...nn import QuantConv2d, QuantLinear
from ...nn.layers import QuantWeights

# The length of each channel's floats. Trained ones are a few times their initial 1, which keeps their
# integers from changing at once.
LATENT_LENGTH = 3.0


class RangedWeights(QuantWeights):
    """Each channel's step keeps its ratio to the size of its floats, however training scales them."""

    extremes: tuple[int, int]
    relative_step: Tensor

    def integer_weights(self) -> tuple[Tensor, Tensor]:
        if self.weight_bits in (1, None):
            return super().integer_weights()
        latent = self.weight.detach()
        step = self.relative_step * channel_sizes(latent)
        return (latent / step).round().clamp(*self.extremes), step

    @torch.no_grad()
    def take(self, whole: Tensor) -> Tensor:
        """Hold these integers; return what each channel's are multiplied by."""
        # A channel of zeros could never grow. Its line is flat, so it may hold anything.
        whole = torch.where(channel_sizes(whole) > 0, whole, max(self.extremes, key=abs))
        if self.weight_bits == 1:
            self.weight.copy_(torch.randn(whole.shape).abs() * whole * self._typical_size)
            return torch.ones(len(whole))
        self.relative_step.copy_(1 / channel_sizes(whole))
        self.weight.copy_(whole * self._typical_size / channel_sizes(whole))
        return (self._typical_size * self.relative_step).flatten()

    @property
    def _typical_size(self) -> float:
        return float(LATENT_LENGTH / self.weight[0].numel() ** 0.5)


class RangedConv2d(RangedWeights, QuantConv2d):
    pass


class RangedLinear(RangedWeights, QuantLinear):
    pass


def ranged_weights(layer: Conv | Dense, as_floats: bool) -> RangedWeights:
    """Still empty. A convolution pads only what opposite sides have in common."""
    shape, bits = layer.weights.shape, None if as_floats else min(weight_bits(layer.weights), 8)
    options = {"bias": False, "device": "meta"}
    made: RangedWeights
    if isinstance(layer, Conv):
        size, stride, (top, left, bottom, right) = layer.window
        window = size, stride, (min(top, bottom), min(left, right)), 1, layer.groups
        made = RangedConv2d(
            shape[-1] * layer.groups, shape[0], *window, weight_bits=bits, scaled=bits != 1, **options
        )
    else:
        made = RangedLinear(shape[-1], shape[0], weight_bits=bits, scaled=bits != 1, **options)
    # The channels come last in memory.
    made.weight = nn.Parameter(torch.ones(shape).movedim(-1, 1))
    least, greatest = int(layer.weights.min()), int(layer.weights.max())
    made.extremes = min(least, 0), max(greatest, int(least >= 0))
    made.register_buffer("relative_step", torch.ones(shape[0], *[1] * (len(shape) - 1)))
    return made


def channel_sizes(weights: Tensor) -> Tensor:
    """The root mean square of each output channel."""
    return weights.square().mean(tuple(range(1, weights.dim())), keepdim=True).sqrt()
