"""Networks with random weights, whose requantizers are set so that every code occurs."""

import math
from collections.abc import Sequence

import numpy as np

from bitvgg.compiler import LayerShape
from bitvgg_golden import SCORE_BITS, Conv, Dense, Layer, Model, Pool, Requantizer, reference
from bitvgg_golden.fold import MAX_MULTIPLIER, SHIFTS, fit_scores
from bitvgg_golden.model import Array, Shape, accumulator_reach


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
    layers: list[Layer] = []
    for index, shape in enumerate(shapes):
        if shape.kind == "pool":
            pool = Pool(rng.random(codes.shape[-1]) < 0.3)
            codes = reference.pool(pool, codes)
            layers.append(pool)
        else:
            out_bits = SCORE_BITS if index == len(shapes) - 1 else shape.bits
            layer, codes = _weighted_layer(shape, codes, bits, out_bits, rng)
            layers.append(layer)
            bits = out_bits
    return Model(input_shape, table, input_bits, layers, [f"class {n}" for n in range(shapes[-1].channels)])


def _weighted_layer(
    shape: LayerShape, codes: Array, in_bits: int, bits: int, rng: np.random.Generator
) -> tuple[Conv | Dense, Array]:
    is_conv = shape.kind == "conv"
    fan_in = (shape.kernel, shape.kernel, codes.shape[-1]) if is_conv else (math.prod(codes.shape[1:]),)
    weights = rng.integers(0, 2, (shape.channels, *fan_in), dtype=np.int8) * 2 - 1
    pad_code = int(rng.integers(2**in_bits))
    top_code = int(rng.integers(1, 2**bits)) if bits != SCORE_BITS and rng.random() < 0.2 else None

    def layer(requantizer: Requantizer) -> Conv | Dense:
        if is_conv:
            return Conv(weights, requantizer, bits, shape.padding, pad_code, top_code)
        return Dense(weights, requantizer, bits, top_code)

    draft = layer(Requantizer(*np.zeros((3, shape.channels), np.int64)))
    inputs = reference.windows(draft, codes) if isinstance(draft, Conv) else codes
    sums = reference.accumulate(inputs, weights.reshape(shape.channels, -1).T.astype(np.float64))
    if bits == SCORE_BITS:
        slope, intercept = rng.normal(size=(2, shape.channels))
        final = layer(fit_scores(slope, intercept, accumulator_reach(weights, in_bits))[0])
    else:
        final = layer(_spreading_requantizer(sums, bits, rng))
    positions = inputs.shape[:3] if is_conv else inputs.shape[:1]
    return final, reference.requantize(final, sums).reshape(*positions, shape.channels)


def _spreading_requantizer(sums: Array, bits: int, rng: np.random.Generator) -> Requantizer:
    channels = sums.shape[1]
    sign = rng.choice([-1, 0, 1], channels, p=[0.4, 0.03, 0.57])
    slope = sign * rng.uniform(0.2, 0.6, channels) * 2**bits / (sums.std(axis=0) + 1)
    usable = np.abs(slope)[:, None] * 2.0 ** np.array(SHIFTS) < MAX_MULTIPLIER
    shift = np.array(SHIFTS, np.int64)[rng.integers(0, usable.sum(axis=1))]
    multiplier = np.rint(slope * 2.0**shift).astype(np.int64)
    middle = np.rint(rng.uniform(0.3, 0.7, channels) * 2.0 ** (bits + shift)).astype(np.int64)
    return Requantizer(multiplier, middle - np.rint(sums.mean(axis=0)).astype(np.int64) * multiplier, shift)
