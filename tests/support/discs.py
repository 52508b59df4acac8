"""Labelled photographs of coloured discs, and a recipe small enough to learn them in seconds."""

import cv2
import numpy as np

from bitvgg.data.labels.voc import write_voc
from bitvgg.pictures.boxes import Box, Labelled

from .scenes import BLUE, BLUE_LABEL, RED, save, scene

COLOURS = {"red": RED, BLUE_LABEL: BLUE}
RECIPE = """
[network]
input_size = [48, 64]
groups = [[8], [16, 16], [16]]
strides = [4, 2, 2]
pools = "none"
shortcuts = true
dense = [24]
bits = 4
weight_bits = [4, 1, 1, 1, 1, 8]

[detector]
views = 400
mosaic = 0.2
hard_share = 0.3

[dropout]
keep = 0.95
first_layer = 4

[augmentation]
flip = true
rotate = 15
zoom = 0.2

[training]
epochs = 3
batch_size = 8
normalization_rate = 0.02
validation_share = 0.2
"""


def write_discs(folder, count, seed=0, radii=(18, 30)):
    """Each photograph has a disc in its left half and one in its right."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        picture, objects = scene(seed=number), []
        for left in (0, 80):
            label, radius = str(rng.choice(list(COLOURS))), int(rng.integers(*radii))
            x, y = rng.integers((left + radius, radius), (left + 80 - radius, 120 - radius)).tolist()
            cv2.circle(picture, (x, y), radius, COLOURS[label], cv2.FILLED)
            objects.append(Labelled(label, Box(x - radius, y - radius, x + radius + 1, y + radius + 1)))
        write_voc(save(folder / f"{number}.png", picture).with_suffix(".xml"), picture, objects)
    return folder
