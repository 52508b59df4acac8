"""Clear plates as a distant camera sees them: a haze that thickens with each wall in the way."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from .camera import FOOTPRINT, TALLEST, Camera, lattice, outline, silhouette_of
from .plates import WellGrid, pour
from .scenery import BLACK, WHITE, circle, covered, draw_glints, fill, stroke, translucent, turned

LID_SHARE, FILLED_SHARE, GLOWING_SHARE = 0.3, 0.35, 0.08
# Plates for storage and PCR have 96 wells.
MILKY_SHARE, MILKY_SHARE_OF_96 = 0.2, 0.55
# Of the milky plates: those whose wells stand free, with the ground showing between them.
CHIMNEY_SHARE = 0.6
_GLOWS = ((225, 255, 120), (120, 255, 140), (150, 190, 255), (255, 150, 90))


def draw_hazy_plate(scene: Array, layout: WellGrid, rng: Generator, camera: Camera) -> Box:
    height = rng.uniform(14, TALLEST if layout.rows < 8 else 15)
    base, deck = camera(outline(0), 0), camera(outline(rng.uniform(1, 2.5), rng.uniform(2, 7)), height)
    silhouette = silhouette_of(base, deck)
    centres = lattice(layout.columns, layout.rows)[:, None] * layout.pitch + rng.normal(0, 0.5, 2)
    ring = turned(circle(28 if layout.rows < 6 else 14), rng.uniform(0, 2 * np.pi)) * layout.diameter / 2
    # Only the smallest wells come with round and pointed bottoms.
    taper = rng.uniform(0.35 if layout.rows == 8 and rng.random() < 0.5 else 0.85, 0.97)
    rims, floors = camera(centres + ring, height), camera(centres + ring * taper, 2)

    with translucent(scene, rng.uniform(0, 0.15), blur=rng.uniform(3, 15)) as canvas:
        fill(canvas, silhouette + rng.normal(0, 2 * camera.scale, 2), BLACK)
    if rng.random() < FILLED_SHARE:
        pour(scene, floors, rng)
    openings, bottoms, body = (covered(scene, shapes) for shapes in (rims, floors, silhouette[None]))
    edges = _edges(scene, camera, np.stack([base, deck]), rims, height, rng)
    walls = cv2.absdiff(openings, bottoms)
    depth = rng.uniform(0.02, 0.25) * body + rng.uniform(0.1, 1) * walls + rng.uniform(0.2, 1) * edges
    # Polypropylene is milky: wherever it is thick, it is nearly white.
    is_milky = rng.random() < (MILKY_SHARE_OF_96 if layout.rows == 8 else MILKY_SHARE)
    if is_milky and rng.random() < CHIMNEY_SHARE:
        depth += _chimneys(scene, camera, centres, ring, layout, height, rng)
    else:
        depth += rng.uniform(0, 0.5) * cv2.subtract(body, openings).clip(0)
        depth += is_milky * rng.uniform(0.1, 0.5) * body
    haze = rng.uniform(170 if is_milky else 90, 255) * rng.normal(1, 0.04, 3)
    through = cv2.exp(-np.exp(rng.uniform(-0.9, 1) + is_milky * 0.6).item() * depth)
    scene[:] = cv2.blendLinear(scene, np.full_like(scene, haze.clip(0, 255)), through, 1 - through)

    # A wall bends light: one side of it is bright, and the other dark.
    towards_light = turned(np.array([max(1, 0.5 * camera.scale), 0]), rng.uniform(0, 2 * np.pi))
    relief = edges + rng.uniform(-0.6, 0.6) * bottoms
    relief -= np.roll(relief, np.rint(towards_light).astype(int).tolist(), (0, 1))
    relief = rng.uniform(15, 80) * relief + rng.normal(0, 12) * bottoms
    cv2.add(scene, cv2.merge([relief] * 3), dst=scene, dtype=cv2.CV_8U)
    if rng.random() < GLOWING_SHARE:
        with translucent(scene, rng.uniform(0.6, 1), blur=camera.scale) as canvas:
            glow = tuple(rng.choice(_GLOWS).tolist())
            for floor in floors[np.arange(len(floors)) // layout.rows % 6 < rng.integers(1, 7)]:
                fill(canvas, floor, glow)
    draw_glints(scene, rims if rng.random() < 0.6 else floors, camera.scale, rng)
    return Box.within(scene, *silhouette.min(0), *silhouette.max(0))


def _chimneys(
    scene: Array, camera: Camera, centres: Array, ring: Array, layout: WellGrid, height: float, rng: Generator
) -> Array:
    """The depth of thick tubes that nearly touch, and of the frame around them."""
    outer = min(layout.pitch * rng.uniform(0.88, 0.99), layout.diameter + 3) / layout.diameter
    inner = 1 - rng.uniform(0.5, 3) / layout.diameter
    tubes, bores = (covered(scene, camera(centres + ring * size, height - 4)) for size in (outer, inner))
    frame, field = (covered(scene, camera(outline(inset), height)[None]) for inset in (1, rng.uniform(5, 8)))
    return np.asarray(rng.uniform(0.5, 1.5) * (tubes - bores) + rng.uniform(0.1, 0.7) * (frame - field))


def _edges(
    scene: Array, camera: Camera, outlines: Array, rims: Array, height: float, rng: Generator
) -> Array:
    """From 0 to 1: the wells' rims, the skirt with its ribs, and now and then a lid."""
    mask, width = np.zeros(scene.shape[:2], np.uint8), camera.scale * rng.uniform(0.5, 1.3)
    stroke(mask, rims, (rng.uniform(120, 255),), width)
    inset = rng.uniform(3, 6)
    stroke(mask, camera(outline(inset), height)[None], (rng.uniform(0, 255),), width)
    for axis in range(2):
        along = np.linspace(-0.5, 0.5, rng.integers(2, 8))[1:-1, None] * FOOTPRINT[1 - axis]
        for side in (-1, 1):
            ends = side * (FOOTPRINT[axis] / 2 - np.array([1, inset]))
            ribs = np.stack(np.broadcast_arrays(ends, along), -1)
            stroke(mask, camera(np.roll(ribs, axis, -1), height), (150,), width, closed=False)
    stroke(mask, outlines, WHITE, width * rng.uniform(1, 2))
    if rng.random() < LID_SHARE:
        lift = camera(np.zeros(2), height + 3) - camera(np.zeros(2), height)
        stroke(mask, camera(outline(0.5, 6), height + 3)[None], WHITE, width)
        stroke(mask, rims + lift + rng.normal(0, 0.4 * camera.scale, 2), (rng.uniform(60, 200),), width / 2)
    return mask * np.float32(1 / 255)
