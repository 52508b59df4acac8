"""Training views: photographs that are turned, zoomed, recoloured and tiled, with their boxes following."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from ...pictures.letterbox import GREY
from ..recipe import Recipe
from .photos import Example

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
MOST_REPEATS = 50
# For each class, the boxes with their photographs.
_Subjects = list[list[tuple[Example, Array]]]


@dataclass(frozen=True)
class View:
    """`boxes` and `ignored` are (n, 4) corners. What is ignored is neither object nor background."""

    pixels: Array
    boxes: Array
    classes: Array
    ignored: Array


@dataclass(frozen=True)
class _Pose:
    """A photograph under a 2×2 `matrix`, and the corners there of what a tile is to show."""

    example: Example
    matrix: Array
    subject: Array


class Views:
    def __init__(self, examples: Sequence[Example], classes: int, recipe: Recipe) -> None:
        assert recipe.network.input_size and recipe.detector
        self._examples, self._size = examples, recipe.network.input_size
        self._least_tile = np.minimum(LEAST_TILE_SHARE * np.array(self._size[::-1]), ENOUGH_TILE)
        self._changes, self._settings = recipe.augmentation, recipe.detector
        self._objects: _Subjects = [[] for _ in range(classes)]
        for example in examples:
            for box, number in zip(example.boxes, example.classes, strict=True):
                self._objects[number].append((example, box))
        if decoys := [(example, box) for example in examples for box in example.decoys]:
            self._objects.append(decoys)
        self._leads = [_by_size(objects, self._settings.large_bias) for objects in self._objects]

    def draw(self, rng: Generator) -> View:
        pixels = np.empty((*self._size, 3), np.uint8)
        tiled = rng.random() < self._settings.mosaic
        waiting, parts = [(Box.whole(pixels), self._pose(self._leads, rng))], []
        while waiting:
            tile, pose = waiting.pop()
            if tiled and (halves := self._halves(tile, pose, rng)):
                waiting += zip(halves, (pose, self._pose_within(halves[1], rng)), strict=True)
            else:
                parts.append(self._paint(pixels, tile, pose, rng))
        return View(pixels, *map(np.concatenate, zip(*parts, strict=True)))

    def _pose_within(self, tile: Box, rng: Generator) -> _Pose:
        """One whose subject fits, if a few tries find it."""
        for _ in range(FITTING_TRIES):
            pose = self._pose(self._objects, rng)
            if (_sides(pose.subject) <= np.subtract(tile[2:], tile[:2])).all():
                break
        return pose

    def _pose(self, subjects: _Subjects, rng: Generator) -> _Pose:
        """Each class is the subject equally often, so that rare ones are learned too. Decoys count as one."""
        if rng.random() < CENTRED_SHARE:
            objects = subjects[rng.integers(len(subjects))]
            example, subject = objects[rng.integers(len(objects))]
        else:
            example = self._examples[rng.integers(len(self._examples))]
            subject = np.tile(rng.random(2) * example.pixels.shape[1::-1], 2)
        changes = self._changes
        angle = np.radians(rng.uniform(-1, 1) * changes.rotate)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        mirror = -1 if changes.flip and rng.random() < 0.5 else 1
        stretch = 1 + rng.uniform(-1, 1) * min(changes.zoom, MAX_STRETCH)
        zoom = example.scale * (1 + rng.uniform(-1, 1) * changes.zoom)
        matrix = zoom * turn * (mirror * stretch, 1)
        return _Pose(example, matrix, _moved(subject[None], matrix, np.zeros(2))[0])

    def _halves(self, tile: Box, pose: _Pose, rng: Generator) -> tuple[Box, Box] | None:
        """The first has room for the subject."""
        sides = np.subtract(tile[2:], tile[:2])
        least = np.maximum(ROOM * _sides(pose.subject), self._least_tile)
        axis = int((sides / least).argmax())
        if sides[axis] < 2 * least[axis]:
            return None
        cut = round(tile[axis] + rng.uniform(least[axis], sides[axis] - least[axis]))
        first, second = list(tile), list(tile)
        first[axis + 2] = second[axis] = cut
        return (Box(*first), Box(*second)) if rng.random() < 0.5 else (Box(*second), Box(*first))

    def _paint(self, pixels: Array, tile: Box, pose: _Pose, rng: Generator) -> tuple[Array, Array, Array]:
        """Returns the tile's boxes, their classes, and what is to be ignored."""
        example, matrix, sides = pose.example, pose.matrix, np.subtract(tile[2:], tile[:2])
        shift = _placement(pose, sides, rng)
        # OpenCV counts from the centre of a pixel, and boxes from its corner.
        warp = np.column_stack([matrix, shift + matrix.sum(axis=1) / 2 - 0.5])
        warped = cv2.warpAffine(example.pixels, warp, sides.tolist(), borderValue=(GREY,) * 3)
        tile.crop(pixels)[:] = cv2.transform(warped, self._recolouring(rng))

        whole, crowds = (_moved(boxes, matrix, shift + tile[:2]) for boxes in (example.boxes, example.crowds))
        cut, crowds = (boxes.clip(tile[:2] * 2, tile[2:] * 2) for boxes in (whole, crowds))
        shown = _sides(cut).prod(axis=1) / _sides(whole).prod(axis=1)
        kept = shown >= SHOWN_SHARE
        return cut[kept], example.classes[kept], np.concatenate([cut[~kept & (shown > HIDDEN_SHARE)], crowds])

    def _recolouring(self, rng: Generator) -> Array:
        """A 3×4 matrix for saturation, tint, contrast and brightness."""
        contrast, colour = self._changes.contrast, self._settings.colour
        saturation = 1 + rng.uniform(-1, 1) * colour
        mix = saturation * np.eye(3) + (1 - saturation) / 3
        mix *= 1 + rng.uniform(-1, 1, (3, 1)) * colour / 4
        gain = 1 + rng.uniform(-1, 1) * contrast
        if self._changes.invert and rng.random() < 0.5:
            gain = -gain
        return np.column_stack([gain * mix, np.full(3, GREY * (1 - gain + rng.uniform(-1, 1) * contrast))])


def _by_size(objects: list[tuple[Example, Array]], power: float) -> list[tuple[Example, Array]]:
    """Each object as often as its length, to that power, exceeds the median's."""
    lengths = np.array([example.scale * _sides(box).max() for example, box in objects])
    repeats = np.rint((lengths / np.median(lengths)) ** power).clip(1, MOST_REPEATS).astype(int)
    return [one for one, count in zip(objects, repeats, strict=True) for _ in range(count)]


def _placement(pose: _Pose, sides: Array, rng: Generator) -> Array:
    """A shift that keeps the subject inside a tile with those sides, and leaves little of the tile empty."""
    photo = _moved(np.array([Box.whole(pose.example.pixels)]), pose.matrix, np.zeros(2))[0]
    covering, showing = (np.sort([-box[:2], sides - box[2:]], axis=0) for box in (photo, pose.subject))
    slack = np.array([[-0.1], [0.1]]) * sides
    return rng.uniform(*(covering + slack).clip(*showing))


def _moved(boxes: Array, matrix: Array, shift: Array) -> Array:
    """Each box is taken to hold an ellipse: around its turned corners, it would grow too much."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix.T + shift
    reach = np.sqrt(_sides(boxes) ** 2 @ matrix.T**2) / 2
    return np.hstack([centres - reach, centres + reach])


def _sides(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2]
