"""The files below a user's folder."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from bitvgg_golden import BitvggError

from ...pictures.images import IMAGE_SUFFIXES, visible_files
from .split_names import split_of

MAX_TEXT_BYTES = 2**26
# Pascal VOC's and COCO's pictures of labels, which share their names with the photographs.
_MASK_FOLDER = re.compile(r"segmentation(class|object)\w*|panoptic_\w+|stuff_\w+_pixelmaps", re.IGNORECASE)


class Tree:
    """`used` gathers the files that a reader has understood, so that the rest can be listed."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise BitvggError(f"{root} is not a folder of photographs")
        self.root, self.files = root, visible_files(root)
        self._depth = len(root.parts)
        pictures = self.with_suffix(*IMAGE_SUFFIXES)
        self.masks = {path for path in pictures if any(map(_MASK_FOLDER.fullmatch, self.parts(path)))}
        self.images = [path for path in pictures if path not in self.masks]
        self.image_folders = {
            folder
            for parent in by_folder(self.images)
            for folder in (parent, *parent.parents)
            if self.parts(folder)
        }
        self.used: set[Path] = set()

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def parts(self, path: Path) -> tuple[str, ...]:
        """The steps from the root to `path`."""
        return path.parts[self._depth :]

    def name(self, path: Path) -> str:
        return "/".join(self.parts(path))

    def folder_split(self, file: Path) -> str | None:
        return split_of(self.parts(file)[:-1])


def by_folder(files: Iterable[Path]) -> dict[Path, list[Path]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    return dict(folders)


def shared_steps(*routes: Sequence[str]) -> int:
    """How many folders at the start are the same in all `routes`."""
    return sum(1 for _ in takewhile(lambda steps: len({*steps}) == 1, zip(*routes, strict=False)))


def tidy(name: str) -> str:
    # macOS spells accents in file names with separate code points.
    return unicodedata.normalize("NFC", name.strip())


def folded(name: str) -> str:
    return tidy(name).casefold()


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if not path.is_file() or path.stat().st_size > limit:
        raise BitvggError(f"cannot read {path}: not a file of at most {limit >> 20:,} MiB")
    return read_start(path, limit)


def read_start(path: Path, count: int) -> bytes:
    try:
        if not path.is_file():
            raise BitvggError(f"cannot read {path}: not a file")
        with path.open("rb") as file:
            return file.read(min(count, path.stat().st_size))
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from error


def read_lines(path: Path) -> list[str]:
    try:
        return [line.decode("utf-8-sig") for line in read_bytes(path).splitlines()]
    except UnicodeDecodeError as error:
        raise BitvggError(f"{path} is not UTF-8 text; save it as UTF-8") from error
