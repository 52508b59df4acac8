"""The operators without weights. They learn nothing, and pass gradients on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden import Add, AveragePool, Concat, Interpolate, Layer, Multiply, Pool, Table
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, Shape, as_map

from ...nn.layers import straight_through
from .lines import counted_line, quantizer_of

# A table's slope is taken over this share of its entries to either side, which hides its rounding.
_SLOPE_REACH = 1 / 64


class FixedLayer(nn.Module):
    """Takes and gives codes, (N, C, H, W). `shape` is that of its first source."""

    def __init__(self, layer: Layer, shape: Shape, made: Shape, score_scale: float) -> None:
        super().__init__()
        self.layer, self.shape, self.made, self.score_scale = layer, shape, made, score_scale
        self.quantizer = quantizer_of(layer) if isinstance(layer, Summing) else None

    def forward(self, *sources: Tensor) -> tuple[Tensor, Tensor | None]:
        """The codes or logits, and perhaps the levels that they come from."""
        maps = [x.to(torch.promote_types(x.dtype, torch.float32)) for x in sources]
        layer = self.layer
        if not isinstance(layer, Summing):
            return self._picked(maps), None
        levels = self._levels(layer, maps)
        if self.quantizer is None:
            return levels, None
        codes = self.quantizer(levels)
        return codes + layer.bottom_code if layer.bottom_code else codes, levels

    def _levels(self, layer: Summing, maps: Sequence[Tensor]) -> Tensor:
        x, (slope, intercept) = maps[0], counted_line(layer, self.score_scale)
        if isinstance(layer, Add):
            terms = list(zip(maps, layer.factors * slope, strict=True))
        elif isinstance(layer, Multiply):
            terms = [((x - layer.zeros[0]) * (maps[1] - layer.zeros[1]), slope)]
        elif isinstance(layer, AveragePool):
            padded = _padded(x, layer.window.padding, layer.pad_code or 0)
            totals = nn.functional.avg_pool2d(padded, *layer.window[:2], divisor_override=1)
            terms = [(totals * torch.tensor(layer.shares(self.shape)).to(x), slope)]
        else:
            assert isinstance(layer, Interpolate)
            terms = [(_blended(_blended(x, layer.rows, 2), layer.columns, 3), slope)]
        return reduce(
            lambda total, term: torch.addcmul(total, term[0], _by_channel(term[1], x)),
            terms,
            _by_channel(intercept, x),
        )

    def _picked(self, maps: Sequence[Tensor]) -> Tensor:
        x, layer = maps[0], self.layer
        if isinstance(layer, Concat):
            return torch.cat(list(maps), (2, 3, 1)[layer.axis % len(self.shape) - len(self.shape)])
        if isinstance(layer, Pool):
            signs = _by_channel(1 - 2 * layer.minimum, x)
            padded = _padded(x * signs, layer.window.padding, -math.inf)
            return nn.functional.max_pool2d(padded, *layer.window[:2]) * signs
        if isinstance(layer, Table):
            return _looked_up(x, layer.table)
        # The rest only move codes, so moving their places shows where.
        places = layer.run(np.arange(math.prod(self.shape)).reshape(1, *self.shape)).ravel()
        moved = x.movedim(1, -1).flatten(1).index_select(1, torch.tensor(places, device=x.device))
        return moved.unflatten(1, as_map(self.made)).movedim(-1, 1)


def _by_channel(values: Array, like: Tensor) -> Tensor:
    return torch.tensor(values).to(like)[:, None, None]


def _padded(x: Tensor, padding: Shape, value: float) -> Tensor:
    top, left, bottom, right = padding
    return nn.functional.pad(x, (left, right, top, bottom), value=value) if any(padding) else x


def _blended(x: Tensor, lines: Array, axis: int) -> Tensor:
    first = torch.tensor(lines[:, 0], dtype=torch.int64, device=x.device)
    own, following = torch.tensor(lines[:, 1:].T).to(x).reshape(2, -1, *[1] * (3 - axis))
    second = (first + 1).clamp_max(x.shape[axis] - 1)
    return own * x.index_select(axis, first) + following * x.index_select(axis, second)


def _looked_up(x: Tensor, table: Array) -> Tensor:
    rows, entries = table.shape
    codes, reach = np.arange(entries), math.ceil(_SLOPE_REACH * entries)
    below, above = (codes - reach).clip(0), (codes + reach).clip(max=entries - 1)
    slopes = (table[:, above].astype(float) - table[:, below]) / (above - below)
    places = x.detach().long() + entries * torch.arange(rows, device=x.device)[:, None, None]
    values = torch.tensor(table).to(x).flatten()[places]
    return (
        straight_through(x * torch.tensor(slopes).to(x).flatten()[places], values)
        if x.requires_grad
        else values
    )
