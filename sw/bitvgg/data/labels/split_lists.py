"""Files that say which photographs form a split: VOC's ImageSets, Darknet's lists and data.yaml."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from .class_lists import ClassList
from .finder import Finder
from .split_names import split_mentioned, split_named, split_of
from .tree import Tree, read_lines

_DARKNET_SETTING = re.compile(r"\s*(train|valid|test)\s*=\s*([^#]*[^#\s])")
# Lists for classification put a class's number after each name.
_TRAILING_NUMBER = re.compile(r"\s+-?\d+$")


@dataclass
class SplitList:
    """`origin` is how to tell a user where the split came from.

    Attributes:
        scope: If set, the list is meant to be complete for the photographs below this folder.
        lost: Whether it names photographs, of which none is there.
    """

    split: str
    origin: str
    photos: set[Path] = field(default_factory=set)
    scope: Path | None = None
    lost: bool = False


class ListReader:
    """Reads the lists in `tree`, and adds to `notes` what they name in vain."""

    def __init__(self, tree: Tree, labelled: Collection[Path], notes: list[str]) -> None:
        self._tree, self._labelled, self._notes = tree, labelled, notes

    def from_yaml(self, class_lists: Sequence[ClassList]) -> Iterator[SplitList]:
        for one in class_lists:
            for key, entries in one.settings.items():
                if key.lower() not in ("train", "val", "valid", "validation", "test"):
                    continue
                for entry in entries if isinstance(entries, list) else [entries]:
                    if not isinstance(entry, str):
                        raise BitvggError(f"{one.path}: `{key}` must be a path or a list of paths")
                    yield self._named_by(one.path, key, entry, str(one.settings.get("path", ".")))

    def from_darknet(self) -> Iterator[SplitList]:
        for path in self._tree.with_suffix(".data"):
            if path.with_suffix(".names").exists() or path.name.lower() == "obj.data":
                self._tree.used.add(path)
                for setting in filter(None, map(_DARKNET_SETTING.match, read_lines(path))):
                    yield self._named_by(path, setting[1], setting[2], ".")

    def by_name(self) -> Iterator[SplitList]:
        """The lists that nothing else has named."""
        for path in [path for path in self._tree.with_suffix(".txt") if path not in self._tree.used]:
            folders = [folder.lower() for folder in self._tree.parts(path)[:-1]]
            if "imagesets" in folders:
                self._tree.used.add(path)
                place = folders.index("imagesets")
                # The other folders are for other tasks.
                split = split_mentioned(path.stem) if folders[place + 1 :] in ([], ["main"]) else None
                if split and not _is_for_one_class(path) and not self._is_superseded(path):
                    yield self._read(path, split, path.parents[len(folders) - place])
            elif (split := split_named(path.stem)) and not self._is_superseded(path):
                found = self._read(path, split, path.parent)
                if found.photos:
                    yield found

    def _is_superseded(self, path: Path) -> bool:
        """Whether this is a trainval.txt with its two parts beside it."""
        parts = [path.with_name(path.name.lower().replace("trainval", part)) for part in ("train", "val")]
        if superseded := "trainval" in path.name.lower() and all(part.exists() for part in parts):
            self._tree.used.add(path)
        return superseded

    def _named_by(self, source: Path, key: str, entry: str, base: str) -> SplitList:
        """The split that a setting gives as a folder or as a list."""
        split, origin = split_named(key) or key, f"`{key}` in {self._tree.name(source)}"
        is_list = entry.lower().endswith(".txt")
        finder = Finder(self._tree, self._tree.with_suffix(".txt") if is_list else self._tree.image_folders)
        found = finder.find(f"{base}/{entry}", source, split)
        # Where train/images is missing, some other `images` is not it.
        meant = split_of(re.split(r"[\\/]", entry)[-2:])
        found = [path for path in found if is_list or meant in (None, split_of(self._tree.parts(path)))]
        if len(found) > 1:
            raise BitvggError(f"{entry} in {source} could be {found[0]} or {found[1]}")
        if found and is_list:
            return self._read(found[0], split, source.parent)
        if not found and entry.strip("./\\"):
            self._notes.append(f"{origin} is {entry}, which is missing or has no photographs")
            return SplitList(split, origin, lost=True)
        folder = found[0] if found else source.parent
        members = {image for image in self._tree.images if image.parts[: len(folder.parts)] == folder.parts}
        return SplitList(split, origin, members, source.parent)

    def _read(self, path: Path, split: str, scope: Path) -> SplitList:
        self._tree.used.add(path)
        found, missing = SplitList(split, self._tree.name(path), scope=scope), []
        for line in filter(str.strip, read_lines(path)):
            images = self._images.find(line, path, split)
            images = images or self._images.find(_TRAILING_NUMBER.sub("", line.strip()), path, split)
            if len(images) > 1:
                images = [image for image in images if image in self._labelled] or images[:1]
            if len(images) > 1:
                raise BitvggError(f"{line.strip()} in {path} could be {images[0]} or {images[1]}")
            found.photos.update(images)
            if not images:
                missing.append(line.strip())
        if missing:
            some = counted(len(missing), "missing photograph")
            self._notes.append(f"{path} names {some}, such as {missing[0]}")
        found.lost = bool(missing) and not found.photos
        return found

    @cached_property
    def _images(self) -> Finder:
        return Finder(self._tree, self._tree.images, by_stem=True)


def _is_for_one_class(path: Path) -> bool:
    """Such as VOC's aeroplane_val.txt, or its train_val.txt, which is about trains."""
    lines = filter(str.strip, read_lines(path))
    return "_" in path.stem and all(line.split()[-1] in ("1", "0", "-1") for line in lines)
