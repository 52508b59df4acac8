"""The model's maps as they are made, with every refusal on the way."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bitvgg_golden import Add, BitvggError, Layer, Model, Output, Requantizer, Table
from bitvgg_golden.errors import LayerError
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape, as_map

from ..compiler import refusals as engine_refusals
from .fitting import Fit
from .grid import Grid
from .refusals import Refusal, Refusals, labelled
from .tensors import Coded, Meaning, Node, Sum, Tensor

if TYPE_CHECKING:
    from .calibration.calibrator import Calibrator

_Layer = TypeVar("_Layer", bound=Layer)
_ENGINE_ADVICE = "change the network to fit the limits in docs/networks.md"


@dataclass
class Builder:
    """A source that `is_exact` computes in integers or float64, and any other in float32.

    `label` names the source's node that is being read. `respell` is one of `spelling`. `witnesses` has, for
    a map, a tensor of the source that holds its values, and `near_ties` the labels where float32 may differ.
    A source with no quantizers of its own has a `calibrator`, which chooses them.
    """

    is_exact: bool
    respell: Callable[[Layer], Layer] = lambda layer: layer
    label: str = ""
    calibrator: Calibrator | None = None
    nodes: list[Node] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    witnesses: dict[Node, Tensor] = field(default_factory=dict)
    near_ties: list[str] = field(default_factory=list)
    fits: dict[Node, Fit] = field(default_factory=dict)
    _drafts: list[tuple[str, Layer, Sequence[MapType]]] = field(default_factory=list)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @contextmanager
    def reading(self, label: str) -> Iterator[None]:
        """A refusal ends the block and is kept, so that one run finds every reason."""
        self.label = label
        try:
            with np.errstate(all="ignore"):  # What is not finite is refused by name.
                yield
        except BitvggError as error:
            self.refusals.append(labelled(error, label))

    @contextmanager
    def blaming(self, label: str) -> Iterator[None]:
        """For work that an earlier node left undone."""
        try:
            yield
        except BitvggError as error:
            raise labelled(error, label) from error

    def input(self, made: MapType, frozen_by: str = "", label: str = "") -> Node:
        self.nodes.insert(0, Node(made, label or self.label, frozen_by=frozen_by))
        return self.nodes[0]

    def stand_in(self, shape: Shape) -> Coded:
        """What follows a refusal is judged as if it had given signed 8-bit codes."""
        return Coded(Node(MapType(shape, 8), self.label, is_guess=True), Grid.even(shape[-1], zero=128))

    def draft(self, layer: Layer, inputs: Sequence[MapType]) -> Shape:
        """The shape that `layer` gives. The engine judges it even if it never becomes part of a model."""
        shape = layer.output(*inputs).shape
        self._drafts.append((self.label, layer, inputs))
        return shape

    def add(
        self, layer: Layer, sources: Sequence[Node], label: str = "", meaning: Meaning | None = None
    ) -> Node:
        label, made = label or self.label, layer.output(*(source.type for source in sources))
        frozen_by = label if _is_constant(layer) else ""
        if all(source.frozen_by for source in sources):
            frozen_by = sources[0].frozen_by
        is_guess = any(source.is_guess for source in sources)
        self.nodes.append(Node(made, label, layer, tuple(sources), meaning, is_guess, frozen_by))
        return self.nodes[-1]

    def requantized(
        self, total: Sum, terms: Requantizer, bits: int, codes: range, meaning: Meaning | None = None
    ) -> Node:
        """The layer of `total`, whose results are clamped to those `codes`."""
        top_code = None if codes[-1] == 2**bits - 1 else codes[-1] or None
        layer = with_fields(
            total.layer, requantizer=terms, bits=bits, bottom_code=codes[0], top_code=top_code
        )
        return self.add(layer, [source.node for source in total.sources], total.label, meaning)

    def once(self, key: Hashable, make: Callable[[], Coded]) -> Coded:
        """What is used twice is stored once."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def refuse_if_any(self) -> None:
        """With no whole model to show, each layer goes before the engine alone."""
        if self.refusals:
            raise Refusals([*self.refusals, *self.refused_drafts()])

    def refused_drafts(self) -> Iterator[Refusal]:
        for label, layer, inputs in self._drafts:
            if len({source.shape for source in inputs}) == 1:
                shape, bits = as_map(inputs[0].shape), max(source.bits for source in inputs)
                alone = replace(layer, sources=(0,) * len(inputs))
                model = Model(shape, np.zeros((shape[2], 256), np.uint8), bits, [alone], ())
                refused = (item for item in engine_refusals(model) if item.layer == 0)
                yield from (Refusal(label, item.problem, _ENGINE_ADVICE) for item in refused)

    def needed(self, ends: Iterable[Node]) -> list[Node]:
        """The maps that make `ends`, in the model's order."""
        wanted = set(ends)
        for node in reversed(self.nodes):
            if node in wanted:
                wanted.update(node.sources)
        return [node for node in self.nodes if node in wanted]

    def model(self, nodes: Sequence[Node], table: Array, ends: Sequence[tuple[Node, Output]]) -> Model:
        """Of `nodes`, the first being the input. Raises `Refusals` if the engine cannot run it."""
        numbers, layers = {node: number for number, node in enumerate(nodes)}, []
        for node in nodes[1:]:
            assert node.layer
            sources = tuple(numbers[source] for source in node.sources)
            layers.append(replace(self.respell(node.layer), sources=sources))
            if sources == (numbers[node] - 1,):
                layers[-1] = replace(layers[-1], sources=None)
        outputs = [replace(output, source=numbers[node]) for node, output in ends]
        try:
            model = Model(nodes[0].type.shape, table, nodes[0].type.bits, layers, (), outputs=outputs)
        except LayerError as error:
            raise Refusals([_over_limit(nodes[error.layer + 1], error.problem)]) from error
        if refused := engine_refusals(model):
            raise Refusals(
                [
                    Refusal("", str(item), _ENGINE_ADVICE)
                    if item.layer is None
                    else _over_limit(nodes[item.layer + 1], item.problem)
                    for item in refused
                ]
            )
        return model


