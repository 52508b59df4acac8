"""Takes a trained network to the integer model."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor, nn

from bitvgg_golden import Input

from ..data import Split
from ..nn.conversion import Folding, convert
from .network import VGG, Units


class _ChannelsFirst(nn.Module):
    def __init__(self, network: Units) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels.permute(0, 2, 3, 1))


def in_integers(network: Units, class_names: Sequence[str]) -> Folding:
    exact = _ChannelsFirst(copy.deepcopy(network).cpu().double())
    return convert(exact, network.input_shape, class_names, pixel_step=1)


def export(network: VGG, like: Split, coding: Input | None = None) -> Folding:
    """The model for images `like` these. `coding` says how real numbers became their bytes."""
    converted = in_integers(network, like.class_names)
    model = replace(converted.model, preprocessing=dict(like.preprocessing), source_input=coding)
    return replace(converted, model=model)
