"""Photographs sorted into a folder for each class, above or below the folders of the splits."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from .album import Photo
from .names import class_name
from .split_names import split_named, split_of, telling_words
from .tree import Tree, by_folder, shared_steps


def read(tree: Tree, notes: list[str]) -> dict[Path, Photo]:
    """The images that lie in a class's folder."""
    folders = by_folder(tree.images)
    exceptions = _classes_named_like_splits(tree, set(folders))
    notes += [f"{folder} is taken for a class, since it lies among classes" for folder in sorted(exceptions)]
    wrappers = _wrappers([tree.parts(folder) for folder in folders])
    photos: dict[Path, Photo] = {}
    for folder, images in folders.items():
        parts = tree.parts(folder)
        above, own = (parts[:-1], parts[-1:]) if folder in exceptions else (parts, ())
        names = [*(part for part in above if not split_named(part)), *own][wrappers:]
        if names and (name := class_name(names[0])):
            photos |= {image: Photo(image, split_of(above), name) for image in images}
    return photos


def _classes_named_like_splits(tree: Tree, holders: set[Path]) -> set[Path]:
    """A `train` among vehicles, and a `valid` beside `invalid`, that hold pictures themselves."""
    children = defaultdict(set)
    for folder in tree.image_folders:
        children[folder.parent].add(folder.name.lower())
    found = set()
    for folder in holders & tree.image_folders:
        name, others = folder.name.lower(), children[folder.parent] - {folder.name.lower()}
        fits = (name == "train" and bool(others)) or (name == "valid" and "invalid" in others)
        if fits and not any(split_named(other) or not telling_words(other) for other in others):
            found.add(folder)
    # Such a class may be alone in another split.
    names = {folder.name.lower() for folder in found}
    return found | {
        folder for folder in holders if folder.name.lower() in names and tree.folder_split(folder)
    }


def _wrappers(folders: list[tuple[str, ...]]) -> int:
    """How many of the folders that every picture lies in are no class: `images`, or one around the splits."""
    named = [[part for part in parts if not split_named(part)] for parts in folders]
    shared, around_splits = named[0][: shared_steps(*named)], shared_steps(*folders)
    if not all(len(parts) > around_splits + 1 and split_named(parts[around_splits]) for parts in folders):
        around_splits = 0
    count = sum(not split_named(part) for part in folders[0][:around_splits])
    while count < len(shared) and not telling_words(shared[count]):
        count += 1
    return count
