"""Pictures sorted into one folder a class, with or without train/ and test/ above them."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from ..pictures.images import IMAGE_SUFFIXES, read_image, visible_files
from ..progress import progress_bar
from .labels import Album, find_photos
from .labels.names import name_key
from .split import Split

# Without a test folder, this share at the end of each class is the test split.
TEST_SHARE = 0.2
# Pictures keep their size if they all share one that the engine takes.
MAX_KEPT_SIDE = 256
FALLBACK_SIZE = (64, 64)
MAX_SPLIT_BYTES = 8 * 2**30

_Listing = dict[str, list[Path]]


def read(folder: Path, split: str, size: tuple[int, int] | None) -> Split:
    """Read `split` at `size` (height, width)."""
    listings = _list_splits(folder)
    class_names = tuple(sorted({name for listing in listings.values() for name in listing}))
    if len(class_names) < 2 and split == "train":
        raise BitvggError(f"{folder} has pictures of only one class, {class_names[0]}")
    if not any(listings.get(split, {}).values()):
        raise BitvggError(f"{folder} has no pictures for the {split} split")
    pictures = _read_pictures(listings[split], class_names, size)
    if split == "train" and listings.get("validation"):
        height, width = pictures.images.shape[1:3]
        return replace(
            pictures, validation=_read_pictures(listings["validation"], class_names, (height, width))
        )
    return pictures


def _list_splits(folder: Path) -> dict[str, _Listing]:
    album = _sorted_by_class(folder)
    listings: dict[str, _Listing] = {}
    for photo in sorted(album.photos, key=lambda photo: photo.labels):
        listings.setdefault(photo.split or "train", {}).setdefault(photo.labels[0], []).append(photo.path)
    if "test" not in listings and "train" in listings:
        listings["test"] = {}
        for name, paths in listings["train"].items():
            kept = max(1, len(paths) - max(1, int(TEST_SHARE * len(paths))))
            listings["train"][name], listings["test"][name] = paths[:kept], paths[kept:]
    return listings


def _sorted_by_class(folder: Path) -> Album:
    pictures = [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not pictures:
        raise BitvggError(
            f"{folder} is not a data set: it has no files of CIFAR-10, MNIST or SVHN,"
            " and no folders of pictures by class"
        )
    album = find_photos(folder)
    if not all(photo.folder_class for photo in album.photos):
        # Only folders that bear the boxes' names are classes: JPEGImages and obj_train_data are not.
        names = set(map(name_key, album.class_names))
        homes = (photo.path.relative_to(folder).parent.parts for photo in album.photos if photo.boxes)
        if not all(names.intersection(map(name_key, parts)) for parts in homes):
            raise BitvggError(
                f"{folder} holds photographs with {album.layouts[0]} boxes, not folders by class; "
                f"run `bitvgg dataset {folder} -o DIR`, and give DIR as the data"
            )
        album = find_photos(folder, by_class=True)
    for note in album.notes:
        _warn_once(note)
    if left_out := sorted(set(pictures) - {photo.path for photo in album.photos}):
        some = counted(len(left_out), "picture")
        _warn_once(f"left out {some} with no class or split, such as {left_out[0]}")
    return album


@cache
def _warn_once(message: str) -> None:
    """A command reads a folder once for each split."""
    logging.getLogger(__name__).warning("bitvgg: %s", message)


def _read_pictures(listing: _Listing, class_names: tuple[str, ...], size: tuple[int, int] | None) -> Split:
    paths = [path for members in listing.values() for path in members]
    labels = np.repeat(
        [class_names.index(name) for name in listing], [len(some) for some in listing.values()]
    )
    height, width = size or read_image(paths[0]).shape[:2]
    if size is None and max(height, width) > MAX_KEPT_SIDE:
        return _read_pictures(listing, class_names, FALLBACK_SIZE)
    if len(paths) * height * width * 3 > MAX_SPLIT_BYTES:
        raise BitvggError(f"{len(paths):,} pictures of {width}×{height} pass the limit of 8 GiB for a split")
    images = np.empty((len(paths), height, width, 3), np.uint8)
    for index, path in enumerate(progress_bar(paths, "reading", unit="picture", delay=2, leave=False)):
        pixels = read_image(path)
        if size is None and pixels.shape != images.shape[1:]:
            return _read_pictures(listing, class_names, FALLBACK_SIZE)
        images[index] = Image.fromarray(pixels).resize((width, height), Image.BILINEAR)  # type: ignore[attr-defined]
    return Split(images, labels.astype(np.int64), class_names)
