"""A recipe's network as a detector."""

from __future__ import annotations

import math
from dataclasses import astuple, replace

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden import Conv, Model, Requantizer
from bitvgg_golden.maps import Array

from ...vision.detection.cells import CELLS_ACROSS, CLASSES, PRESENCE, output_channels
from ..export import in_integers
from ..network import Unit, Units
from ..outline import checked_plan
from ..plan import UnitPlan
from ..recipe import Network, Recipe
from ..restored.heads import with_new_scores
from . import edge_filters

# Few cells hold a centre, and a network that starts by knowing so wastes no steps on it.
FIRST_PRESENCE_LOGIT = -3.0
FIRST_BOX_DEVIATION = 0.5


class DetectorNetwork(Units):
    """Maps pixels to the map that `detection.cells` reads, with its channels first.

    The last group sees far, and the one before it sees finely. The `dense` layers read both.
    """

    def __init__(self, recipe: Recipe, classes: int) -> None:
        network, has_edges = recipe.network, bool(recipe.detector and recipe.detector.edge_filters)
        assert network.input_size
        plans = _plans(network, classes, has_edges)
        super().__init__(plans, network.normalization, recipe.dropout, (*network.input_size, 3))
        if has_edges:
            edge_filters.install(self.layers[0])
        self._joined = sum(map(len, network.groups))
        self._fine = self._joined - len(network.groups[-1])
        self._upsampling = network.strides_by_group[-1]
        with torch.no_grad():
            last = self.layers[-1].normalizer
            last.shift.view(CELLS_ACROSS**2, -1)[:, PRESENCE] = FIRST_PRESENCE_LOGIT / last.gain
            last.scale.view(CELLS_ACROSS**2, -1)[:, PRESENCE + 1 : CLASSES.start] = (
                FIRST_BOX_DEVIATION / last.gain
            )

    def sources(self, number: int) -> list[Unit]:
        return super().sources(number) + [self.layers[self._fine - 1]] * (number == self._joined)

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.stack[: self._fine](self.centred(pixels))
        far = self.stack[self._fine : self._joined](fine)
        far = nn.functional.interpolate(far, scale_factor=self._upsampling)
        return self.stack[self._joined :](torch.cat([fine, far], 1))


def untrained_detector(recipe: Recipe, classes: int) -> Model:
    """For the compiler to judge, or to predict the cycles of."""
    return in_integers(DetectorNetwork(recipe, classes), ()).model


def with_new_classes(model: Model, classes: int, seed: int) -> tuple[Model, Array]:
    """It still finds boxes. Also gives which of its output's channels have random weights."""
    made = with_new_scores(model, output_channels(classes), (), seed)
    old, new = model.layers[-1], made.layers[-1]
    assert isinstance(old, Conv) and isinstance(new, Conv)

    def with_boxes(random: Array, learned: Array) -> Array:
        by_cell = random.reshape(CELLS_ACROSS**2, -1, *random.shape[1:]).copy()
        by_cell[:, : CLASSES.start] = learned.reshape(len(by_cell), -1, *learned.shape[1:])[
            :, : CLASSES.start
        ]
        return by_cell.reshape(random.shape)

    terms = Requantizer(*map(with_boxes, astuple(new.requantizer)[:3], astuple(old.requantizer)))
    last = replace(new, weights=with_boxes(new.weights, old.weights), requantizer=terms)
    is_new = with_boxes(np.ones(len(new.weights), bool), np.zeros(len(old.weights), bool))
    return replace(made, layers=[*made.layers[:-1], last], score_scale=model.score_scale), is_new


def cell_pixels(network: Network | Model) -> float:
    """The side of a cell in the input."""
    if isinstance(network, Model):
        return network.input_shape[0] / network.shapes[network.results[0].source][0] / CELLS_ACROSS
    return math.prod(network.strides_by_group[:-1]) / CELLS_ACROSS


def _plans(network: Network, classes: int, has_edges: bool) -> list[UnitPlan]:
    assert network.input_size
    # As a classifier that ends in a mean, so that its size is judged by the convolutions.
    pooled = network.model_copy(update={"pools": (*network.pools_by_group[:-1], "global")})
    plans: list[UnitPlan] = []
    channels = network.groups[-2][-1] + network.groups[-1][-1]
    for plan in checked_plan(pooled, (*network.input_size, 3), output_channels(classes)):
        outputs = plan.weight_shape[0]
        if plan.is_conv:
            # A kernel is at least as wide as its stride, so that it skips no pixel.
            side = max(3, plan.stride[0] | 1)
            if has_edges and not plans:
                side = edge_filters.kernel_side(plan.stride[0])
            shape = (outputs, side, side, plan.weight_shape[-1])
            plans.append(replace(plan, weight_shape=shape, pool="none", pool_size=(1, 1)))
            continue
        joins = len(plans) == sum(map(len, network.groups))
        side = 1 if joins or plan.bits is None else 3
        shortcut = network.shortcuts and side == 3 and (plans[-1].bits, channels) == (plan.bits, outputs)
        plans.append(replace(plan, weight_shape=(outputs, side, side, channels), shortcut=shortcut))
        channels = outputs
    return plans
