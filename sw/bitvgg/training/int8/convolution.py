"""A convolution and its max-pool on bytes: exact forward, and with gradients rounded to 8 bits backward."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from bitvgg_golden.maps import Shape
from bitvgg_target.layout import ceil_div

from .gradient import Gradient
from .kernels import COLUMN_GROUP, GRADIENT_ZERO, LARGEST, TILE_COLUMNS, call, look_up_pays
from .layout import PaddedMaps, pixel_offsets, rounded_up, whole_tiles, window_offsets

LOOK_UP_TOP_CODE = 3


@dataclass(frozen=True)
class Codes:
    """Says that values are `step * (code - zero)`, for codes from 0 to 255."""

    step: float = 1.0
    zero: int = 0


@dataclass(frozen=True)
class Stepping:
    """The first window's centre is the pixel `corner`, and the last one's lies within the map too."""

    stride: Shape = (1, 1)
    pool: Shape = (1, 1)
    corner: Shape = (0, 0)


def is_picture(x: Tensor) -> bool:
    """RGB bytes (N, H, W, 3) are taken as the codes themselves, which saves passes over a large input."""
    return x.dtype == torch.uint8 and x.shape[-1] == 3


def convolve(x: Tensor, weights: Tensor, codes: Codes, stepping: Stepping) -> Tensor:
    """`max_pool2d(conv2d(x, weights, stride=stride, padding=kernel // 2), pool)`, in float32.

    The weights are whole numbers up to ±127, the kernel's sides odd, and the pool's 1 or 2.
    """
    sums: Tensor = _Convolution.apply(x.movedim(1, -1), weights.movedim(1, -1), codes, stepping)
    return sums.movedim(-1, 1)


class _Convolution(torch.autograd.Function):
    """With the channels last."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, codes: Codes, stepping: Stepping) -> Tensor:
        ctx.convolution = Convolution(x, weights, codes, stepping)
        return ctx.convolution.forward()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_sums = Gradient.of(gradient.flatten(0, 2).contiguous())
        return *ctx.convolution.backward(by_sums, ctx.needs_input_grad[0]), None, None


