"""Turned shapes, as points whose bounding box is the shape's. Angles are clockwise on the screen."""

from __future__ import annotations

import math
from collections.abc import Sequence


def turned_box(edges: Sequence[float], degrees: float, about_corner: bool = False) -> list[float]:
    """The corners of left, top, right, bottom, turned about the centre or about the top left corner."""
    left, top, right, bottom = edges
    if not degrees:
        return list(edges)
    x, y = (left, top) if about_corner else ((left + right) / 2, (top + bottom) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [
        value
        for across in (left - x, right - x)
        for down in (top - y, bottom - y)
        for value in (x + across * cos - down * sin, y + across * sin + down * cos)
    ]


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> list[float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across, down = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return [x - across, y - down, x + across, y + down]
