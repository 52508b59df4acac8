"""Where a batch of maps lies in a buffer of bytes, as the tables of offsets that the kernels follow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from bitvgg_golden.maps import Shape
from bitvgg_target.layout import ceil_div

from .kernels import TILE_ROWS


def rounded_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


@dataclass(frozen=True)
class PaddedMaps:
    """Maps of `size` inside a margin, channels last. Blank images fill the batch to four equal quarters."""

    images: int
    size: Shape
    margin: Shape
    channels: int

    @property
    def shape(self) -> Shape:
        height, width = (side + 2 * margin for side, margin in zip(self.size, self.margin, strict=True))
        return rounded_up(self.images, 4), height, width, self.channels

    def bordered(self, code: int, channels: int, pool: Shape = (1, 1)) -> Tensor:
        """Holds `code`, but for the first `channels` of the pools' windows, which the caller must write."""
        if channels < self.channels:
            return torch.full(self.shape, code, dtype=torch.uint8)
        buffer = torch.empty(self.shape, dtype=torch.uint8)
        buffer[self.images :].fill_(code)
        for axis, (side, margin, window) in enumerate(zip(self.size, self.margin, pool, strict=True), 1):
            lines = buffer.movedim(axis, 0)
            lines[:margin].fill_(code)
            lines[margin + side // window * window :].fill_(code)
        return buffer


@lru_cache(maxsize=256)
def pixel_offsets(
    layout: PaddedMaps, images: int, corner: Shape, size: Shape, stride: Shape = (1, 1), pool: Shape = (1, 1)
) -> Tensor:
    """Of `size` pixels in each of the first `images`, from `corner` of the margin, by pools' windows."""
    _, height, width, channels = layout.shape
    rows, columns = (
        (first + step * torch.arange(side // window * window)).view(-1, window)
        for first, side, step, window in zip(corner, size, stride, pool, strict=True)
    )
    pixels = (rows[:, None, :, None] * width + columns[None, :, None, :]).flatten()
    return ((torch.arange(images)[:, None] * height * width + pixels) * channels).flatten()


@lru_cache(maxsize=256)
def window_offsets(layout: PaddedMaps, kernel: Shape, every: int) -> Tensor:
    """Of every so many channels under a kernel, from its first."""
    pixels = pixel_offsets(layout, 1, (0, 0), kernel)
    return (pixels[:, None] + torch.arange(0, layout.channels, every)).flatten()


def whole_tiles(rows: Tensor) -> Tensor:
    """The added rows read the buffer's start, and their results are thrown away."""
    spare = -len(rows) % TILE_ROWS
    return torch.nn.functional.pad(rows, (0, spare)) if spare else rows
