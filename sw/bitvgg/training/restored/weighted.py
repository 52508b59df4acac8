"""A convolution or a fully connected layer of a model, with weights and a line that can learn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden import Conv, Dense
from bitvgg_golden.maps import Array, Shape
from bitvgg_target.layout import ceil_div

from ...nn import DropConnect
from ...nn.layers import straight_through
from ..int8.activation import normalized_codes
from ..int8.convolution import Codes, Stepping, convolve
from ..int8.kernels import LARGEST
from ..network import NodeDropout, WeightedUnit, gain_and_offset
from ..normalizer import VARIANCE_FLOOR, Normalizer
from ..recipe import Network
from .lines import counted_line, quantizer_of
from .weights import LATENT_LENGTH, RangedWeights, ranged_weights

# Imported 8-bit codes leave room for rare large values, so their deviation is about this.
MAX_GAIN = 32.0
# In ranges of its codes. A channel with a single step has lost its slope, and would pass no gradient.
MAX_CREDIBLE_SPREAD = 4


class RestoredUnit(WeightedUnit):
    """Takes and gives codes, (N, C, H, W). It does a max-pool of that size ahead of its normalisation.

    The sums are of each code less `zero`, which is also what a dropped node becomes.
    """

    weights: RangedWeights
    zero: Tensor

    def __init__(self, layer: Conv | Dense, source: Shape, pool: Shape, settings: Network) -> None:
        super().__init__()
        self.layer, self.pool = layer, pool
        self.weights = ranged_weights(layer, settings.weights == "float")
        self.quantizer = quantizer_of(layer)
        gain = min(gain_and_offset(self.quantizer)[0], MAX_GAIN) or 1.0
        self.normalizer = Normalizer(settings.normalization, len(layer.weights), 1.0, gain, 0.0)
        self.register_buffer("zero", torch.tensor(layer.pad_code if isinstance(layer, Conv) else 0))
        self.input_dropout: NodeDropout | None = None
        self.gives_levels = self.uses_kernels = False
        self._stepping = _stepping(layer, source, pool) if self.weights.weight_bits else None

    def forward(self, x: Tensor, evidence: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """The codes or logits, and perhaps the levels that they come from. `evidence` is those of `x`."""
        x, codes = self._centred(x, evidence)
        if self.quantizer is None:
            return self.normalizer(self._sums(x, codes).to(self.normalizer.scale.dtype)), None
        if codes and self._stepping and self.training and self.normalizer.kind in ("batch", "whiten"):
            whole, steps = self._integer_operands()
            made, levels = normalized_codes(
                x, whole, (codes, self._stepping), steps, self.normalizer, self.quantizer, self.gives_levels
            )
        else:
            levels = self.normalizer(self._sums(x, codes))
            made = self.quantizer(levels)
        return made + self.layer.bottom_code if self.layer.bottom_code else made, levels

    @torch.no_grad()
    def start(self, x: Tensor, score_scale: float) -> None:
        """Compute what the layer does, with statistics measured on `x`."""
        whole = torch.tensor(self.layer.weights).to(self.weights.weight).movedim(-1, 1)
        steps = self.weights.take(whole.cpu()).double().cpu().numpy()
        mean, deviation = self.measure(x)
        slope, intercept = counted_line(self.layer, score_scale)
        slope = slope * self.layer.weights.reshape(len(slope), -1).any(axis=1)
        centre = slope * (mean / steps + self._zero_sums(self.layer.weights)) + intercept
        spread = slope * deviation / steps
        if self.quantizer:
            centre = np.where(spread == 0, np.floor(centre) + 0.5, centre)
            # Flatten a steep channel about its first step, which stays where it is.
            steepness = np.abs(spread) / self.normalizer.gain
            is_steep = (np.abs(spread) > MAX_CREDIBLE_SPREAD * self.quantizer.top_code) & self._has_one_step
            steepness = np.where(is_steep, steepness, 1)
            spread, centre = spread / steepness, 1 + (centre - 1) / steepness
        self.normalizer.set_spread_and_centre(torch.from_numpy(spread), torch.from_numpy(centre))

    @torch.no_grad()
    def start_afresh(self, x: Tensor, channels: Tensor) -> None:
        """For `channels` of random weights: their floats get the initial size, and so do their lines."""
        self.weights.weight[channels] /= LATENT_LENGTH
        self.measure(x)
        self.normalizer.scale[channels], self.normalizer.shift[channels] = 1, 0

    @torch.no_grad()
    def measure(self, x: Tensor) -> tuple[Array, Array]:
        """Store the statistics of the sums of `x`; return their mean and deviation."""
        if isinstance(self.layer, Dense):
            self.zero.copy_(x.long().flatten().bincount().argmax())
        sums = self._sums(*self._centred(x, None))
        variance, mean = torch.var_mean(sums, (0, 2, 3), correction=0)
        self.normalizer.mean.copy_(mean)
        self.normalizer.variance.copy_(variance)
        return _array(mean), np.sqrt(_array(variance) + VARIANCE_FLOOR)

    @torch.no_grad()
    def in_integers(self) -> tuple[Conv | Dense, Array, Array]:
        """The layer with the weights of now, and the slope and intercept that its requantizer is to give."""
        whole, steps = self.weights.integer_weights()
        fits_bytes = self.weights.extremes[0] >= -128 and self.weights.extremes[1] < 128
        weights = np.ascontiguousarray(_array(whole.movedim(1, -1)), np.int8 if fits_bytes else np.int16)
        normalizer = self.normalizer
        spread, centre = (_array(part) * normalizer.gain for part in (normalizer.scale, normalizer.shift))
        per_sum = spread / np.sqrt(_array(normalizer.variance) + VARIANCE_FLOOR)
        slope = per_sum * _array(steps).ravel()
        intercept = centre - per_sum * _array(normalizer.mean) - slope * self._zero_sums(weights)
        return replace(self.layer, weights=weights), slope, intercept + self.layer.bottom_code

    @property
    def _has_one_step(self) -> Array:
        """Whether one more in the sum passes every code."""
        return np.abs(counted_line(self.layer, 1)[0]) >= np.ptp(self.layer.code_range) - 1

    def _zero_sums(self, weights: Array) -> Array:
        return int(self.zero) * weights.reshape(len(weights), -1).sum(axis=1, dtype=np.int64)

    def _centred(self, x: Tensor, evidence: Tensor | None) -> tuple[Tensor, Codes | None]:
        """With what the integer kernels need to know of it, if they are to run."""
        zero, dropout = int(self.zero), self.input_dropout if self.training else None
        x = x - zero if zero else x
        drops_weights = self.training and isinstance(self.weights.weight_dropout, DropConnect)
        is_even = getattr(dropout, "rescale", None) != "node"
        on_kernels = self.uses_kernels and self._stepping and is_even and not drops_weights
        codes = Codes(1 / dropout.keep if dropout else 1.0, zero) if on_kernels else None
        return dropout(x, evidence) if dropout else x, codes

    def _sums(self, x: Tensor, codes: Codes | None) -> Tensor:
        if codes and self._stepping:
            whole, steps = self._integer_operands()
            return convolve(x, whole, codes, self._stepping) * steps.transpose(0, 1)
        if isinstance(self.layer, Dense):
            return self.weights(x.movedim(1, -1).flatten(1))[..., None, None]
        top, left, bottom, right = self.layer.window.padding
        rest = [max(more, 0) for more in (left - right, right - left, top - bottom, bottom - top)]
        sums = self.weights(nn.functional.pad(x, rest) if any(rest) else x)
        return sums if self.pool == (1, 1) else nn.functional.max_pool2d(sums, list(self.pool))

    def _integer_operands(self) -> tuple[Tensor, Tensor]:
        whole, steps = self.weights.integer_weights()
        return straight_through(self.weights.weight / steps, whole), steps


def _stepping(layer: Conv | Dense, source: Shape, pool: Shape) -> Stepping | None:
    """If the integer kernels take the layer: its windows lie within half a kernel of the map."""
    if isinstance(layer, Dense) or layer.groups > 1 or np.abs(layer.weights.astype(int)).max() > LARGEST:
        return None
    window = layer.window
    corner = tuple(side // 2 - before for side, before in zip(window.size, window.padding, strict=False))
    axes = zip(source, window.size, window.stride, window.positions(source), corner, strict=False)
    fits = all(
        side % 2 and count == ceil_div(length, stride) and 0 <= first < length - (count - 1) * stride
        for length, side, stride, count, first in axes
    )
    return Stepping(window.stride, pool, corner) if fits else None


def _array(values: Tensor) -> Array:
    return values.detach().double().cpu().numpy()
