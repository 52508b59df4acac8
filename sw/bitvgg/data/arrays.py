"""Labelled signals, sensor vectors or pictures in one `.npz` file."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from bitvgg_golden import BitvggError, Input, Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..batches import MAX_BATCH_BYTES, batch_codes, takes_pictures, why_no_picture
from .split import Split

TEST_SHARE = 0.2
MAX_CLASSES = 2**16
MAX_CHANNELS = 2**16
# The codes of a channel span this share of its training values, so that a few wild ones cost no precision.
CODED_SHARE = 0.999
MEASURED_VALUES = 2**24
_PARTS = {"": "train", "_train": "train", "_val": "validation", "_test": "test"}
_NAMES = "x_train, y_train, x_test and y_test, or x and y; and if you like x_val, y_val and class_names"


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and not path.is_dir()


def read(path: Path, model: Model | None = None) -> tuple[dict[str, Split], Input | None]:
    """The "train" and "test" splits as bytes and, unless they are pictures, how numbers became those bytes.

    That is as `model` has it, or else chosen to suit the training split.
    """
    with _naming(path):
        parts = _parts(_load(path))
        coding = _coding_of(model, parts["train"].images) if model else _fitted_coding(parts["train"].images)
        parts = {name: _coded(part, coding, model) for name, part in parts.items()}
    return {
        "train": replace(parts["train"], validation=parts.get("validation")),
        "test": parts["test"],
    }, coding


def read_for_model(path: Path, model: Model, split: str) -> Split:
    with _naming(path):
        part = _parts(_load(path))[split]
        return _coded(part, _coding_of(model, part.images), model)


def _coded(part: Split, coding: Input | None, model: Model | None) -> Split:
    if not coding:
        return part
    if model:
        return replace(part, images=batch_codes(replace(model, source_input=coding), part.images))
    return replace(part, images=coding.codes(part.images, (1, 1, *coding.shape)[-3:]))


def check_takes_pictures(model: Model) -> None:
    if not takes_pictures(model):
        raise BitvggError(f"{why_no_picture(model)}; give its numbers as a .npz file")


def input_rank(path: Path) -> int:
    """1 for vectors, 2 for signals, and 3 for maps and pictures."""
    with _naming(path):
        return _parts(_load(path))["train"].images.ndim - 1


def holds_pictures(path: Path) -> bool:
    with _naming(path):
        return _are_pictures(_parts(_load(path))["train"].images)


def read_numbers(path: Path, split: str) -> Split:
    """With the file's own numbers for its `images`."""
    with _naming(path):
        return _parts(_load(path))[split]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BitvggError as error:
        raise BitvggError(f"{path}: {error}") from None


