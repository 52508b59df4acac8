"""The file that `bitvgg dataset` writes: CIFAR's data, labels and label names in a NumPy archive.

It has no pickles. It holds `version`, `shape` (height, width, channels), `label_names` and `preprocessing`
(JSON), and for `train`, `validation` and `test`, `SPLIT_data`, `SPLIT_labels` and `SPLIT_sources`.
"""

from __future__ import annotations

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ..pictures.preprocess import check_steps
from .split import Split

NAME = "a set from `bitvgg dataset`"
FILE_NAME = "photo-set.npz"
VERSION = 1
MAX_BYTES = 2**33
_METADATA_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class PhotoSetPart:
    """`sources` names the photograph that each image came from."""

    images: Array
    labels: Array
    sources: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PhotoSet:
    parts: dict[str, PhotoSetPart]
    label_names: tuple[str, ...]
    preprocessing: dict[str, Any]


def write(file: BinaryIO, photo_set: PhotoSet) -> None:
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
    # np.savez leaves its archive open if a write fails, and that complains later with a traceback.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def recognises(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def read(folder: Path, split: str) -> Split:
    """The split `train`, with its validation part, or `test`."""
    path = folder / FILE_NAME
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES + _METADATA_BYTES:
                raise BitvggError(f"it passes the limit of {MAX_BYTES >> 30} GiB")
            if (version := int(_array(archive, "version"))) != VERSION:
                raise BitvggError(f"it has format version {version}; this bitvgg reads version {VERSION}")
            validation = _split(archive, "validation", None) if split == "train" else None
            found = _split(archive, split, validation or None)
    except (BitvggError, PermissionError) as error:
        raise BitvggError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    except MemoryError as error:
        raise BitvggError(f"cannot read {path}: it is damaged, or too large for the memory") from error
    except Exception as error:
        # zipfile, its decompressors and NumPy's header parser raise a dozen types between them.
        raise BitvggError(
            f"cannot read {path}: it is truncated or damaged ({error}); run `bitvgg dataset` again"
        ) from error
    if not found:
        raise BitvggError(f"cannot read {path}: its {split} split is empty")
    return found


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    if f"{name}.npy" not in archive.namelist():
        raise ValueError(f"it lacks {name}")
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is compared only at the member's end.
        if member.read(1):
            raise ValueError(f"{name} is longer than it says")
    return array


def _split(archive: zipfile.ZipFile, split: str, validation: Split | None) -> Split:
    height, width, channels = _array(archive, "shape")
    names = tuple(map(str, _array(archive, "label_names")))
    data, labels = _array(archive, f"{split}_data"), _array(archive, f"{split}_labels")
    preprocessing = json.loads(str(_array(archive, "preprocessing")))
    if min(height, width) < 1 or channels not in (1, 3):
        raise ValueError(f"no picture has the shape {height}×{width}×{channels}")
    if data.dtype != np.uint8 or labels.shape != data.shape[:1] or not isinstance(preprocessing, dict):
        raise ValueError(f"its {split} part is malformed")
    if not np.isin(labels, range(len(names))).all():
        raise ValueError(f"a {split} label has no name")
    check_steps(preprocessing)
    images = np.ascontiguousarray(data.reshape(len(labels), channels, height, width).transpose(0, 2, 3, 1))
    return Split(images, labels.astype(np.int64), names, preprocessing, validation)
