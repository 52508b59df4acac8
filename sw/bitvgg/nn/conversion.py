"""Takes a PyTorch module to the integer model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from bitvgg_golden import SCORE_BITS, Add, BitvggError, Input, Layer, Model, Output
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, MapType, Shape, is_integer
from bitvgg_golden.model import identity_table

from ..compiler import refusals
from .graph import TOP_CODE, Graph
from .lines import Line, Node, Reals, Value
from .tracing import trace_module

PIXEL_BITS = 8
# Tracing runs the module, so an absurd shape is refused first.
MAX_INPUT_VALUES = 2**24


@dataclass(frozen=True)
class Conversion:
    """Of the `reachable` (channel, accumulator) pairs, `differing` get another code than in float64.

    Only layers of 4 or 8 bits can add to `differing`.
    """

    model: Model
    differing: int
    reachable: int


def to_model(
    module: nn.Module,
    input_shape: Sequence[int],
    class_names: Sequence[str] | None = None,
    *,
    is_picture: bool = True,
) -> Model:
    """The integer model that computes what `module` does in evaluation. docs/pytorch.md has the rules.

    Args:
        input_shape: (height, width, channels). The module takes pixel/255 as (batch, channels, height,
            width). With (n,) it takes a batch of vectors, which are never pictures.
        class_names: Of the first output's channels. By default a lone vector of scores is numbered.
        is_picture: If not, the module takes any real numbers, which its first Quantizer turns to codes.

    Raises:
        BitvggError: Names the line of whatever has no exact integer form, or is beyond the engine.
    """
    converted = convert(module, input_shape, class_names, is_picture=is_picture)
    if converted.differing:
        warnings.warn(
            f"the integer maps differ from float64 at {converted.differing:,} of {converted.reachable:,}"
            " reachable accumulator values",
            stacklevel=2,
        )
    return converted.model


def convert(
    module: nn.Module,
    input_shape: Sequence[int],
    class_names: Sequence[str] | None = None,
    *,
    is_picture: bool = True,
    pixel_step: float = 1 / TOP_CODE,
) -> Conversion:
    require(isinstance(module, nn.Module), f"expected a torch.nn.Module, not {type(module).__name__}")
    shape, is_picture = _checked_shape(input_shape), is_picture and len(input_shape) == 3
    graph = Graph()
    first = Line.of(graph.input(MapType(shape, PIXEL_BITS)) if is_picture else Reals(), shape)
    source = Value((first.times(pixel_step if is_picture else 1, 0),))
    source = source if len(input_shape) == 3 else source.ordered(source.indices.ravel())
    with np.errstate(all="ignore"):  # What is not finite is refused by name.
        ends = [_output(graph, name, value) for name, value in trace_module(module, graph, source).items()]
    nodes = _needed(graph.nodes, [node for node, _ in ends])
    fits = [graph.fits[node] for node in nodes if node in graph.fits]
    if is_picture:
        nodes, table = _with_input_table(nodes, [node for node, _ in ends])
        thresholds = _pixel_thresholds(table, nodes[0].top) * pixel_step
    else:
        assert graph.thresholds is not None
        table, thresholds = identity_table(shape[2]).clip(max=nodes[0].top), graph.thresholds

    numbers = {node: number for number, node in enumerate(nodes)}
    outputs = [replace(output, source=numbers[node]) for node, output in ends]
    scores = ends[0][0].type
    classifies = len(ends) == 1 and scores.bits == SCORE_BITS and math.prod(scores.shape) == scores.channels
    is_reconstruction = outputs[0].even_odds is not None and scores.channels == math.prod(shape)
    if class_names is None and is_reconstruction:
        class_names = []
    if class_names is None:
        class_names = (
            [str(number) for number in range(scores.channels)] if classifies and scores.channels > 1 else []
        )
    is_default = [vars(one) for one in outputs] == [vars(Output(len(nodes) - 1, scale=outputs[0].scale))]
    model = Model(
        shape,
        table,
        nodes[0].type.bits,
        [_numbered(node, numbers) for node in nodes[1:]],
        class_names,
        outputs[0].scale,
        source_input=Input(source.tensor_shape, thresholds, len(input_shape) == 3, is_picture),
        outputs=() if is_default else outputs,
    )
    if refused := refusals(model):
        places = ["" if one.layer is None else f"{nodes[one.layer + 1].place}: " for one in refused]
        raise BitvggError(
            "; ".join(f"{at}{one.name}: {one.problem}" for at, one in zip(places, refused, strict=True))
        )
    return Conversion(model, sum(fit.differing for fit in fits), sum(fit.reachable for fit in fits))


def _checked_shape(shape: Sequence[int]) -> Shape:
    require(
        isinstance(shape, Sequence) and len(shape) in (1, 3) and all(is_integer(n) and n > 0 for n in shape),
        f"the input shape must be (height, width, channels), or (n,) for vectors, not {shape}",
    )
    require(math.prod(shape) <= MAX_INPUT_VALUES, f"an input of {shape} is far more than an engine takes")
    return (1, 1, *map(int, shape))[-3:]


def _output(graph: Graph, name: str, value: Value) -> tuple[Node, Output]:
    """The map that holds `value`, and how to read it."""
    try:
        line = value.lines[0] if len(value.lines) == 1 else graph.joined(value.lines)
        slope, intercept = float(line.slopes[0, 0]), float(line.intercept[0])
        uniform = slope > 0 and (line.slopes == slope).all() and (line.intercept == intercept).all()
        if line.node and line.node.layer and uniform:
            node, scale, zero = line.node, slope, 0.0 - intercept / slope
        else:
            (node, scale), zero = graph.scores(line), 0.0
        order = value.indices.ravel()
        channels_last = np.array_equal(order, np.arange(order.size))
        require(
            channels_last or np.array_equal(order, Value(value.lines).indices.ravel()),
            "its channels must come first or last; rearrange it outside the module",
        )
    except BitvggError as error:
        raise BitvggError(f"the module's {name}, after {graph.place}: {error}") from None
    shape = None if value.tensor_shape == value.shape else value.tensor_shape
    has_labels = value.ends_in_sigmoid and math.prod(value.shape) == value.shape[-1] > 1
    even_odds = zero if has_labels else None
    return node, Output(
        0, name, scale, zero, shape=shape, channels_first=not channels_last, even_odds=even_odds
    )


def _needed(nodes: Sequence[Node], outputs: Sequence[Node]) -> list[Node]:
    needed = set(outputs)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.inputs)
    return [node for node in nodes if node in needed]


def _with_input_table(nodes: list[Node], outputs: Sequence[Node]) -> tuple[list[Node], Array]:
    """A quantizer that alone reads the pixels becomes the model's input table, and costs no cycles."""
    pixels, first, *rest = nodes
    table = identity_table(pixels.type.channels)
    alone = first not in outputs and not any(pixels in node.inputs for node in rest)
    if alone and isinstance(first.layer, Add) and len(first.inputs) == 1:
        codes = np.ascontiguousarray(first.layer.run(table.T).T)
        if (codes[:, 1:] >= codes[:, :-1]).all():
            return [first, *rest], codes
    return nodes, table


def _pixel_thresholds(table: Array, top: int) -> Array:
    """Where each code begins, for a value that is rounded to the nearest pixel and looked up."""
    below = (table[:, None] < np.arange(1, top + 1)[:, None]).sum(axis=2)
    steps = np.select([below == 0, below > TOP_CODE], [-math.inf, math.inf], below - 0.5)
    return steps[:1] if (steps == steps[0]).all() else steps


def _numbered(node: Node, numbers: dict[Node, int]) -> Layer:
    assert node.layer
    sources = tuple(numbers[source] for source in node.inputs)
    return node.layer if sources == (numbers[node] - 1,) else replace(node.layer, sources=sources)
