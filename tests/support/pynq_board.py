"""Small models and a simulated board, for the tests of the driver."""

from functools import cache

import numpy as np

from bitvgg_golden import make_vectors, predict, save_model, save_vectors
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_sim.stimulus.graph_builder import random_images


@cache
def small_model(seed=1):
    shapes = [LayerShape("conv", 6 + seed), LayerShape("pool"), LayerShape("fc", 3 + seed)]
    return random_model((4, 6, 3), shapes, seed)


@cache
def spilling_model():
    """Its pooled map does not fit on the tiny engine, so it passes through the scratch buffer."""
    first, second = (LayerShape("conv", channels, 8, kernel=1, padding=0) for channels in (16, 20))
    return random_model((70, 70, 1), [first, LayerShape("pool"), second, LayerShape("fc", 2)], 3)


def images_for(model, count, seed=0):
    return random_images(model.input_shape, count, np.random.default_rng(seed))


def is_right(backend, count=2, seed=0):
    images = images_for(backend.model, count, seed)
    return np.array_equal(backend.predict(images), predict(backend.model, images))


def bundle_arguments(folder, model):
    """Write what `bitvgg bundle` needs into `folder`, and return the command that gathers `folder/board`."""
    save_model(model, folder / "mine.bvgg")
    save_vectors(make_vectors(model, images_for(model, 2)), folder / "mine.bvec")
    files = [folder / "mine.bvgg", folder / "mine.bvec", "--bitstream", write_stand_in(folder / "mine.bit")]
    return ["bundle", *map(str, files), "-o", str(folder / "board")]
