"""Writing a file so that it is either whole or untouched, and only where nothing is lost by it."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from .errors import BitvggError

# Raises if a path may not be replaced. It also hears whether the writer knows the file there as its own.
WriteCheck = Callable[[Path, bool], None]
_further_check: ContextVar[WriteCheck | None] = ContextVar("further_check", default=None)
_side_files: ContextVar[list[Path] | None] = ContextVar("side_files", default=None)
_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.part(\.\w+)?")


@contextmanager
def writes_checked_by(check: WriteCheck) -> Iterator[None]:
    token, side_token = _further_check.set(check), _side_files.set([])
    try:
        yield
    finally:
        _further_check.reset(token)
        _side_files.reset(side_token)


def protect_side_file(path: Path) -> None:
    """For a file that an input names, of which the command's arguments say nothing."""
    if (protected := _side_files.get()) is not None and path not in protected:
        protected.append(path)


def check_writable(path: str | Path, *, is_own: bool = False) -> None:
    """Refuse a path at which no file can or may be written. Call it before long work, too.

    `is_own` says that the caller has made sure that any file there is from an earlier run of the same job.
    """
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not target.is_file():
        raise BitvggError(f"cannot write {path}: it is not a regular file")
    folder = next(filter(os.path.exists, target.parents))
    if not folder.is_dir():
        raise BitvggError(f"cannot write {path}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise BitvggError(f"cannot write {path}: {folder} is read-only")
    if target.is_file() and any(map(target.samefile, _side_files.get() or ())):
        raise BitvggError(f"cannot write {path}: this command reads it; give the output another name")
    if check := _further_check.get():
        check(Path(path), is_own)


@contextmanager
def atomic_path(path: str | Path, suffix: str = "") -> Iterator[Path]:
    """Yield a name for a new file, which replaces `path` only if the block finishes."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{secrets.token_hex(8)}.part{suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        # That is of something which the block printed.
        raise
    except OSError as error:
        raise BitvggError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block finishes."""
    with atomic_path(path) as partial, partial.open("xb") as file:
        yield file


def names_in(folder: Path) -> set[str]:
    """What a folder holds, if it exists, apart from the pieces that a killed writer leaves."""
    names = os.listdir(folder) if folder.exists() else []
    return {name for name in names if not _PARTIAL_NAME.fullmatch(name)}


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)
