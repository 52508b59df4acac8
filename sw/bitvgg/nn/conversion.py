"""Takes a PyTorch module to the integer model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import nn

from bitvgg_golden import SCORE_BITS, Input, Model, Output
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Shape, as_map, is_integer

from ..lowering.builder import Builder
from ..lowering.grid import TOP_CODE
from ..lowering.inputs import RealInput, coded_input, input_places, with_input_table
from ..lowering.outputs import End, output
from ..lowering.spelling import shortest
from ..lowering.tensors import Node
from .rules import Traced
from .tracing import trace_module

# Tracing runs the module, so an absurd shape is refused first.
MAX_INPUT_VALUES = 2**24


@dataclass(frozen=True)
class Folding:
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
) -> Folding:
    require(isinstance(module, nn.Module), f"expected a torch.nn.Module, not {type(module).__name__}")
    shape, is_picture = _checked_shape(input_shape), is_picture and len(input_shape) == 3
    is_map, builder = len(input_shape) == 3, Builder(is_exact=True, respell=shortest)
    places = input_places(shape, (shape[2], *shape[:2]) if is_map else shape[2:], is_map)
    given = RealInput(builder, shape)
    first = coded_input(builder, shape, places, pixel_step) if is_picture else given.tensor(places)
    ends = []
    for name, traced in trace_module(module, given, first).items():
        with builder.reading(f"the module's {name}, after {builder.label}"):
            ends.append(_end(builder, name, traced))
    builder.refuse_if_any()
    nodes: Sequence[Node] = builder.needed(node for node, _ in ends)
    fits = [builder.fits[node] for node in nodes if node in builder.fits]
    table, thresholds = given.table, given.thresholds
    if is_picture:
        nodes, table, thresholds = with_input_table(nodes, [node for node, _ in ends])
        thresholds = thresholds * pixel_step
    assert table is not None and thresholds is not None
    model = builder.model(nodes, table, ends)

    scores, outputs = ends[0][0].type, model.outputs
    if class_names is None:
        is_row = (
            len(ends) == 1 and scores.bits == SCORE_BITS and 1 < scores.channels == math.prod(scores.shape)
        )
        is_reconstruction = outputs[0].even_odds is not None and scores.channels == math.prod(shape)
        class_names = (
            [str(number) for number in range(scores.channels)] if is_row and not is_reconstruction else []
        )
    is_default = [vars(one) for one in outputs] == [vars(Output(len(nodes) - 1, scale=outputs[0].scale))]
    model = replace(
        model,
        class_names=class_names,
        score_scale=outputs[0].scale,
        source_input=Input(places.shape, thresholds, is_map, is_picture),
        outputs=() if is_default else outputs,
    )
    return Folding(model, sum(fit.differing for fit in fits), sum(fit.reachable for fit in fits))


def _checked_shape(shape: Sequence[int]) -> Shape:
    require(
        isinstance(shape, Sequence) and len(shape) in (1, 3) and all(is_integer(n) and n > 0 for n in shape),
        f"the input shape must be (height, width, channels), or (n,) for vectors, not {shape}",
    )
    require(math.prod(shape) <= MAX_INPUT_VALUES, f"an input of {shape} is far more than an engine takes")
    return as_map(tuple(map(int, shape)))


def _end(builder: Builder, name: str, traced: Traced) -> End:
    node, port = output(builder, traced.logits, Output(0, name))
    has_labels = traced.has_labels and math.prod(node.type.shape) == node.type.channels > 1
    shape = None if port.shape == node.type.shape else port.shape
    return node, replace(port, shape=shape, even_odds=port.zero if has_labels else None)
