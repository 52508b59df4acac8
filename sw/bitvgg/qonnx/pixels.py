"""How raw pixels become the graph's input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, TensorProto

from bitvgg_golden import BitvggError
from bitvgg_golden.model import Array, Shape


@dataclass(frozen=True)
class InputFormat:
    """The graph takes `(pixel * scale - mean) / std`, in NCHW order.

    `shape` is the image's (height, width, channels), for a graph whose input is already flattened.
    """

    scale: float = 1 / 255
    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0
    shape: Sequence[int] | None = None

    def values(self, channels: int) -> Array:
        """The input for each (channel, pixel), rounded to float32 step by step as torchvision does."""
        with np.errstate(all="ignore"):
            mean, std = (np.asarray(term, np.float32).reshape(-1, 1) for term in (self.mean, self.std))
            for name, term in (("mean", mean), ("std", std)):
                if len(term) not in (1, channels):
                    raise BitvggError(f"{name} has {len(term)} values, and the input has {channels} channels")
            values = ((np.arange(256) * self.scale).astype(np.float32) - mean) / std
        if not (np.isfinite(values).all() and (values[:, 0] != values[:, -1]).all()):
            raise BitvggError("scale, mean and std must be finite, and scale and std must not be zero")
        return np.broadcast_to(values, (channels, 256))

    def image_shape(self, graph: GraphProto) -> Shape:
        name, tensor = graph.input[0].name, graph.input[0].type.tensor_type
        sizes = tuple(size.dim_value for size in tensor.shape.dim[1:])
        if tensor.elem_type != TensorProto.FLOAT or min(sizes, default=0) < 1:
            raise BitvggError(
                f"input {name!r} must be float32, with a fixed size on every axis but the first"
            )
        count = math.prod(sizes)
        natural = (*sizes[1:], sizes[0]) if len(sizes) == 3 else None
        if self.shape is not None:
            shape = tuple(self.shape)
            if len(shape) != 3 or min(shape) < 1 or math.prod(shape) != count or natural not in (None, shape):
                raise BitvggError(f"input {name!r} has sizes {sizes}, which is no image of shape {shape}")
            return shape
        if natural:
            return natural
        if len(sizes) == 1 and math.isqrt(count) ** 2 == count:
            return (math.isqrt(count), math.isqrt(count), 1)
        raise BitvggError(f"input {name!r} has sizes {sizes}, not NCHW; give the image's --input-shape H,W,C")
