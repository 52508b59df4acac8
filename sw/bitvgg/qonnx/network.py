"""The golden layers of an import as they are made, with every refusal and note on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import NodeProto

from bitvgg_golden import Add, BitvggError, Concat, Layer, Requantizer
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array, MapType, Shape

from .fitting import fit_codes, within_rounding
from .grid import TOP_CODE, Grid, find_grid, regrid
from .input_codes import InputCoding, code_input
from .input_plan import InputPlan
from .nodes import Refusal
from .steps import Step, falling, run_steps
from .tensors import NOWHERE, Coded, GraphInput, Joined, Move, Sum, Tensor

_Layer = TypeVar("_Layer", bound=Layer)


class Made(NamedTuple):
    """A layer, and where it came from."""

    node: NodeProto
    layer: Layer
    meaning: Meaning | None = None


class Meaning(NamedTuple):
    """A summing layer gives `total` after `steps`, on `grid`. An export's scores are exact, and have none."""

    total: Sum
    steps: Sequence[Step]
    grid: Grid


class Witness(NamedTuple):
    """The graph's `tensor` holds the values of a map, on `grid`."""

    tensor: Tensor
    grid: Grid


@dataclass
class Network:
    """`witnesses` are by the map's number.

    `drafts` holds each node's layer with its inputs, for the engine's verdict if no model comes of them.
    """

    plan: InputPlan
    refusals: list[Refusal]
    coding: InputCoding | None = None
    made: list[Made] = field(default_factory=list)
    witnesses: dict[int, Witness] = field(default_factory=dict)
    drafts: list[tuple[NodeProto, Layer, list[MapType]]] = field(default_factory=list)
    near_ties: list[NodeProto] = field(default_factory=list)

    def draft(self, node: NodeProto, layer: Layer, inputs: Sequence[MapType]) -> Shape:
        """The shape that `layer` gives, if it is well formed."""
        try:
            shape = layer.output(*inputs).shape
        except BitvggError as error:
            raise Refusal(node, str(error), "change its sizes") from error
        self.drafts.append((node, layer, list(inputs)))
        return shape

    def codes(self, tensor: Tensor, padding: Array | None = None) -> Coded:
        """Make the map of `tensor`, on a grid that has a code for the (channels, 1) `padding`."""
        try:
            coded = self._codes(tensor, padding)
            if not _holds(coded, padding):
                coded = self._for_padding(tensor.restarted(coded, tensor), coded, padding)
        except Refusal as refusal:
            self.refusals.append(refusal)
            return stand_in(tensor.channels)
        return coded

    def sealed(self, tensor: Tensor) -> Tensor:
        """The same tensor as a map, which any number of nodes can read."""
        return tensor.restarted(self.codes(tensor), tensor)

    def concat(self, node: NodeProto, parts: Sequence[Coded]) -> Coded:
        terms = zip(*((part.grid.spacing, part.grid.origin, part.grid.tops) for part in parts), strict=True)
        number = self.append(Made(node, Concat()), parts)
        bits = max(part.bits for part in parts)
        return Coded(number, Grid(*map(np.vstack, terms)), bits, frozen_by(parts))

    def append(self, made: Made, sources: Sequence[Coded]) -> int | None:
        numbers = tuple(source.number for source in sources if source.number is not None)
        if len(numbers) < len(sources):
            return None
        layer = replace(made.layer, sources=None if numbers == (len(self.made),) else numbers)
        self.made.append(made._replace(layer=layer))
        return len(self.made)

    def _codes(self, tensor: Tensor, padding: Array | None) -> Coded:
        origin = tensor.origin
        if isinstance(origin, Joined):
            return self.concat(origin.node, [self.codes(part) for part in _parts(tensor, origin)])
        if isinstance(origin, GraphInput):
            self.coding = code_input(self.plan, tensor, padding)
            coded: Coded | None = self.coding.coded
        elif isinstance(origin, Coded) and (
            grid := regrid(origin.grid, run_steps(tensor.steps, origin.grid.levels))
        ):
            coded = replace(origin, grid=grid)
        else:
            coded = self._requantize(tensor, padding)
        if not coded:
            assert tensor.first_quantized
            first = self._codes(tensor.first_quantized, None)
            return self._codes(tensor.restarted(first, tensor.first_quantized), padding)
        for index, move in enumerate(tensor.actions):
            if isinstance(move, Move):
                later = [step for step in tensor.actions[index:] if isinstance(step, Step)]
                layer = move.make(falling(later, tensor.channels) ^ (coded.grid.spacing[:, 0] < 0))
                coded = replace(coded, number=self.append(Made(move.node, layer), [coded]))
        if coded.number is not None:
            self.witnesses.setdefault(coded.number, Witness(tensor, coded.grid))
        return coded

    def _requantize(self, tensor: Tensor, padding: Array | None) -> Coded | None:
        """One layer for all the tensor's steps, or None if those after its first quantizer need another."""
        origin, steps, levels = tensor.origin, tensor.steps, tensor.levels()
        assert isinstance(origin, Sum | Coded)
        total = origin if isinstance(origin, Sum) else unchanged(steps[-1].node, origin)
        if levels is None:
            advice = "put a quantizer of at most 8 bits after it, or after its normalisation and activation"
            raise Refusal(total.node, "its output is not quantized before the next layer reads it", advice)
        first = tensor.first_quantized
        can_split = first is not None and len(first.steps) < len(steps)
        quantizers = [step.node for step in steps if step.levels is not None]
        culprit = next((step.node for step in steps if not step.even), (total.node, *quantizers)[-1])
        if grid := _output_grid(levels, padding):
            requantizer, exact = fit_codes(total, steps, grid)
            near = not exact and len(quantizers) == 1 and within_rounding(total, steps, grid, requantizer)
            if exact or near:
                self.near_ties += [culprit] * near
                blame = total.node if np.ptp(levels, axis=1).any() else culprit
                return self._summing(total, steps, requantizer, grid, grid.bits(padding), blame)
        if can_split:
            return None
        advice = "use a Relu or a Clip, and an even quantizer that does not round towards or away from zero"
        raise Refusal(culprit, "its steps are uneven, and the engine's are even", advice)

    def _for_padding(self, tensor: Tensor, coded: Coded, padding: Array | None) -> Coded:
        """The same values, on a grid where the padding has a code too."""
        assert tensor.border
        node = tensor.border.node
        if not (grid := find_grid(coded.grid.levels, padding)):
            advice = (
                "quantize its input last, with a level at the padding's value, or pad with one of its levels"
            )
            raise Refusal(node, "its padding has no code among 256 even levels of its input", advice)
        return self.renumbered(node, coded, grid, padding)

    def renumbered(self, node: NodeProto, coded: Coded, grid: Grid, padding: Array | None) -> Coded:
        """A layer that gives the same values as codes of `grid`."""
        total = unchanged(node, coded)
        requantizer, _ = fit_codes(total, [], grid)
        return self._summing(total, [], requantizer, grid, grid.bits(padding), node)

    def _summing(
        self, total: Sum, steps: Sequence[Step], terms: Requantizer, grid: Grid, bits: int, blame: NodeProto
    ) -> Coded:
        layer = with_fields(total.layer, requantizer=terms, bits=bits, top_code=grid.top_code)
        number = self.append(Made(total.node, layer, Meaning(total, steps, grid)), total.sources)
        return Coded(
            number, grid, bits, frozen_by(total.sources) or (None if terms.multiplier.any() else blame)
        )


