"""The outputs that list boxes: YOLO's, with one for each anchor, and SSD's, already chosen."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bitvgg_golden.maps import Array, Shape

from ...heads import YOLOV5, YOLOV8, ImportedHead
from .candidates import Candidate

# Ultralytics' defaults. Two boxes of one class that overlap more show one object.
SAME_OBJECT_IOUS = {YOLOV5: 0.45, YOLOV8: 0.7}
MAX_YOLO_OBJECTS = 300
MAX_YOLO_CANDIDATES = 30_000


def decode_yolo(
    values: Array, head: ImportedHead, input_shape: Shape, threshold: float, least: float
) -> Iterator[Candidate]:
    """A row has a centre, a width, a height and each class's score, with YOLOv5's common factor between."""
    scores = values[:, 5:] * values[:, 4:5] if head.kind == YOLOV5 else values[:, 4:]
    confidences = scores.max(axis=1)
    found = np.flatnonzero(confidences > least)
    found = found[np.argsort(-confidences[found], kind="stable")[:MAX_YOLO_CANDIDATES]]
    numbers, boxes = scores[found].argmax(axis=1), values[found, :4].reshape(-1, 2, 2).astype(np.float64)
    boxes = boxes / input_shape[1::-1] if head.in_pixels else boxes
    low, high = boxes[:, 0] - boxes[:, 1] / 2, boxes[:, 0] + boxes[:, 1] / 2
    for index in _unsuppressed(low, high, numbers, SAME_OBJECT_IOUS[head.kind]):
        confidence = float(confidences[found[index]])
        yield Candidate(int(numbers[index]), (*low[index], *high[index]), confidence, confidence > threshold)


def decode_ssd(outputs: list[Array], head: ImportedHead, threshold: float) -> Iterator[Candidate]:
    """Of TFLite_Detection_PostProcess, which has applied the file's anchors and suppression."""
    boxes, numbers, scores, count = (outputs[place].ravel() for place in head.outputs)
    rows = slice(int(count[0]) * head.rows_per_box)
    for (top, left, bottom, right), number, score in zip(
        boxes.reshape(-1, 4)[rows].tolist(), numbers[rows].tolist(), scores[rows].tolist(), strict=True
    ):
        yield Candidate(int(number), (left, top, right, bottom), score, score >= threshold)


def _unsuppressed(low: Array, high: Array, numbers: Array, most_iou: float) -> Iterator[int]:
    """The places of the first boxes that overlap no earlier one of their class that stays."""
    areas, stays = (high - low).prod(axis=1), np.ones(len(low), bool)
    for _ in range(MAX_YOLO_OBJECTS):
        if not stays.any():
            return
        yield (best := int(stays.argmax()))
        stays[best] = False
        rivals = np.flatnonzero(stays & (numbers == numbers[best]))
        sides = np.minimum(high[rivals], high[best]) - np.maximum(low[rivals], low[best])
        shared = np.maximum(sides, 0).prod(axis=1)
        stays[rivals[shared > most_iou * (areas[rivals] + areas[best] - shared)]] = False
