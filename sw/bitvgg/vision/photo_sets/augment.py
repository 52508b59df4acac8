"""Many views of one object from one photograph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from ..rendering.scenery import circle, turned

# Views are larger than the network's input, so that blur and noise shrink as a camera's do.
OVERSAMPLING = 1.5
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
# The object's outline is unknown. One between its box and the ellipse inside it is a fair guess.
_OUTLINE = np.sign(circle(32)) * np.abs(circle(32)) ** 0.7


@dataclass(frozen=True)
class ViewChanges:
    """`rotate` is in degrees either way. A third of the views stand back by up to `zoom_out` times."""

    flip: bool = True
    rotate: float = 15
    zoom_out: float = 1


def views(
    picture: Array, box: Box, count: int, side: int, settings: ViewChanges, rng: Generator
) -> Iterator[Array]:
    """`count` randomly changed crops around `box`, for an input whose longer side is `side`."""
    side = round(side * OVERSAMPLING)
    corners = np.reshape(box, (2, 2)).astype(float)
    # Warping does not average, so shrink first.
    while np.ptp(corners, axis=0).min() > 1.5 * side:
        picture, corners = cv2.pyrDown(picture), corners / 2
    target = ((_CORNERS + 1) * side / 2).astype(np.float32)
    for _ in range(count):
        source = _window(np.ptp(corners, axis=0) / 2, settings, rng) + corners.mean(0)
        warp = cv2.getPerspectiveTransform(source.astype(np.float32), target)
        view = cv2.warpPerspective(picture, warp, (side, side), borderMode=cv2.BORDER_REPLICATE)
        yield _degraded(_recoloured(view, rng), rng)


def _window(half_size: Array, settings: ViewChanges, rng: Generator) -> Array:
    """Four corners around the origin: a rotated, scaled, cropped, warped and flipped box."""
    angle = np.radians(rng.uniform(-settings.rotate, settings.rotate))
    reach = np.abs(turned(_OUTLINE * half_size, angle)).max(0)
    zoom = settings.zoom_out ** rng.uniform(0.3, 1, 2) if rng.random() < 1 / 3 else np.ones(2)
    shift = (zoom - 1) * rng.uniform(-1, 1, 2) + rng.normal(0, 0.05, 2)
    corners = _CORNERS * zoom * rng.uniform(0.88, 1.08, 2) + shift + rng.normal(0, 0.04, (4, 2))
    if settings.flip and rng.random() < 0.5:
        corners = corners[[1, 0, 3, 2]]
    return turned(corners * reach, -angle)


def _recoloured(view: Array, rng: Generator) -> Array:
    """Another saturation, white balance, contrast and brightness."""
    saturation, contrast = rng.uniform(0.6, 1.3), np.exp(rng.uniform(-0.5, 0.4))
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * rng.normal(1, 0.06, (3, 1))
    offset = np.mean(cv2.mean(view)[:3]) * (rng.uniform(0.7, 1.15) - contrast)
    return cv2.transform(view, np.column_stack([mix, np.full(3, offset)]))


def _degraded(view: Array, rng: Generator) -> Array:
    if rng.random() < 0.3:
        view = cv2.GaussianBlur(view, (5, 5), rng.uniform(0.4, 1.3))
    if rng.random() < 0.3:
        reach = rng.integers(2, 16)
        view = cv2.add(view, rng.integers(-reach, reach + 1, view.shape, np.int8), dtype=cv2.CV_8U)
    return view
