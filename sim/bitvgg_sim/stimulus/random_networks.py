"""Sequential binary networks with random weights, from a list of their layers' shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg.folding import SHIFTS, fit_scores
from bitvgg_golden import SCORE_BITS, Conv, Dense, Layer, Model, Pool, Requantizer
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.weights import weighted_reach

from .random_requantizers import spreading


@dataclass(frozen=True)
class LayerShape:
    """A layer of a sequential binary network without its numbers. `kind` is conv, pool or fc."""

    kind: str
    channels: int = 0
    bits: int = 2
    kernel: int = 3
    padding: int = 1


def random_images(input_shape: Shape, count: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, 256, (count, *input_shape), dtype=np.uint8)


def random_model(
    input_shape: Shape, shapes: Sequence[LayerShape], seed: int = 0, input_bits: int = 8
) -> Model:
    """Scales take either sign, some channels pool by minimum, and pad codes and input tables are random."""
    rng = np.random.default_rng(seed)
    tables = 1 if rng.random() < 0.5 else input_shape[2]
    table = np.resize(rng.integers(0, 2**input_bits, (tables, 256), dtype=np.uint8), (input_shape[2], 256))
    codes, bits = table[np.arange(input_shape[2]), random_images(input_shape, 3, rng)], input_bits
    top_code = 2**bits - 1
    layers: list[Layer] = []
    for index, shape in enumerate(shapes):
        if shape.kind == "pool":
            layers.append(Pool(rng.random(codes.shape[-1]) < 0.3))
        else:
            out_bits = SCORE_BITS if index == len(shapes) - 1 else shape.bits
            layers.append(layer := _weighted_layer(shape, codes, bits, top_code, out_bits, rng))
            bits, top_code = out_bits, layer.code_range[1]
        codes = layers[-1].run(codes)
    return Model(input_shape, table, input_bits, layers, [f"class {n}" for n in range(shapes[-1].channels)])


def _weighted_layer(
    shape: LayerShape, codes: Array, in_bits: int, in_top_code: int, bits: int, rng: np.random.Generator
) -> Conv | Dense:
    is_conv = shape.kind == "conv"
    fan_in = (shape.kernel, shape.kernel, codes.shape[-1]) if is_conv else (math.prod(codes.shape[1:]),)
    weights = rng.integers(0, 2, (shape.channels, *fan_in), dtype=np.int8) * 2 - 1
    pad_code = int(rng.integers(2**in_bits)) % (in_top_code + 1)
    top_code = int(rng.integers(1, 2**bits)) if bits != SCORE_BITS and rng.random() < 0.2 else None

    def layer(requantizer: Requantizer) -> Conv | Dense:
        if is_conv:
            return Conv(weights, requantizer, bits, shape.padding, pad_code, top_code)
        return Dense(weights, requantizer, bits, top_code)

    if bits == SCORE_BITS:
        slope, intercept = rng.normal(size=(2, shape.channels))
        return layer(fit_scores(slope, intercept, weighted_reach(weights, 2**in_bits - 1))[0])
    sums = layer(Requantizer(*np.zeros((3, shape.channels), np.int64))).sums(codes)
    return layer(spreading(sums.reshape(-1, shape.channels), bits, rng, SHIFTS))
