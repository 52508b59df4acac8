"""Finding and reading a data set's files."""

from __future__ import annotations

import tarfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bitvgg_golden import BitvggError

# Deep enough for torchvision's MNIST/raw/ and for an archive unpacked into a folder of its own.
SEARCH_DEPTH = 2
# The largest official file is SVHN's training split, at 182 MB.
MAX_FILE_BYTES = 2**31 - 1


def find_files(root: Path, names: Collection[str]) -> dict[str, Path]:
    """Those of the lower-case `names` that lie nearest to `root`, whatever their letter case."""
    level = [root]
    for _ in range(SEARCH_DEPTH + 1):
        entries = [entry for folder in level for entry in visible_entries(folder)]
        found = [entry for entry in entries if entry.name.lower() in names and entry.is_file()]
        if found:
            return {path.name.lower(): path for path in reversed(found)}
        level = [entry for entry in entries if entry.is_dir()]
    return {}


def visible_entries(folder: Path) -> list[Path]:
    """The sorted contents of `folder`, without what operating systems hide there."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def require(files: dict[str, Path], *spellings: str) -> Path:
    """The first of `spellings` among `files`, which must not be empty."""
    for name in spellings:
        if name in files:
            return files[name]
    raise BitvggError(f"{next(iter(files.values())).parent / spellings[0]} is missing")


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn the failures of reading and decompressing into an error that names `source`."""
    try:
        yield
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise BitvggError(f"cannot read {source}: {reason}") from error


def read_all(file: IO[bytes], source: object) -> bytes:
    """The rest of `file`, which may be a decompressor and so of unknown size."""
    data = bytearray()
    while piece := file.read(2**24):
        data += piece
        if len(data) > MAX_FILE_BYTES:
            raise BitvggError(f"{source} passes the limit of 2 GiB for one file")
    return bytes(data)