def unit_terms(channels: int, addend: Array | int = 0) -> Requantizer:
    """It passes each sum on, plus `addend`. A layer also holds it until its requantizer is known."""
    ones = np.ones(channels, np.int64)
    return Requantizer(ones, ones * addend, 0 * ones)


def with_fields(layer: _Layer, **fields: Any) -> _Layer:
    """For the fields that every summing operator has, and that `Summing` itself cannot declare."""
    return replace(layer, **fields)


def unchanged(label: str, source: Coded) -> Sum:
    """The codes of `source` as a sum, which can be requantized."""
    channels = len(source.grid.tops)
    return mean_of(label, Add(np.ones((1, channels), np.int64), unit_terms(channels), 8), source, 1)


def mean_of(label: str, layer: Summing, source: Coded, multiple: int, pad_code: int = 0) -> Sum:
    """For a layer whose every sum is that `multiple` of a mean of the codes of `source`."""
    grid = source.grid
    reach = np.zeros(len(grid.tops), np.int64), multiple * np.maximum(grid.tops[:, 0], pad_code)
    slope, offset, spread = grid.spacing / multiple, grid.origin * multiple, multiple * grid.largest
    return Sum(label, layer, (source,), reach, slope, offset, spread)


def _over_limit(node: Node, problem: str) -> Refusal:
    return Refusal(node.label, problem, _ENGINE_ADVICE, is_limit=True, met_at=node.label)


def _is_constant(layer: Layer) -> bool:
    if isinstance(layer, Table):
        return not np.ptp(layer.table, axis=1).any()
    return isinstance(layer, Summing) and not layer.requantizer.multiplier.any()
