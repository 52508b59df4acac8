"""What the source network does after the model's last layer. It is data here: the host applies it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .errors import require
from .maps import Array, Shape, is_integer

RUNTIMES = ("numpy", "litert", "onnx")


@dataclass(frozen=True, eq=False)
class FinalOutput:
    """An output of the source network, whose real value is `(value - zero_point) * scale`.

    If it has the name of one of the model's outputs, it is that one. Otherwise it picks its `places` from the
    tail's inputs, flattened and laid end to end, or it is the next output of the tail's graph.
    """

    name: str
    shape: Shape
    dtype: str
    scale: float = 1.0
    zero_point: int = 0
    places: Array | None = None

    def real(self, values: Array) -> Array:
        return (values - np.float64(self.zero_point)) * self.scale


@dataclass(frozen=True, eq=False)
class Tail:
    """`operators` make the source's `outputs` from those of the model that are named in `inputs`.

    Unless the `runtime` is NumPy, `graph` holds the bytes of a file for it.
    """

    inputs: Sequence[str]
    outputs: Sequence[FinalOutput]
    operators: Sequence[str]
    runtime: str = "numpy"
    graph: Array | None = None

    def check(self, sizes: Mapping[str, int]) -> None:
        """`sizes` has the number of values in each of the model's outputs."""
        require(self.runtime in RUNTIMES, f"its runtime must be one of {', '.join(RUNTIMES)}")
        require(self.inputs and set(self.inputs) <= set(sizes), "its inputs must be outputs of the model")
        names = [output.name for output in self.outputs]
        require(all(isinstance(text, str) for text in (*names, *self.operators)), "its names must be text")
        require(len(set(names)) == len(names) > 0, "it needs outputs, each with a name of its own")
        has_graph = self.graph is not None and self.graph.dtype == np.uint8
        require(has_graph == (self.runtime != "numpy"), "it needs a graph of bytes, unless NumPy runs it")
        total = sum(sizes[name] for name in self.inputs)
        for output in self.outputs:
            shape, places = output.shape, output.places
            require(
                all(is_integer(side) and side > 0 for side in shape)
                and np.dtype(output.dtype).kind in "biuf"
                and math.isfinite(output.scale * output.zero_point),
                f"its output {output.name!r} is not an array of numbers",
            )
            if not (has_graph or output.name in sizes):
                require(
                    places is not None
                    and (places.dtype.kind, places.shape) == ("i", tuple(shape))
                    and 0 <= places.min() <= places.max() < total,
                    f"its output {output.name!r} must have a place among its inputs for each value",
                )
