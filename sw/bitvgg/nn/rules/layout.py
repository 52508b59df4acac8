"""Joining, padding and rearranging."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...lowering import rules
from ...lowering.operations.joining import joined
from ...lowering.operations.padding import padded
from ...lowering.rules import Family
from ...lowering.tensors import Tensor
from .common import SAMPLES, TracedCall, own_axes, rule

PAD_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@rule(Family.CONCATENATION, "cat concat concatenate")
def _cat(call: TracedCall, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    rules.VARYING_PARTS.check(all(isinstance(part, Tensor) for part in tensors))
    return joined(call.builder, tensors, own_axes(tensors[0], dim)[0], 0)


@rule(Family.PADDING, "pad")
def _pad(
    call: TracedCall, x: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    rules.ONE_SAMPLE.check(not any(pad[2 * x.places.ndim :]))
    widths = np.pad(np.reshape(pad, (-1, 2))[::-1], [(x.places.ndim, 0), (0, 0)])[-x.places.ndim :]
    if mode == "constant":
        return padded(call.builder, x, widths, value or 0, 0)
    return x.viewed(np.pad(x.places, widths, PAD_MODES[mode]))


@rule(Family.LAYOUT, "flatten unflatten view view_as reshape squeeze unsqueeze permute movedim transpose")
@rule(
    Family.LAYOUT,
    "getitem narrow select chunk split unbind flip roll expand expand_as repeat repeat_interleave",
)
@rule(Family.LAYOUT, "pixel_shuffle pixel_unshuffle channel_shuffle")
def _rearranged(call: TracedCall, x: Tensor, *arguments: Any, **options: Any) -> Tensor | list[Tensor]:
    """Finds out what the operation does by doing it to the elements' numbers."""
    if call.function.__name__.endswith("_as"):
        arguments = (call.result,)
    given = (
        item for one in (*arguments, *options.values()) for item in (one if isinstance(one, tuple) else [one])
    )
    rules.CONSTANT_WEIGHTS.check(
        isinstance(x, Tensor) and not any(isinstance(item, Tensor) for item in given)
    )
    size = math.prod(x.extent)
    numbers = torch.from_numpy(np.stack([x.places + sample * size for sample in range(SAMPLES)])).double()
    moved = call.function(numbers.contiguous(), *arguments, **options)
    parts = [part.numpy().astype(np.int32) for part in (moved if isinstance(moved, tuple) else [moved])]
    for part in parts:
        rules.ONE_SAMPLE.check(
            part.shape[:1] == (SAMPLES,) and part.size and (part[1] == part[0] + size).all()
        )
    return [x.viewed(part[0]) for part in parts]