def stand_in(channels: int) -> Coded:
    """What follows a refusal is judged as if it had given signed 8-bit codes."""
    column = np.ones((channels, 1), np.int64)
    return Coded(None, Grid(1.0 * column, -128.0 * column, TOP_CODE * column), 8)


def blank_terms(channels: int) -> Requantizer:
    """What a drafted layer holds until its requantizer is known."""
    return Requantizer(*np.zeros((3, channels), np.int64))


def with_fields(layer: _Layer, **fields: Any) -> _Layer:
    """For the fields that every summing operator has, and that `Summing` itself cannot declare."""
    return replace(layer, **fields)


def unchanged(node: NodeProto, source: Coded) -> Sum:
    """The codes of `source` as a sum, which can be requantized."""
    grid, channels = source.grid, len(source.grid.tops)
    layer: Summing = Add(np.ones((1, channels), np.int64), blank_terms(channels), 8)
    reach = np.zeros(channels, np.int64), grid.tops[:, 0]
    return Sum(node, layer, (source,), reach, grid.spacing, grid.origin, grid.largest)


def frozen_by(sources: Sequence[Coded]) -> NodeProto | None:
    return sources[0].frozen_by if all(source.frozen_by for source in sources) else None


def _holds(coded: Coded, padding: Array | None) -> bool:
    code = coded.grid.pad_code(padding)
    return coded.number is None or (code is not None and code < 2**coded.bits)


def _output_grid(levels: Array, padding: Array | None) -> Grid | None:
    """With a code for the padding if it can: a requantizer rises one by one from 0, or leaps once."""
    grid, padded = find_grid(levels), None if padding is None else find_grid(levels, padding)
    if (
        grid
        and padded
        and not padded.codes(levels).min(axis=1).any()
        and grid.top_code in (1, padded.top_code)
    ):
        return padded
    return grid


def _parts(tensor: Tensor, origin: Joined) -> list[Tensor]:
    """Each part of a concatenation, with its share of what came after it."""
    parts, start = [], 0
    pixel, channel = np.divmod(tensor.places, tensor.channels)
    for part in origin.parts:
        own = slice(start, start + part.channels)
        actions = [
            action.on_channels(own, tensor.channels) if isinstance(action, Step) else action
            for action in tensor.actions
        ]
        inside = (tensor.places != NOWHERE) & (own.start <= channel) & (channel < own.stop)
        places = np.where(inside, pixel * part.channels + channel - start, NOWHERE)
        shape = (*tensor.shape[:-1], part.channels)
        parts.append(
            replace(part, name=tensor.name, shape=shape, places=places, actions=(*part.actions, *actions))
        )
        start = own.stop
    return parts
