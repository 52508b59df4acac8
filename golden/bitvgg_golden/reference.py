"""The reference arithmetic: the specification that every back end must match bit for bit."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .errors import BitvggError
from .model import SCORE_BITS, Array, Conv, Dense, Model, Pool

# Images go through a few at a time, so memory does not grow with their number.
PIXELS_PER_CHUNK = 8192


def trace(model: Model, images: Array) -> list[Array]:
    """Every layer's output for uint8 `images` of shape (n, height, width, channels)."""
    return [np.concatenate(parts) for parts in zip(*_trace_chunks(model, images), strict=True)]


def predict(model: Model, images: Array) -> Array:
    """The int32 scores, one row an image. The class is their argmax, the first on a tie."""
    return np.concatenate([outputs[-1] for outputs in _trace_chunks(model, images)])


def check_images(model: Model, images: Array) -> None:
    if not isinstance(images, np.ndarray):
        raise BitvggError(f"images must be a NumPy array, not {type(images).__name__}")
    if images.dtype != np.uint8 or images.shape[1:] != model.input_shape:
        wanted = ", ".join(map(str, model.input_shape))
        raise BitvggError(f"images must be uint8 of shape (n, {wanted}), not {images.dtype} {images.shape}")


def _trace_chunks(model: Model, images: Array) -> Iterator[list[Array]]:
    check_images(model, images)
    height, width, channels = model.input_shape
    matrices = {layer: _weight_matrix(layer) for layer in model.layers if not isinstance(layer, Pool)}
    chunk = max(1, PIXELS_PER_CHUNK // (height * width))
    for start in range(0, max(len(images), 1), chunk):
        codes = model.input_table[np.arange(channels), images[start : start + chunk]]
        outputs = []
        for layer in model.layers:
            if isinstance(layer, Pool):
                codes = pool(layer, codes)
            else:
                inputs = windows(layer, codes) if isinstance(layer, Conv) else codes
                positions = inputs.shape[:3] if isinstance(layer, Conv) else inputs.shape[:1]
                codes = requantize(layer, accumulate(inputs, matrices[layer]))
                codes = codes.reshape(*positions, len(layer.weights))
            outputs.append(codes)
        yield outputs


def windows(layer: Conv, codes: Array) -> Array:
    """Each output pixel's inputs, as (n, y, x, row, column, channel)."""
    size, border = layer.weights.shape[1], (layer.padding, layer.padding)
    padded = np.pad(codes, ((0, 0), border, border, (0, 0)), constant_values=layer.pad_code)
    return sliding_window_view(sliding_window_view(padded, size, 1), size, 2).transpose(0, 1, 2, 4, 5, 3)


def _weight_matrix(layer: Conv | Dense) -> Array:
    """The weights as (in, out), in a float type that holds every partial sum exactly.

    Floats get BLAS, which is many times faster than NumPy's integer product. Nothing is ever rounded.
    """
    matrix = layer.weights.reshape(len(layer.weights), -1).T
    return matrix.astype(np.float32 if len(matrix) * 255 < 2**24 else np.float64)


def accumulate(inputs: Array, matrix: Array) -> Array:
    rows = inputs.reshape(-1, len(matrix))
    return (rows.astype(matrix.dtype) @ matrix).astype(np.int64)


def requantize(layer: Conv | Dense, accumulators: Array) -> Array:
    values: Array = accumulators * layer.requantizer.multiplier
    values += layer.requantizer.addend
    values >>= layer.requantizer.shift
    if layer.bits == SCORE_BITS:
        return values.astype(np.int32)
    return values.clip(0, layer.top_code or 2**layer.bits - 1, out=values).astype(np.uint8)


def pool(layer: Pool, codes: Array) -> Array:
    height, width = codes.shape[1] // 2 * 2, codes.shape[2] // 2 * 2
    corners = np.stack([codes[:, y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)])
    return np.where(layer.minimum, corners.min(axis=0), corners.max(axis=0))
