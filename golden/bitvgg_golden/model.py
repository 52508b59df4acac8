"""The integer network: a graph of operators."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .errors import BitvggError, LayerError, require
from .layer import Layer
from .maps import ACTIVATION_BITS, SCORE_BITS, Array, MapType, Shape, is_integer
from .ports import Input, Output
from .tail import Tail


@dataclass(frozen=True, eq=False)
class Model:
    """A network on raw bytes, with its layers in the order that they run. Construction checks it.

    `input_table[channel, byte]` is the input code, of `input_bits` bits. Unless `outputs` are given, the last
    layer is the one output. A classifier has `class_names` for the channels of its first output, whose values
    times `score_scale` are its logits. `preprocessing` says how a photograph becomes the input. A `tail` is
    what the source network does after the outputs.
    """

    input_shape: Shape
    input_table: Array
    input_bits: int
    layers: Sequence[Layer]
    class_names: Sequence[str]
    score_scale: float = 1.0
    preprocessing: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    source_input: Input | None = None
    outputs: Sequence[Output] = ()
    tail: Tail | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_shape", tuple(int(size) for size in self.input_shape))
        for name in ("layers", "class_names", "outputs"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        checks = {"input": self._check_input, "model": self._check_outputs, "tail": self._check_tail}
        for where, check in checks.items():
            try:
                check()
            except LayerError:
                raise
            except BitvggError as error:
                raise BitvggError(f"{where}: {error}") from None

    @property
    def layer_names(self) -> list[str]:
        """The layers, numbered within their kind: conv1, conv2, pool1, …"""
        seen: Counter[str] = Counter()
        names = []
        for layer in self.layers:
            seen[layer.kind] += 1
            names.append(f"{layer.kind}{seen[layer.kind]}")
        return names

    def sources(self, index: int) -> tuple[int, ...]:
        """The numbers of the maps that `layers[index]` reads. It makes map `index + 1`."""
        given = self.layers[index].sources
        return (index,) if given is None else tuple(given)

    @cached_property
    def maps(self) -> tuple[MapType, ...]:
        """The input, then each layer's output."""
        maps = [MapType(self.input_shape, int(self.input_bits))]
        for index, layer in enumerate(self.layers):
            try:
                maps.append(layer.output(*_chosen(maps, self.sources(index), layer.takes_many)))
            except BitvggError as error:
                raise LayerError(index, self.layer_names[index], str(error)) from None
        return tuple(maps)

    @property
    def shapes(self) -> list[Shape]:
        return [made.shape for made in self.maps]

    @property
    def bits(self) -> list[int]:
        return [made.bits for made in self.maps]

    @property
    def results(self) -> Sequence[Output]:
        """The outputs, with the default filled in."""
        return self.outputs or (Output(len(self.layers), scale=self.score_scale),)

    def _check_input(self) -> None:
        shape, bits, table = self.input_shape, self.input_bits, self.input_table
        require(len(shape) == 3 and min(shape) > 0, f"shape {shape} is not (height, width, channels)")
        require(is_integer(bits) and bits in ACTIVATION_BITS, f"{bits} bits; use 1, 2, 4 or 8")
        require(
            table.shape == (shape[2], 256) and table.dtype == np.uint8 and table.max() < 2**bits,
            f"the table must be uint8 of shape ({shape[2]}, 256), with codes of {bits} bits",
        )
        if self.source_input:
            self.source_input.check(MapType(shape, bits))

    def _check_outputs(self) -> None:
        require(self.layers, "it has no layers")
        maps, given = self.maps, [output.source for output in self.results]
        require(all(is_integer(n) and 0 < n < len(maps) for n in given), "each output must be a layer's map")
        for output in self.results:
            output.check(maps[output.source])
        require(len({output.name for output in self.results}) == len(given), "two outputs have one name")
        used = {*given, *(source for index in range(len(self.layers)) for source in self.sources(index))}
        for index, name in enumerate(self.layer_names):
            if index + 1 not in used:
                raise LayerError(index, name, "nothing uses its output")
        names, scores = self.class_names, maps[given[0]].channels
        require(len(names) in (0, scores), f"{len(names)} class names for {scores} scores")
        require(all(isinstance(name, str) for name in names), "class names must be text")
        require(0 < self.score_scale < math.inf, "the score scale must be positive")
        require(isinstance(self.preprocessing, dict), "preprocessing must be a dictionary")

    def _check_tail(self) -> None:
        if self.tail:
            require(self.outputs, "the model must name its outputs")
            self.tail.check({port.name: port.size(self.maps[port.source]) for port in self.outputs})


def identity_table(channels: int) -> Array:
    """The input table that passes bytes through."""
    return np.tile(np.arange(256, dtype=np.uint8), (channels, 1))


def _chosen(maps: Sequence[MapType], sources: Sequence[int], takes_many: bool) -> list[MapType]:
    require(len(sources) == 1 or (takes_many and sources), f"it cannot have {len(sources)} sources")
    require(all(is_integer(n) and 0 <= n < len(maps) for n in sources), "its sources must come before it")
    require(all(maps[n].bits != SCORE_BITS for n in sources), "it cannot read scores, only codes")
    return [maps[n] for n in sources]
