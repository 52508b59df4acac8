"""Finds what a path in a list or a JSON file means, though it was written on another machine."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .split_names import split_named, split_of, telling_words
from .tree import Tree, folded, shared_steps


class Finder:
    """Looks among `paths`. With `by_stem`, a file also answers to its name without the suffix."""

    def __init__(self, tree: Tree, paths: Iterable[Path], by_stem: bool = False) -> None:
        self._tree = tree
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._folder_names = {folded(folder.name) for folder in tree.image_folders}
        self._batches = {telling_words(name) for name in self._folder_names if _names_a_batch(name)}
        self._splits: set[str | None] = set()
        for path in paths:
            *folders, name = map(folded, tree.parts(path))
            self._splits.add(split_of([*folders, name]))
            for last in {name, folded(path.stem) if by_stem else name}:
                for start in range(len(folders) + 1):
                    ending = (*folders[start:], last)
                    self._by_ending[ending].append(path)

    def find(self, written: str, source: Path, split: str | None) -> list[Path]:
        """The likeliest meanings of a path that the file `source` gives for `split`: one, unless in doubt."""
        steps = [folded(step) for step in posixpath.normpath(written.strip().replace("\\", "/")).split("/")]
        for start in range(len(steps)):
            ending, lost = tuple(steps[start:]), steps[:start]
            fitting = [
                path
                for path in self._by_ending.get(ending, ())
                if self._fits(path, ending, lost, source, split)
            ]
            if len(fitting) > 1:
                ranks = [self._rank(path, ending, source, split) for path in fitting]
                best = max(ranks)
                fitting = [path for path, rank in zip(fitting, ranks, strict=True) if rank == best]
            if fitting:
                return fitting
        return []

    def _fits(
        self, path: Path, ending: tuple[str, ...], lost: list[str], source: Path, split: str | None
    ) -> bool:
        """Where a file is missing, its namesake in another split or another batch must not stand in."""
        unwritten, home = self._tree.parts(path)[: -len(ending)], self._tree.parts(source.parent)
        shared = shared_steps(unwritten, home)
        detour = unwritten[shared:]
        wanted = {split_of(reversed(lost)) or split} & self._splits
        if len({split_of(detour), *wanted} - {None}) > 1:
            return False
        if not any(map(_names_a_batch, detour)):
            return True
        beside_its_own = (
            shared < len(home) and self._tree.root.joinpath(*home[: shared + 1]) in self._tree.image_folders
        )
        written_elsewhere = any(
            (_names_a_batch(folder) or folder in self._folder_names) and folder not in map(folded, unwritten)
            for folder in lost[-1:]
        )
        own_batch = telling_words(source.stem)
        named_elsewhere = own_batch in self._batches and own_batch not in map(telling_words, unwritten)
        return not (beside_its_own or written_elsewhere or named_elsewhere)

    def _rank(self, path: Path, ending: tuple[str, ...], source: Path, split: str | None) -> tuple[int, ...]:
        unwritten, home = self._tree.parts(path)[: -len(ending)], self._tree.parts(source.parent)
        said = {word for part in (*home, source.stem) for word in telling_words(part)}
        unsaid = {word for folder in unwritten for word in telling_words(folder)} - said
        in_split = split is not None and split_of(unwritten) == split
        return unwritten == home, shared_steps(unwritten, home), in_split, not unsaid


def _names_a_batch(folder: str) -> bool:
    return bool(telling_words(folder)) and not split_named(folder)
