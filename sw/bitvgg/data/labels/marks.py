"""Boxes as a label file states them, and their place on the photograph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bitvgg_golden import BitvggError

from ...pictures.boxes import Box, Labelled
from ...pictures.images import upright_size
from .album import Photo


class Mark(NamedTuple):
    """`points` are x, y, x, y…: two opposite corners in any order, or a polygon; none for a line."""

    label: str
    points: Sequence[float]
    is_crowd: bool = False


@dataclass
class Marks:
    """What `source` says of one photograph.

    Attributes:
        size: The width and height that it takes the photograph to have; zeros if it does not say.
        in_shares: Whether points are shares of the picture's sides, and not pixels.
        problem: Why the photograph cannot be used, if so.
        tags: Classes of the whole picture.
        is_unlabelled: Whether the problem is only that nobody has labelled it.
    """

    source: Path
    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] = (0, 0)
    in_shares: bool = False
    problem: str | None = None
    tags: set[str] = field(default_factory=set)
    is_unlabelled: bool = False


class Entry(NamedTuple):
    """A photograph as a label file names it.

    Attributes:
        split: The one that the entry itself gives.
        within: The name of a folder that the photograph must lie below.
    """

    name: str
    marks: Marks
    split: str | None = None
    within: str | None = None
    from_label_studio: bool = False


def number(text: Any, what: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"{what} is missing" if text is None else f"{what} is {text!r}, not a number")


def pairs(points: Any) -> list[float]:
    """From [[x, y], …]."""
    if not isinstance(points, list) or not all(isinstance(one, list) and len(one) == 2 for one in points):
        raise ValueError("a shape's points are not pairs of numbers")
    return [number(value, "a point") for point in points for value in point]


def joined(parts: Iterable[tuple[Mark, str | None]]) -> list[Mark]:
    """Outlines of one class in one group are the visible parts of one object."""
    objects: dict[object, Mark] = {}
    for place, (mark, group) in enumerate(parts):
        key = place if group is None else (mark.label, group)
        earlier = objects[key].points if key in objects else []
        objects[key] = mark._replace(points=[*earlier, *mark.points])
    return list(objects.values())


def placed(stated: Marks, image: Path, skipped: list[str]) -> Photo:
    """The photograph with its boxes. Those without an area are left out, and added to `skipped`."""
    if stated.problem:
        raise BitvggError(f"{image}: {stated.problem}")
    width, height = upright_size(image)
    if all(stated.size) and not _fits(stated, width, height):
        raise BitvggError(
            f"{image}: the boxes in {stated.source} are for {stated.size[0]:g}×{stated.size[1]:g} pixels, "
            f"but the upright image has {width}×{height}; was it rotated or resized after labelling?"
        )
    if flat := sum(not mark.points for mark in stated.marks):
        skipped.append(f"points and lines have no area, and {stated.source} has {flat:,} for {image.name}")
    across, down = (width, height) if stated.in_shares else (1, 1)
    boxes, crowds = [], []
    for label, points, is_crowd in (mark for mark in stated.marks if mark.points):
        xs, ys = [x * across for x in points[::2]], [y * down for y in points[1::2]]
        if not all(map(math.isfinite, xs + ys)):
            raise BitvggError(f"{image}: a box of {label!r} in {stated.source} has values too large to place")
        box = Box.clipped(width, height, min(xs), min(ys), max(xs), max(ys))
        if not box.area:
            skipped.append(f"one box of {label!r} in {stated.source} is empty or outside {image.name}")
        elif is_crowd:
            crowds.append(Labelled(label, box))
            skipped.append(f"one box of {label!r} in {stated.source} marks a crowd in {image.name}")
        else:
            boxes.append(Labelled(label, box))
    if stated.marks and not (boxes or crowds):
        raise BitvggError(f"{image} has no usable box, yet is no empty scene")
    return Photo(image, boxes=tuple(boxes), crowds=tuple(crowds))


def tagged(stated: Marks, image: Path, split: str | None) -> Photo:
    """The photograph with its one class, in a set that has tags and no boxes."""
    if stated.problem:
        raise BitvggError(f"{image}: {stated.problem}")
    if len(stated.tags) != 1:
        raise BitvggError(f"{image} has {len(stated.tags)} tags in {stated.source}, and a class needs one")
    return Photo(image, split, min(stated.tags))


def _fits(stated: Marks, width: int, height: int) -> bool:
    """Shares fit the picture at any scale, to within the rounding of its sides."""
    across, down = stated.size
    if stated.in_shares:
        return abs(across * height - down * width) <= max(across, down, width, height)
    return (across, down) == (width, height)
