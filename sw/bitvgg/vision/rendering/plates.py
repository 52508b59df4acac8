"""Synthetic photographs of cell-culture plates, from their standard geometry."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box, Labelled
from .camera import TALLEST, Camera, lattice, outline, silhouette_of
from .files import write_rendered
from .scenery import (
    BLACK,
    HEIGHT,
    WHITE,
    WIDTH,
    Colour,
    any_colour,
    bench,
    circle,
    fill,
    photographed,
    stroke,
    translucent,
    turned,
)

NO_PLATE = "no plate"
Plastic = Literal["clear", "white", "black"]
_GREYS = {"clear": (150, 255), "white": (205, 255), "black": (8, 50)}
_MEDIA = ((225, 70, 100), (235, 130, 150), (230, 200, 70), (110, 60, 160), (70, 110, 210), (215, 215, 205))


@dataclass(frozen=True)
class WellGrid:
    rows: int
    columns: int
    pitch: float
    diameter: float


@dataclass(frozen=True)
class Plate:
    """A plate as drawn. `rims` holds the pixels (x, y) of points around each well."""

    box: Box
    rims: Array
    transparent: bool


# Millimetres. The wells vary a little between makers.
LAYOUTS = {
    "6-well": WellGrid(2, 3, 39.1, 34.8),
    "12-well": WellGrid(3, 4, 26.0, 22.1),
    "24-well": WellGrid(4, 6, 19.3, 15.6),
    "48-well": WellGrid(6, 8, 13.0, 11.0),
    "96-well": WellGrid(8, 12, 9.0, 6.8),
}


def render_scene(label: str, rng: Generator) -> tuple[Array, list[Labelled]]:
    """A 640×480 RGB scene with one plate of the layout `label`, or with `NO_PLATE`."""
    scene = bench(rng)
    objects = [] if label == NO_PLATE else [Labelled(label, draw_plate(scene, LAYOUTS[label], rng).box)]
    return photographed(scene, rng), objects


def write_scenes(folder: Path, count: int, seed: int) -> None:
    """Each kind of scene in turn."""
    labels = (*LAYOUTS, NO_PLATE)
    write_rendered(folder, count, seed, lambda index, rng: render_scene(labels[index % len(labels)], rng))


def draw_plate(
    scene: Array,
    layout: WellGrid,
    rng: Generator,
    camera: Camera | None = None,
    plastic: Plastic | None = None,
) -> Plate:
    """By default it is large, anywhere in the scene, and mostly clear."""
    camera = camera or Camera.random(rng).anywhere_in(np.array([WIDTH, HEIGHT]), rng.uniform(0.4, 0.98), rng)
    height = rng.uniform(14, TALLEST if layout.rows < 8 else 15)
    base, deck = camera(outline(0), 0), camera(outline(rng.uniform(1.5, 3), rng.uniform(2, 7)), height)
    silhouette = silhouette_of(base, deck)
    clear = plastic == "clear" if plastic else rng.random() < 0.8
    with translucent(scene, rng.uniform(0, 0.15 if clear else 0.5), blur=rng.uniform(5, 25)) as canvas:
        fill(canvas, silhouette + rng.normal(0, 3 * camera.scale, 2), BLACK)
    with translucent(scene, rng.uniform(0.02, 0.35) if clear else 1) as canvas:
        fill(canvas, silhouette, _colour_of("clear" if clear else plastic, rng))

    grid = np.indices((layout.columns, layout.rows)).reshape(2, -1).T
    centres = lattice(layout.columns, layout.rows) * layout.pitch * rng.uniform(0.98, 1.01)
    centres += rng.normal(0, 0.7, 2)
    ring = turned(circle(28 if layout.rows < 6 else 16), rng.uniform(0, 2 * np.pi))
    ring *= layout.diameter / 2 * rng.uniform(0.92, 1.05)
    rims = camera(centres[:, None] + ring, height)
    floors = camera(centres[:, None] + ring * rng.uniform(0.8, 0.97), 3 if clear else height - 2)
    with translucent(scene, rng.uniform(0, 0.15 if clear else 0.7)) as canvas:
        shade = any_colour(rng)
        for rim in rims:
            fill(canvas, rim, shade)
    if plastic and not clear:
        _shade_wells(scene, rims, rng)
    if rng.random() < 0.6:
        pour(scene, floors, rng)

    # Clear plastic shows only where it bends light: each wall is a dark line beside a bright one.
    contrast, wall = rng.uniform(0.2, 0.95), camera.scale * rng.uniform(0.3, 0.9)
    towards_light = turned(np.array([wall, 0]), rng.uniform(0, 2 * np.pi))
    edges = np.stack([base, deck, camera(outline(rng.uniform(0.8, 4)), rng.uniform(2, height))])
    outer_rims = camera(centres[:, None] + ring * (1 + 2 / layout.diameter), height)
    for lines, strength in ((floors, rng.random()), (outer_rims, rng.random() ** 2), (rims, 1), (edges, 1)):
        for colour, shift in ((BLACK, -towards_light / 2), (WHITE, towards_light / 2)):
            with translucent(scene, contrast * strength * rng.uniform(0.4, 1)) as canvas:
                stroke(canvas, lines + shift, colour, wall)
    with translucent(scene, rng.uniform(0, 0.9)) as canvas:
        glinting = rng.random(len(rims)) < rng.random()
        stroke(canvas, rims[glinting, : rims.shape[1] // 4], WHITE, wall, closed=False)
        for floor in floors[glinting] if rng.random() < 0.4 else ():
            fill(canvas, circle(8) * camera.scale + 0.6 * floor.mean(0) + 0.4 * floor[0], WHITE)
    with translucent(scene, contrast * rng.random()) as canvas:
        _draw_lettering(canvas, camera(centres - layout.pitch / 2 - 2, height), grid, camera.scale, rng)
    return Plate(Box.within(scene, *silhouette.min(0), *silhouette.max(0)), rims, clear)


def _colour_of(plastic: Plastic | None, rng: Generator) -> Colour:
    return (rng.uniform(*_GREYS[plastic]),) * 3 if plastic else any_colour(rng)


def _shade_wells(scene: Array, rims: Array, rng: Generator) -> None:
    """In an opaque well, the wall that faces away from the light is a dark crescent."""
    centres = rims.mean(1, keepdims=True)
    lit = centres + (rims - centres) * 0.8 + 0.2 * (rims - centres)[:, rng.integers(rims.shape[1]), None]
    shadows = np.zeros(scene.shape[:2], np.uint8)
    for shapes, shade in ((rims, 255), (lit, 0)):
        for shape in shapes:
            fill(shadows, shape, (shade,))
    with translucent(scene, rng.uniform(0, 0.5)) as canvas:
        canvas[shadows > 127] = BLACK


def pour(scene: Array, wells: Array, rng: Generator) -> None:
    """One medium, or a dilution between two, in some or all of the wells."""
    first, second = rng.choice(_MEDIA, 2) + rng.normal(0, 20, (2, 3))
    mixes = rng.random(len(wells)) * rng.integers(2)
    draws = rng.random(len(wells)) if rng.random() < 0.5 else np.linspace(0, 1, len(wells))
    filled = draws < rng.uniform(0.1, 1.6)
    with translucent(scene, rng.uniform(0.2, 0.9)) as canvas:
        for well, mix in zip(wells[filled], mixes[filled], strict=True):
            fill(canvas, well, tuple((first + mix * (second - first)).clip(0, 255)))


def _draw_lettering(canvas: Array, corners: Array, grid: Array, scale: float, rng: Generator) -> None:
    colour = any_colour(rng)
    for (x, y), (column, row) in zip(corners.astype(int).tolist(), grid, strict=True):
        if column == 0 or row == 0:
            text = chr(ord("A") + row) if column == 0 else str(column)
            cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale / 9, colour, 1, cv2.LINE_AA)
