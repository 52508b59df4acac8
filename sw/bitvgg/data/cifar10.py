"""CIFAR-10's binary and Python versions, unpacked or as the archive."""

from __future__ import annotations

import pickle
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitvgg_golden import BitvggError

from .files import find_files, read_all, reading
from .inert_pickle import as_array, as_text, load_dictionary
from .split import Split, checked_labels

NAME = "CIFAR-10"
CLASS_NAMES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
_BATCH_FILES = [stem + suffix for stems in _BATCHES.values() for stem in stems for suffix in (".bin", "")]
_NAME_FILES = ["batches.meta.txt", "batches.meta"]
_ARCHIVES = [f"cifar-10-{version}.tar{packed}" for version in ("binary", "python") for packed in (".gz", "")]
_PLANES = (3, 32, 32)
_RECORD_BYTES = 1 + 3 * 32 * 32


def recognises(folder: Path) -> bool:
    return bool(find_files(folder, _BATCH_FILES + _ARCHIVES))


def read(source: Path, split: str) -> Split:
    """`source` is a folder or the archive itself."""
    wanted = [stem + suffix for stem in _BATCHES[split] for suffix in (".bin", "")] + _NAME_FILES
    place, present, contents = _gather(source, wanted)
    suffix = ".bin" if any(name.endswith(".bin") for name in present) else ""
    class_names = _class_names(place, contents)
    planes, labels = {}, []
    for name in (stem + suffix for stem in _BATCHES[split]):
        if name not in contents:
            raise BitvggError(f"{place / name} is missing")
        parse = _parse_binary if suffix else _parse_pickle
        planes[name], batch_labels = parse(contents[name], place / name)
        labels.append(checked_labels(batch_labels, len(class_names), place / name))
    full = max(map(len, labels))
    for name, batch in planes.items():
        if len(batch) < full:
            raise BitvggError(f"{place / name} is truncated: it has {len(batch):,} images, not {full:,}")
    images = np.concatenate([batch.transpose(0, 2, 3, 1) for batch in planes.values()])
    return Split(np.ascontiguousarray(images), np.concatenate(labels), class_names)


def _gather(source: Path, wanted: list[str]) -> tuple[Path, list[str], dict[str, bytes]]:
    """Where the batches lie, the names of all files there, and the contents of the `wanted`."""
    if source.is_file():
        return source, *_read_archive(source, wanted)
    batches = find_files(source, _BATCH_FILES)
    if not batches:
        return _gather(min(find_files(source, _ARCHIVES).values()), wanted)
    place = min(batches.values()).parent
    files = find_files(place, _BATCH_FILES + _NAME_FILES)
    contents = {}
    for name in files.keys() & wanted:
        with reading(files[name]), files[name].open("rb") as file:
            contents[name] = read_all(file, files[name])
    return place, list(files), contents


def _read_archive(path: Path, wanted: list[str]) -> tuple[list[str], dict[str, bytes]]:
    present, contents = [], {}
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name.lower()
            present.append(name)
            if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                contents[name] = read_all(file, path / name)
        # gzip checks its sum only at the end of the stream, where tarfile never goes.
        while archive.fileobj and archive.fileobj.read(2**20):
            pass
    return present, contents


def _class_names(place: Path, contents: dict[str, bytes]) -> tuple[str, ...]:
    text_file, pickled_file = _NAME_FILES
    if text_file in contents:
        with _parsing(place / text_file):
            lines = contents[text_file].decode("utf-8-sig").splitlines()
            return tuple(line.strip() for line in lines if line.strip()) or CLASS_NAMES
    if pickled_file in contents:
        with _parsing(place / pickled_file):
            return tuple(map(as_text, load_dictionary(contents[pickled_file])["label_names"]))
    return CLASS_NAMES


def _parse_binary(data: bytes, path: Path) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    if len(data) % _RECORD_BYTES:
        raise BitvggError(
            f"{path} is truncated: {len(data):,} bytes are not whole {_RECORD_BYTES}-byte records"
        )
    records = np.frombuffer(data, np.uint8).reshape(-1, _RECORD_BYTES)
    return records[:, 1:].reshape(-1, *_PLANES), records[:, 0]


def _parse_pickle(data: bytes, path: Path) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    with _parsing(path):
        batch = load_dictionary(data)
        labels = np.array(batch["labels"], np.int64).ravel()
        return as_array(batch["data"]).reshape(len(labels), *_PLANES), labels


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    malformed = (EOFError, LookupError, AttributeError, TypeError, ValueError, OverflowError, MemoryError)
    try:
        yield
    except (pickle.UnpicklingError, *malformed) as error:
        raise BitvggError(f"{path} is truncated or not a CIFAR-10 file: {error}") from error
