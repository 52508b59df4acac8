"""COCO: one JSON file for many photographs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError

from .finder import Finder
from .marks import Mark, Marks, number
from .split_lists import SplitList
from .split_names import split_mentioned
from .tree import Tree, read_bytes, tidy

# COCO's own largest file has 448 MiB.
MAX_JSON_BYTES = 2**30
_TABLES = ("images", "annotations", "categories")
_USUAL_NAME = re.compile(r"instances_.*|.*annotations.*|result", re.IGNORECASE)
# COCO's and CVAT's files for other tasks, which repeat some of the boxes or have none.
_OTHER_TASK = re.compile(r"(captions|person_keypoints|panoptic|stuff|labels|image_info)_(.*)")


def read(tree: Tree, skipped: list[str]) -> tuple[dict[Path, Marks], list[SplitList]]:
    found: dict[Path, Marks] = {}
    lists, finder = [], None
    for path in tree.with_suffix(".json"):
        if (task := _OTHER_TASK.fullmatch(path.name)) and path.with_name(f"instances_{task[2]}").exists():
            tree.used.add(path)
        elif document := _document(path):
            tree.used.add(path)
            finder = finder or Finder(tree, tree.images)
            split = split_mentioned(path.stem) or tree.folder_split(path)
            members = set()
            for name, marks in _entries(path, document):
                images = finder.find(name, path, split)
                if len(images) == 1:
                    members.add(images[0])
                    _merge(found, images[0], marks)
                elif images:
                    skipped.append(f"{name} in {path} could be {images[0]} or {images[1]}")
                else:
                    skipped.append(f"{path} names {name}, which is missing")
            if split:
                lists.append(SplitList(split, tree.name(path), members))
    return found, lists


def _merge(found: dict[Path, Marks], image: Path, marks: Marks) -> None:
    earlier = found.setdefault(image, marks)
    if sorted(earlier.marks) != sorted(marks.marks):
        sources = " and ".join(map(str, dict.fromkeys([earlier.source, marks.source])))
        earlier.problem = f"it is labelled twice, and differently, in {sources}"


def _document(path: Path) -> dict[str, Any] | None:
    """None for JSON of another kind."""
    contents = read_bytes(path, MAX_JSON_BYTES)
    try:
        document = json.loads(contents)
    except (ValueError, RecursionError) as error:
        if not _USUAL_NAME.fullmatch(path.stem) and not re.search(rb'"(images|annotations)"', contents):
            return None
        if isinstance(error, UnicodeDecodeError):
            raise BitvggError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        raise BitvggError(f"{path} is not valid JSON: {error}") from error
    is_coco = isinstance(document, dict) and all(isinstance(document.get(table), list) for table in _TABLES)
    return document if is_coco else None


def _entries(path: Path, document: dict[str, Any]) -> Iterator[tuple[str, Marks]]:
    """Each image's file name and marks."""
    try:
        classes = _by_id(document["categories"], "name", "categories")
        names = _by_id(document["images"], "file_name", "images")
        marks = {
            str(image["id"]): Marks(
                path,
                size=(
                    number(image.get("width") or 0, "a width"),
                    number(image.get("height") or 0, "a height"),
                ),
            )
            for image in document["images"]
        }
        for annotation in document["annotations"]:
            image, category = str(annotation["image_id"]), str(annotation["category_id"])
            if image not in marks:
                raise ValueError(f"an annotation is for image {image}, which `images` lacks")
            if not classes.get(category):
                raise ValueError(f"an annotation has class {category}, which `categories` does not name")
            # CVAT, which alone adds attributes, sets iscrowd on any object that is drawn as a mask.
            is_crowd = annotation.get("iscrowd") in (1, "1") and "attributes" not in annotation
            try:
                marks[image].marks.append(Mark(classes[category], _points(annotation), is_crowd))
            except ValueError as error:
                marks[image].problem = f"cannot read {path}: {error}"
    except KeyError as error:
        raise BitvggError(f"cannot read {path}: an entry lacks its {error}") from error
    except (TypeError, AttributeError) as error:
        raise BitvggError(f"cannot read {path}: {', '.join(_TABLES)} must be lists of objects") from error
    except ValueError as error:
        raise BitvggError(f"cannot read {path}: {error}") from error
    return ((names[image], marks[image]) for image in marks)


def _by_id(entries: list[Any], key: str, table: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        value = "" if entry[key] is None else tidy(str(entry[key]))
        if (earlier := found.setdefault(str(entry["id"]), value)) != value:
            raise ValueError(f"`{table}` gives the id {entry['id']} to both {earlier!r} and {value!r}")
    return found


def _points(annotation: dict[str, Any]) -> list[float]:
    box, polygons = annotation.get("bbox"), annotation.get("segmentation")
    if isinstance(box, list) and len(box) == 4:
        left, top, width, height = (number(value, "a value in a bbox") for value in box)
        return [left, top, left + width, top + height]
    if not box and isinstance(polygons, list) and all(isinstance(polygon, list) for polygon in polygons):
        points = [number(value, "a value in a polygon") for polygon in polygons for value in polygon]
        if points and len(points) % 2 == 0:
            return points
    raise ValueError("an annotation has neither a bbox of four numbers nor a polygon")
