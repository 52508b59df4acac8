"""The inputs that set a float network's scales. They never come from a test split."""

from __future__ import annotations

import math

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ..conventions import Convention
from .examples import Examples
from .source import InputForm

# Every map of every sample is kept while the layers are made, so large inputs get fewer.
MOST_SAMPLES, LEAST_SAMPLES, VALUES_SAMPLED = 1024, 16, 10 * 2**20
# Every so manyth sample sets no scale, and judges the calibrations.
HELD_OUT_EVERY = 4


def calibration_samples(
    form: InputForm, convention: Convention | None, examples: Examples | None, inputs: Array | None
) -> Array:
    """As the network's own input: from the training split if there is one, or else from `inputs`."""
    if examples and examples.training:
        # A subset smaller than the number of classes would hold only the first of them.
        some = examples.training.subset(max(_count(form), len(examples.training.class_names))).images
        batch, are_pixels = some[_places(form, len(some))], examples.are_pictures
    elif inputs is not None:
        batch = inputs[_places(form, len(inputs))]
        are_pixels = form.are_pixels(batch) and bool(convention or form.dtype != "uint8")
    else:
        lack = f", and {examples.training_problem}" if examples else ""
        raise BitvggError(
            f"it is a float network, whose scales are set from samples{lack}; give --data with a training"
            " split, or typical --inputs"
        )
    if not are_pixels:
        return form.from_numbers(batch)
    if not convention:
        raise BitvggError(
            "nothing says how a pixel becomes this float network's input; give the --scale, --mean and --std"
            " of its training, such as --scale 1/255, or --data with its classes"
        )
    return form.from_pixels(batch.reshape(len(batch), *form.shape), convention)


def are_held_out(samples: int) -> Array:
    return np.arange(1, samples + 1) % HELD_OUT_EVERY == 0


def unseen_inputs(form: InputForm, examples: Examples | None, inputs: Array) -> Array:
    """Those that set no scale. The others are never clipped, so they would flatter the model."""
    if examples and examples.training:
        return inputs
    places = _places(form, len(inputs))
    return np.delete(inputs, places[~are_held_out(len(places))], axis=0)


def _count(form: InputForm) -> int:
    return int(np.clip(VALUES_SAMPLED // math.prod(form.shape), LEAST_SAMPLES, MOST_SAMPLES))


def _places(form: InputForm, available: int) -> Array:
    return np.linspace(0, available - 1, min(_count(form), available)).round().astype(int)
