"""Recognises a data set from its files, and reads one split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Shape

from ..pictures.preprocess import prepare
from . import arrays, cifar10, class_folders, mnist, photo_set, svhn
from .class_names import labels_among
from .split import Split

# Each has NAME, `recognises(folder)` and `read(folder, split)`.
_READERS: tuple[Any, ...] = (cifar10, mnist, svhn, photo_set)


def load_split(folder: str | Path, split: str, size: tuple[int, int] | None = None) -> Split:
    """Read the "train" or "test" split of the data set in `folder`.

    Folders of pictures are resized to `size` (height, width) as they are read; other formats ignore it.
    """
    path = Path(folder).expanduser()
    _check_split_name(split)
    if arrays.is_array_file(path):
        return arrays.read(path)[0][split]
    if path.is_file() and path.name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        return cifar10.read(path, split)
    if not path.is_dir():
        raise BitvggError(f"{path} is not a folder" if path.exists() else f"{path} does not exist")
    readers = [reader for reader in _READERS if reader.recognises(path)]
    if len(readers) > 1:
        names = ", ".join(reader.NAME for reader in readers)
        raise BitvggError(f"{path} holds several data sets ({names}); name the folder of one")
    return readers[0].read(path, split) if readers else class_folders.read(path, split, size)


def load_for_model(model: Model, folder: str | Path, split: str = "test", limit: int | None = None) -> Split:
    """The first `limit` images of a split as `model` takes them, labelled by its class numbers."""
    _check_split_name(split)
    loaded = _read_for_model(model, Path(folder), split).select(slice(limit))
    labels = labels_among(model.class_names, loaded, folder)
    relabelled = replace(loaded, labels=labels, class_names=tuple(model.class_names), validation=None)
    return fit_split(relabelled, model.input_shape, model.preprocessing)


def _read_for_model(model: Model, path: Path, split: str) -> Split:
    if arrays.is_array_file(path):
        return arrays.read_for_model(path, model, split)
    arrays.check_takes_pictures(model)
    return load_split(path, split, picture_size(model.input_shape, model.preprocessing))


def _check_split_name(split: str) -> None:
    if split not in ("train", "test"):
        raise BitvggError(f'the split must be "train" or "test", not {split!r}')


def picture_size(input_shape: Shape, preprocessing: Mapping[str, Any]) -> tuple[int, int]:
    """The height and width of an input without its border."""
    margin = 2 * preprocessing.get("border", 0)
    return input_shape[0] - margin, input_shape[1] - margin


def fit_split(split: Split, input_shape: Shape, preprocessing: Mapping[str, Any]) -> Split:
    """`split` as input for a model of that shape and preprocessing."""
    held = split.validation
    return replace(
        split,
        images=prepare(split.images, input_shape, preprocessing, already=split.preprocessing),
        preprocessing=dict(preprocessing),
        validation=None if held is None else fit_split(held, input_shape, preprocessing),
    )
