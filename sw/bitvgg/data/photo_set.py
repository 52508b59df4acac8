"""The file that `bitvgg dataset` writes: CIFAR's data, labels and label names in a NumPy archive."""

from __future__ import annotations

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_golden.model import Array

from .split import Split

NAME = "a set from `bitvgg dataset`"
FILE_NAME = "photo-set.npz"
VERSION = 1
SPLITS = ("train", "validation", "test")
MAX_BYTES = 2**33
_METADATA_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class Part:
    """`sources` names the photograph that each image came from."""

    images: Array
    labels: Array
    sources: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PhotoSet:
    parts: dict[str, Part]
    label_names: tuple[str, ...]
    preprocessing: dict[str, Any]


def write(folder: Path, photo_set: PhotoSet) -> None:
    shape = photo_set.parts["train"].images.shape[1:]
    arrays: dict[str, Any] = {
        "version": VERSION,
        "shape": shape,
        "label_names": photo_set.label_names,
        "preprocessing": json.dumps(photo_set.preprocessing),
    }
    for split, part in photo_set.parts.items():
        # As in CIFAR, a row is one image, plane after plane.
        arrays[f"{split}_data"] = part.images.transpose(0, 3, 1, 2).reshape(-1, int(np.prod(shape)))
        arrays[f"{split}_labels"] = part.labels
        arrays[f"{split}_sources"] = np.array(part.sources, str)
    with atomic_write(folder / FILE_NAME) as file:
        np.savez(file, **arrays)


def recognises(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def read(folder: Path, split: str) -> Split:
    """The split `train`, with its validation part, or `test`."""
    path = folder / FILE_NAME
    try:
        with zipfile.ZipFile(path) as listing:
            if sum(entry.file_size for entry in listing.infolist()) > MAX_BYTES + _METADATA_BYTES:
                raise ValueError(f"it passes the limit of {MAX_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as archive:
            if (version := int(archive["version"])) != VERSION:
                raise ValueError(f"it has format version {version}; this bitvgg reads version {VERSION}")
            if not len(archive[f"{split}_labels"]):
                raise ValueError(f"its {split} split is empty")
            validation = _split(archive, "validation", None) if split == "train" else None
            return _split(archive, split, validation or None)
    except (ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise BitvggError(f"cannot read {path}: {error}") from error


def _split(archive: Any, split: str, validation: Split | None) -> Split:
    height, width, channels = archive["shape"]
    names = tuple(map(str, archive["label_names"]))
    data, labels = archive[f"{split}_data"], archive[f"{split}_labels"]
    preprocessing = json.loads(str(archive["preprocessing"]))
    if data.dtype != np.uint8 or labels.shape != data.shape[:1] or not isinstance(preprocessing, dict):
        raise ValueError(f"its {split} part is malformed")
    if not np.isin(labels, range(len(names))).all():
        raise ValueError(f"a {split} label has no name")
    images = np.ascontiguousarray(data.reshape(len(labels), channels, height, width).transpose(0, 2, 3, 1))
    return Split(images, labels.astype(np.int64), names, preprocessing, validation)
