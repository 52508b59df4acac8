"""What the user says about a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..conventions import CHANNEL_ORDERS, Convention
from ..heads import HEAD_CHOICES


@dataclass(frozen=True)
class ImportOptions:
    """A picture reaches the network as `(pixel * scale - mean) / std`, in its `channel_order`.

    `input_shape` is the (height, width, channels) of an input that the file flattens or leaves open. `inputs`
    are uint8 pictures or a batch of the network's own input, and `data` is a labelled data set. The check
    takes the first `limit` of each. `head` is a detector's family, where the file leaves a doubt. A float
    network may lose `max_loss` points when it is quantized.
    """

    scale: float | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    channel_order: str | None = None
    input_shape: Sequence[int] | None = None
    class_names: Sequence[str] | None = None
    inputs: Array | None = None
    data: str | Path | None = None
    limit: int | None = None
    head: str | None = field(default=None, kw_only=True)
    max_loss: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require(self.channel_order in (None, *CHANNEL_ORDERS), "the channel order must be rgb or bgr")
        require(self.head in (None, *HEAD_CHOICES), f"the head must be one of {', '.join(HEAD_CHOICES)}")
        require(self.max_loss is None or self.max_loss >= 0, "the loss allowed must be 0 points or more")
        if (shape := self.input_shape) is not None:
            require(
                len(shape) == 3 and min(shape) > 0,
                f"the input shape {tuple(shape)} is not a height, a width and channels",
            )
        if self.inputs is not None:
            inputs = np.asarray(self.inputs)
            require(
                inputs.ndim and inputs.size and inputs.dtype.kind in "biuf" and not np.isnan(inputs).any(),
                "the inputs must be a batch of numbers, with no NaN",
            )
            object.__setattr__(self, "inputs", inputs[: self.limit])

    @property
    def convention(self) -> Convention | None:
        if self.scale is None and self.mean is None and self.std is None:
            return None
        mean, std = (
            tuple(map(float, np.ravel(default if term is None else term)))
            for term, default in ((self.mean, 0), (self.std, 1))
        )
        return Convention(
            1 / 255 if self.scale is None else self.scale, mean, std, self.channel_order or "rgb"
        )
