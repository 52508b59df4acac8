"""The paper's comparison of its edge operator with Canny's, on scenes whose true outlines are known.

python sw/experiments/edge_comparison.py FIGURE.jpg
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from bitvgg.pictures.boxes import Box
from bitvgg.pictures.images import write_image
from bitvgg.pictures.preprocess import CANNY_THRESHOLDS, amplified_edges, prepare
from bitvgg.vision.rendering.plates import LAYOUTS, draw_plate
from bitvgg.vision.rendering.scenery import HEIGHT, WIDTH, circle, fill, photographed, stroke, surface
from bitvgg_golden.maps import Array

# The amplified operator gives grey levels; from this one on, a pixel counts as marked.
MARKED = 32
REACH_PIXELS = 2
# Of the first ten plates, the one on which Canny comes nearest to its mean.
TYPICAL_SEED = 8
OPERATORS: dict[str, Callable[[Array], Array]] = {
    "Canny": lambda grey: cv2.Canny(grey, *CANNY_THRESHOLDS),
    "Canny, thresholds / 4": lambda grey: cv2.Canny(grey, CANNY_THRESHOLDS[0] / 4, CANNY_THRESHOLDS[1] / 4),
    "amplified 3x3": amplified_edges,
}


@dataclass(frozen=True)
class Scene:
    picture: Array
    outline: Array
    box: Box


def _transparent_plate(rng: Generator) -> Scene:
    while True:
        picture = surface(rng)
        plate = draw_plate(picture, LAYOUTS["24-well"], rng)
        if plate.transparent:
            return Scene(photographed(picture, rng), plate.rims.reshape(-1, 2), plate.box)


def _ordinary_object(rng: Generator) -> Scene:
    """A mug of coffee from above, light on a dark bench or dark on a light one."""
    picture = surface(rng)
    china = (235, 230, 220) if picture.mean() < 128 else (30, 40, 70)
    centre, radius = rng.uniform((220, 170), (380, 310)), rng.uniform(80, 150)
    rim = circle(200) * radius + centre
    stroke(picture, np.array([[centre, centre + np.array([1.4 * radius, 0])]]), china, radius / 4)
    fill(picture, rim, china)
    fill(picture, circle(200) * 0.85 * radius + centre, (130, 90, 50))
    box = Box.within(picture, *(centre - 1.6 * radius), *(centre + 1.6 * radius))
    return Scene(photographed(picture, rng), rim[10:-10], box)


SUBJECTS = {"transparent plate": _transparent_plate, "ordinary object": _ordinary_object}


def _edges(scene: Scene) -> dict[str, Array]:
    grey = prepare([scene.picture], (HEIGHT, WIDTH, 1), {"median": 3})[0, ..., 0]
    return {name: operator(grey) for name, operator in OPERATORS.items()}


def _shares(scene: Scene, edges: Array) -> tuple[float, float]:
    marked = edges >= MARKED
    near_mark = cv2.dilate(marked.astype(np.uint8), np.ones((2 * REACH_PIXELS + 1,) * 2, np.uint8))
    columns, rows = scene.outline.round().clip(0, (WIDTH - 1, HEIGHT - 1)).astype(int).T
    bench = np.ones_like(marked)
    scene.box.crop(bench)[:] = False
    return near_mark[rows, columns].mean(), marked[bench].mean()


def compare(scenes: int) -> dict[tuple[str, str], Array]:
    """For each subject and operator, the mean percentages of the outline and of the bench that are marked."""
    results: dict[tuple[str, str], Array] = {}
    for subject, render in SUBJECTS.items():
        for index in range(scenes):
            scene = render(np.random.default_rng(index))
            for operator, edges in _edges(scene).items():
                share = 100 * np.array(_shares(scene, edges)) / scenes
                results[subject, operator] = results.get((subject, operator), 0) + share
    return results


def figure(seed: int) -> Array:
    """Each subject in a row: the scene, then every operator's marks."""
    cell, title = (WIDTH // 2, HEIGHT // 2), 26
    sheet = Image.new("RGB", ((len(OPERATORS) + 1) * cell[0], len(SUBJECTS) * (cell[1] + title)), "white")
    for row, (subject, render) in enumerate(SUBJECTS.items()):
        scene = render(np.random.default_rng(seed))
        marks = {name: 255 * (edges >= MARKED).astype(np.uint8) for name, edges in _edges(scene).items()}
        for column, (name, pixels) in enumerate({subject: scene.picture, **marks}.items()):
            left, top = column * cell[0], row * (cell[1] + title)
            ImageDraw.Draw(sheet).text((left + 2, top + 4), name, "black", ImageFont.load_default(16))
            sheet.paste(Image.fromarray(pixels).resize((cell[0] - 4, cell[1])), (left, top + title))
    return np.asarray(sheet)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare the amplified edge operator with Canny's.")
    parser.add_argument("figure", type=Path)
    write_image(parser.parse_args().figure, figure(TYPICAL_SEED))
    for (subject, operator), (outline, bench) in compare(scenes=100).items():
        print(f"{subject:18} {operator:22} outline found {outline:5.1f}%   bench marked {bench:4.1f}%")
