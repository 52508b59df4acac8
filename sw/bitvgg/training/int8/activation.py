"""A convolution, batch normalisation and the quantizer as one operation, which saves passes over memory."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ...nn import Quantizer
from ..normalizer import VARIANCE_FLOOR, Normalizer
from .convolution import Codes, Convolution, Stepping
from .gradient import Gradient
from .kernels import call

Window = tuple[Codes, Stepping]


def normalized_codes(
    x: Tensor,
    weights: Tensor,
    window: Window,
    weight_steps: Tensor,
    normalizer: Normalizer,
    quantizer: Quantizer,
    with_levels: bool,
    has_shortcut: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`quantizer(normalizer(convolve(x, weights, *window) * weight_steps))` by the batch's statistics.

    The quantizer rounds down to codes. Its input comes too, on request, and takes no gradient.
    A shortcut adds `x` to that input.
    """
    operands = x.movedim(1, -1), weights.movedim(1, -1), *normalizer.spread_and_centre()
    settings = window, weight_steps.flatten(), quantizer, with_levels, has_shortcut
    codes, levels = _Layer.apply(*operands, settings)
    return codes.movedim(-1, 1), levels.movedim(-1, 1) if with_levels else None


class _Layer(torch.autograd.Function):
    """With the channels last."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weights: Tensor,
        spread: Tensor,
        centre: Tensor,
        settings: tuple[Window, Tensor, Quantizer, bool, bool],
    ) -> tuple[Tensor, Tensor]:
        window, steps, quantizer, with_levels, has_shortcut = settings
        ctx.convolution, ctx.passing = Convolution(x, weights, *window), quantizer.gradient_range
        sums = ctx.convolution.forward()
        images, pixels, channels = shape = sums.flatten(1, 2).shape
        totals = torch.zeros(images, 2, channels, dtype=torch.float64)
        call("sum_moments", sums, *shape, totals)
        mean, mean_square = totals.sum(0) / (images * pixels)
        variance = (mean_square - mean.square()).clamp_min(0) * steps.square()
        per_deviation = (steps * (variance + VARIANCE_FLOOR).rsqrt()).float()
        mean, slope = mean.float(), spread * per_deviation
        offset, codes = centre - slope * mean, torch.empty_like(sums)
        shortcut = x.float().contiguous() if has_shortcut else None
        call("quantize", sums, *shape, slope, offset, shortcut, float(quantizer.top_code), codes)
        levels = torch.empty(0)
        if with_levels:
            levels = torch.addcmul(offset if shortcut is None else offset + shortcut, sums, slope)
        ctx.save_for_backward(sums, mean, per_deviation, slope, offset, shortcut)
        ctx.mark_non_differentiable(levels)
        return codes, levels

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        sums, mean, per_deviation, slope, offset, shortcut = ctx.saved_tensors
        images, pixels, channels = shape = sums.flatten(1, 2).shape
        gradient, totals = gradient.contiguous(), torch.zeros(images, 5, channels, dtype=torch.float32)
        passing = ctx.passing
        if shortcut is not None:
            passed = torch.empty_like(gradient)
            call("pass_gradient", sums, *shape, slope, offset, shortcut, *passing, gradient, passed)
            gradient, passing = passed, (-math.inf, math.inf)
        call("gradient_moments", sums, *shape, slope, offset, *passing, gradient, totals)
        by_centre, with_sums = totals[:, :2].sum(0)
        by_spread = (with_sums - mean * by_centre) * per_deviation
        # What reaches a sum through the batch's statistics.
        share = -slope / (images * pixels)
        by_variance = share * by_spread * per_deviation
        by_mean = share * by_centre - by_variance * mean
        ends = torch.stack([totals[:, 3].amin(0), totals[:, 4].amax(0)])
        peaks = slope.abs() * totals[:, 2].amax(0) + (by_variance * ends + by_mean).abs().amax(0)
        terms = torch.stack([slope, offset, by_variance, by_mean])
        by_sums = Gradient(gradient.flatten(0, 2), peaks, sums.flatten(0, 2), terms, passing)
        by_input, by_weight = ctx.convolution.backward(by_sums, ctx.needs_input_grad[0])
        if shortcut is not None and by_input is not None:
            by_input += gradient
        return by_input, by_weight, by_spread, by_centre, None
