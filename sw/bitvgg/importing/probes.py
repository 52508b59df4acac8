"""Inputs for a check, where the user has given none."""

import numpy as np

from bitvgg_golden import Input
from bitvgg_golden.maps import Array, Shape

PROBE_IMAGES = 64
PROBE_PIXELS = 2**17


def probe_images(shape: Shape) -> Array:
    """A black image, a white one, and seeded noise from single pixels to broad patches, half of it faint."""
    height, width, channels = shape
    generator = np.random.default_rng(0)
    images = [np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)]
    for index in range(max(8, min(PROBE_IMAGES, PROBE_PIXELS // (height * width))) - len(images)):
        patch = 2 ** (index % 4)
        noise = generator.integers(256, size=(height, width, channels), dtype=np.uint8)
        if index % 8 in (1, 3, 4, 6):
            noise = (noise // 4 + 96).astype(np.uint8)
        images.append(noise[np.arange(height) // patch][:, np.arange(width) // patch])
    return np.stack(images)


def probe_values(port: Input, shape: Shape) -> Array:
    """The same noise as a batch of the source network's input. Each value is on a threshold or just below."""
    finite = np.nan_to_num(port.thresholds, posinf=0, neginf=0).astype(np.float32)
    choices = np.sort(np.hstack([finite, np.nextafter(finite, np.float32(-np.inf))]))
    if port.dtype != "float32":
        choices = np.floor(choices).clip(np.iinfo(port.dtype).min, np.iinfo(port.dtype).max)
    # Noise over the whole range would saturate most networks, so every other input keeps nearer the middle.
    places = (probe_images(shape) + np.random.default_rng(0).random(shape)) / 256
    places[3::2] = 0.5 + (places[3::2] - 0.5) / 8
    values = choices[np.arange(shape[2]) % len(choices), (places * choices.shape[1]).astype(np.intp)]
    values = np.moveaxis(values, -1, 1) if port.channels_first else values
    return values.reshape(len(values), *port.shape).astype(port.dtype)
