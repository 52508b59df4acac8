"""Pascal VOC: an XML file for each photograph."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_golden.maps import Array

from ...pictures.boxes import Labelled
from .marks import Mark, Marks, number
from .pairing import paired
from .tree import Tree, read_bytes, tidy

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(tree: Tree, images: Sequence[Path]) -> dict[Path, Marks]:
    files = [path for path in tree.with_suffix(".xml") if not _is_other_xml(path)]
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


def _parsed(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except (ValueError, LookupError, ElementTree.ParseError) as error:
        raise BitvggError(
            f"{path} is not well-formed XML in UTF-8 or a declared encoding: {error}"
        ) from error


def _is_other_xml(path: Path) -> bool:
    """Such as a camera's notes on a photograph. A broken file may still have been VOC."""
    try:
        return _parsed(path).tag.rpartition("}")[2] != "annotation"
    except BitvggError:
        return False


def _stated_name(path: Path) -> str:
    try:
        return (_parsed(path).findtext("{*}filename") or "").replace("\\", "/").rpartition("/")[2]
    except BitvggError:
        return ""


def _marks(path: Path) -> Marks:
    try:
        root = _parsed(path)
        width, height = (
            number(root.findtext(f"{{*}}size/{{*}}{side}") or 0, side) for side in ("width", "height")
        )
        # Not `iter`: a person's head and hands are parts, and no objects of their own.
        return Marks(path, [_mark(element) for element in root.findall("{*}object")], (width, height))
    except BitvggError as error:
        return Marks(path, problem=str(error))
    except ValueError as error:
        return Marks(path, problem=f"cannot read {path}: {error}")


def _mark(element: ElementTree.Element) -> Mark:
    if not (label := tidy(element.findtext("{*}name") or "")):
        raise ValueError("an object has no name")
    return Mark(label, [number(element.findtext(f"{{*}}bndbox/{{*}}{edge}"), edge) for edge in _EDGES])
