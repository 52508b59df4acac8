"""What a detector's output means, and how it becomes boxes.

`Model.preprocessing` holds `{"detector": {"version": 1, "classes": [...], "threshold": 0.4}}`. The picture
keeps its proportions and fits the input's upper left. The rest is grey (128).

The output is one map, whose integers times `score_scale` are the values below. Each of its pixels speaks for
2×2 cells of the input, row by row, and a cell has these channels:

    0      the logit of an object's centre lying in the cell
    1, 2   that centre's offset from the cell's, right and down, in quarters of the box's width and height
    3, 4   the natural logarithms of the width and the height, in units of 6 cells
    5...   a logit for each class

A cell whose channel 0 no neighbour beats is an object. Its confidence is that channel's sigmoid times the
best class's softmax. Of two boxes that overlap too much, the surer stays, whatever their classes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...model_kinds import DETECTOR, IMPORTED_DETECTOR_VERSION, is_imported_detector
from ...pictures.boxes import Box, Detection

VERSION = 1
CELLS_ACROSS = 2
PRESENCE, OFFSET, SIZE, CLASSES = 0, slice(1, 3), slice(3, 5), slice(5, None)
# A side is USUAL_CELLS · e^size cells long, and the centre lies offset · OFFSET_SHARE sides from the cell's.
USUAL_CELLS = 6
OFFSET_SHARE = 0.25
# Two boxes that overlap more than this show one object.
SAME_OBJECT_IOU = 0.5
# A neighbouring cell has a vote if each edge of its box is within this share of a side from the peak's.
AGREEING_SHARE = 0.3
MAX_OBJECTS = 300
# Columns, then rows. The peak itself comes first.
_NEIGHBOURS = np.array([(column, row) for row in (0, -1, 1) for column in (0, -1, 1)]).T[..., None]
# Confidences are compared once they are rounded.
_ROUNDING = 1e-4
_MAX_LOG_SIZE = 8
_TINY = 1e-9


@dataclass(frozen=True)
class Head:
    """What a detector keeps beside its layers. `threshold` is the least confidence, by default."""

    classes: tuple[str, ...]
    threshold: float

    @classmethod
    def of(cls, model: Model) -> Head:
        stored = model.preprocessing.get(DETECTOR)
        require(isinstance(stored, dict), "this model is no detector")
        require(not is_imported_detector(model), "this detector was imported, not trained by bitvgg")
        assert stored is not None
        version, classes, threshold = (stored.get(key) for key in ("version", "classes", "threshold"))
        if version != VERSION:
            known = f"{VERSION} and {IMPORTED_DETECTOR_VERSION}"
            raise BitvggError(f"the detector has version {version!r}; this bitvgg reads {known}")
        require(
            isinstance(classes, list) and classes and all(isinstance(name, str) for name in classes),
            "the detector's classes must be a list of names",
        )
        require(type(threshold) in (int, float) and 0 <= threshold <= 1, "its threshold must be from 0 to 1")
        shape, channels = model.shapes[model.results[0].source], output_channels(len(classes))
        require(
            len(shape) == 3 and shape[2] == channels and model.input_shape[2] == 3,
            f"a detector of {len(classes)} classes takes RGB, and gives a map of {channels} channels",
        )
        return cls(tuple(classes), threshold)

    def stored_in(self, model: Model) -> Model:
        stored = {"version": VERSION, "classes": list(self.classes), "threshold": self.threshold}
        return replace(model, preprocessing={DETECTOR: stored})


def output_channels(classes: int) -> int:
    return CELLS_ACROSS**2 * (CLASSES.start + classes)


def by_cell(output: Array) -> Array:
    """An output map as (rows, columns, values) of cells."""
    rows, columns, _ = output.shape
    cells = output.reshape(rows, columns, CELLS_ACROSS, CELLS_ACROSS, -1).swapaxes(1, 2)
    return cells.reshape(rows * CELLS_ACROSS, columns * CELLS_ACROSS, -1)


def decode(
    cells: Array,
    logit_scale: float,
    classes: tuple[str, ...],
    least: float,
    covered_size: tuple[float, float],
    picture_size: tuple[int, int],
) -> list[Detection]:
    """The objects of at least that confidence, the surest first.

    Sizes are (width, height) in the picture's pixels: of what the cells cover, and of the picture.
    A higher `least` only leaves out objects: it changes none of the others.
    """
    rows, columns = _peaks(cells[..., PRESENCE], _logit(least - _ROUNDING) / logit_scale)
    if not len(rows):
        return []
    corners, best, confidences = _votes(cells, logit_scale, rows, columns)
    order = np.argsort(-confidences, kind="stable")
    kept = order[_distinct(corners[order])]
    cell_size = covered_size[0] / cells.shape[1], covered_size[1] / cells.shape[0]
    pixels = np.minimum(np.maximum(np.rint(corners[kept] * (cell_size * 2)), 0), picture_size * 2)
    found = zip(
        best[kept].tolist(), pixels.astype(int).tolist(), confidences[kept].round(4).tolist(), strict=True
    )
    return [
        Detection(classes[number], Box(left, top, right, bottom), confidence)
        for number, (left, top, right, bottom), confidence in found
        if confidence >= least and left < right and top < bottom
    ]


def _peaks(presence: Array, least: float) -> tuple[Array, Array]:
    """The cells with at least that presence that no neighbour beats."""
    padded = np.full((presence.shape[0] + 2, presence.shape[1] + 2), least)
    padded[1:-1, 1:-1] = presence
    down = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    around = np.maximum(np.maximum(down[:, :-2], down[:, 2:]), np.maximum(down[:, 1:-1], least))
    rows, columns = np.nonzero(padded[1:-1, 1:-1] == around)
    if len(rows) > MAX_OBJECTS:
        best = np.sort(np.argsort(-around[rows, columns], kind="stable")[:MAX_OBJECTS])
        return rows[best], columns[best]
    return rows, columns


def _votes(cells: Array, logit_scale: float, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """Each peak's corners in cells, its class and its confidence: means over the neighbours that agree."""
    # (value, neighbour, peak), because NumPy is slow along a short last axis.
    places = np.array([columns, rows])[:, None] + _NEIGHBOURS
    places = np.minimum(np.maximum(places, 0), [[[cells.shape[1] - 1]], [[cells.shape[0] - 1]]])
    values = np.multiply(cells[places[1], places[0]].transpose(2, 0, 1), float(logit_scale), order="C")
    halves = np.exp(np.minimum(values[SIZE], _MAX_LOG_SIZE)) * (USUAL_CELLS / 2)
    centres = places + 0.5 + values[OFFSET] * (2 * OFFSET_SHARE) * halves
    corners = np.array([centres - halves, centres + halves])
    agrees = (np.abs(corners - corners[:, :, :1]) <= halves[:, :1] * (2 * AGREEING_SHARE)).all(axis=(0, 1))
    presence = _sigmoid(values[PRESENCE])
    weights = (presence + _TINY) * agrees
    weights /= weights.sum(axis=0)
    logits = (values[CLASSES] * weights).sum(axis=1)
    confidences = presence[0] / np.exp(logits - logits.max(axis=0)).sum(axis=0)
    return (corners * weights).sum(axis=2).reshape(4, -1).T, logits.argmax(axis=0), confidences


def _distinct(corners: Array) -> list[bool]:
    """Which boxes show something other than an earlier one."""
    low, high = np.ascontiguousarray(corners.T).reshape(2, 2, -1, 1)
    overlaps = np.maximum(np.minimum(high, high.swapaxes(1, 2)) - np.maximum(low, low.swapaxes(1, 2)), 0)
    shared = overlaps[0] * overlaps[1]
    areas = shared.diagonal()
    earlier, later = np.nonzero(shared > (areas + areas[:, None] - shared) * SAME_OBJECT_IOU)
    kept = [True] * len(corners)
    for first, second in zip(earlier.tolist(), later.tolist(), strict=True):
        if first < second and kept[first]:
            kept[second] = False
    return kept


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance)) if chance > 0 else -math.inf


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
