"""Layers whose weights and activations are small integers, times a scale."""

from __future__ import annotations

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from bitvgg_golden.maps import ACTIVATION_BITS

# What the codes span by default, in deviations of a normalised input.
SPAN = 2.5
# Means and sums of codes often fall just between two codes, where rounding noise would otherwise decide.
TIE_NUDGE = 2.0**-12
# In mean sizes of a weight: those below half of it become zero (Li et al., "Ternary Weight Networks").
TERNARY_STEP = 1.4


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, exact: Tensor, rounded: Tensor) -> Tensor:
        return rounded.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def straight_through(exact: Tensor, rounded: Tensor) -> Tensor:
    """`rounded`, whose gradient goes to `exact`."""
    return _StraightThrough.apply(exact, rounded)


class Quantizer(nn.Module):
    """An activation of 1, 2, 4 or 8 bits: a ReLU with a ceiling, rounded to multiples of `step`.

    Args:
        step: By default one that suits the output of a batch norm: 2.5 / (2**bits - 1), twice that if signed,
            and at most 2.5 / 3.
        signed: Gives half of the codes to values below zero. It needs 2 bits or more.
        rounding: To the "nearest" multiple, or "down". Values within 2**-12 steps of a tie go up.
    """

    def __init__(
        self,
        bits: int,
        step: float | None = None,
        *,
        signed: bool = False,
        rounding: Literal["nearest", "down"] = "nearest",
    ) -> None:
        super().__init__()
        if bits not in ACTIVATION_BITS or (signed and bits == 1):
            raise ValueError(f"bits must be {'' if signed else '1, '}2, 4 or 8, not {bits!r}")
        if step is not None and not 0 < step < math.inf:
            raise ValueError(f"step must be above 0, not {step}")
        if rounding not in ("nearest", "down"):
            raise ValueError(f'rounding must be "nearest" or "down", not {rounding!r}')
        self.bits, self.signed, self.rounding = int(bits), signed, rounding
        self.top_code = (1 << self.bits) - 1
        self.zero_code = 1 << (self.bits - 1) if signed else 0
        # The default steps are in simple ratios, so that any two can be added or joined exactly.
        self.step = float(step or min(SPAN * (1 + signed) / self.top_code, SPAN / 3))

    @property
    def offset(self) -> float:
        """The code is `floor(x / step + offset)`, clamped."""
        return self.zero_code + (0.5 + TIE_NUDGE if self.rounding == "nearest" else 0)

    @property
    def gradient_range(self) -> tuple[float, float]:
        """Where that sum passes a gradient: to a quarter of a step beyond the middle of each end code."""
        return 0.25, self.top_code + 0.75

    def forward(self, x: Tensor) -> Tensor:
        return quantized(x, self)

    def extra_repr(self) -> str:
        return f"{self.bits}, step={self.step:g}, signed={self.signed}, rounding={self.rounding!r}"


class QuantWeights(nn.Module):
    """What the layers with weights share. `weight` holds the floats that the optimiser moves."""

    weight: Tensor
    bias: Any

    def __init__(self, *args: Any, weight_bits: int | None = 1, scaled: bool = True, **kwargs: Any) -> None:
        if weight_bits not in (*range(1, 9), None):
            raise ValueError(f"weight_bits must be 1 to 8, or None for floats, not {weight_bits!r}")
        super().__init__(*args, **kwargs)
        self.weight_bits, self.scaled = weight_bits, scaled
        self.weight_dropout: nn.Module = nn.Identity()

    def integer_weights(self) -> tuple[Tensor, Tensor]:
        """Whole numbers in the shape of `weight`, and what each output channel's are multiplied by."""
        if self.weight_bits is None:
            raise ValueError("float weights have no integer form")
        latent = self.weight.detach()
        outputs = int(isinstance(self, nn.ConvTranspose2d))
        axes, tiny = (
            tuple(axis for axis in range(latent.dim()) if axis != outputs),
            torch.finfo(latent.dtype).tiny,
        )
        if self.weight_bits == 1:
            whole = latent.sign().add_(0.5).sign_()  # Zero counts as +1.
            step = latent.abs().mean(axes, keepdim=True) if self.scaled else latent
        else:
            top, sizes = 2 ** (self.weight_bits - 1) - 1, latent.abs()
            step = sizes.amax(axes, True) / top if top > 1 else sizes.mean(axes, True) * TERNARY_STEP
            whole = (latent / step.clamp_min(tiny)).round().clamp(-top, top)
        return whole, step if self.scaled else latent.new_ones(
            [1 if axis in axes else size for axis, size in enumerate(latent.shape)]
        )

    def quantized_weight(self) -> Tensor:
        """The weights that the layer computes with."""
        if self.weight_bits is None:
            return self.weight
        whole, step = self.integer_weights()
        return straight_through(self.weight, whole * step if self.scaled else whole)

    def forward(self, x: Tensor) -> Tensor:
        return weighted(x, self)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, weight_bits={self.weight_bits}, scaled={self.scaled}"


class QuantConv2d(QuantWeights, nn.Conv2d):
    """`torch.nn.Conv2d`, with all its arguments, whose weights are rounded in every pass.

    Args:
        weight_bits: 1 for ±1, 2 for -1, 0 and 1, and so on to 8 for -127…127. None leaves them floats.
        scaled: Multiplies each output channel's integers by a scale that keeps the floats' size.
    """


class QuantConvTranspose2d(QuantWeights, nn.ConvTranspose2d):  # type: ignore[misc]
    """`torch.nn.ConvTranspose2d`, with `weight_bits` and `scaled` as in `QuantConv2d`."""


class QuantLinear(QuantWeights, nn.Linear):
    """`torch.nn.Linear`, with `weight_bits` and `scaled` as in `QuantConv2d`."""


# Tracing sees each of these two as one operation.
@wrap_torch_function(lambda x, quantizer: (x,))
def quantized(x: Tensor, quantizer: Quantizer) -> Tensor:
    step, offset, zero = quantizer.step, quantizer.offset, quantizer.zero_code
    # Each pass over a map shows in the time of training, so those that change nothing are left out.
    levels = x if step == 1 else x / step
    levels = nn.functional.hardtanh(levels + offset if offset else levels, *quantizer.gradient_range)
    whole = levels.detach().floor()
    if quantizer.bits == 8:  # bfloat16 rounds the end of that range up to 256.
        whole = whole.clamp_(max=quantizer.top_code)
    codes = straight_through(levels, whole)
    codes = codes - zero if zero else codes
    return codes if step == 1 else codes * step


@wrap_torch_function(lambda x, layer: (x,))
def weighted(x: Tensor, layer: QuantWeights) -> Tensor:
    weight = layer.weight_dropout(layer.quantized_weight())
    if isinstance(layer, nn.Conv2d):
        return layer._conv_forward(x, weight, layer.bias)
    if isinstance(layer, nn.ConvTranspose2d):
        window: Any = layer.stride, layer.padding, layer.output_padding, layer.groups, layer.dilation
        return nn.functional.conv_transpose2d(x, weight, layer.bias, *window)
    return nn.functional.linear(x, weight, layer.bias)
