"""Rounds a layer's weights one input at a time, and lets the later ones make up for each error.

It is the method of Frantar et al. ("GPTQ", 2022). It takes the place of the first epochs of training, and
makes a width's measured loss nearer to what training leaves.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from bitvgg_golden import Conv

from ..training.restored.weighted import RestoredUnit
from ..training.restored.weights import RangedWeights, channel_sizes

# The shares of a channel's largest weight at which narrower integers may end.
_CLIPS = torch.linspace(0.1, 1, 19)
_WINDOWS_MEASURED = 2**14
# Beyond so many inputs to a channel, time and memory grow too fast, and each weight is rounded alone.
_MOST_INPUTS = 2304
_DAMPING = 0.01


def error_spread(unit: RestoredUnit, x: Tensor) -> Tensor | None:
    """(groups, inputs, inputs): how much of each input's error the later ones take, if the unit reads `x`."""
    layer, inputs = unit.layer, unit.weights.weight[0].numel()
    if inputs > _MOST_INPUTS:
        return None
    if isinstance(layer, Conv):
        size, stride, (top, left, bottom, right) = layer.window
        images = 1 + _WINDOWS_MEASURED * stride[0] * stride[1] // x[0, 0].numel()
        padded = nn.functional.pad(x[:images], (left, right, top, bottom), value=layer.pad_code)
        windows = nn.functional.unfold(padded, size, stride=stride)
        rows = windows.transpose(0, 1).reshape(layer.groups, inputs, -1)
    else:
        rows = x.movedim(1, -1).flatten(1).T[None]
    rows = rows - rows.mean(2, keepdim=True)
    covariance = (rows @ rows.mT).double()
    variances = covariance.diagonal(dim1=1, dim2=2)
    # Few windows for each input show likenesses that are not there.
    variances += (variances.mean(1, keepdim=True) + 1) * (_DAMPING + inputs / rows.shape[2] / 4)
    upper: Tensor = torch.linalg.cholesky(torch.linalg.inv(covariance), upper=True)
    return (upper / upper.diagonal(dim1=1, dim2=2)[..., None]).to(x.dtype)


@torch.no_grad()
def round_from(weights: RangedWeights, wider: RangedWeights, spread: Tensor | None) -> None:
    """Give `weights` floats that round to integers which do nearly what those of `wider` do."""
    if (weights.weight_bits, weights.extremes) == (wider.weight_bits, wider.extremes):
        weights.load_state_dict(wider.state_dict())
        return
    rows, (low, high) = wider.weight.flatten(1), weights.extremes
    is_binary = weights.weight_bits == 1
    steps = rows.abs().mean(1, keepdim=True) if is_binary else _best_steps(rows, low, high)
    levels = rows / steps
    if spread is not None:
        grouped = levels.unflatten(0, (len(spread), -1))
        for place in range(levels.shape[1] - 1):
            level = grouped[..., place, None]
            error = level - (torch.where(level < 0, -1, 1) if is_binary else level.round().clamp(low, high))
            grouped[..., place + 1 :] -= error * spread[:, None, place, place + 1 :]
    # A float far beyond the last integer would take too long to come back.
    weights.weight.copy_((levels.clamp(low - 1, high + 1) * steps).view(weights.weight.shape))
    weights.relative_step.copy_(steps.view_as(weights.relative_step) / channel_sizes(weights.weight))


def _best_steps(rows: Tensor, low: int, high: int) -> Tensor:
    steps = _CLIPS.to(rows) * rows.abs().amax(1, keepdim=True) / high
    errors = [
        ((rows / step).round().clamp(low, high) * step - rows).norm(dim=1) for step in steps.split(1, 1)
    ]
    return steps.gather(1, torch.stack(errors, 1).argmin(1, keepdim=True))
