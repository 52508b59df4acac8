"""The bench, the clutter, the light and the camera of a rendered scene."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

WIDTH, HEIGHT = 640, 480
Colour = tuple[float, ...]
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_SUBPIXEL_BITS = 3


@contextmanager
def translucent(scene: Array, opacity: float, blur: float = 0) -> Iterator[Array]:
    """Yield a canvas. What the block draws on it shows in `scene` with `opacity`."""
    canvas = scene.copy()
    yield canvas
    if blur:
        change = cv2.blur(cv2.subtract(canvas, scene, dtype=cv2.CV_16S), (round(blur) | 1,) * 2)
        cv2.addWeighted(change, opacity, scene, 1, 0, dst=scene, dtype=cv2.CV_8U)
    else:
        cv2.addWeighted(canvas, opacity, scene, 1 - opacity, 0, dst=scene)


def fill(canvas: Array, polygon: Array, colour: Colour) -> None:
    cv2.fillConvexPoly(canvas, _fixed_point(polygon), colour, cv2.LINE_AA, _SUBPIXEL_BITS)


def stroke(canvas: Array, lines: Array, colour: Colour, width: float, closed: bool = True) -> None:
    """Draw `lines` of shape (lines, points, 2)."""
    thickness = max(round(width), 1)
    cv2.polylines(canvas, list(_fixed_point(lines)), closed, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def covered(scene: Array, polygons: Array) -> Array:
    """How much of each pixel lies in one of `polygons`, which do not overlap."""
    mask = np.zeros(scene.shape[:2], np.uint8)
    cv2.fillPoly(mask, list(_fixed_point(polygons)), WHITE, cv2.LINE_AA, _SUBPIXEL_BITS)
    return mask * np.float32(1 / 255)


def draw_glints(scene: Array, rings: Array, scale: float, rng: Generator) -> None:
    """A lamp shows on the same arc of each ring that lies near its mirror image."""
    centres = rings.mean(1)
    distances = np.linalg.norm(centres - rng.choice(centres), axis=1) * rng.uniform(0.7, 1.3, len(rings))
    lit = np.roll(rings[distances < rng.uniform(5, 120) * scale], rng.integers(rings.shape[1]), 1)
    with translucent(scene, rng.uniform(0, 0.95)) as canvas:
        arcs = lit[:, : max(2, round(rings.shape[1] * rng.uniform(0.1, 0.5)))]
        stroke(canvas, arcs, WHITE, scale * rng.uniform(0.4, 1.2), closed=False)


def circle(points: int = 20) -> Array:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def turned(points: Array, angle: float) -> Array:
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def any_colour(rng: Generator) -> Colour:
    """Mostly greyish, as benches and equipment are."""
    return tuple((rng.uniform(10, 245) + rng.normal(0, rng.choice([3, 8, 15, 45]), 3)).clip(0, 255))


def surface(rng: Generator) -> Array:
    """A plain, mottled or grained picture."""
    scene: Array = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    cv2.rectangle(scene, (0, 0), (WIDTH, HEIGHT), any_colour(rng), cv2.FILLED)
    for _ in range(rng.integers(3)):
        grain = rng.normal(0, rng.uniform(1, 12), np.exp(rng.uniform(1.2, 5.3, 2)).astype(int))
        grain = cv2.resize(grain.astype(np.float32), (WIDTH, HEIGHT)).astype(np.int16)
        scene = cv2.add(scene, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    return scene


def bench(rng: Generator) -> Array:
    """A surface, now and then tiled, with a few things on it."""
    scene = surface(rng)
    if rng.random() < 0.12:
        with translucent(scene, rng.uniform(0.1, 0.6)) as canvas:
            offsets = np.arange(-500, 500, rng.uniform(25, 160))
            lines = np.array([[(offset, -500), (offset, 500)] for offset in offsets])
            lines = turned(np.concatenate([lines, lines[..., ::-1]]), rng.uniform(0, np.pi))
            stroke(canvas, lines + np.array([WIDTH, HEIGHT]) / 2, any_colour(rng), rng.uniform(1, 3))
    for _ in range(rng.integers(6)):
        with translucent(scene, rng.uniform(0.3, 1)) as canvas:
            _draw_clutter(canvas, rng)
    return scene


def photographed(scene: Array, rng: Generator, softest: float = 1.4) -> Array:
    """`scene` under uneven light and glare, blurred by up to `softest` pixels, on a noisy sensor."""
    for _ in range(rng.integers(3)):
        with translucent(scene, rng.uniform(0.15, 0.8), blur=rng.uniform(5, 50)) as canvas:
            patch = turned(circle() * rng.uniform(8, (140, 45)), rng.uniform(0, np.pi))
            fill(canvas, patch + rng.uniform(0, (WIDTH, HEIGHT)), WHITE)
    light = rng.uniform(0.6, 1.15) * rng.normal(1, 0.1, (3, 4, 1)) * rng.normal(1, 0.04, 3)
    light = cv2.resize((128 * light).clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT))
    scene = cv2.GaussianBlur(cv2.multiply(scene, light, scale=1 / 128), (5, 5), rng.uniform(0.3, softest))
    reach = rng.integers(1, 9)
    return cv2.add(scene, rng.integers(-reach, reach + 1, scene.shape, np.int8), dtype=cv2.CV_8U)


def _draw_clutter(canvas: Array, rng: Generator) -> None:
    """Things that share something with a plate: its outline, its rings or its regular grid."""
    kind = rng.choice(["box", "dish", "pen", "keys", "text", "caps"])
    centre, angle = rng.uniform(0, (WIDTH, HEIGHT)), rng.uniform(0, np.pi)
    colour, edge = any_colour(rng), any_colour(rng)
    if kind == "text":
        scale = rng.uniform(0.4, 1.5)
        for line in range(rng.integers(1, 8)):
            words = "".join(rng.choice(list("abcdeghkmnoprs 0123689"), 16))
            origin = (int(centre[0]) - 100, int(centre[1] + 30 * scale * line))
            cv2.putText(canvas, words, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
        return
    if kind == "box":
        shapes = SQUARE * rng.uniform(25, (220, 150)) * np.array([1, 0.92])[:, None, None]
    elif kind == "dish":
        shapes = circle(40) * rng.uniform(20, 130) * np.array([1, 0.9])[:, None, None]
    elif kind == "pen":
        shapes = SQUARE[None] * rng.uniform((60, 2), (300, 12))
    elif kind == "caps":
        shapes = circle() * rng.uniform(6, 35) + rng.normal(0, 80, (rng.integers(2, 14), 1, 2))
    else:
        keys = np.indices(rng.integers(2, (14, 7)).tolist()).reshape(2, -1, 1).transpose(1, 2, 0)
        shapes = (keys + SQUARE * rng.uniform(0.3, 0.46)) * rng.uniform(15, 50)
    shapes = turned(shapes, angle) + centre
    for shape in shapes:
        fill(canvas, shape, colour)
    stroke(canvas, shapes, edge, rng.uniform(1, 3))


def _fixed_point(points: Array) -> Array:
    return np.ascontiguousarray(points * 2**_SUBPIXEL_BITS, np.int32)
