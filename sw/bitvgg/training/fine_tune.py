"""Export's inverse: sets a network to compute what an integer model does, so that training can go on."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bitvgg_golden import Add, AveragePool, BitvggError, Concat, Conv, Dense, Model, Pool
from bitvgg_golden.maps import Array
from bitvgg_golden.model import identity_table
from bitvgg_golden.weights import weight_bits

from ..detection.cells import Head
from ..nn import Quantizer
from .detector.network import untrained_detector
from .network import PIXEL_CENTRE, Unit, Units
from .normalizer import VARIANCE_FLOOR
from .outline import outline
from .plan import PIXEL_BITS
from .recipe import Recipe

# Trained latent weights are a few times their initial size, which keeps their signs from flipping at once.
LATENT_GROWTH = 3.0
# A channel with a single step has lost its slope in export, and would pass no gradient.
MAX_CREDIBLE_SCALE = 10.0


def recipe_for(model: Model, recipe: Recipe) -> Recipe:
    """`recipe` with the layers of `model`."""
    if model.input_bits != PIXEL_BITS or (model.input_table != identity_table(model.input_shape[2])).any():
        raise _foreign("input")
    try:
        recipe = recipe.changed(network=_network_of(model))
        if recipe.detector:
            built = untrained_detector(recipe, len(Head.of(model).classes))
        else:
            built = outline(recipe.network, model.input_shape, model.maps[-1].channels)
    except BitvggError as error:
        raise BitvggError(f"cannot fine-tune this model, which no recipe describes: {error}") from None
    for index, (found, wanted) in enumerate(zip_longest(_forms(model), _forms(built))):
        layer = model.layers[min(index, len(model.layers) - 1)]
        if found != wanted or (isinstance(layer, Conv) and layer.pad_code != (0 if index else PIXEL_CENTRE)):
            raise _foreign(model.layer_names[model.layers.index(layer)])
    return recipe


def _network_of(model: Model) -> dict[str, Any]:
    """The settings that would build `model`, if any do. One that no layer needs keeps its default."""
    groups: list[list[int]] = []
    strides: list[int] = []
    pools: list[str] = []
    dense, bits, widths = [], [], []
    # A detector's last group starts at the map that it later joins, and its `dense` layers follow the join.
    join = next((at for at, layer in enumerate(model.layers) if isinstance(layer, Concat)), None)
    fine = None if join is None else model.sources(join)[0]
    for index, (layer, made) in enumerate(zip(model.layers, model.maps[1:], strict=True)):
        if isinstance(layer, Conv | Dense):
            bits.append(made.bits)
            widths.append(weight_bits(layer.weights))
        if isinstance(layer, Conv) and (join is None or index < join):
            if not groups or pools[-1] != "none" or layer.window.stride[1] > 1 or index == fine:
                groups, strides, pools = [*groups, []], [*strides, layer.window.stride[1]], [*pools, "none"]
            groups[-1].append(made.channels)
        elif isinstance(layer, Conv | Dense):
            dense.append(made.channels)
        elif isinstance(layer, Add) and bits:
            bits[-1] = made.bits
        elif pools and isinstance(layer, Pool | AveragePool):
            pools[-1] = "global" if isinstance(layer, AveragePool) else "max"
    return {
        "groups": groups,
        "dense": dense[:-1],
        "bits": bits[:-1],
        "weight_bits": 1 if set(widths) <= {1} else widths,
        "strides": 1 if set(strides) <= {1} else strides,
        "pools": "max" if set(pools) <= {"max"} else pools,
        "shortcuts": any(isinstance(layer, Add) for layer in model.layers),
        **({} if join is None else {"input_size": list(model.input_shape[:2])}),
    }


def _forms(model: Model) -> list[tuple[object, ...]]:
    return [
        (
            layer.kind,
            model.sources(index),
            model.maps[index + 1],
            layer.weight_count,
            layer.window if isinstance(layer, Conv | Pool | AveragePool) else None,
            layer.factors.tolist() if isinstance(layer, Add) else None,
        )
        for index, layer in enumerate(model.layers)
    ]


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
        raise _foreign(name)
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


def _foreign(name: str) -> BitvggError:
    return BitvggError(f"cannot fine-tune this model: its {name} is not of a kind that `bitvgg train` builds")
