"""The envelope of model and vector files: magic, version, JSON header, arrays, SHA-256.

docs/formats.md gives the layout. Nothing in a file is ever executed.
"""

import hashlib
import json
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .errors import BitvggError
from .files import atomic_write
from .maps import Array

MAX_FILE_BYTES = 2**31 - 1
_PREFIX = struct.Struct("<8sII")
_DIGEST_BYTES = 32
_DTYPES = {"uint8": "u1", "int32": "<i4", "int64": "<i8", "int8": "i1", "int16": "<i2", "float64": "<f8"}
_MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    StopIteration,
    RecursionError,
)


@dataclass(frozen=True)
class Format:
    name: str
    magic: bytes
    newest_version: int


MODEL = Format("model", b"BVGGMODL", 2)
VECTORS = Format("vector", b"BVGGVECT", 1)


def encode(form: Format, version: int, header: dict[str, Any], arrays: Sequence[Array]) -> list[memoryview]:
    """The file's parts, which share the arrays' memory. The last is the checksum of the others."""
    index = [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]
    text = json.dumps({**header, "arrays": index}, sort_keys=True, separators=(",", ":")).encode()
    parts = [memoryview(_PREFIX.pack(form.magic, version, len(text)) + text)]
    parts += [array.astype(_DTYPES[array.dtype.name], copy=False).ravel().view("u1").data for array in arrays]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return [*parts, memoryview(digest.digest())]


def write(path: str | Path, parts: Sequence[memoryview]) -> None:
    if sum(map(len, parts)) > MAX_FILE_BYTES:
        raise BitvggError(f"cannot write {path}: it would pass the limit of 2 GiB")
    with atomic_write(path) as file:
        file.writelines(parts)


@contextmanager
def read(path: str | Path, form: Format) -> Iterator[tuple[int, dict[str, Any], Iterator[Array]]]:
    """Yield the version, the header and the arrays. What the block cannot make sense of is one error."""
    body = _verified_body(Path(path), form)
    try:
        _, version, header_bytes = _PREFIX.unpack_from(body)
        end = _PREFIX.size + header_bytes
        header = json.loads(bytes(body[_PREFIX.size : end]))
        arrays = []
        for entry in header["arrays"]:
            dtype = np.dtype(_DTYPES[entry["dtype"]])
            start, end = end, end + math.prod(entry["shape"]) * dtype.itemsize
            arrays.append(np.frombuffer(body[start:end], dtype).reshape(entry["shape"]))
        yield version, header, iter(arrays)
    except BitvggError as error:
        raise BitvggError(f"{path}: {error}") from error
    except _MALFORMED as error:
        raise BitvggError(f"{path} is not a well-formed {form.name} file ({error!r})") from error


def _verified_body(path: Path, form: Format) -> memoryview:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BitvggError(f"{path} passes the limit of 2 GiB for a {form.name} file")
        if not path.is_file():
            raise BitvggError(f"{path} is not a file")
        data = memoryview(path.read_bytes())
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from error
    if data[:8] != form.magic:
        others = [f"; it is a {other.name} file" for other in (MODEL, VECTORS) if data[:8] == other.magic]
        raise BitvggError(f"{path} is not a bitvgg {form.name} file{''.join(others)}")
    body, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if len(body) < _PREFIX.size or hashlib.sha256(body).digest() != digest:
        raise BitvggError(f"{path} is truncated or altered: its checksum does not match")
    version = _PREFIX.unpack_from(body)[1]
    if not 1 <= version <= form.newest_version:
        raise BitvggError(
            f"{path} has format version {version}; this bitvgg reads up to {form.newest_version}"
        )
    return body
