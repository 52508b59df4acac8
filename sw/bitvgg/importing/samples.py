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


def calibration_samples(
    form: InputForm, convention: Convention | None, examples: Examples | None, inputs: Array | None
) -> Array:
    """As the network's own input: from the training split if there is one, or else from `inputs`."""
    count = int(np.clip(VALUES_SAMPLED // math.prod(form.shape), LEAST_SAMPLES, MOST_SAMPLES))
    if examples and examples.training:
        batch, are_pixels = examples.training.subset(count).images, examples.are_pictures
    elif inputs is not None:
        batch = inputs[np.linspace(0, len(inputs) - 1, min(count, len(inputs))).astype(int)]
        are_pixels = form.are_pixels(batch) and bool(convention or form.dtype != "uint8")
    else:
        lack = f", and {examples.path} has no training split" if examples else ""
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
