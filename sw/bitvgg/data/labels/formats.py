"""Hands each label file to the reader of its format."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bitvgg_golden import BitvggError

from ...progress import progress_bar
from . import coco, cvat, label_studio, labelme, voc, yolo
from .album import Album
from .class_lists import ClassList, read_class_lists
from .documents import MAX_EXPORT_BYTES, parsed_json
from .exports import Exports
from .marks import Entry, Marks
from .split_lists import SplitList
from .tree import Tree, read_bytes

# The tools' own formats come first: what is converted from them loses angles and skipped tasks.
FORMATS = ("CVAT", "Label Studio", "LabelMe", "COCO", "Pascal VOC", "YOLO")
_EXPORT_NAME = re.compile(r"instances_.*|.*annotations.*|result|project-\d+-at-.*", re.IGNORECASE)
_EXPORT_KEY = re.compile(rb'"(images|annotations|annotation_id)"')


class Stated(NamedTuple):
    marks: dict[Path, Marks]
    lists: list[SplitList]
    class_lists: list[ClassList]


def read_labels(tree: Tree, album: Album) -> Stated:
    """Sets the album's layouts. Where a photograph is labelled in several formats, the first counts."""
    exports = {name: Exports(tree, album.skipped) for name in FORMATS[:4]}
    for path, entries in cvat.read(tree):
        exports["CVAT"].add(path, entries)
    _read_json(tree, album, exports)
    marks: dict[Path, Marks] = {}
    for one in exports.values():
        marks = one.marks | marks
    from_voc = voc.read(tree, [image for image in tree.images if image not in marks])
    marks |= from_voc
    from_yolo, class_lists = yolo.read(tree, [image for image in tree.images if image not in marks])
    if marks and not from_yolo:
        # A set that was converted to YOLO keeps its splits in the YAML file. No class depends on that file.
        with suppress(BitvggError):
            class_lists = read_class_lists(tree)
    found = [*(one.present for one in exports.values()), bool(from_voc), bool(from_yolo)]
    album.layouts = [name for name, present in zip(FORMATS, found, strict=True) if present]
    return Stated(marks | from_yolo, [each for one in exports.values() for each in one.lists], class_lists)


def _read_json(tree: Tree, album: Album, exports: dict[str, Exports]) -> None:
    from_labelme: dict[Path, Entry] = {}
    for path in progress_bar(tree.with_suffix(".json"), "reading JSON", unit="file", delay=2, leave=False):
        if coco.is_for_another_task(path):
            tree.used.add(path)
            continue
        contents = read_bytes(path, MAX_EXPORT_BYTES)
        try:
            document = parsed_json(path, contents)
        except BitvggError as error:
            if b'"shapes"' in contents:
                from_labelme[path] = Entry("", Marks(path, problem=str(error)))
            elif _EXPORT_NAME.fullmatch(path.stem) or _EXPORT_KEY.search(contents):
                raise
            continue
        if coco.is_coco(document):
            exports["COCO"].add(path, coco.entries(path, document))
        elif label_studio.is_export(document):
            exports["Label Studio"].add(
                path, label_studio.entries(path, document, album.skipped, album.notes)
            )
        elif labelme.is_labelme(document):
            from_labelme[path] = labelme.entry(path, document)
    labelme.gather(tree, from_labelme, exports["LabelMe"])
