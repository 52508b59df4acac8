"""The first release fine-tuned a model as a recipe's network. Its checkpoints go on as restored ones."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from bitvgg_golden import SCORE_BITS, Add, AveragePool

from ...nn import Quantizer
from ...nn.layers import QuantWeights
from ..network import PIXEL_CENTRE, gain_and_offset
from ..normalizer import VARIANCE_FLOOR
from .network import RestoredNetwork
from .weights import channel_sizes


@torch.no_grad()
def upgraded(network: RestoredNetwork, state: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """`state` as `network` takes it."""
    if "stack.0.zero" in state:
        return state
    network.load_state_dict(state, strict=False)
    model = network.model
    for index, unit in network.units.items():
        weights, normalizer, (source,) = unit.weights, unit.normalizer, model.sources(index)
        unit.zero.fill_(0 if source else PIXEL_CENTRE)
        if weights.weight_bits not in (1, None):
            weights.relative_step.copy_(
                QuantWeights.integer_weights(weights)[1] / channel_sizes(weights.weight)
            )
        if source and isinstance(model.layers[source - 1], AveragePool):
            # It gave means in steps of the codes that it pooled.
            step = model.maps[source - 1].top_code / model.maps[source].top_code
            normalizer.mean /= step
            normalizer.variance.add_(VARIANCE_FLOOR).div_(step**2).sub_(VARIANCE_FLOOR)
        is_branch = index + 1 < len(model.layers) and isinstance(model.layers[index + 1], Add)
        bits = model.bits[index + 1 + is_branch]
        gain, offset = gain_and_offset(None if bits == SCORE_BITS else Quantizer(bits))
        if is_branch:  # Its stored sums have codes for values below zero.
            offset = 0.5 + min(2**bits - 1, 128)
        normalizer.set_spread_and_centre(normalizer.scale * gain, normalizer.shift * gain + offset)
    return network.state_dict()
