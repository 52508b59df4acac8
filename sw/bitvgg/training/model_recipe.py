"""Finds the recipe that builds a given model's layers."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

from bitvgg_golden import Add, AveragePool, BitvggError, Concat, Conv, Dense, Model, Pool
from bitvgg_golden.model import identity_table
from bitvgg_golden.weights import weight_bits

from ..vision.detection.cells import Head
from .detector.network import untrained_detector
from .network import PIXEL_CENTRE
from .outline import outline
from .plan import PIXEL_BITS
from .recipe import Recipe


def recipe_for(model: Model, recipe: Recipe) -> Recipe:
    """`recipe` with the layers of `model`."""
    if model.input_bits != PIXEL_BITS or (model.input_table != identity_table(model.input_shape[2])).any():
        raise foreign("input")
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
            raise foreign(model.layer_names[model.layers.index(layer)])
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


def foreign(name: str) -> BitvggError:
    return BitvggError(f"cannot fine-tune this model: its {name} is not of a kind that `bitvgg train` builds")
