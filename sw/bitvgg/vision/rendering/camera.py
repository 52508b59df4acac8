"""The view of one thing with the footprint of a plate."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from .scenery import turned

# Millimetres: the ANSI/SLAS footprint, and the height of the tallest plate.
FOOTPRINT = np.array([127.76, 85.48])
TALLEST = 20


@dataclass(frozen=True)
class Camera:
    """A pinhole camera, `distance` millimetres away. `scale` is in pixels for each millimetre."""

    spin: float
    tilt: Array
    distance: float
    scale: float = 1.0
    offset: Array = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def random(cls, rng: Generator) -> Camera:
        # Half of the plates lie square to the frame, as in a robot's holder.
        square = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.04)
        spin = square if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
        return cls(spin, tilted(rng.normal(0, rng.choice([0.05, 0.3]), 2)), rng.uniform(160, 500))

    def __call__(self, points: Array, height: float) -> Array:
        """The pixels of `points` in millimetres, `height` above the bench."""
        seen = turned(points, self.spin) @ self.tilt[:2] - height * self.tilt[2]
        return seen[..., :2] / (1 + seen[..., 2:] / self.distance) * self.scale + self.offset

    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest (x, y) of the tallest plate."""
        corners = np.concatenate([self(outline(0), height) for height in (0, TALLEST)])
        return corners.min(0), corners.max(0)

    def moved(self, zoom: float, shift: Array) -> Camera:
        """Its pixels are multiplied by `zoom`, and then shifted."""
        return replace(self, scale=self.scale * zoom, offset=self.offset * zoom + shift)

    def anywhere_in(self, frame: Array, share: float, rng: Generator) -> Camera:
        """The plate is in view, and takes that share of the frame's width or height."""
        least, most = self.bounds()
        zoom = (frame / (most - least)).min() * share
        return self.moved(zoom, rng.uniform(0, frame - (most - least) * zoom) - least * zoom)


def tilted(angles: Array, steepest: float = 0.6) -> Array:
    return cv2.Rodrigues(np.append(angles.clip(-steepest, steepest), 0))[0]


def silhouette_of(*polygons: Array) -> Array:
    return cv2.convexHull(np.concatenate(polygons).astype(np.float32))[:, 0]


def lattice(columns: int, rows: int) -> Array:
    """Points one apart, about the origin."""
    grid = np.indices((columns, rows)).reshape(2, -1).T
    return grid - grid.mean(0)


def outline(inset: float, chamfer: float = 2) -> Array:
    x, y = FOOTPRINT / 2 - inset
    left = [(-x + 1, y), (-x, y - 1), (-x, chamfer - y), (chamfer - x, -y)]
    return np.array([*left, (x - 1, -y), (x, 1 - y), (x, y - 1), (x - 1, y)])
