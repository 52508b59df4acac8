"""Boxes as a label file states them, and their place on the photograph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bitvgg_golden import BitvggError

from ...pictures.boxes import Box, Labelled
from ...pictures.images import upright_size
from .album import Photo


class Mark(NamedTuple):
    """`points` are x, y, x, y…: two opposite corners in any order, or a polygon."""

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
    """

    source: Path
    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] = (0, 0)
    in_shares: bool = False
    problem: str | None = None


def number(text: Any, what: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"{what} is missing" if text is None else f"{what} is {text!r}, not a number")


def placed(stated: Marks, image: Path, skipped: list[str]) -> Photo:
    """The photograph with its boxes. Those without an area are left out, and added to `skipped`."""
    if stated.problem:
        raise BitvggError(f"{image}: {stated.problem}")
    width, height = upright_size(image)
    if all(stated.size) and stated.size != (width, height):
        raise BitvggError(
            f"{image}: the boxes in {stated.source} are for {stated.size[0]:g}×{stated.size[1]:g} pixels, "
            f"but the upright image has {width}×{height}; was it rotated or resized after labelling?"
        )
    across, down = (width, height) if stated.in_shares else (1, 1)
    boxes, crowds = [], []
    for label, points, is_crowd in stated.marks:
        xs, ys = [x * across for x in points[::2]], [y * down for y in points[1::2]]
        box = Box.clipped(width, height, min(xs), min(ys), max(xs), max(ys))
        if not box.area:
            skipped.append(f"one box of {label!r} in {stated.source} is empty or outside {image.name}")
        elif is_crowd:
            crowds.append(box)
            skipped.append(f"one box of {label!r} in {stated.source} marks a crowd in {image.name}")
        else:
            boxes.append(Labelled(label, box))
    if stated.marks and not boxes:
        raise BitvggError(f"{image} has no usable box, yet is no empty scene")
    return Photo(image, boxes=tuple(boxes), crowds=tuple(crowds))
