"""Runs a model's graph, operator by operator."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .errors import BitvggError
from .maps import Array
from .model import Model

# Images go through a few at a time, so memory does not grow with their number.
PIXELS_PER_CHUNK = 2**16
MOST_IMAGES_PER_CHUNK = 128
_PIXEL = np.dtype(np.uint8)


def trace(model: Model, images: Array) -> list[Array]:
    """Every layer's output for uint8 `images` of shape (n, height, width, channels)."""
    return _gather(model, images, range(1, len(model.maps)))


def predict(model: Model, images: Array) -> Any:
    """The output, one row an image; or a list of them, if the model has several.

    Scores are int32 and codes uint8. A classifier's answer is their argmax, the first on a tie.
    """
    return one_or_all(_gather(model, images, [output.source for output in model.results]))


def one_or_all(outputs: list[Array]) -> Any:
    return outputs[0] if len(outputs) == 1 else outputs


def input_codes(model: Model, images: Array) -> Array:
    first_entries = 256 * np.arange(len(model.input_table), dtype=np.intp)
    return model.input_table.ravel().take(images + first_entries)


def check_images(model: Model, images: Array) -> None:
    if not isinstance(images, np.ndarray):
        raise BitvggError(f"images must be a NumPy array, not {type(images).__name__}")
    if images.dtype != _PIXEL or images.shape[1:] != model.input_shape:
        wanted = ", ".join(map(str, model.input_shape))
        raise BitvggError(f"images must be uint8 of shape (n, {wanted}), not {images.dtype} {images.shape}")


def _gather(model: Model, images: Array, wanted: Sequence[int]) -> list[Array]:
    check_images(model, images)
    chunks = [[maps[number] for number in wanted] for maps in _run_chunks(model, images)]
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


def _run_chunks(model: Model, images: Array) -> Iterator[list[Array]]:
    height, width, _ = model.input_shape
    chunk = min(max(1, PIXELS_PER_CHUNK // (height * width)), MOST_IMAGES_PER_CHUNK)
    for start in range(0, max(len(images), 1), chunk):
        maps = [input_codes(model, images[start : start + chunk])]
        for index, layer in enumerate(model.layers):
            maps.append(layer.run(*(maps[source] for source in model.sources(index))))
        yield maps
