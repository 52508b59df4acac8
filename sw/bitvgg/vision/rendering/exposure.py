"""What a cheap camera makes of a scene."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from .scenery import photographed

TINTED_SHARE = 0.08
# A large photograph that is shrunk to the frame keeps hardly any blur.
CRISP_SHARE, CRISP_BLUR = 0.25, 0.45


def taken(scene: Array, rng: Generator, is_dim: bool) -> Array:
    is_crisp = rng.random() < CRISP_SHARE
    seen = photographed(scene, rng, CRISP_BLUR) if is_crisp else photographed(_shaken(scene, rng), rng)
    return _compressed(_developed(seen, rng, is_dim), rng)


def _shaken(scene: Array, rng: Generator) -> Array:
    return cv2.blur(scene, rng.permutation([1, rng.choice([1, 1, 1, 3, 5])]).tolist())


def _developed(scene: Array, rng: Generator, is_dim: bool) -> Array:
    """A camera sets its own exposure and colours, now and then wrongly, bends the greys, and sharpens."""
    gain = np.clip(rng.uniform(170, 290) / max(np.percentile(scene[::8, ::8], 98), 1), 0.7, 2.5)
    gains = np.full(3, gain * (rng.uniform(0.2, 0.55) if is_dim else 1))
    if rng.random() < TINTED_SHARE:
        gains *= rng.uniform(0.5, 1.3, 3)
    greys = 255 * np.minimum(gains * np.arange(256)[:, None, None] / 255, 1) ** rng.uniform(0.7, 1.3)
    scene, sharpening = cv2.LUT(scene, greys.astype(np.uint8)), max(rng.uniform(-0.5, 1.2), 0)
    return cv2.addWeighted(scene, 1 + sharpening, cv2.blur(scene, (3, 3)), -sharpening, 0)


def _compressed(scene: Array, rng: Generator) -> Array:
    _, data = cv2.imencode(".jpg", scene, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 95))])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
