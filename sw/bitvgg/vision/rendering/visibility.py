"""Whether a plate's wells show. A box around nothing would teach a detector to see plates everywhere."""

from __future__ import annotations

import cv2
import numpy as np

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box
from .camera import Camera, outline
from .scenery import covered

# The deviation of the wells' pattern: in grey levels, and as a share of the ground's that shows through.
LEAST_CONTRAST, LEAST_SHARE_OF_GROUND = 2.0, 0.7
# The correlation of the pattern in a photograph with that in its scene.
LEAST_LIKENESS = 0.55
# Millimetres: how far inside the footprint the wells begin, and the height of their rims.
WELLS_INSET, WELLS_HEIGHT = 11, 14


def stands_out(scene: Array, ground: Array, camera: Camera, pitch: float) -> bool:
    """`scene` is `ground` with a plate on it, whose wells lie `pitch` millimetres apart."""
    shown, beneath = _pattern(scene, camera, pitch), _pattern(ground, camera, pitch)
    through = beneath * (shown @ beneath) / (beneath @ beneath + 1)
    return bool((shown - through).std() >= max(LEAST_CONTRAST, LEAST_SHARE_OF_GROUND * through.std()))


def survives(photograph: Array, scene: Array, camera: Camera, pitch: float) -> bool:
    """Not if darkness, blur or too much light has wiped the wells out."""
    taken, drawn = _pattern(photograph, camera, pitch), _pattern(scene, camera, pitch)
    return bool(taken @ drawn > LEAST_LIKENESS * np.linalg.norm(taken) * np.linalg.norm(drawn))


def _pattern(picture: Array, camera: Camera, pitch: float) -> Array:
    """The values among the wells, less what is finer than a lens shows or coarser than a well."""
    wells = camera(outline(WELLS_INSET), WELLS_HEIGHT)
    region = Box.within(picture, *wells.min(0), *wells.max(0))
    part = region.crop(picture).astype(np.float32)
    side = round(pitch * camera.scale) | 1
    band = cv2.GaussianBlur(part, (5, 5), 0.8) - cv2.blur(part, (side, side))
    return band[covered(part, wells[None] - region[:2]) > 0.5].ravel()
