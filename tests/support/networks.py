"""Short ways to write down a network in a test."""

import numpy as np

from bitvgg_golden import Conv, Dense, Model, Requantizer
from bitvgg_golden.model import identity_table
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_sim.stimulus.graph_builder import GraphBuilder, random_images

POOL = LayerShape("pool")


def conv(channels, bits=2, kernel=3, padding=1):
    return LayerShape("conv", channels, bits, kernel, padding)


def fc(channels, bits=2):
    return LayerShape("fc", channels, bits)


def small_model(seed=0):
    return random_model((8, 10, 3), [conv(9), conv(12, 4), POOL, conv(8), fc(16), fc(5)], seed)


def noise_for(model, count=2, seed=0):
    return random_images(model.input_shape, count, np.random.default_rng(seed))


def graph_of(*input_shape, seed=0):
    return GraphBuilder(input_shape, np.random.default_rng(seed))


def blank(channels):
    return Requantizer(*np.zeros((3, channels), np.int64))


def blank_conv(inputs, outputs, size=(3, 3), bits=2, weight_bits=1, **more):
    """For networks that are too large to be given meaningful numbers."""
    weights = np.ones((outputs, *size, inputs), np.int8)
    weights.flat[0] = -(2 ** (weight_bits - 1))
    return Conv(weights, blank(outputs), bits, **{"padding": 0, **more})


def blank_dense(inputs, outputs, bits=2, weight_bits=1):
    return Dense(
        blank_conv(inputs, outputs, (1, 1), weight_bits=weight_bits).weights[:, 0, 0], blank(outputs), bits
    )


def model_of(input_shape, *layers):
    return Model(input_shape, identity_table(input_shape[2]), 8, layers, [])
