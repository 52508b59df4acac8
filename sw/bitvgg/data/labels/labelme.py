"""LabelMe and its descendants, such as AnyLabeling: a JSON file for each photograph."""

from __future__ import annotations

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from .exports import Exports
from .marks import Entry, Mark, Marks, joined, number, pairs
from .names import class_name
from .pairing import paired
from .shapes import ellipse
from .tree import Tree

_OUTLINES = ("polygon", "mask")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
# The file holds their corners as they lie on the picture, already turned.
_BY_CORNERS = ("rectangle", "polygon", "oriented_rectangle", "rotation", "quadrilateral")
_IGNORED_REGION, _NO_OBJECT = "__ignore__", "_background_"


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list) and "imagePath" in document


def entry(path: Path, document: dict[str, Any]) -> Entry:
    try:
        width, height = (number(document.get(side) or 0, side) for side in ("imageWidth", "imageHeight"))
        shapes = [shape for shape in document["shapes"] if shape["label"] != _NO_OBJECT]
        flags = {class_name(name) for name, is_set in (document.get("flags") or {}).items() if is_set}
        marks = Marks(path, joined(map(_part, shapes)), (width, height), tags=flags - {_IGNORED_REGION, ""})
    except KeyError as error:
        marks = Marks(path, problem=f"cannot read {path}: a shape lacks its {error}")
    except (TypeError, AttributeError):
        marks = Marks(path, problem=f"cannot read {path}: its shapes or flags are not as LabelMe writes them")
    except ValueError as error:
        marks = Marks(path, problem=f"cannot read {path}: {error}")
    return Entry(str(document["imagePath"] or ""), marks)


def gather(tree: Tree, entries: dict[Path, Entry], exports: Exports) -> None:
    """A file's own name comes first: `imagePath` goes stale when both files are renamed or moved."""
    by_name = paired(tree, tree.images, list(entries), lambda file: PureWindowsPath(entries[file].name).name)
    for image, pair in by_name.items():
        exports.marks[image] = pair if pair.problem else entries[pair.source].marks
    placed, stems = {pair.source for pair in by_name.values()}, {image.stem for image in by_name}
    for path, one in entries.items():
        if path not in placed and path.stem not in stems:
            exports.add(path, [one._replace(name=one.name or f"the picture {path.stem}")])
    exports.present = bool(entries)


def _part(shape: dict[str, Any]) -> tuple[Mark, str | None]:
    if not (label := class_name("" if shape["label"] is None else str(shape["label"]))):
        raise ValueError("a shape has no label")
    kind, points, group = shape.get("shape_type") or "polygon", pairs(shape["points"]), shape.get("group_id")
    if kind in _WITHOUT_AREA:
        points = []
    elif kind == "circle" and len(points) == 4:
        radius = math.dist(points[:2], points[2:])
        points = ellipse(points[0], points[1], radius, radius)
    elif kind == "mask" and len(points) == 4:
        # Its second point is the last pixel, and not the edge after it.
        points = [*map(float, map(int, points[:2])), *(int(value) + 1.0 for value in points[2:])]
    elif kind not in _BY_CORNERS:
        raise ValueError(f"a {kind} of {len(points) // 2} points is no shape that is known")
    is_part = kind in _OUTLINES and group is not None
    return Mark(label, points, label == _IGNORED_REGION), str(group) if is_part else None
