"""From photographs to training, validation and test images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array, Shape

from ...data.labels import SPLITS, Album, Photo
from ...data.labels.names import name_key
from ...data.photo_set import MAX_BYTES, PhotoSet, PhotoSetPart
from ...pictures.boxes import Box, Labelled
from ...pictures.images import read_image, upright_size
from ...pictures.preprocess import BACKGROUND, prepare
from ...progress import progress_bar
from ..detection.regions import find_regions
from .augment import ViewChanges, views

# A region that overlaps every object less than this teaches the network what to turn down.
BACKGROUND_IOU = 0.35
REGIONS_SEARCHED = 24


@dataclass(frozen=True)
class PhotoSetSettings:
    """`copies` counts the training images of each object; the first is the plain crop."""

    shape: Shape
    steps: dict[str, Any] = field(default_factory=dict)
    augmentation: ViewChanges = field(default_factory=ViewChanges)
    copies: int = 20
    background: str = "background"
    find_boxes: bool = False
    seed: int = 0


@dataclass
class _Source:
    path: Path
    split: str | None
    objects: list[Labelled]
    has_boxes: bool
    crowds: Sequence[Box]


def build(album: Album, folder: Path, settings: PhotoSetSettings) -> PhotoSet:
    """The data set of the photographs in `folder`."""
    sources = [
        _source(photo, settings)
        for photo in progress_bar(album.photos, "finding objects", unit="photo", delay=2)
        # A crowd alone gives neither an object nor an empty scene.
        if photo.boxes or not photo.crowds
    ]
    labels = {label for source in sources for label, _ in source.objects}
    trained = {label for source in sources if source.split == "train" for label, _ in source.objects}
    if missing := labels - trained:
        raise BitvggError(f"no training photograph shows {', '.join(sorted(missing))}")
    size = sum(_most_images(source, settings) for source in sources) * int(np.prod(settings.shape))
    if size > MAX_BYTES:
        raise BitvggError(f"the set would pass {MAX_BYTES >> 30} GiB; lower --copies or --size")

    rows: dict[str | None, list[tuple[Array, str, str]]] = defaultdict(list)
    for index, source in enumerate(progress_bar(sources, "augmenting", unit="photo", delay=2)):
        name = source.path.relative_to(folder).as_posix()
        for label, view in _examples(source, settings, np.random.default_rng([settings.seed, index])):
            rows[source.split].append((prepare([view], settings.shape, settings.steps)[0], label, name))
    names = sorted({label for split in SPLITS for _, label, _ in rows[split]})
    if len(names) < 2:
        raise BitvggError(f"{folder} has only the class {names[0]!r}; add a folder {settings.background!r}")
    parts = {split: _part(rows.pop(split), names, settings.shape) for split in SPLITS}
    background = {BACKGROUND: settings.background} if settings.background in names else {}
    return PhotoSet(parts, tuple(names), {**settings.steps, **background})


def _source(photo: Photo, settings: PhotoSetSettings) -> _Source:
    def spelled(label: str) -> str:
        return settings.background if name_key(label) == name_key(settings.background) else label

    objects = [Labelled(spelled(label), box) for label, box in photo.boxes]
    if photo.folder_class is None:
        return _Source(photo.path, photo.split, objects, True, [box for _, box in photo.crowds])
    label = spelled(photo.folder_class)
    if not settings.find_boxes:
        return _Source(
            photo.path, photo.split, [Labelled(label, Box(0, 0, *upright_size(photo.path)))], False, ()
        )
    if label != settings.background:
        picture = read_image(photo.path)
        regions = find_regions(picture, 1)
        objects = [Labelled(label, regions[0].box if regions else Box.whole(picture))]
    return _Source(photo.path, photo.split, objects, True, ())


def _background_count(source: _Source, settings: PhotoSetSettings) -> int:
    if not source.has_boxes:
        return 0
    return max(settings.copies // 3, 1) if source.objects else settings.copies


def _most_images(source: _Source, settings: PhotoSetSettings) -> int:
    if source.split != "train":
        return max(len(source.objects), 1)
    return len(source.objects) * settings.copies + _background_count(source, settings)


def _examples(source: _Source, settings: PhotoSetSettings, rng: Generator) -> Iterator[tuple[str, Array]]:
    """Held-out photos give their plain crops and nothing else."""
    picture, side = read_image(source.path), max(settings.shape[:2])
    for label, box in source.objects or [Labelled(settings.background, Box.whole(picture))]:
        yield label, box.crop(picture)
        if source.split == "train" and source.objects:
            for view in views(picture, box, settings.copies - 1, side, settings.augmentation, rng):
                yield label, view
    count = _background_count(source, settings) - (not source.objects)
    if source.split == "train" and count > 0 and (boxes := _false_alarms(picture, source, settings)):
        for index, repeats in enumerate(np.bincount(rng.integers(len(boxes), size=count))):
            # Rotating or standing back could bring an object into view.
            for view in views(picture, boxes[index], repeats, side, ViewChanges(rotate=0), rng):
                yield settings.background, view


def _false_alarms(picture: Array, source: _Source, settings: PhotoSetSettings) -> list[Box]:
    """The boxes that the detector will offer the network, and that hold no object."""

    def shows(box: Box, target: Box) -> bool:
        from_afar = settings.augmentation.zoom_out > 1 and box.shared_area(target) > 0.6 * target.area
        return from_afar or box.iou(target) >= BACKGROUND_IOU

    boxes = [Box.whole(picture), *(region.box for region in find_regions(picture, REGIONS_SEARCHED))]
    clear = [box for box in boxes if not any(box.shared_area(crowd) for crowd in source.crowds)]
    return [box for box in clear if not any(shows(box, target) for _, target in source.objects)]


def _part(rows: Sequence[tuple[Array, str, str]], names: list[str], shape: Shape) -> PhotoSetPart:
    images = np.array([image for image, _, _ in rows], np.uint8).reshape(-1, *shape)
    labels = np.array([names.index(label) for _, label, _ in rows], np.int64)
    return PhotoSetPart(images, labels, tuple(source for _, _, source in rows))
