"""MNIST's IDX files, gzipped or not."""

from __future__ import annotations

import gzip
import io
import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bitvgg_golden import BitvggError

from .files import find_files, read_all, reading, require
from .split import DIGIT_NAMES, Split, checked_labels

NAME = "MNIST"
_PREFIXES = {"train": "train", "test": "t10k"}
_DIMENSIONS = {"images": 3, "labels": 1}
_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"


def recognises(folder: Path) -> bool:
    return bool(_files(folder))


def read(folder: Path, split: str) -> Split:
    files = _files(folder)
    image_path, label_path = (require(files, *_spellings(split, part)) for part in _DIMENSIONS)
    images, labels = _read_idx(image_path, 3), _read_idx(label_path, 1)
    if len(images) != len(labels):
        raise BitvggError(f"{image_path} has {len(images)} images, but {label_path} {len(labels)} labels")
    return Split(images[..., None], checked_labels(labels, len(DIGIT_NAMES), label_path), DIGIT_NAMES)


def _spellings(split: str, part: str) -> list[str]:
    # The archives store their own name with a dot, which some unpackers restore.
    stems = [f"{_PREFIXES[split]}-{part}{mark}idx{_DIMENSIONS[part]}-ubyte" for mark in "-."]
    return [stem + suffix for stem in stems for suffix in ("", ".gz")]


def _files(folder: Path) -> dict[str, Path]:
    names = [name for split in _PREFIXES for part in _DIMENSIONS for name in _spellings(split, part)]
    return find_files(folder, names)


def _read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    with reading(path), path.open("rb") as file:
        data = read_all(file, path)
        # The publisher warns that browsers unpack these files and keep the .gz.
        if data.startswith(_GZIP_MAGIC):
            with gzip.open(io.BytesIO(data)) as unpacked:
                data = read_all(unpacked, path)  # type: ignore[arg-type]
    header = struct.Struct(f">4s{dimensions}I")
    if len(data) < header.size or not data.startswith(_UNSIGNED_BYTES + bytes([dimensions])):
        raise BitvggError(f"{path} is truncated, or not an IDX file of bytes in {dimensions} dimensions")
    shape = header.unpack_from(data)[1:]
    if len(data) != header.size + math.prod(shape):
        wanted = header.size + math.prod(shape)
        raise BitvggError(f"{path} is truncated or damaged: it has {len(data):,} bytes, not {wanted:,}")
    return np.frombuffer(data, np.uint8, offset=header.size).reshape(shape).copy()
