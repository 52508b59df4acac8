"""Where objects might be, found without knowing what they look like."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box

WORKING_SIDE = 320
MIN_AREA_SHARE = 0.008
FULL_AREA_SHARE = 0.15
MAX_ELONGATION = 5
# Gradients, in grey levels per pixel. An outline must rise above the noise; a picture's typical gradient
# counts as noise up to MAX_NOISE, and beyond that as texture.
MIN_CONTRAST = 1
MAX_NOISE = 3
FULL_CONTRAST = 12
OUTLINED_SHARE = 0.6
SAME_REGION_IOU = 0.75


class FoundRegion(NamedTuple):
    """`strength`, from 0 to 1, grows with the contrast, the convexity and the size of the outline."""

    box: Box
    strength: float


def find_regions(picture: Array, limit: int) -> list[FoundRegion]:
    """Up to `limit` outlined regions of an RGB picture, the strongest first. They may overlap."""
    scale = min(WORKING_SIDE / max(picture.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    small = cv2.GaussianBlur(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), (3, 3), 0)
    across, down = (np.abs(cv2.Scharr(small, cv2.CV_32F, *axis, scale=1 / 32)) for axis in ((1, 0), (0, 1)))
    gradient = np.maximum.reduce(cv2.split(across + down))
    contrast = cv2.dilate(np.minimum(gradient, FULL_CONTRAST), _disc(3))
    least = MIN_CONTRAST + 1.3 * min(float(np.median(contrast[::3, ::3])), MAX_NOISE)
    # The picture's own border is no outline.
    contrast[[0, -1]] = contrast[:, [0, -1]] = 0

    found = [
        region
        for mask in _masks(small, gradient)
        for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        if len(outline) > 30 and (region := _rate(outline, contrast, least))
    ]
    kept: list[FoundRegion] = []
    for region in sorted(found, key=lambda region: -region.strength):
        if len(kept) < limit and all(region.box.iou(other.box) < SAME_REGION_IOU for other in kept):
            kept.append(region)
    return [FoundRegion(Box.within(picture, *(edge / scale for edge in box)), rating) for box, rating in kept]


def _disc(diameter: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def _masks(small: Array, gradient: Array) -> Iterator[Array]:
    """Black and white versions of the picture, in some of which an object is one blob or one hole."""
    channels = cv2.split(small)
    whiteness, brightness = np.minimum.reduce(channels), np.maximum.reduce(channels)
    for plane, levels in ((whiteness, 12), (brightness - whiteness, 5)):
        for level in np.linspace(plane.min(), plane.max(), levels + 2)[1:-1]:
            yield (plane > level).astype(np.uint8)
    # Transparent objects have the colour of the bench, and show only by their edges.
    for level in (2, 3, 5, 8, 13, 21):
        edges = (gradient > level).astype(np.uint8)
        yield edges
        yield cv2.morphologyEx(cv2.morphologyEx(edges, cv2.MORPH_CLOSE, _disc(9)), cv2.MORPH_OPEN, _disc(11))
    # A thin shadow is all that parts two objects of one colour where they overlap.
    for depth in (2, 5):
        yield cv2.adaptiveThreshold(brightness, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 9, depth)


def _rate(outline: Array, contrast: Array, least_contrast: float) -> FoundRegion | None:
    left, top, width, height = cv2.boundingRect(outline)
    share = width * height / contrast.size
    if share < MIN_AREA_SHARE or max(width, height) > MAX_ELONGATION * min(width, height):
        return None
    hull = cv2.convexHull(outline)
    solidity = cv2.contourArea(outline) / max(cv2.contourArea(hull), 1)
    smoothness = cv2.arcLength(hull, True) / cv2.arcLength(outline, True)
    along = contrast[outline[:, 0, 1], outline[:, 0, 0]]
    if np.count_nonzero(along >= least_contrast) < OUTLINED_SHARE * len(along):
        return None
    strength = (
        float(along.mean())
        / FULL_CONTRAST
        * solidity
        * smoothness**0.5
        * min(share / FULL_AREA_SHARE, 1) ** 0.6
    )
    return FoundRegion(Box(left, top, left + width, top + height), strength)
