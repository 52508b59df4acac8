"""How a YOLO head lies in an output, as its values for noise show: each box keeps near its own anchor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitvgg_golden.maps import Array, Shape

from ..heads import YOLOV5, YOLOV8, first_score

_STRIDES = (4, 8, 16, 32, 64)
_ANCHORS_IN_A_CELL = {YOLOV5: 3, YOLOV8: 1}
# For the output's rounding, as a share of the input's side or of a certainty.
_SLACK = 0.02
_FITTING_SHARE = 0.95
# The median centre is near a half, or near half of the input's side.
_LEAST_PIXEL_CENTRE = 4
# A trained detector's scores for noise lie below the first. No score of its lies above the second.
_QUIET, _LOUD = 0.005, 0.2


class YoloLayout(NamedTuple):
    """If it `fits_grid`, the boxes follow this family's anchors. It `has_extras` that seem no scores."""

    kind: str
    classes: int
    anchors_last: bool
    in_pixels: bool
    fits_grid: bool
    has_extras: bool


def yolo_layout(kind: str, outputs: Array, input_shape: Shape) -> YoloLayout | None:
    """The likelier reading of a batch of real `outputs`, if one has scores from 0 to 1 after each box."""
    layouts = []
    for anchors_last in (False, True):
        values = outputs.swapaxes(1, 2) if anchors_last else outputs
        classes = values.shape[2] - first_score(kind)
        if classes < 1 or not np.abs(values[..., 4:] - 0.5).max() <= 0.5 + _SLACK:
            continue
        in_pixels = bool(np.median(values[..., :2]) > _LEAST_PIXEL_CENTRE)
        boxes = values[..., :4] * (1 if in_pixels else np.tile(input_shape[1::-1], 2))
        grids = (grid for grid in _grids(kind, input_shape) if len(grid) == values.shape[1])
        fits_grid = any(_follows(kind, boxes, grid, _SLACK * max(input_shape)) for grid in grids)
        usual = np.median(values[..., 4:], axis=(0, 1))
        has_extras = bool(kind == YOLOV8 and usual.min() < _QUIET and usual.max() > _LOUD)
        layouts.append(YoloLayout(kind, classes, anchors_last, in_pixels, fits_grid, has_extras))
    return min(layouts, key=lambda layout: (not layout.fits_grid, layout.classes), default=None)


def _grids(kind: str, input_shape: Shape) -> Iterator[Array]:
    """Each anchor's x, y and stride in pixels, for every usual set of levels and order of anchors."""
    levels, count = [], _ANCHORS_IN_A_CELL[kind]
    for stride in _STRIDES:
        rows, columns = np.indices([-(-side // stride) for side in input_shape[:2]]).reshape(2, -1)
        levels.append(np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))], axis=1) * stride)
    for first in range(len(levels)):
        for last in range(first, len(levels)):
            for chosen in (levels[first : last + 1], levels[first : last + 1][::-1]):
                yield np.concatenate([np.tile(level, (count, 1)) for level in chosen])
                yield np.concatenate([level.repeat(count, axis=0) for level in chosen])


def _follows(kind: str, boxes: Array, grid: Array, slack: float) -> bool:
    """YOLOv5's centres lie within a cell of their anchors, and YOLOv8's boxes hold theirs."""
    first, second, points = boxes[..., :2], boxes[..., 2:], grid[:, :2]
    distances, reach = np.abs(first - points), grid[:, 2:] if kind == YOLOV5 else second / 2
    # Other heads of these shapes give two corners.
    are_corners = np.median(np.abs((first + second) / 2 - points)) < np.median(distances)
    return bool((distances <= reach + slack).all(axis=-1).mean() >= _FITTING_SHARE and not are_corners)
