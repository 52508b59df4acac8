"""A picture in an imported detector's input, as that family's own tools put it there."""

from __future__ import annotations

import cv2
import numpy as np

from bitvgg_golden.maps import Array, Shape

from ..heads import YOLOS
from .boxes import Box
from .letterbox import fitting_size

# Ultralytics' border.
YOLO_GREY = 114


def place_in_input(kind: str, width: int, height: int, shape: Shape) -> Box:
    """YOLO keeps a picture's proportions, in the middle. The others stretch it."""
    if kind not in YOLOS:
        return Box(0, 0, shape[1], shape[0])
    across, down = fitting_size(width, height, shape)
    left, top = (shape[1] - across) // 2, (shape[0] - down) // 2
    return Box(left, top, left + across, top + down)


def framed(kind: str, picture: Array, shape: Shape) -> Array:
    """Of a grey or RGB picture (height, width, channels). Those tools do not smooth before they shrink."""
    place = place_in_input(kind, picture.shape[1], picture.shape[0], shape)
    size = place.right - place.left, place.bottom - place.top
    small = cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
    if (picture.shape[2], shape[2]) == (3, 1):
        small = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    pixels = np.full(shape, YOLO_GREY, np.uint8)
    place.crop(pixels)[:] = np.atleast_3d(small)
    return pixels
