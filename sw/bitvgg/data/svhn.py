"""SVHN's cropped digits, in MATLAB files."""

from __future__ import annotations

import zlib
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError

from .files import find_files, require
from .split import DIGIT_NAMES, Split, checked_labels

NAME = "SVHN"
_FILES = ("train_32x32.mat", "test_32x32.mat")
_LABEL_OF_ZERO = 10


def recognises(folder: Path) -> bool:
    return bool(find_files(folder, _FILES))


def read(folder: Path, split: str) -> Split:
    from scipy.io.matlab import MatReadError, loadmat

    path = require(find_files(folder, _FILES), f"{split}_32x32.mat")
    try:
        contents = loadmat(path, variable_names=("X", "y"))
        images, labels = contents["X"], contents["y"].ravel()
    except (MatReadError, OSError, LookupError, ValueError, TypeError, RuntimeError, zlib.error) as error:
        raise BitvggError(f"cannot read {path}: it is truncated or damaged ({error})") from error
    if images.dtype != np.uint8 or images.shape[2:] != (3, len(labels)):
        raise BitvggError(f"{path}: X must be uint8 of shape (height, width, 3, {len(labels)})")
    digits = checked_labels(np.where(labels == _LABEL_OF_ZERO, 0, labels), len(DIGIT_NAMES), path)
    return Split(np.ascontiguousarray(np.moveaxis(images, 3, 0)), digits, DIGIT_NAMES)
