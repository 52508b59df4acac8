"""A sheet of a detector's results, with the labelled boxes for comparison."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from bitvgg_golden.maps import Array

from ...data.labels import Photo
from ...pictures.boxes import Box, Detection
from ...pictures.images import read_image
from ...pictures.letterbox import fitting_size, resized
from ...vision.detection.overlay import Painter

COLUMNS, ROWS = 4, 3
TILE = (360, 480)
GAP = 4


def results_sheet(results: Sequence[tuple[Photo, Sequence[Detection]]], painter: Painter) -> Array:
    """Evenly spaced photographs. Labelled boxes are thin and white, over the coloured detections."""
    shown = np.linspace(0, len(results) - 1, min(len(results), COLUMNS * ROWS)).astype(int).tolist()
    down, across = TILE[0] + GAP, TILE[1] + GAP
    sheet = Image.new("RGB", (min(len(shown), COLUMNS) * across, -(-len(shown) // COLUMNS) * down), "white")
    for place, index in enumerate(shown):
        photo, found = results[index]
        sheet.paste(_tile(photo, found, painter), (place % COLUMNS * across, place // COLUMNS * down))
    return np.asarray(sheet)


def _tile(photo: Photo, found: Sequence[Detection], painter: Painter) -> Image.Image:
    picture = read_image(photo.path)
    size = fitting_size(picture.shape[1], picture.shape[0], TILE)
    scale = max(size) / max(picture.shape[:2])

    def shrunk(box: Box) -> Box:
        left, top, right, bottom = (round(edge * scale) for edge in box)
        return Box(left, top, max(right, left + 1), max(bottom, top + 1))

    objects = [one._replace(box=shrunk(one.box)) for one in found]
    tile = Image.fromarray(painter.annotate(resized(picture, *size), objects))
    for _, box in photo.boxes:
        ImageDraw.Draw(tile).rectangle(shrunk(box), outline="white")
    return tile