class Convolution:
    """One batch's way forward and back, with the channels last. It keeps its operands as bytes."""

    winners: Tensor

    def __init__(self, x: Tensor, weights: Tensor, codes: Codes, stepping: Stepping) -> None:
        self.weights, self.codes = weights.to(torch.int8), codes
        self.stride, self.pool, self.corner = stepping.stride, stepping.pool, stepping.corner
        images, height, width, channels = x.shape
        self.size = ceil_div(height, self.stride[0]), ceil_div(width, self.stride[1])
        margin = tuple(side // 2 for side in weights.shape[1:3])
        # A spare channel holds only the zero, so its weights' gradient is what the zero adds to the others'.
        self.source = PaddedMaps(images, (height, width), margin, rounded_up(channels + bool(codes.zero), 4))
        self.inputs = self.source.bordered(codes.zero, channels)
        if is_picture(x):
            rows = pixel_offsets(self.source, images, margin, (height, 1))
            call("place_pictures", x.contiguous(), len(rows), width, rows, self.inputs)
        else:
            places = pixel_offsets(self.source, images, margin, self.source.size)
            coding = float(codes.step), codes.zero
            call("place_codes", x.float().contiguous(), len(places), channels, *coding, places, self.inputs)
        self.top_code = _peak(self.inputs)

    def forward(self) -> Tensor:
        source, size, pool = self.source, self.size, self.pool
        rows = pixel_offsets(source, source.images, self.corner, size, self.stride, pool)
        sums, self.winners = _window_sums(
            self.inputs, source, self.codes, self.top_code, rows, self.weights, math.prod(pool)
        )
        return sums.unflatten(0, (source.images, size[0] // pool[0], size[1] // pool[1]))

    def backward(self, gradient: Gradient, to_input: bool) -> tuple[Tensor | None, Tensor]:
        """The gradients of the input, on request, and of the weights."""
        source, size, stride, weights = self.source, self.size, self.stride, self.weights
        outputs, *kernel, channels = weights.shape
        target = PaddedMaps(source.images, size, source.margin, rounded_up(outputs, COLUMN_GROUP))
        rounded, unit, multiples = gradient.rounded(target, self.winners, self.pool, _peak(weights))

        quarter = target.shape[0] // 4
        by_weight = _summed_products(
            self.inputs,
            self.top_code,
            window_offsets(source, tuple(kernel), 1),
            pixel_offsets(source, quarter, self.corner, size, stride),
            rounded,
            pixel_offsets(target, quarter, target.margin, size),
        ).unflatten(0, (*kernel, -1))
        if self.codes.zero:
            by_weight = by_weight - by_weight[:, :, -1:]
        by_weight = by_weight.mul_(multiples * unit * self.codes.step)[:, :, :channels, :outputs].movedim(
            -1, 0
        )
        if not to_input:
            return None, by_weight
        scaled = weights * multiples[:outputs, None, None, None].to(torch.int8)
        padding = tuple(margin - first for margin, first in zip(source.margin, self.corner, strict=True))
        by_input = _input_gradient(
            rounded, target, unit, scaled.transpose(0, 3), source.size, stride, padding
        )
        return by_input, by_weight


def _window_sums(
    buffer: Tensor,
    layout: PaddedMaps,
    codes: Codes,
    top_code: int,
    rows: Tensor,
    weights: Tensor,
    pool: int = 1,
) -> tuple[Tensor, Tensor]:
    """The sums of the windows that start at `rows`: the greatest of each `pool`, and which that was."""
    outputs, height, width, channels = weights.shape
    columns, tiles = rounded_up(outputs, TILE_COLUMNS), whole_tiles(rows)
    matrix = pad(weights, (0, layout.channels - channels, 0, 0, 0, 0, 0, columns - outputs)).flatten(1)
    excess = matrix.sum(1, dtype=torch.int32) * codes.zero
    steps = window_offsets(layout, (height, width), 4)
    # By panel, column, step and byte.
    fours = matrix.view(-1, TILE_COLUMNS, len(steps), 4)
    look_up = look_up_pays() and not codes.zero and top_code <= LOOK_UP_TOP_CODE and _suit_look_up(weights)
    if look_up:
        offsets = torch.empty(buffer.numel() // 4, dtype=torch.int16)
        call("pick_tables", buffer, len(offsets), offsets)
        negative = (fours < 0).view(torch.uint8)
        signs = sum((negative[..., place] << place for place in range(1, 4)), negative[..., 0])
        panels = signs.unflatten(1, (2, -1)).permute(0, 3, 2, 1).contiguous()
        excess = LOOK_UP_TOP_CODE * negative.view(columns, -1).sum(1, dtype=torch.int32)
        # Two bytes now stand for four.
        buffer, tiles, steps = offsets, tiles >> 1, steps >> 1
    else:
        panels = fours.flatten().view(torch.int32).view(fours.shape[:3]).transpose(1, 2).contiguous()
    stored = rounded_up(outputs, COLUMN_GROUP)
    sums = torch.empty(len(tiles) // pool, stored, dtype=torch.float32)
    winners = torch.empty(sums.shape if pool > 1 else 0, dtype=torch.uint8)
    operands = look_up, buffer, tiles, len(tiles), steps, panels, len(steps), top_code * _peak(matrix)
    call("multiply", *operands, stored, excess, float(codes.step), pool, sums, winners)
    return sums[: len(rows) // pool, :outputs].contiguous(), winners


def _suit_look_up(weights: Tensor) -> bool:
    fits = LOOK_UP_TOP_CODE * weights[0].numel() < 2**16
    return fits and tuple(map(int, weights.abs().aminmax())) == (1, 1)


def _peak(whole: Tensor) -> int:
    """The largest size of a byte, and at least 1."""
    return max(int((whole.abs() if whole.is_signed() else whole).amax()), 1)


def _summed_products(
    codes: Tensor, top_code: int, rows: Tensor, steps: Tensor, gradient: Tensor, gradient_steps: Tensor
) -> Tensor:
    """The steps go through a quarter of the batch, and each takes in the same pixel of all four."""
    fours, tiles, columns = torch.empty_like(codes), 4 * whole_tiles(rows), gradient.shape[-1]
    call("interleave", codes, codes.numel() // 4, fours)
    largest = top_code * (LARGEST + 1)

    def run(steps: Tensor, gradient_steps: Tensor) -> Tensor:
        sums = torch.zeros(len(tiles), columns, dtype=torch.int32)
        left, right = (fours, tiles, len(tiles), 4 * steps), (gradient, gradient.numel() // 4, gradient_steps)
        call("accumulate", *left, *right, len(steps), largest, columns, sums)
        return sums[: len(rows)].float()

    safe_steps = torch.iinfo(torch.int32).max // (4 * largest)
    return reduce(torch.add, map(run, steps.split(safe_steps), gradient_steps.split(safe_steps)))


def _input_gradient(
    rounded: Tensor,
    layout: PaddedMaps,
    unit: float,
    weights: Tensor,
    size: Shape,
    stride: Shape,
    padding: Shape,
) -> Tensor:
    """Inputs a stride apart met the same taps, so each such phase is a convolution with those, mirrored."""

    def phase(first: Shape) -> Tensor:
        reach = [start + before for start, before in zip(first, padding, strict=True)]
        taps = weights[:, reach[0] % stride[0] :: stride[0], reach[1] % stride[1] :: stride[1]].flip(1, 2)
        corner = tuple(
            far // step + margin + 1 - count
            for far, step, margin, count in zip(reach, stride, layout.margin, taps.shape[1:3], strict=True)
        )
        count = tuple(len(range(*axis)) for axis in zip(first, size, stride, strict=True))
        rows = pixel_offsets(layout, layout.images, corner, count)
        sums, _ = _window_sums(rounded, layout, Codes(unit, GRADIENT_ZERO), 255, rows, taps)
        return sums.unflatten(0, (layout.images, *count))

    if stride == (1, 1):
        return phase((0, 0))
    gradient = torch.zeros(layout.images, *size, len(weights), dtype=torch.float32)
    phases = (
        [first for first in range(min(step, side)) if (first + before) % step <= 2 * margin]
        for step, side, margin, before in zip(stride, size, layout.margin, padding, strict=True)
    )
    for row, column in itertools.product(*phases):
        gradient[:, row :: stride[0], column :: stride[1]] = phase((row, column))
    return gradient
