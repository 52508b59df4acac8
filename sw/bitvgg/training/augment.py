"""Random changes to a batch of training images."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from .recipe import Augmentation


def augment(images: Tensor, mirrored: Tensor, settings: Augmentation) -> Tensor:
    """Return whole-numbered float pixels (N, H, W, C). With `flip`, `mirrored` images flip."""
    pixels = images.float()
    if settings.flip or settings.shift or settings.rotate or settings.zoom:
        pixels = _warp(pixels, mirrored, settings)
    if settings.contrast:
        mean = pixels.mean((1, 2, 3), keepdim=True)
        contrast, brightness = 1 + settings.contrast * (2 * torch.rand(2, *mean.shape) - 1).to(mean)
        pixels = (pixels - mean) * contrast + mean * brightness
    if settings.invert:
        inverted = (torch.rand(len(pixels), 1, 1, 1) < 0.5).to(pixels.device)
        pixels = torch.where(inverted, 255 - pixels, pixels)
    return pixels.round().clamp(0, 255)


def _warp(pixels: Tensor, mirrored: Tensor, settings: Augmentation) -> Tensor:
    count, height, width, channels = pixels.shape
    angle = math.radians(settings.rotate) * (2 * torch.rand(count) - 1)
    zoom = 1 + settings.zoom * (2 * torch.rand(count) - 1)
    right, down = torch.randint(-settings.shift, settings.shift + 1, (2, count))
    cos, sin = angle.cos() / zoom, angle.sin() / zoom
    mirror = 1 - 2 * (mirrored & settings.flip)
    # The grid runs from -1 to 1 along both sides, whatever their lengths.
    x_row = torch.stack([cos, -sin * height / width, 2 * right / width], 1) * mirror[:, None]
    y_row = torch.stack([sin * width / height, cos, 2 * down / height], 1)
    transform = torch.stack([x_row, y_row], 1).to(pixels.device)
    grid = nn.functional.affine_grid(transform, [count, channels, height, width], False)
    warped = nn.functional.grid_sample(
        pixels.permute(0, 3, 1, 2), grid, padding_mode="reflection", align_corners=False
    )
    return warped.permute(0, 2, 3, 1).contiguous()
