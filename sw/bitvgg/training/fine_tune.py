"""Export's inverse: sets a network to compute what an integer model does, so that training can go on."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor

from bitvgg_golden import Conv, Dense, Model
from bitvgg_golden.maps import Array

from ..nn import Quantizer
from .model_recipe import foreign
from .network import PIXEL_CENTRE, Unit, Units
from .normalizer import VARIANCE_FLOOR

# Trained latent weights are a few times their initial size, which keeps their signs from flipping at once.
LATENT_GROWTH = 3.0
# A channel with a single step has lost its slope in export, and would pass no gradient.
MAX_CREDIBLE_SCALE = 10.0


@torch.no_grad()
def start_from(model: Model, network: Units, pixels: Tensor, keep_scores: bool) -> None:
    """Copy `model` into `network`, with normalisation statistics measured on `pixels`.

    The last layer stays as it is unless `keep_scores`.
    """
    network.eval()
    named = zip(model.layer_names, model.layers, strict=True)
    sources = [(name, layer) for name, layer in named if isinstance(layer, Conv | Dense)]

    def copy(number: int, layer: Unit, inputs: tuple[Tensor]) -> None:
        (name, source), hidden = sources[number], layer.quantizer is not None
        weight_step = _copy_weights(name, source, layer) if hidden or keep_scores else None
        sums = layer.sums(*inputs).movedim(1, 0).flatten(1)
        layer.normalizer.mean.copy_(sums.mean(1))
        layer.normalizer.variance.copy_(sums.var(1))
        if weight_step is not None:
            means = network.sources(number)[0].means if number else None
            sum_step = weight_step * (means.step if means else 1.0)
            zero_code, unit = 0 if number else PIXEL_CENTRE, 1.0 if hidden else model.score_scale
            _copy_line(source, layer, zero_code, sum_step, unit)

    # Each layer is set just before it runs, so it measures what the finished layers before it give.
    with ExitStack() as hooks:
        for number, layer in enumerate(network.layers):
            hooks.enter_context(layer.register_forward_pre_hook(partial(copy, number)))
        network(pixels)


def _copy_weights(name: str, source: Conv | Dense, layer: Unit) -> Array:
    """Returns what each channel's integers are then multiplied by."""
    latent = layer.weights.weight
    whole = torch.tensor(source.weights, device=latent.device).to(latent.dtype).movedim(-1, 1)
    if layer.plan.weight_bits in (1, None):
        latent.abs_().mul_(LATENT_GROWTH * whole)
        return np.ones(len(whole))
    latent.copy_(whole * LATENT_GROWTH * latent.std() / whole.square().mean().sqrt())
    rounded, step = layer.weights.integer_weights()
    if not torch.equal(rounded, whole):
        raise foreign(name)
    return step.flatten().double().cpu().numpy()


def _copy_line(source: Conv | Dense, layer: Unit, zero_code: int, sum_step: Array, unit: float) -> None:
    normalizer, integers = layer.normalizer, source.requantizer
    mean, variance = (
        part.cpu().numpy().astype(np.float64) for part in (normalizer.mean, normalizer.variance)
    )
    step = unit / 2.0**integers.shift
    code_mean = mean / sum_step + zero_code * source.weights.reshape(len(mean), -1).sum(axis=1)
    level = (code_mean * integers.multiplier + integers.addend) * step
    scale = integers.multiplier * step * np.sqrt(variance + VARIANCE_FLOOR) / sum_step / normalizer.gain
    if layer.quantizer is not None:
        # A constant channel sits on the very edge of its code, where rounding could push it off.
        level = np.where(scale == 0, np.floor(level) + 0.5, level)
        # Flatten a steep channel about its first step, which stays where it is.
        steepness = np.where(np.abs(scale) > MAX_CREDIBLE_SCALE, np.abs(scale), 1)
        scale, level = scale / steepness, 1 + (level - 1) / steepness
        if layer.plan.shortcut:  # The stored sums have codes for values below zero.
            level -= (
                layer.branch.zero_code if isinstance(layer.branch, Quantizer) else layer.quantizer.top_code
            )
    normalizer.scale.copy_(torch.from_numpy(scale))
    normalizer.shift.copy_(torch.from_numpy((level - normalizer.offset) / normalizer.gain))
