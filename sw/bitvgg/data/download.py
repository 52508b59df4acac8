"""Fetches the public data sets, and keeps a file only if its checksum is right."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from bitvgg_golden import BitvggError
from bitvgg_golden.files import check_writable

from ..progress import progress_bar

TIMEOUT_SECONDS = 30
# A broken transfer is taken up again until this many tries in a row bring nothing new.
FRUITLESS_TRIES = 3
RETRY_SECONDS = 1.0
# Above the largest of the files, 182 MB.
MAX_DOWNLOAD_BYTES = 2**28
_PIECE_BYTES = 2**16
_RANGE_NOT_SATISFIABLE = 416


@dataclass(frozen=True)
class RemoteFile:
    """`addresses` are tried in order. The checksums are the published ones, which are MD5."""

    addresses: tuple[str, ...]
    checksums: dict[str, str]
    terms: str


class _FetchError(BitvggError):
    """This address did not deliver the file; another may."""


SOURCES = {
    "cifar10": RemoteFile(
        ("https://www.cs.toronto.edu/~kriz",),
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        "CIFAR-10 is by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton; cite them.",
    ),
    "mnist": RemoteFile(
        # The publisher's site is often down, so the mirror that torchvision uses follows it.
        ("http://yann.lecun.com/exdb/mnist", "https://ossci-datasets.s3.amazonaws.com/mnist"),
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
        "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges; cite them.",
    ),
    "svhn": RemoteFile(
        ("http://ufldl.stanford.edu/housenumbers",),
        {
            "train_32x32.mat": "e26dedcc434d2e4c54c9b2d4a06d8373",
            "test_32x32.mat": "eb5a983be6a315427106f1b164d9cef3",
        },
        "SVHN is by Yuval Netzer and others, for non-commercial use only.",
    ),
}


def download(source: RemoteFile, folder: Path, mirror: str | None = None) -> list[Path]:
    """Fetch the files that `folder` lacks, from `mirror` if given, and return the paths of all."""
    for name, checksum in source.checksums.items():
        path = folder / name
        if not path.exists():
            _fetch_from_any((mirror,) if mirror else source.addresses, path, checksum)
        elif _md5(path) != checksum:
            raise BitvggError(f"{path} is not the official file; move it away, or choose another folder")
    return [folder / name for name in source.checksums]


def _fetch_from_any(addresses: tuple[str, ...], path: Path, checksum: str) -> None:
    part = path.with_name(f"{path.name}.part")
    check_writable(part)
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for address in addresses:
        try:
            _fetch(f"{address.rstrip('/')}/{path.name}", part, checksum)
        except _FetchError as error:
            failures.append(str(error))
        except OSError as error:
            raise BitvggError(f"cannot write {part}: {error.strerror or error}") from error
        else:
            part.replace(path)
            return
    if _size(part):
        failures.append(f"{part} holds {_size(part) / 2**20:.1f} MiB; run this again to resume")
    raise BitvggError("; ".join(failures))


def _fetch(url: str, part: Path, checksum: str) -> None:
    resumed = _size(part) > 0
    _complete(url, part)
    if (found := _md5(part)) != checksum:
        part.unlink(missing_ok=True)
        if not resumed:
            raise _FetchError(f"{url} is truncated or altered: its MD5 is {found}, not {checksum}")
        # The fault may lie in what an earlier run left.
        _fetch(url, part, checksum)


def _complete(url: str, part: Path) -> None:
    """An address that brings nothing at all is given up at once."""
    tries_left = 1
    while True:
        before = _size(part)
        try:
            return _transfer(url, part)
        except _FetchError:
            tries_left = FRUITLESS_TRIES if _size(part) > before else tries_left - 1
            if not tries_left:
                raise
        time.sleep(RETRY_SECONDS)


def _transfer(url: str, part: Path) -> None:
    # Written in place, so that a server which starts over and breaks early costs nothing that is here.
    file = os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT, 0o666), "wb")
    try:
        with file:
            for offset, piece in _pieces(url, _size(part)):
                if offset + len(piece) > MAX_DOWNLOAD_BYTES:
                    file.truncate(0)
                    raise _FetchError(f"{url} is larger than the official file")
                file.seek(offset)
                file.write(piece)
    finally:
        if not _size(part):
            part.unlink()


def _pieces(url: str, start: int) -> Iterator[tuple[int, bytes]]:
    """Pieces with their offsets, from `start` on, or from 0 if the server cannot skip."""
    try:
        request = Request(url, headers={"Range": f"bytes={start}-"} if start else {})
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            offset = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            length = response.headers.get("Content-Length")
            end = offset + int(length) if length else None
            name = url.rpartition("/")[2]
            with progress_bar(desc=name, initial=offset, total=end, unit="B", unit_scale=True) as progress:
                while piece := response.read1(_PIECE_BYTES):
                    yield offset, piece
                    offset += len(piece)
                    progress.update(len(piece))
            if end and offset < end:
                raise ConnectionError("the transfer broke off")
    except (OSError, HTTPException, ValueError) as error:
        nothing_is_left = isinstance(error, HTTPError) and error.code == _RANGE_NOT_SATISFIABLE
        if not (start and nothing_is_left):
            raise _FetchError(f"cannot fetch {url}: {error}") from error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _md5(path: Path) -> str:
    return hashlib.md5(path.read_bytes() if path.exists() else b"", usedforsecurity=False).hexdigest()
