"""Pascal VOC: an XML file for each photograph. roLabelImg and the LabelMe web tool write its kin."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_golden.maps import Array

from ...pictures.boxes import Labelled
from .documents import parsed_xml, root_tag
from .marks import Mark, Marks, number
from .names import class_name
from .pairing import paired
from .shapes import turned_box
from .tree import Tree

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SIDES = (("width", "ncols"), ("height", "nrows"))
_CORNERS = [
    f"{axis}_{side}_{end}" for side in ("left", "right") for end in ("top", "bottom") for axis in "xy"
]


def read(tree: Tree, images: Sequence[Path]) -> dict[Path, Marks]:
    # Other XML may be a camera's notes on a photograph. A broken file may still have been VOC.
    files = [path for path in tree.with_suffix(".xml") if root_tag(path) in ("annotation", None)]
    pairs = paired(tree, images, files, _stated_name)
    return {image: pair if pair.problem else _marks(pair.source) for image, pair in pairs.items()}


def write_voc(path: Path, picture: Array, objects: Sequence[Labelled]) -> None:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    root = ElementTree.Element("annotation")
    add(ElementTree.SubElement(root, "size"), width=picture.shape[1], height=picture.shape[0], depth=3)
    for label, box in objects:
        element = ElementTree.SubElement(root, "object")
        add(element, name=label)
        add(ElementTree.SubElement(element, "bndbox"), **dict(zip(_EDGES, box, strict=True)))
    with atomic_write(path) as file:
        file.write(ElementTree.tostring(root, "utf-8"))


def _stated_name(path: Path) -> str:
    try:
        return (parsed_xml(path).findtext("{*}filename") or "").replace("\\", "/").rpartition("/")[2]
    except BitvggError:
        return ""


def _marks(path: Path) -> Marks:
    try:
        root = parsed_xml(path)
        width, height = (number(_side(root, *names) or 0, names[0]) for names in _SIDES)
        # Not `iter`: a person's head and hands are parts, and no objects of their own.
        objects = [
            one for one in root.findall("{*}object") if (one.findtext("{*}deleted") or "").strip() != "1"
        ]
        return Marks(path, list(map(_mark, objects)), (width, height))
    except BitvggError as error:
        return Marks(path, problem=str(error))
    except ValueError as error:
        return Marks(path, problem=f"cannot read {path}: {error}")


def _side(root: ElementTree.Element, in_voc: str, in_labelme: str) -> str | None:
    return root.findtext(f"{{*}}size/{{*}}{in_voc}") or root.findtext(f"{{*}}imagesize/{{*}}{in_labelme}")


def _mark(element: ElementTree.Element) -> Mark:
    if not (label := class_name(element.findtext("{*}name") or "")):
        raise ValueError("an object has no name")
    return Mark(label, _points(element))


def _points(element: ElementTree.Element) -> list[float]:
    def values(parent: str, names: Sequence[str]) -> list[float]:
        return [number(element.findtext(f"{{*}}{parent}/{{*}}{name}"), name) for name in names]

    if element.find("{*}robndbox/{*}x_left_top") is not None:
        return values("robndbox", _CORNERS)
    if element.find("{*}robndbox") is not None:
        x, y, width, height, radians = values("robndbox", ("cx", "cy", "w", "h", "angle"))
        edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return turned_box(edges, math.degrees(radians % math.tau))
    if corners := element.findall("{*}polygon/{*}pt"):
        points = [number(corner.findtext(f"{{*}}{axis}"), axis) for corner in corners for axis in "xy"]
        if element.findtext("{*}type") != "bounding_box":
            return points
        xs, ys = points[::2], points[1::2]
        return turned_box((min(xs), min(ys), max(xs), max(ys)), _rotation(element))
    return turned_box(values("bndbox", _EDGES), _rotation(element))


def _rotation(element: ElementTree.Element) -> float:
    """CVAT's, in degrees about the centre: an element in VOC, and in LabelMe a part of a text."""
    for attribute in element.iterfind("{*}attributes/{*}attribute"):
        if (attribute.findtext("{*}name") or "").strip() == "rotation":
            return number(attribute.findtext("{*}value") or 0, "a rotation")
    stated = re.search(r"(?:^|,)\s*rotation=([^,]+)", element.findtext("{*}attributes") or "")
    return number(stated[1], "a rotation") if stated else 0
