"""Photographs that are ready to train on: readable, each there once, and each in a split."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError

from ...pictures.images import read_image
from ...progress import progress_bar
from .album import Album, Photo
from .reading import find_photos
from .split_names import SPLITS


@dataclass(frozen=True)
class Shares:
    """How much to draw from the training photographs for a split that the folder does not give."""

    validation: float = 0.1
    test: float = 0.15
    seed: int = 0


def load_photos(folder: Path, shares: Shares) -> Album:
    """The photographs of any labelled folder, each with its boxes or class, and its split."""
    album = find_photos(folder)
    album.photos = _readable_and_distinct(album)
    if not album.class_names:
        raise BitvggError(f"{folder} has no usable labelled photograph: {album.skipped[-1]}")
    _draw_missing_splits(album, shares)
    return album


def _readable_and_distinct(album: Album) -> list[Photo]:
    """Of two photographs with the same pixels, the one that is held out stays."""
    kept = []
    seen: dict[tuple[bytes, tuple[int, ...]], Path] = {}
    held_out_first = sorted(
        album.photos, key=lambda photo: (photo.split != "test", photo.split != "validation")
    )
    for photo in progress_bar(held_out_first, "reading", unit="photo", delay=2):
        try:
            picture = read_image(photo.path)
        except BitvggError as error:
            album.skipped.append(str(error))
            continue
        original = seen.setdefault((hashlib.sha256(picture.data).digest(), picture.shape), photo.path)
        if original == photo.path:
            kept.append(photo)
        else:
            album.skipped.append(f"{photo.path} repeats {original}")
    return kept


def _draw_missing_splits(album: Album, shares: Shares) -> None:
    """Hold out whole photographs, class by class."""
    given = {photo.split for photo in album.photos}
    wanted = {"test": shares.test, "validation": shares.validation}
    drawn = {split: share for split, share in wanted.items() if share and split not in given}
    pool = [photo for photo in album.photos if photo.split in (None, "train")]
    classes = {_original(photo): photo.labels[0] if photo.labels else "" for photo in pool}
    groups = defaultdict(list)
    for original, label in classes.items():
        groups[label].append(original)

    rng = np.random.default_rng(shares.seed)
    chosen: dict[Path, str] = {}
    for group in groups.values():
        held = [split for split, share in drawn.items() for _ in range(max(round(share * len(group)), 1))]
        chosen |= dict(
            zip((group[index] for index in rng.permutation(len(group))), held[: len(group) - 1], strict=False)
        )
    album.photos = [
        replace(photo, split=chosen.get(_original(photo), "train"))
        if photo.split in (None, "train")
        else photo
        for photo in album.photos
    ]

    origins = {"train": "the photographs that are not held out", **album.split_origins}
    if "train" in given and None in given:
        origins["train"] += ", and the photographs in no split"
    origins |= {
        split: f"{share:.0%} of the training photographs, drawn with seed {shares.seed}"
        for split, share in drawn.items()
    }
    album.drawn = set(drawn)
    album.split_origins = {split: origins[split] for split in SPLITS if album.of_split(split)}


def _original(photo: Photo) -> Path:
    """Roboflow names the augmented copies of a photograph NAME.rf.HASH.jpg, and they must stay together."""
    return photo.path.with_name(photo.path.name.partition(".rf.")[0] or photo.path.name)
