"""Layers with weights, pools and resizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...lowering import rules
from ...lowering.coding import sealed
from ...lowering.operations.padding import same_padding
from ...lowering.operations.pools import average_pooled, greatest_along, max_pooled, mean_along
from ...lowering.operations.resizing import resized
from ...lowering.operations.weighted import convolved, matrix_product, transposed
from ...lowering.rules import Family
from ...lowering.steps import plus, times
from ...lowering.tensors import Coded, Tensor
from ..layers import QuantWeights
from .common import TracedCall, along_channels, as_array, own_axes, per_channel, rule
from .layout import PAD_MODES


@rule(Family.CONVOLUTION, "QuantConv2d")
@rule(Family.TRANSPOSED_CONVOLUTION, "QuantConvTranspose2d")
@rule(Family.DENSE, "QuantLinear")
def _weighted(call: TracedCall, x: Tensor, layer: QuantWeights) -> Tensor:
    require(layer.weight_bits, "a layer with float weights has no integer form; give it weight_bits")
    rules.FINITE.check(layer.weight.isfinite().all())
    whole, step = map(as_array, layer.integer_weights())
    if isinstance(layer, nn.Linear):
        sums, spread = matrix_product(call.builder, x, whole.astype(np.int8)), per_channel
    else:
        sums, spread = _convolved(call, x, whole.astype(np.int8), layer), along_channels
    count = call.result.shape[-1 if isinstance(layer, nn.Linear) else 1]
    factor, bias = np.resize(step, count), as_array(0 if layer.bias is None else layer.bias)
    return sums.then(times(call.label, spread(sums, factor)), plus(call.label, spread(sums, bias)))


def _convolved(call: TracedCall, x: Tensor, kernels: Array, layer: Any) -> Tensor:
    if layer.transposed:
        rules.PLAIN_TRANSPOSED.check(max(layer.dilation) == 1)
        return transposed(
            call.builder, x, kernels, layer.stride, layer.padding, call.sides, groups=layer.groups
        )
    pads = _pads(call, layer.padding, layer.kernel_size, layer.stride, layer.dilation)
    if layer.padding_mode != "zeros":
        widths = [(0, 0), *np.reshape(pads, (2, -1)).T]
        x, pads = x.viewed(np.pad(x.places, widths, PAD_MODES[layer.padding_mode])), [0] * 4
    return convolved(call.builder, x, kernels, layer.stride, pads, layer.dilation)


@rule(Family.CONVOLUTION, "conv1d conv2d")
def _float_convolution(
    call: TracedCall,
    x: Tensor,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    kernels, strides, gaps = as_array(weight), _each_axis(call, stride), _each_axis(call, dilation)
    pads = _pads(call, padding, kernels.shape[2:], strides, gaps)
    is_one_pixel = math.prod(call.sides) == 1
    return _biased(
        call, convolved(call.builder, x, kernels, strides, pads, gaps, dense_if_covered=is_one_pixel), bias
    )


@rule(Family.TRANSPOSED_CONVOLUTION, "conv_transpose1d conv_transpose2d")
def _float_transposed(
    call: TracedCall,
    x: Tensor,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    rules.PLAIN_TRANSPOSED.check(np.max(dilation) == 1)
    strides, crops = _each_axis(call, stride), _each_axis(call, padding)
    sums = transposed(call.builder, x, as_array(weight), strides, crops, call.sides, groups=groups)
    return _biased(call, sums, bias)


@rule(Family.DENSE, "linear")
def _float_linear(call: TracedCall, x: Tensor, weight: Any, bias: Any = None) -> Tensor:
    sums = matrix_product(call.builder, x, as_array(weight))
    return sums if bias is None else sums.then(plus(call.label, per_channel(sums, as_array(bias))))


def _biased(call: TracedCall, sums: Tensor, bias: Any) -> Tensor:
    return sums if bias is None else sums.then(plus(call.label, along_channels(sums, as_array(bias))))


def _pads(
    call: TracedCall, padding: Any, size: Sequence[int], strides: Sequence[int], gaps: Sequence[int]
) -> list[int]:
    if padding == "same":
        return same_padding(call.sides, (np.subtract(size, 1) * gaps + 1).tolist(), strides)
    return 2 * _each_axis(call, 0 if padding == "valid" else padding)


def _each_axis(call: TracedCall, value: Any) -> list[int]:
    return np.broadcast_to(value, len(call.sides)).tolist()


@rule(Family.POOL, "max_pool1d max_pool2d")
def _max_pool(
    call: TracedCall,
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    rules.DENSE_WINDOW.check(np.max(dilation) == 1)
    return _settled(call, max_pooled(call.builder, x, *_window(call, kernel_size, stride, padding)))


@rule(Family.POOL, "avg_pool1d avg_pool2d")
def _average_pool(
    call: TracedCall,
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    require(divisor_override is None, "divisor_override is not supported; multiply the mean instead")
    window = _window(call, kernel_size, stride, padding)
    return average_pooled(call.builder, x, *window, counts_padding=count_include_pad)


@rule(Family.POOL, "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool1d adaptive_max_pool2d")
def _adaptive_pool(call: TracedCall, x: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    size, left_over = np.divmod(x.places.shape[1:], call.sides)
    rules.TILING_WINDOWS.check(not left_over.any())
    pool = _max_pool if "max" in call.function.__name__ else _average_pool
    return x if size.max() == 1 else pool(call, x, size.tolist())


@rule(Family.POOL, "amax mean")
def _reduce(call: TracedCall, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    if call.function.__name__ == "mean":
        pooled = mean_along(call.builder, x, own_axes(x, dim))
    else:
        pooled = _settled(call, greatest_along(call.builder, x, own_axes(x, dim)))
    return pooled.viewed(pooled.places.reshape(call.result.shape[1:]))


@rule(Family.RESIZE, "interpolate")
def _interpolate(
    call: TracedCall,
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    rules.NEAREST_OR_LINEAR.check(
        mode in ("nearest", "nearest-exact", "linear", "bilinear") and not antialias
    )
    sides, lines = x.places.shape[1:], []
    is_given = scale_factor is not None and not recompute_scale_factor
    factors = np.broadcast_to(scale_factor if is_given else np.divide(call.sides, sides), len(sides))
    for side, count, factor in zip(sides, call.sides, factors, strict=True):
        index = np.arange(count)
        if mode.startswith("nearest"):
            # PyTorch places these in float32.
            lines.append(
                np.floor((index + 0.5 * (mode != "nearest")).astype(np.float32) * np.float32(1 / factor))
            )
        else:
            lines.append(
                index * (side - 1) / max(count - 1, 1) if align_corners else (index + 0.5) / factor - 0.5
            )
    return _settled(call, resized(call.builder, x, lines))


def _settled(call: TracedCall, x: Tensor) -> Tensor:
    """What is picked from codes is a map at once."""
    is_codes = isinstance(x.origin, Coded) and all(step.is_affine for step in x.steps)
    return sealed(call.builder, x) if is_codes else x


def _window(call: TracedCall, size: Any, stride: Any, padding: Any) -> list[Sequence[int]]:
    size, stride, padding = (_each_axis(call, one) for one in (size, stride or size, padding))
    return [size, stride, 2 * padding, call.sides]
