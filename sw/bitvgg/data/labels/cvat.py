"""CVAT's own XML, for images or for video: one file for many photographs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from bitvgg_golden import BitvggError

from .documents import MAX_EXPORT_BYTES, parsed_xml, root_tag
from .marks import Entry, Mark, Marks, joined, number
from .names import class_name
from .shapes import ellipse, turned_box
from .split_names import split_named
from .tree import Tree

_OUTLINES = ("polygon", "mask")
_CUBOID = [f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"]


def read(tree: Tree) -> Iterator[tuple[Path, list[Entry]]]:
    folders = {folder.name for folder in tree.image_folders}
    for path in tree.with_suffix(".xml"):
        if (root_tag(path) or path.stem.lower()) != "annotations":
            continue
        root = parsed_xml(path, MAX_EXPORT_BYTES)
        # Other tools have an <annotations> too.
        if root.find("version") is not None or root.find("image[@name]") is not None:
            yield path, [*_images(path, root, folders), *_frames(path, root)]


def _images(path: Path, root: Element, folders: set[str]) -> Iterator[Entry]:
    images, usual_subset = root.findall("image"), _subset(root)
    # A project keeps each subset's photographs in a folder, and they may share their names.
    in_folders = not folders.isdisjoint(image.get("subset", "") for image in images)
    for image in images:
        if not (name := image.get("name")):
            raise BitvggError(f"cannot read {path}: an image has no name")
        subset = image.get("subset") or usual_subset
        shapes = [(shape.get("label"), shape) for shape in image]
        marks = _marks(path, image.get("width"), image.get("height"), shapes)
        within = subset if in_folders and subset else None
        yield Entry(f"{within}/{name}" if within else name, marks, split_named(subset), within)


def _frames(path: Path, root: Element) -> Iterator[Entry]:
    """A track has a shape for every frame, the interpolated ones too."""
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise BitvggError(
            f"{path} has the tracks of several tasks, and does not name their frames' files; "
            "export it as CVAT for images"
        )
    frames: dict[str, list[tuple[str | None, Element]]] = {}
    for track in tracks:
        for shape in track:
            shapes = frames.setdefault(shape.get("frame", ""), [])
            if shape.get("outside") != "1":
                shapes.append((track.get("label"), shape))
    width, height = (root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    split = split_named(_subset(root))
    for frame, shapes in frames.items():
        yield Entry(f"frame_{frame:0>6}", _marks(path, width, height, shapes), split)


def _subset(root: Element) -> str:
    return (root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or "").strip()


def _marks(
    path: Path, width: str | None, height: str | None, shapes: Iterable[tuple[str | None, Element]]
) -> Marks:
    try:
        found = Marks(path, size=(number(width or 0, "a width"), number(height or 0, "a height")))
        parts = []
        for text, shape in shapes:
            if not (label := class_name(text or "")):
                raise ValueError(f"a {shape.tag} has no label")
            if shape.tag == "tag":
                found.tags.add(label)
            else:
                group = shape.get("group_id") if shape.tag in _OUTLINES else None
                parts.append((Mark(label, _points(shape)), None if group == "0" else group))
    except ValueError as error:
        return Marks(path, problem=f"cannot read {path}: {error}")
    found.marks = joined(parts)
    return found


def _points(shape: Element) -> list[float]:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name), f"a {shape.tag}'s {name}") for name in names]

    degrees = number(shape.get("rotation") or 0, "a rotation")
    match shape.tag:
        case "box":
            return turned_box(values("xtl", "ytl", "xbr", "ybr"), degrees)
        case "ellipse":
            x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
            return ellipse(x, y, radius_x, radius_y, degrees)
        case "polygon":
            return _listed_points(shape)
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return [left, top, left + width, top + height]
        case "cuboid":
            return values(*_CUBOID)
        case "skeleton":
            joints = [joint for joint in shape.iterfind("points") if joint.get("outside") != "1"]
            return [value for joint in joints for value in _listed_points(joint)]
        case "points" | "polyline":
            return []
    raise ValueError(f"<{shape.tag}> is no shape that is known")


def _listed_points(shape: Element) -> list[float]:
    pairs = [pair.split(",") for pair in shape.get("points", "").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"the points of a {shape.tag} are not `x,y;x,y…`")
    return [number(value, "a point") for pair in pairs for value in pair]
