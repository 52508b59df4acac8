"""The labelled photographs of a run, the training ones shrunk and kept at hand."""

from __future__ import annotations

import hashlib
import itertools
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape

from ...data.labels import Album, Photo, Shares, load_photos
from ...pictures.boxes import Box, Labelled
from ...pictures.images import read_image, upright_size
from ...pictures.letterbox import fitting_size, resized
from ...pictures.preprocess import BACKGROUND
from ...progress import progress_bar
from ..recipe import Recipe

# Held larger than the input, so that a view which zooms in is as sharp as a photograph would be.
DETAIL = 1.5
MAX_BYTES = 32 * 2**30
MAX_CLASSES = 200
# A class is warned of when this share of its boxes is narrower than a cell.
SMALL_SHARE = 0.1


@dataclass(frozen=True)
class Example:
    """Boxes are (n, 4) corners in `pixels`, which times `scale` have the size of the input.

    `decoys` are those that are labelled as background.
    """

    pixels: Array
    scale: float
    boxes: Array
    classes: Array
    crowds: Array
    decoys: Array


@dataclass(frozen=True)
class Photographs:
    album: Album
    classes: tuple[str, ...]
    train: Sequence[Example]

    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for example in self.train:
            for part in (example.pixels, example.boxes, example.classes, example.crowds, example.decoys):
                digest.update(repr(part.shape).encode() + part.tobytes())
        return digest.hexdigest()


def load_photographs(recipe: Recipe, folder: Path) -> Photographs:
    """No test split is drawn: a folder of few photographs needs them for training."""
    assert recipe.network.input_size
    settings, shape = recipe.training, recipe.network.input_size
    require(folder.is_dir(), f"{folder} is no folder; a detector trains on a folder of labelled photographs")
    album = load_photos(folder, Shares(settings.validation_share, 0, settings.seed))
    photos = album.of_split("train")[: settings.limit]
    classes = tuple(sorted({label for photo in photos for label in photo.labels if _is_object(label)}))
    require(classes, f"the training photographs of {folder} hold no object")
    require(len(classes) <= MAX_CLASSES, f"{len(classes):,} classes pass a detector's limit of {MAX_CLASSES}")
    require(
        any(_is_object(label) for photo in album.of_split("validation") for label in photo.labels),
        f"{folder} has no validation photograph with an object, to choose the threshold on;"
        " add photographs, or raise training.validation_share",
    )
    _check_size(photos, shape)
    if any(photo.folder_class for photo in photos):
        album.notes.append("a photograph in a class's folder has no box, so the whole of it is the object")
    if unseen := [name for name in album.class_names if _is_object(name) and name not in classes]:
        album.notes.append(f"no training photograph shows {', '.join(unseen)}")
    shrinking = progress_bar(photos, "shrinking", unit="photo", delay=2, leave=False)
    return Photographs(album, classes, _mapped(_example(photo, classes, shape) for photo in shrinking))


def small_box_warnings(photographs: Photographs, recipe: Recipe, cell: float) -> list[str]:
    assert recipe.network.input_size
    height, width = recipe.network.input_size
    sides = np.concatenate([one.scale * (one.boxes[:, 2:] - one.boxes[:, :2]) for one in photographs.train])
    classes = np.concatenate([one.classes for one in photographs.train])
    warnings = []
    for number, name in enumerate(photographs.classes):
        narrowest = sides[classes == number].min(axis=1)
        if (share := (narrowest < cell).mean()) >= SMALL_SHARE:
            warnings.append(
                f"{share:.0%} of the boxes of {name} are too small, under {cell:g} pixels across in the"
                f" {width}×{height} input (median {np.median(narrowest):.1f}), and many will be missed;"
                " crop the photographs, or raise network.input_size"
            )
    return warnings


def _check_size(photos: Sequence[Photo], shape: Shape) -> None:
    sizes = (_held_size(*upright_size(photo.path), shape) for photo in photos)
    for count, total in enumerate(itertools.accumulate(3 * width * height for width, height in sizes)):
        require(total <= MAX_BYTES, f"{len(photos):,} training photographs pass 32 GiB; use --limit {count}")


def _held_size(width: int, height: int, shape: Shape) -> tuple[int, int]:
    fitted = fitting_size(width, height, shape)
    return min((width, height), (round(DETAIL * fitted[0]), round(DETAIL * fitted[1])))


def _mapped(examples: Iterable[Example]) -> list[Example]:
    """The pixels move to a temporary file, so that they need not all fit in memory."""
    placed = []
    with tempfile.TemporaryFile() as file:
        for example in examples:
            placed.append((replace(example, pixels=np.empty(0)), example.pixels.shape, file.tell()))
            file.write(example.pixels.tobytes())
        file.flush()
        pixels = np.memmap(file, np.uint8, "r")
    return [replace(one, pixels=np.ndarray(shape, np.uint8, pixels, at)) for one, shape, at in placed]


def _is_object(label: str) -> bool:
    return label.casefold() != BACKGROUND


def _example(photo: Photo, classes: tuple[str, ...], shape: Shape) -> Example:
    picture = read_image(photo.path)
    whole = Box.whole(picture)
    fitted, size = fitting_size(*whole[2:], shape), _held_size(*whole[2:], shape)
    given = [Labelled(photo.folder_class, whole)] if photo.folder_class else photo.boxes
    objects = [one for one in given if _is_object(one.label)]

    def shrunk(boxes: Sequence[Box]) -> Array:
        return np.reshape(boxes, (-1, 4)) * np.divide(size * 2, whole[2:] * 2)

    return Example(
        resized(picture, *size),
        max(fitted) / max(size),
        shrunk([box for _, box in objects]),
        np.array([classes.index(label) for label, _ in objects], np.int64),
        shrunk([box for _, box in photo.crowds]),
        shrunk([box for label, box in photo.boxes if not _is_object(label)]),
    )
