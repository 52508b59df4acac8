"""FOMO's output: for each cell and class, the chance that such an object has its centre there."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from bitvgg_golden.maps import Array

from .candidates import Candidate

# Doubtful objects are sought at levels this far apart.
_LEVEL_RATIO = 0.7
_LOWEST_LEVEL = 1e-3


def decode_heat_map(chances: Array, threshold: float, least: float) -> Iterator[Candidate]:
    """`chances` are (rows, columns, classes). Cells that touch are one object, as sure as the best of them.

    An object would grow at a lower threshold, so each keeps the box of the first level that it reaches.
    """
    rows, columns, _ = chances.shape
    levels = [threshold]
    while levels[-1] > max(least, _LOWEST_LEVEL):
        levels.append(max(levels[-1] * _LEVEL_RATIO, least))
    for number, heat in enumerate(np.moveaxis(chances, -1, 0)):
        for level, level_before in zip(levels, [np.inf, *levels], strict=False):
            is_hot = heat >= level
            _, groups, extents, _ = cv2.connectedComponentsWithStats(is_hot.astype(np.uint8), connectivity=8)
            peaks = np.zeros(len(extents))
            np.maximum.at(peaks, groups[is_hot], heat[is_hot])
            for (left, top, width, height, _), peak in zip(extents[1:], peaks[1:].tolist(), strict=True):
                if peak < level_before:
                    corners = left / columns, top / rows, (left + width) / columns, (top + height) / rows
                    yield Candidate(number, corners, peak, peak >= threshold)
