"""What a model costs on the engine, layer by layer, predicted without simulating."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bitvgg_golden import SCORE_BITS, Conv, Dense, Layer, Model, Pool, Requantizer
from bitvgg_golden.model import Shape, identity_table

from .limits import LayerShape, layer_outputs
from .program import CompiledModel
from .timing import predict_timing


@dataclass(frozen=True)
class LayerCost:
    """`causes` splits the cycles by what they go to. A pool inside a convolution has none.

    `lane_use` is the share of the array's multiplications, over the layer's cycles, that the layer needs.
    """

    name: str
    kind: str
    shape: Shape
    bits: int
    weights: int
    macs: int
    cycles: int = 0
    causes: Mapping[str, int] = field(default_factory=dict)
    lane_use: float = 0.0
    resident: bool = True

    @property
    def limit(self) -> str:
        return max(self.causes, key=self.causes.__getitem__, default="fused")


@dataclass(frozen=True)
class Estimate:
    """`cycles` is for one image with the resident weights loaded; loading them takes `load_cycles`."""

    layers: Sequence[LayerCost]
    cycles: int
    load_cycles: int


def estimate(compiled: CompiledModel) -> Estimate:
    model, config = compiled.model, compiled.config
    timing = predict_timing(compiled.untraced.instructions, config)
    layers = []
    for name, layer, shape, bits in zip(
        model.layer_names, model.layers, model.shapes[1:], model.bits[1:], strict=True
    ):
        weights = 0 if isinstance(layer, Pool) else layer.weights.size
        layers.append(LayerCost(name, layer.kind, shape, bits, weights, weights * math.prod(shape[:-1])))
    for stage in compiled.stages:
        causes = {
            cause: round(cycles) for cause, cycles in timing.causes[stage.index].items() if round(cycles)
        }
        cycles, cost = sum(causes.values()), layers[stage.index]
        # The array multiplies a tile of 2-bit digits a cycle.
        lane_use = cost.macs * model.bits[stage.index] / (2 * config.tile_bits * cycles)
        resident = compiled.passes[stage][0].resident
        layers[stage.index] = replace(
            cost, cycles=cycles, causes=causes, lane_use=lane_use, resident=resident
        )
    return Estimate(layers, timing.cycles, predict_timing(compiled.setup.instructions, config).cycles)


def untrained_model(input_shape: Shape, shapes: Sequence[LayerShape]) -> Model:
    """A model of that architecture with meaningless numbers: cycles depend on the shapes alone."""
    layers: list[Layer] = []
    sources = [input_shape, *layer_outputs(input_shape, shapes)]
    for index, (shape, source) in enumerate(zip(shapes, sources, strict=False)):
        nothing = Requantizer(*np.zeros((3, shape.channels), np.int64))
        if shape.kind == "pool":
            layers.append(Pool(np.zeros(source[-1], bool)))
        elif shape.kind == "conv":
            weights = np.ones((shape.channels, shape.kernel, shape.kernel, source[-1]), np.int8)
            layers.append(Conv(weights, nothing, shape.bits, shape.padding))
        else:
            bits = SCORE_BITS if index == len(shapes) - 1 else shape.bits
            layers.append(Dense(np.ones((shape.channels, math.prod(source)), np.int8), nothing, bits))
    names = [str(number) for number in range(shapes[-1].channels)]
    return Model(input_shape, identity_table(input_shape[2]), 8, layers, names)
