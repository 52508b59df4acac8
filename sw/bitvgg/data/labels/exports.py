"""Gathers what is said by files that each label many photographs, and name them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from .finder import Finder
from .marks import Entry, Marks
from .renaming import Renamed, is_renamed
from .split_lists import SplitList
from .split_names import split_mentioned
from .tree import Tree


class Exports:
    """Of one format. `present` holds even if no photograph was found."""

    def __init__(self, tree: Tree, skipped: list[str]) -> None:
        self._tree, self._skipped = tree, skipped
        self.marks: dict[Path, Marks] = {}
        self.lists: list[SplitList] = []
        self.present = False

    def add(self, path: Path, entries: Iterable[Entry]) -> None:
        self._tree.used.add(path)
        self.present = True
        usual_split = split_mentioned(path.stem) or self._tree.folder_split(path)
        lists: dict[str, SplitList] = {}
        for name, marks, own_split, within, from_label_studio in entries:
            split = own_split or usual_split
            images = self._finder.find(name, path, split)
            images = [image for image in images if within is None or within in self._tree.parts(image)]
            if from_label_studio and not images:
                images = self._under_another_name(PureWindowsPath(name).name)
            if len(images) == 1:
                self._merge(images[0], marks)
                if split:
                    lists.setdefault(split, SplitList(split, self._tree.name(path))).photos.add(images[0])
            elif images:
                self._skipped.append(f"{name} in {path} could be {images[0]} or {images[1]}")
            else:
                self._skipped.append(f"{path} names {name}, which is missing")
        self.lists += lists.values()

    def _under_another_name(self, name: str) -> list[Path]:
        """A mere namesake in another folder must not stand in."""
        return [
            image
            for image in self._renamed.find(name)
            if image.name != name and (is_renamed(name) or is_renamed(image.name))
        ]

    def _merge(self, image: Path, marks: Marks) -> None:
        earlier = self.marks.setdefault(image, marks)
        if marks.is_unlabelled:
            return
        if earlier.is_unlabelled:
            self.marks[image] = marks
        elif (sorted(earlier.marks), earlier.tags) != (sorted(marks.marks), marks.tags):
            sources = " and ".join(map(str, dict.fromkeys([earlier.source, marks.source])))
            earlier.problem = f"it is labelled twice, and differently, in {sources}"

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._tree, self._tree.images, by_stem=True)

    @cached_property
    def _renamed(self) -> Renamed:
        return Renamed(self._tree.images, lambda image: image.name)
