"""Recognises a folder's layout, and gathers its photographs, labels and splits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from ...pictures.boxes import Labelled
from ...progress import progress_bar
from . import class_folders, given_splits
from .album import Album, Photo
from .formats import FORMATS, read_labels
from .marks import Marks, placed, tagged
from .names import name_key
from .split_lists import ListReader, SplitList
from .tree import Tree, by_folder
from .unread import refuse_unread

CLASS_FOLDERS = "folders by class"
_IN_NO_CLASS = "has no annotation, and lies in no class's folder (a folder named for a split is none)"
# What the tools write beside the labels.
_PAPERWORK = re.compile(r"(readme|licen[cs]e)\b.*|labelmap\.txt|notes\.json|.*\.cache", re.IGNORECASE)


def find_photos(folder: Path, *, by_class: bool = False) -> Album:
    """The labelled photographs below `folder`, in the splits that it gives. A photo may be in none.

    With `by_class`, folders name the classes even where there are boxes.
    """
    tree, album = Tree(folder), Album()
    if not tree.images:
        raise BitvggError(f"{folder} holds no images")
    marks, lists, class_lists = ({}, [], []) if by_class else read_labels(tree, album)
    # A COCO file whose photographs are all missing does not make `images` a class.
    sorted_photos = {} if album.layouts else class_folders.read(tree, album.notes)
    if not (by_class or album.layouts):
        refuse_unread(tree, sorted_photos)
    by_tags = any(one.tags for one in marks.values()) and not any(one.marks for one in marks.values())
    tree.used.update(stated.source for stated in marks.values())

    reader = ListReader(tree, marks or sorted_photos, album.notes)
    from_yaml = list(reader.from_yaml(class_lists))
    lists += [*from_yaml, *reader.from_darknet(), *reader.by_name()]
    if "YOLO" in album.layouts:
        marks |= _empty_scenes(from_yaml, marks, album.notes)
    album.skipped += _unused(tree, marks)

    for image in progress_bar(tree.images, "reading labels", unit="photo", delay=2, leave=False):
        try:
            if image in marks and by_tags:
                album.photos.append(tagged(marks[image], image, tree.folder_split(image)))
            elif image in marks:
                album.photos.append(placed(marks[image], image, album.skipped))
            elif image in sorted_photos:
                album.photos.append(sorted_photos[image])
            else:
                album.skipped.append(f"{image} {'has no annotation' if album.layouts else _IN_NO_CLASS}")
        except BitvggError as error:
            album.skipped.append(str(error))
    album.layouts = album.layouts or [CLASS_FOLDERS]
    given_splits.apply(album, tree, lists, {image: stated.source for image, stated in marks.items()})
    album.photos = _spelled_alike(album.photos)
    if not album.class_names:
        # That photographs have no annotation follows from the other causes.
        causes = [line for line in album.skipped if not line.endswith("has no annotation")] or album.skipped
        reason = f": {causes[-1]}" if causes else ""
        raise BitvggError(
            f"{folder} has no labelled photograph (by class folder, {', '.join(FORMATS)}){reason}"
        )
    return album


def _empty_scenes(
    from_yaml: Sequence[SplitList], marks: dict[Path, Marks], notes: list[str]
) -> dict[Path, Marks]:
    """Ultralytics writes no label file for a photograph without objects."""
    labelled_folders = {image.parent for image in marks}
    empty = sorted(
        {
            image
            for one in from_yaml
            for image in one.photos
            if image not in marks and image.parent in labelled_folders
        }
    )
    if empty:
        have = "has" if len(empty) == 1 else "have"
        notes.append(
            f"{counted(len(empty), 'photograph')}, such as {empty[0]}, {have} no label file; "
            "as in Ultralytics, that is a scene without an object"
        )
    return {image: Marks(image) for image in empty}


def _unused(tree: Tree, labelled: Iterable[Path]) -> list[str]:
    stems = {image.stem for image in labelled}
    rest = set(tree.files) - tree.used - tree.masks - set(tree.images)
    rest = {path for path in rest if not _PAPERWORK.fullmatch(path.name)}
    # A second form of the same labels would give a line for every photograph.
    twins = by_folder(sorted(path for path in rest if path.stem in stems))
    return [
        *(
            f"{folder} holds masks, not photographs"
            for folder in sorted({mask.parent for mask in tree.masks})
        ),
        *(
            f"{counted(len(files), 'file')} such as {files[0]}: their photographs are labelled by other files"
            for files in twins.values()
        ),
        *(
            f"{path} is neither an image nor an image's annotation"
            for path in sorted(rest)
            if path.stem not in stems
        ),
    ]


def _spelled_alike(photos: Iterable[Photo]) -> list[Photo]:
    """Names that differ only in letter case, or in what cannot be seen, are one class."""
    spellings: dict[str, str] = {}

    def usual(label: str) -> str:
        return spellings.setdefault(name_key(label), label)

    return [
        replace(
            photo,
            folder_class=photo.folder_class and usual(photo.folder_class),
            boxes=tuple(Labelled(usual(label), box) for label, box in photo.boxes),
            crowds=tuple(Labelled(usual(label), box) for label, box in photo.crowds),
        )
        for photo in photos
    ]
