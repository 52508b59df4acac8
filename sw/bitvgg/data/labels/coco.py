"""COCO: one JSON file for many photographs."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError

from .marks import Entry, Mark, Marks, number
from .names import class_name
from .shapes import turned_box
from .tree import tidy

_TABLES = ("images", "annotations", "categories")
# COCO's and CVAT's files for other tasks, which repeat some of the boxes or have none.
_OTHER_TASK = re.compile(r"(captions|person_keypoints|panoptic|stuff|labels|image_info)_(.*)")


def is_for_another_task(path: Path) -> bool:
    task = _OTHER_TASK.fullmatch(path.name)
    return task is not None and path.with_name(f"instances_{task[2]}").exists()


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and all(isinstance(document.get(table), list) for table in _TABLES)


def entries(path: Path, document: dict[str, Any]) -> list[Entry]:
    try:
        classes = by_id(document["categories"], "name", "categories", class_name)
        names = by_id(document["images"], "file_name", "images", tidy)
        marks = {
            _id(image["id"]): Marks(
                path,
                size=(
                    number(image.get("width") or 0, "a width"),
                    number(image.get("height") or 0, "a height"),
                ),
            )
            for image in document["images"]
        }
        for annotation in document["annotations"]:
            image, category = _id(annotation["image_id"]), _id(annotation["category_id"])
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
    info = document.get("info")
    from_label_studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    return [Entry(names[image], marks[image], from_label_studio=from_label_studio) for image in marks]


def by_id(rows: list[Any], key: str, table: str, spelled: Callable[[str], str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in rows:
        value = "" if entry[key] is None else spelled(str(entry[key]))
        if (earlier := found.setdefault(_id(entry["id"]), value)) != value:
            raise ValueError(f"`{table}` gives the id {entry['id']} to both {earlier!r} and {value!r}")
    return found


def _id(value: Any) -> str:
    """A table that went through pandas has 2.0 for 2."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _points(annotation: dict[str, Any]) -> list[float]:
    box, outline = annotation.get("bbox"), annotation.get("segmentation")
    # Tools differ in the unit of such an angle, and in the point that the box turns about.
    has_unknown_angle = (isinstance(box, list) and len(box) == 5) or any(
        number(annotation.get(key) or 0, "an angle") for key in ("rotation", "angle")
    )
    if isinstance(box, list) and len(box) == 4 and not has_unknown_angle:
        left, top, width, height = (number(value, "a value in a bbox") for value in box)
        # CVAT states a box as it was before it was turned. With an outline, the box is the outline's.
        attributes = annotation.get("attributes")
        degrees = attributes.get("rotation") if isinstance(attributes, dict) and not outline else None
        return turned_box((left, top, left + width, top + height), number(degrees or 0, "a rotation"))
    is_polygons = isinstance(outline, list) and all(isinstance(polygon, list) for polygon in outline)
    if (has_unknown_angle or not box) and outline and is_polygons:
        points = [number(value, "a value in a polygon") for polygon in outline for value in polygon]
        if points and len(points) % 2 == 0:
            return points
    if has_unknown_angle:
        raise ValueError(
            "a bbox has an angle, which tools measure differently; give its corners as a polygon"
        )
    raise ValueError("an annotation has neither a bbox of four numbers nor a polygon")
