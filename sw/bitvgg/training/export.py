"""Takes a trained network to the integer model."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor, nn

from bitvgg_golden import Input

from ..data import Split
from ..nn.conversion import Folding, convert
from .network import UnitNetwork
from .restored.export import refitted
from .restored.network import RestoredNetwork


class _ChannelsFirst(nn.Module):
    def __init__(self, network: UnitNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels.permute(0, 2, 3, 1))


def in_integers(network: UnitNetwork, class_names: Sequence[str]) -> Folding:
    if isinstance(network, RestoredNetwork):
        return refitted(network)
    exact = _ChannelsFirst(copy.deepcopy(network).cpu().double())
    return convert(exact, network.input_shape, class_names, pixel_step=1)


def export(network: UnitNetwork, like: Split, coding: Input | None = None) -> Folding:
    """The model for images `like` these. `coding` says how real numbers became their bytes."""
    converted = in_integers(network, like.class_names)
    if isinstance(network, RestoredNetwork):  # Its model already says what its input means.
        return converted
    model = replace(converted.model, preprocessing=dict(like.preprocessing), source_input=coding)
    return replace(converted, model=model)