def _load(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require(size <= MAX_BATCH_BYTES, "its arrays pass the limit of 2 GiB")
            arrays = {
                name.lower().removesuffix(".npy"): _member(archive, name) for name in archive.namelist()
            }
            require(len(arrays) == len(archive.namelist()), "two of its arrays differ only in letter case")
            return arrays
    except OSError as error:
        raise BitvggError(f"cannot read it: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise BitvggError("it is not a whole .npz file; write it with numpy.savez") from None


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    try:
        with archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TypeError, OverflowError, MemoryError, SyntaxError, TokenError):
        raise BitvggError(
            f"{name} is damaged or holds Python objects; save numbers of one shape, or text with astype(str)"
        ) from None


def _parts(arrays: dict[str, Array]) -> dict[str, Split]:
    """Their `images` are still the file's own numbers."""
    given = arrays.pop("class_names", None)
    ends = {part: end for end, part in _PARTS.items() if f"x{end}" in arrays}
    expected = {f"{side}{end}" for side in "xy" for end in ends.values()}
    require(
        "train" in ends and set(arrays) == expected,
        f"it holds {', '.join(arrays) or 'nothing'}; use {_NAMES}",
    )
    values = {part: _checked_values(arrays[f"x{end}"], f"x{end}") for part, end in ends.items()}
    labels = {
        part: _checked_labels(arrays[f"y{end}"], f"y{end}", len(values[part])) for part, end in ends.items()
    }
    forms = {(x.shape[1:], _are_pictures(x)) for x in values.values()}
    require(len(forms) == 1, "the inputs of its splits differ in shape or in type")
    require(
        len({y.dtype.kind for y in labels.values()}) == 1, "some of its labels are text, and some numbers"
    )
    names, numbers = _classes(np.concatenate(list(labels.values())), given)
    pieces = np.split(numbers, np.cumsum([len(y) for y in labels.values()])[:-1])
    is_numbered = given is None and labels["train"].dtype.kind != "U"
    parts = {
        part: Split(values[part], piece, names, is_numbered=is_numbered)
        for part, piece in zip(ends, pieces, strict=True)
    }
    if "test" not in parts:
        parts["train"], parts["test"] = parts["train"].hold_out(TEST_SHARE)
        require(
            len(parts["test"]),
            "it has too few inputs of each class to test on a fifth; add x_test and y_test",
        )
    return parts


def _checked_values(values: Array, name: str) -> Array:
    require(
        2 <= values.ndim <= 4 and values.size,
        f"{name} has shape {values.shape}, not (n, features), (n, length, channels)"
        " or (n, height, width, channels)",
    )
    require(
        values.shape[-1] <= MAX_CHANNELS,
        f"{name} has {values.shape[-1]} channels, its last axis: far too many",
    )
    _check_finite(values, name)
    return values


def _check_finite(values: Array, name: str) -> None:
    require(values.dtype.kind in "biuf", f"{name} must hold numbers, not {values.dtype}")
    require(np.isfinite(values).all(), f"{name} holds NaN or an infinite value")


def _checked_labels(labels: Array, name: str, count: int) -> Array:
    """As text or as int64, from a row, a column or one-hot rows."""
    require(labels.shape[:1] == (count,), f"{name} has shape {labels.shape}, for {count} inputs")
    rows = labels.reshape(count, -1)
    if labels.dtype.kind in "SU" and rows.shape[1] == 1:
        return _text(rows[:, 0])
    _check_finite(labels, name)
    if rows.shape[1] != 1:
        one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()
        require(one_hot, f"{name} has shape {labels.shape}, but its rows are not one-hot")
        return rows.argmax(axis=1).astype(np.int64)
    wide = rows[:, 0].astype(np.float64)
    require(
        ((wide == wide.round()) & (abs(wide) < 2**53)).all(),
        f"{name} must hold classes: whole numbers or text",
    )
    return wide.astype(np.int64)


def _classes(labels: Array, given: Array | None) -> tuple[tuple[str, ...], Array]:
    """The names of the classes, and each label's number among them."""
    found, numbers = np.unique(labels, return_inverse=True)
    require(len(found) <= MAX_CLASSES, f"it has {len(found)} classes: far too many")
    if given is None:
        return tuple(map(str, found)), numbers.astype(np.int64)
    names = _text(given.ravel()).tolist()
    require(len(set(names)) == len(names) <= MAX_CLASSES, "its class_names repeat, or are far too many")
    known = {
        key: number for number, key in enumerate(names if labels.dtype.kind == "U" else range(len(names)))
    }
    for label in found.tolist():
        require(
            label in known, f"the label {label!r} is none of its {len(names)} class_names, which count from 0"
        )
    return tuple(names), np.array([known[label] for label in found.tolist()], np.int64)[numbers]


def _text(values: Array) -> Array:
    return np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values.astype(str)


def _are_pictures(values: Array) -> bool:
    return values.ndim == 4 and values.dtype == np.uint8


def _fitted_coding(values: Array) -> Input | None:
    """Bytes in even steps, with 128 at each channel's median."""
    if _are_pictures(values):
        return None
    rows = values[:: 1 + values.size // MEASURED_VALUES].reshape(-1, values.shape[-1]).astype(np.float64)
    centre = np.median(rows, axis=0)
    usual, greatest = np.quantile(np.abs(rows - centre), [CODED_SHARE, 1], axis=0)
    reach = np.select([usual > 0, greatest > 0], [usual, greatest], np.maximum(np.abs(centre), 1))
    thresholds = centre[:, None] + reach[:, None] * (np.arange(255) - 127.5) / 127
    return Input(values.shape[1:], thresholds, is_picture=False)


def _coding_of(model: Model, values: Array) -> Input | None:
    coding, shape = model.source_input, values.shape[1:]
    if coding is None or coding.is_picture:
        require(
            _are_pictures(values), "the model takes pictures: uint8 of shape (n, height, width, channels)"
        )
        return None
    if shape == tuple(coding.shape):
        return coding
    require(
        (1, 1, *shape)[-3:] == model.input_shape, f"its inputs have shape {shape}, not {tuple(coding.shape)}"
    )
    return replace(coding, shape=shape, channels_first=False)
