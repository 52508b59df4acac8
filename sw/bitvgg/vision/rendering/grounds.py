"""What the things of a workplace lie on and among."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from .camera import FOOTPRINT, TALLEST, Camera, lattice
from .scenery import HEIGHT, SQUARE, WIDTH, any_colour, circle, fill, stroke, surface, translucent, turned

FRAME = np.array([WIDTH, HEIGHT])
_MAT_COLOURS = ((30, 110, 80), (40, 70, 130), (35, 35, 40), (120, 125, 130), (235, 235, 235))


def metal(rng: Generator) -> Array:
    """Brushed, and now and then drilled like a breadboard."""
    streaks = rng.normal(rng.uniform(50, 230), rng.uniform(2, 10), rng.permutation([4, 300]))
    grey = cv2.resize(streaks.clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT))
    scene: Array = cv2.addWeighted(cv2.merge([grey] * 3), 0.8, surface(rng), 0.2, 0)
    if rng.random() < 0.3:
        pitch, colour = rng.uniform(14, 60), any_colour(rng)
        hole = circle(10) * pitch * rng.uniform(0.08, 0.25)
        for centre in lattice(*(FRAME // pitch + 1).astype(int)) * pitch + FRAME / 2:
            fill(scene, centre + hole, colour)
    return scene


def part_of(photograph: Array, rng: Generator) -> Array:
    photograph = np.rot90(photograph, rng.integers(4))
    whole = np.array(photograph.shape[1::-1])
    size = np.ceil(FRAME * (whole / FRAME).min() * rng.uniform(0.4, 0.99)).astype(int)
    corner = rng.integers(whole - size + 1)
    part = Box(*corner, *(corner + size)).crop(photograph)[..., rng.permutation(3)]
    return cv2.resize(np.ascontiguousarray(part), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def draw_mat(scene: Array, rng: Generator) -> None:
    """A cutting mat or squared paper, whose lines may lie as close as a plate's wells."""
    pitch, angle = np.exp(rng.uniform(np.log(4), np.log(30))), rng.normal(0, rng.choice([0.02, 0.6]))
    half, centre = rng.uniform(0.3, 0.7) * FRAME // pitch, FRAME * rng.uniform(0.35, 0.65, 2)
    colour = np.clip(rng.choice(_MAT_COLOURS) + rng.normal(0, 12, 3), 0, 255)
    fill(scene, turned(SQUARE * (half + 1) * pitch, angle) + centre, tuple(colour))
    ink = tuple(np.clip(rng.normal(60 if colour.mean() > 150 else 210, 25, 3), 0, 255))
    for every in (1, rng.choice([2, 4, 5, 10])):
        across, down = (np.arange(-side, side + 1, every) for side in half)
        lines = [[(x, -half[1]), (x, half[1])] for x in across]
        lines += [[(-half[0], y), (half[0], y)] for y in down]
        with translucent(scene, rng.uniform(0.1, 0.7)) as canvas:
            stroke(canvas, turned(np.array(lines) * pitch, angle) + centre, ink, 1, closed=False)


def draw_light_table(scene: Array, camera: Camera, rng: Generator) -> None:
    """A dark room, with one lit panel under the camera's plate."""
    scene[:] = cv2.convertScaleAbs(scene, alpha=rng.uniform(0.02, 0.25))
    panel = SQUARE * FOOTPRINT / 2 * rng.uniform(1.1, 2.5, 2) + rng.normal(0, 8, 2)
    colour = np.array(any_colour(rng)) if rng.random() < 0.4 else rng.uniform(0, 255, 3)
    with translucent(scene, 1, blur=rng.uniform(1, 9)) as canvas:
        fill(canvas, camera(panel, 0), tuple(colour))


def draw_jumble(scene: Array, filling: Array, rng: Generator) -> None:
    """Equipment and cables: shapes of every size that hide each other, some cut from `filling`."""
    upright, window = rng.uniform(0, np.pi) * rng.integers(2), np.zeros(scene.shape[:2], np.uint8)
    for reach in np.sort(np.exp(rng.uniform(np.log(3), np.log(130), rng.integers(10, 90))))[::-1]:
        shape = (SQUARE if rng.random() < 0.7 else circle()) * reach * rng.uniform(0.1, 1.4, 2)
        shape = turned(shape, upright + rng.normal(0, rng.choice([0.03, 1]))) + rng.uniform(0, FRAME)
        fill(scene, shape + rng.normal(0, 2, 2), tuple(np.multiply(any_colour(rng), 0.4)))
        fill(scene, shape, any_colour(rng))
        fill(window, shape, (255 * (rng.random() < 0.3),))
    cv2.copyTo(filling, window, scene)
    draw_cables(scene, rng)


def draw_cables(scene: Array, rng: Generator) -> None:
    for _ in range(rng.integers(4)):
        headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.04, 40).cumsum().cumsum() / 4
        cable = (10 * np.stack([np.cos(headings), np.sin(headings)], 1)).cumsum(0) + rng.uniform(0, FRAME)
        stroke(scene, cable[None], any_colour(rng), rng.uniform(1, 6), closed=False)


def draw_fingers(scene: Array, camera: Camera, rng: Generator) -> None:
    """Of a hand or a gripper, which reach over one edge of the camera's thing or two opposite ones."""
    axis, colour = rng.integers(2), any_colour(rng)
    half, overlap = rng.uniform((15, 4), (60, 22)), rng.uniform(0, 14)
    finger = (SQUARE if rng.random() < 0.6 else circle()) * half
    centre = np.array([FOOTPRINT[axis] / 2 + half[0] - overlap, rng.uniform(-25, 25)])
    for side in rng.permutation([-1, 1])[: rng.integers(1, 3)]:
        shape = np.roll((turned(finger, rng.normal(0, 0.1)) + centre) * (side, 1), axis, -1)
        for height, light in ((TALLEST / 2, 0.5), (TALLEST, 1)):
            fill(scene, camera(shape, height), tuple(np.multiply(colour, light)))
