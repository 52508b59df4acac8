"""Puts each photograph in the split that its owner chose: by a list, or else by its folder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from .album import Album
from .split_lists import SplitList
from .split_names import SPLITS, split_folder, split_named
from .tree import Tree


def apply(album: Album, tree: Tree, lists: Sequence[SplitList], label_files: Mapping[Path, Path]) -> None:
    listed = _listed(lists, album.notes)
    complete = {one.scope for one in lists if one.split == "train" and one.scope and one.photos}
    origins: dict[str, dict[str, None]] = defaultdict(dict)
    photos, unplaced = [], []
    for photo in album.photos:
        folders = [*tree.parts(photo.path)[:-1], *tree.parts(label_files.get(photo.path, tree.root))[:-1]]
        folder = split_folder(folders) if photo.split or not photo.folder_class else None
        split, origin = split_named(folder or ""), f"the folder {folder}"
        if photo.path in listed:
            split, origin = listed[photo.path].split, listed[photo.path].origin
        elif split is None:
            unplaced.append(photo.path)
        if (
            photo.path not in listed
            and split in (None, "train")
            and not complete.isdisjoint(photo.path.parents)
        ):
            album.skipped.append(f"{photo.path} is in no split's list")
            continue
        photos.append(replace(photo, split=split))
        if split:
            origins[split][origin] = None
    for one in lists:
        if one.lost and unplaced and one.split not in origins:
            raise BitvggError(
                f"{one.origin} leads to no photograph in {tree.root}, while some, such as {unplaced[0]}, "
                "are in no split; correct or remove it"
            )
    album.photos = photos
    album.split_origins = {split: ", ".join(origins[split]) for split in SPLITS if split in origins}


def _listed(lists: Sequence[SplitList], notes: list[str]) -> dict[Path, SplitList]:
    """A photograph in two splits is held out. A split that only repeats an earlier one is none."""
    listed: dict[Path, SplitList] = {}
    earlier: list[set[Path]] = []
    for split in SPLITS:
        own = [one for one in lists if one.split == split]
        members = {photo for one in own for photo in one.photos}
        if members and members in earlier:
            notes.append(
                f"{own[0].origin} only repeats the {listed[min(members)].split} split, and is ignored"
            )
            continue
        if shared := [
            photo for photo in members if photo in listed and "trainval" not in listed[photo].origin
        ]:
            other = listed[min(shared)]
            are, go = ("is", "goes") if len(shared) == 1 else ("are", "go")
            some = counted(len(shared), "photograph")
            notes.append(f"{some} of {other.origin} {are} also listed for {split}, and {go} there")
        listed |= {photo: one for one in reversed(own) for photo in one.photos}
        earlier.append(members)
    return listed
