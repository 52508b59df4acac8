"""A data set's test split as the input of a check: test vectors, or an import's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Array

from ..batches import takes_pictures
from ..model_kinds import is_detector
from ..pictures.images import read_image
from ..pictures.preprocess import prepare
from . import arrays
from .labels import find_photos
from .loading import fit_split, load_for_model, load_split, picture_size
from .split import Split


def data_images(model: Model, folder: Path, count: int | None) -> Array:
    """The first inputs of a data set's test split, also for a model that has no classes."""
    if is_detector(model):
        return _test_photographs(model, folder, count)
    if model.class_names:
        return load_for_model(model, folder, "test", count).images
    if not takes_pictures(model):
        raise BitvggError("this model has no classes and takes no pictures; give a batch with --inputs")
    split = load_split(folder, "test", picture_size(model.input_shape, model.preprocessing))
    return fit_split(split.select(slice(count)), model.input_shape, model.preprocessing).images


def _test_photographs(model: Model, folder: Path, count: int | None) -> Array:
    """Of a labelled folder, or any of its photographs where it gives no test split."""
    album = find_photos(folder)
    pictures = (read_image(photo.path) for photo in (album.of_split("test") or album.photos)[:count])
    return np.concatenate([prepare([one], model.input_shape, model.preprocessing) for one in pictures])


def holds_pictures(data: Path | None) -> bool:
    return data is not None and (not arrays.is_array_file(data) or arrays.holds_pictures(data))


def checking_set(
    model: Model, data: Path | None, count: int | None, renames: bool
) -> tuple[Model, Split | None, Array | None]:
    """For the check of an import: the model, a classifier's test split, and that as the source's input.

    If it `renames`, numbered classes take the data set's names.
    """
    if not data:
        return model, None, None
    if not model.class_names:
        return model, None, data_images(model, data, count)
    if renames and all(map(str.isdecimal, model.class_names)):
        names = load_split(data, "test", (1, 1)).class_names
        if len(names) == len(model.class_names) and not set(names) & set(model.class_names):
            model = replace(model, class_names=names)
    split = load_for_model(model, data, "test", count)
    return model, split, split.images if takes_pictures(model) else arrays.source_values(data, model)[:count]
