"""A data set's test split as the input of a check: test vectors, or an import's."""

from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Array, Shape

from ..batches import takes_pictures, why_no_picture
from ..model_kinds import is_detector
from ..pictures.images import IMAGE_SUFFIXES, read_image, visible_files
from ..pictures.preprocess import prepare
from . import arrays
from .class_folders import FALLBACK_SIZE
from .labels import find_photos
from .loading import fit_split, load_for_model, load_split, picture_size


def data_images(model: Model, folder: Path, count: int | None) -> Array:
    """The first inputs of a data set's test split, also for a model that has no classes."""
    if is_detector(model):
        return _test_photographs(model, folder, count)
    if model.class_names:
        return load_for_model(model, folder, "test", count).images
    if not takes_pictures(model):
        raise BitvggError(f"{why_no_picture(model)}; it has no classes, so give a batch with --inputs")
    split = load_split(folder, "test", picture_size(model.input_shape, model.preprocessing))
    return fit_split(split.select(slice(count)), model.input_shape, model.preprocessing).images


def _test_photographs(model: Model, folder: Path, count: int | None) -> Array:
    """Of a labelled folder, or any of its photographs where it gives no test split."""
    album = find_photos(folder)
    pictures = (read_image(photo.path) for photo in (album.of_split("test") or album.photos)[:count])
    return np.concatenate([prepare([one], model.input_shape, model.preprocessing) for one in pictures])


def holds_pictures(data: Path | None) -> bool:
    return data is not None and (not arrays.is_array_file(data) or arrays.holds_pictures(data))


def one_input_shape(data: Path) -> Shape | None:
    """The shape of a data set's inputs, unless they differ."""
    if arrays.is_array_file(data):
        return arrays.read_numbers(data, "test").images.shape[1:]
    shape = load_split(data, "test").images.shape[1:]
    if shape[:2] != FALLBACK_SIZE or not data.is_dir():
        return shape
    shapes = (read_image(path).shape for path in visible_files(data) if path.suffix.lower() in IMAGE_SUFFIXES)
    first = next(shapes, shape)
    return first if all(other == first for other in shapes) else None
