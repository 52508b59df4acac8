"""Training views: photographs that are turned, zoomed, recoloured and tiled, with their boxes following."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import cv2
import numpy as np

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from ...pictures.letterbox import GREY
from ..recipe import Recipe
from .photos import Example
from .subjects import DECOY, Subjects

# A box that a tile's edge cuts is an object while this share of it shows, and background below the next.
SHOWN_SHARE = 0.6
HIDDEN_SHARE = 0.15
# The other tiles lie anywhere in any photograph, and teach what is no object.
CENTRED_SHARE = 0.8
# A tile is halved while each half is this many times its object, and this share of the view.
ROOM = 1.1
LEAST_TILE_SHARE = 0.28
# A large view takes more tiles, not larger ones.
ENOUGH_TILE = (90, 72)
MAX_STRETCH = 0.1
FITTING_TRIES = 6
# A photograph's edge may lie this share of a tile inside it.
SLACK = 0.1
_AXES = (0, 1)
# Plain numbers for one box, since NumPy's calls would take longer than the pixels do; or a row for many.
_Corners = Sequence[Any] | Array
_Matrix = Sequence[Sequence[float]] | Array


@dataclass(frozen=True)
class View:
    """`boxes` and `ignored` are (n, 4) corners. What is ignored is neither object nor background.

    A box has a class or `DECOY`, and its number among the `Subjects`.
    """

    pixels: Array
    boxes: Array
    classes: Array
    numbers: Array
    ignored: Array


@dataclass(frozen=True)
class _Pose:
    """A photograph under a 2×2 `matrix`, and the corners there of what a tile is to show."""

    photograph: int
    matrix: _Matrix
    subject: _Corners


class Views:
    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        assert recipe.network.input_size and recipe.detector
        self._examples, self._size = examples, recipe.network.input_size
        self._least_tile = np.minimum(LEAST_TILE_SHARE * np.array(self._size[::-1]), ENOUGH_TILE).tolist()
        self._changes, self._settings = recipe.augmentation, recipe.detector
        self.subjects = Subjects(examples, recipe.detector)

    def draw(self, rng: Random) -> View:
        pixels = np.empty((*self._size, 3), np.uint8)
        tiled = rng.random() < self._settings.mosaic
        waiting, placed = [(Box.whole(pixels), self._pose(rng, leads=True))], []
        while waiting:
            tile, pose = waiting.pop()
            if tiled and (halves := self._halves(tile, pose, rng)):
                waiting += zip(halves, (pose, self._pose_within(halves[1], rng)), strict=True)
            else:
                placed.append((tile, pose, self._paint(pixels, tile, pose, rng)))
        return self._labelled(pixels, placed)

    def _pose_within(self, tile: Box, rng: Random) -> _Pose:
        """One whose subject fits, if a few tries find it."""
        for _ in range(FITTING_TRIES):
            pose = self._pose(rng, leads=False)
            if all(_side(pose.subject, axis) <= _side(tile, axis) for axis in _AXES):
                break
        return pose

    def _pose(self, rng: Random, leads: bool) -> _Pose:
        if rng.random() < CENTRED_SHARE:
            photograph, subject = self.subjects.draw(rng, leads)
        else:
            photograph = rng.randrange(len(self._examples))
            subject = [rng.uniform(0, side) for side in self._examples[photograph].pixels.shape[1::-1]] * 2
        changes = self._changes
        quarters = rng.randrange(4) if self._settings.quarter_turns else 0
        angle = math.radians(rng.uniform(-1, 1) * changes.rotate + 90 * quarters)
        mirror = -1 if changes.flip and rng.random() < 0.5 else 1
        down = self._examples[photograph].scale * (1 + rng.uniform(-1, 1) * changes.zoom)
        across = down * mirror * (1 + rng.uniform(-1, 1) * min(changes.zoom, MAX_STRETCH))
        cosine, sine = math.cos(angle), math.sin(angle)
        matrix = (across * cosine, -down * sine), (across * sine, down * cosine)
        return _Pose(photograph, matrix, _moved(subject, matrix))

    def _halves(self, tile: Box, pose: _Pose, rng: Random) -> tuple[Box, Box] | None:
        """The first has room for the subject."""
        least = [max(ROOM * _side(pose.subject, axis), self._least_tile[axis]) for axis in _AXES]
        axis = max(_AXES, key=lambda axis: _side(tile, axis) / least[axis])
        if _side(tile, axis) < 2 * least[axis]:
            return None
        cut = round(rng.uniform(tile[axis] + least[axis], tile[axis + 2] - least[axis]))
        first, second = list(tile), list(tile)
        first[axis + 2] = second[axis] = cut
        return (Box(*first), Box(*second)) if rng.random() < 0.5 else (Box(*second), Box(*first))

    def _paint(self, pixels: Array, tile: Box, pose: _Pose, rng: Random) -> list[float]:
        """Returns where the photograph's origin lies in the view."""
        source = self._examples[pose.photograph].pixels
        photograph = _moved(Box.whole(source), pose.matrix)
        shifts = [_placement(photograph, pose.subject, _side(tile, axis), axis, rng) for axis in _AXES]
        # OpenCV counts from the centre of a pixel, and boxes from its corner.
        warp = np.array(
            [[*row, by + sum(row) / 2 - 0.5] for row, by in zip(pose.matrix, shifts, strict=True)]
        )
        size = tile.right - tile.left, tile.bottom - tile.top
        warped = cv2.warpAffine(source, warp, size, borderValue=(GREY,) * 3)
        tile.crop(pixels)[:] = cv2.transform(warped, self._recolouring(rng))
        return [tile[axis] + shifts[axis] for axis in _AXES]

    def _recolouring(self, rng: Random) -> Array:
        """A 3×4 matrix for saturation, tint, contrast and brightness."""
        contrast, colour = self._changes.contrast, self._settings.colour
        saturation, gain = 1 + rng.uniform(-1, 1) * colour, 1 + rng.uniform(-1, 1) * contrast
        if self._changes.invert and rng.random() < 0.5:
            gain = -gain
        lift, rows = GREY * (1 - gain + rng.uniform(-1, 1) * contrast), []
        for channel in range(3):
            tinted = gain * (1 + rng.uniform(-1, 1) * colour / 4)
            mix = (saturation * (source == channel) + (1 - saturation) / 3 for source in range(3))
            rows.append([*(tinted * share for share in mix), lift])
        return np.array(rows)

    def _labelled(self, pixels: Array, placed: list[tuple[Box, _Pose, list[float]]]) -> View:
        """For all tiles at once: a row for each box of their photographs."""
        tiles, poses, origins = zip(*placed, strict=True)
        matrices, limits = (
            np.array([pose.matrix for pose in poses]),
            np.tile(np.reshape(tiles, (-1, 2, 2)), 2),
        )

        def shown(boxes: Sequence[Array]) -> tuple[Array, Array]:
            owners = np.repeat(np.arange(len(tiles)), list(map(len, boxes)))
            moved = _moved(np.concatenate(boxes).T, matrices[owners].transpose(1, 2, 0))
            whole = np.transpose(moved) + np.tile(origins, 2)[owners]
            cut = whole.clip(limits[owners, 0], limits[owners, 1])
            areas = (_side(part.T, 0) * _side(part.T, 1) for part in (cut, whole))
            return cut, np.divide(*areas)

        by_tile = [self.subjects.in_photograph(pose.photograph) for pose in poses]
        (boxes, shares), numbers = shown([self.subjects.boxes[some] for some in by_tile]), np.hstack(by_tile)
        crowds, _ = shown([self._examples[pose.photograph].crowds for pose in poses])
        classes, kept = self.subjects.classes[numbers], shares >= SHOWN_SHARE
        doubtful = ~kept & (shares > HIDDEN_SHARE) & (classes != DECOY)
        return View(pixels, boxes[kept], classes[kept], numbers[kept], np.vstack([boxes[doubtful], crowds]))


def _placement(photograph: _Corners, subject: _Corners, side: int, axis: int, rng: Random) -> float:
    """A shift that keeps the subject inside a tile with that side, and leaves little of the tile empty."""
    covering, (least, most) = (sorted([-box[axis], side - box[axis + 2]]) for box in (photograph, subject))
    ends = covering[0] - SLACK * side, covering[1] + SLACK * side
    return rng.uniform(*(min(max(end, least), most) for end in ends))


def _moved(box: _Corners, matrix: _Matrix) -> _Corners:
    """The box is taken to hold an ellipse: around its turned corners, it would grow too much."""
    left, top, right, bottom = box
    centre = [(by_x * (left + right) + by_y * (top + bottom)) / 2 for by_x, by_y in matrix]
    reach = [
        ((by_x * (right - left)) ** 2 + (by_y * (bottom - top)) ** 2) ** 0.5 / 2 for by_x, by_y in matrix
    ]
    return centre[0] - reach[0], centre[1] - reach[1], centre[0] + reach[0], centre[1] + reach[1]


def _side(box: _Corners, axis: int) -> Any:
    return box[axis + 2] - box[axis]
